"""Excel and Parquet files."""

import datetime

import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from boundreg import FitWarning, InputError, datasets, read_table

TABLE = [["g", "y"], ["a", 1.234], ["b", 2.0]]
FRAME = pd.DataFrame(TABLE[1:], columns=TABLE[0])


@pytest.fixture
def workbook(tmp_path):
    def workbook(number_format="General", **sheets):
        book = openpyxl.Workbook()  # its first sheet stays empty
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            sheet["B2"].number_format = number_format
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


@pytest.mark.parametrize("writer", ["to_excel", "to_parquet"])
def test_copies_of_a_table_whole_and_damaged(tmp_path, writer):
    litters, path = datasets.load("litters"), tmp_path / "litters.xlsx"
    getattr(litters, writer)(path)
    assert_frame_equal(read_table(path), litters)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


def test_a_named_parquet_index_becomes_a_column(tmp_path):
    FRAME.set_index("g").to_parquet(tmp_path / "table.parquet")
    assert_frame_equal(read_table(tmp_path / "table.parquet"), FRAME)


@pytest.mark.parametrize("options", [{}, {"header_row": 4}, {"decimal": ","}])
def test_a_table_under_a_title_and_away_from_the_corner(workbook, options):
    path = workbook(data=[[], [None, "Trial"], [], *([None, *row] for row in TABLE)])
    assert_frame_equal(read_table(path, **options), FRAME)


def test_sheets(workbook):
    assert_frame_equal(read_table(workbook(notes=[["Read me"]], data=TABLE)), FRAME)
    path = workbook(first=[["x"], [1]], second=TABLE)
    for sheet in ("second", 3, "3"):
        assert_frame_equal(read_table(path, sheet=sheet), FRAME)
    with pytest.raises(InputError, match=r"'first', 'second'.*--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="Did you mean 'second'"):
        read_table(path, sheet="Second")
    with pytest.raises(InputError, match="is empty"):
        read_table(workbook())


def test_kinds_of_cell(workbook):
    rows = [
        ["stored", "typed", "error", "day", "flag"],
        [1.234, "1,5", 1, datetime.date(2020, 1, 2), True],
        [2.345, "2,5", "#DIV/0!", datetime.date(2020, 1, 3), False],
    ]
    assert read_table(workbook(data=rows)).to_dict("list") == {
        "stored": [1.234, 2.345],
        "typed": [1.5, 2.5],
        "error": ["1", "#DIV/0!"],
        "day": ["2020-01-02", "2020-01-03"],
        "flag": [True, False],
    }


def test_stored_numbers_do_not_settle_typed_ones(workbook):
    with pytest.raises(InputError, match="--decimal"):
        read_table(workbook(data=[["x", "y"], [0.5, "1,234"]]))


@pytest.mark.parametrize("number_format", ["0%", "0.0%"])
def test_percent_formats_are_read_as_stored_and_pointed_out(workbook, number_format):
    path = workbook(number_format, data=[["g", "y"], ["a", 0.125]])
    with pytest.warns(FitWarning, match="bounds are 0 and 1"):
        assert read_table(path)["y"].tolist() == [0.125]


@pytest.mark.parametrize(
    ("typed", "decimal", "value"),
    [("1,5", None, 1.5), ("1.5", None, 1.5), ("1.234,5", None, 1234.5), ("1,500", ",", 1.5)],
)
def test_stored_numbers_are_not_parsed_again(workbook, typed, decimal, value):
    path = workbook(data=[["x"], [1.234], [2.345], [3.125], [typed]])
    assert read_table(path, decimal=decimal)["x"].tolist() == [1.234, 2.345, 3.125, value]


def test_stored_numbers_do_not_settle_typed_ones_in_their_column(workbook):
    with pytest.raises(InputError, match="--decimal"):
        read_table(workbook(data=[["x"], [0.5], ["1,234"]]))
