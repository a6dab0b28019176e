"""Text files as people save them give the clean file's frame, or a message that names the cause."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from boundreg import FitWarning, InputError, datasets, read_table

CLEAN = "group,n,größe\na,10,1.5\nb,1200,-0.25\na,7,12.5\n"
FRAME = pd.DataFrame({"group": ["a", "b", "a"], "n": [10, 1200, 7], "größe": [1.5, -0.25, 12.5]})
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LONG = 2000  # more rows than are searched for the header


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.fixture
def column(read):
    def column(*cells, separator="\t", **options):
        text = f"g{separator}x\n" + "".join(f"a{separator}{cell}\n" for cell in cells)
        return read(text, **options)["x"].tolist()

    return column


@pytest.mark.parametrize("name", datasets.names())
def test_clean_files_read_as_pandas_reads_them(name):
    assert_frame_equal(read_table(datasets.path(name)), pd.read_csv(datasets.path(name)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(read, encoding):
    assert_frame_equal(read(GERMAN.encode(encoding)), FRAME)


@pytest.mark.parametrize("label", ["µ °C ±½", "ÄÖÜ éàè", "東京", "привет", "👩‍💻 ✅", "é"])
def test_utf8_is_never_taken_for_another_encoding(column, label):
    assert column(label, "b") == [label, "b"]


def test_text_that_may_be_garbled_is_pointed_out(read):
    with pytest.warns(FitWarning, match="Windows-1252.*--encoding"):
        read("имя,доза\nпривет,2\n".encode("cp1251"))


SAVED = {
    "semicolons": (GERMAN.split("\n", 1)[0] + "\n", GERMAN.split("\n", 1)[1]),
    "tabs": (HEADER.replace(",", "\t") + "\n", BODY.replace(",", "\t")),
    "windows line ends": (HEADER + "\r\n", BODY.replace("\n", "\r\n")),
    "old mac line ends": (HEADER + "\r", BODY.replace("\n", "\r")),
    "doubled line ends": (HEADER + "\r\r\n", BODY.replace("\n", "\r\r\n")),
    "sep line": ("sep=:\ngroup:n:größe\n", BODY.replace(",", ":")),
    "title": (f"Trial 4\n\n{HEADER}\n", BODY),
    "padded title": (f"Trial 4,,\r\n,,\r\n{HEADER}\n", BODY),
    "title with commas": (f"Rats, mice, voles\n\n{HEADER}\n", BODY),
    "comments": (f"# by: me, you, them\n# Year: 2020\n{HEADER}\n", BODY),
    "keys and values": (f"Year:,2020\nSite:,North\n{HEADER}\n", BODY),
    "long preamble": ("# Logger 7, set up by us\n" * 30 + f"{HEADER}\n", BODY),
    "empty rows": (f"\n\n{HEADER}\n\n", BODY.replace("\n", "\n,,\n", 1) + "\n"),
    "rows of spaces": (HEADER + "\n", BODY + "  \n"),
    "empty columns": (",group,,n,größe,\n", ",a,,10,1.5,\n,b,,1200,-0.25,\n,a,,7,12.5,\n"),
    "separators end the rows": (HEADER + "\n", BODY.replace("\n", ",\n")),
    "separator ends the header": (HEADER + ",\n", BODY),
    "spaces": (" group , n,größe\u00a0\n", BODY.replace(",", " , ")),
    "spaces and quotes": (
        '"group", "n", "größe"\n',
        ' "a" , 10,1.5\n"b",1200,-0.25\na,7, "12.5"\n',
    ),
    "percent signs": (HEADER + "\n", BODY.replace("\n", "%\n")),
    "unicode minus": (HEADER + "\n", BODY.replace("-", "−")),
    "thousands": (HEADER + "\n", BODY.replace("1200", '"1,200"')),
    "german thousands": ("group;n;größe\n", "a;10;1,5\nb;1.200;-0,25\na;7;12,5\n"),
    "french thousands": ("group;n;größe\n", "a;10;1,5 %\nb;1\u202f200;-0,25 %\na;7;12,5 %\n"),
    "decomposed accent": ("group,n,gro\u0308ße\n", BODY),
}


@pytest.mark.parametrize("repeats", [1, LONG])
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_frame(read, form, repeats):
    top, body = SAVED[form]
    assert_frame_equal(read(top + body * repeats), pd.concat([FRAME] * repeats, ignore_index=True))


@pytest.mark.parametrize(
    "text",
    [
        '"","group","n","größe"\n"1","a",10,1.5\n"2","b",1200,-0.25\n"3","a",7,12.5\n',
        '"group"\t"n"\t"größe"\n"1"\t"a"\t10\t1.5\n"2"\t"b"\t1200\t-0.25\n"3"\t"a"\t7\t12.5\n',
        FRAME.to_csv(),
    ],
)
def test_row_numbers_are_dropped(read, text):
    assert_frame_equal(read(text), FRAME)


def test_unnamed_columns_with_data_are_kept(read):
    assert read(",y\nFiat,1\nVolvo,2\n").to_dict("list") == {
        "column_1": ["Fiat", "Volvo"],
        "y": [1, 2],
    }
    assert read("g,y,\na,1,4\nb,2,5\n")["column_3"].tolist() == [4, 5]


@pytest.mark.parametrize("repeats", [1, LONG])
@pytest.mark.parametrize(
    "footer", ["\nMeasured by us\n", ",,\nOurs,,\n", "Source: us,,\n", "End\n"]
)
def test_footers_are_left_out_aloud(read, footer, repeats):
    with pytest.warns(FitWarning, match="1 row of notes"):
        frame = read(f"{HEADER}\n{BODY * repeats}{footer}")
    assert_frame_equal(frame, pd.concat([FRAME] * repeats, ignore_index=True))


def test_incomplete_last_rows_and_totals_are_kept(read):
    assert read(CLEAN + "c,,\n")["group"].tolist() == ["a", "b", "a", "c"]
    with pytest.warns(FitWarning, match="row of totals"):
        assert read(CLEAN + "\nTotal,1217,\n")["n"].tolist() == [10, 1200, 7, 1217]


def test_a_second_header_row_is_left_out_aloud(read):
    with pytest.warns(FitWarning, match="row 1 .* was left out"):
        assert_frame_equal(read("Who,What,\n" + CLEAN), FRAME)
    assert_frame_equal(read("Who,What,\n" + CLEAN, header_row=2), FRAME)


def test_years_can_name_columns(read):
    assert list(read("site,2019,2020\na,1,2\nb,3,4\n")) == ["site", "2019", "2020"]


def test_one_column(read):
    assert read("body fat\n1.5\n2.5\n")["body fat"].tolist() == [1.5, 2.5]
    assert read("y\n1,5\n2,5\n", separator=";")["y"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize("missing", ["", "NA", " NA ", "n/a", "#N/A", "NaN", "null", ".", "-"])
def test_missing_numbers(column, missing):
    np.testing.assert_array_equal(column("1.5", missing, "2"), [1.5, np.nan, 2])


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "none", "low", "-", "Na", "null"],
        ["None", "10", "20"],
        ["1.50", "<0.1", "2,5", "#DIV/0!"],
        ["12.5%", "0.3"],
        ["1.5", "2,5"],
        ["1"] * LONG * 3 + ["0x10"],
    ],
)
def test_text_stays_as_it_is(column, cells):
    assert column(*cells) == cells


def test_na_is_missing_among_text(column):
    assert pd.isna(column("low", "NA", "")).tolist() == [False, True, True]


@pytest.mark.parametrize(
    "cells", [["007", "7", "8"], ["1.10", "1.1", "2.0"], ["1" * 25, "1" * 24 + "2"]]
)
def test_labels_do_not_merge(column, cells):
    with pytest.warns(FitWarning, match="read as text, to keep .* apart"):
        assert column(*cells) == cells


def test_numbers_written_in_two_ways_stay_numbers(column):
    assert column("0.5", "0.50", "1.1", "1.10") == [0.5, 0.5, 1.1, 1.1]
    assert column("2", "2.0", "3") == [2, 2, 3]
    assert column("01", "02") == [1, 2]
    assert column("1.10", "1.1", decimal=".") == [1.1, 1.1]


def test_booleans(column):
    assert column("TRUE", "FALSE") == [True, False]


def test_ambiguous_numbers_need_the_decimal_mark(column):
    with pytest.raises(
        InputError, match=r"'x', '1,234' \(row 3\) could be 1234 or 1.234.*--decimal"
    ):
        column("12", "1,234")
    with pytest.raises(InputError, match="--decimal"):
        column("12", "1.234", separator=";")
    assert column("12", "1,234", decimal=",") == [12, 1.234]
    assert column("12", "1,234", decimal=".") == [12, 1234]
    assert column("0,125", "1,234") == [0.125, 1.234]
    assert column("1.234,5", "1.234") == [1234.5, 1234]
    assert column("12", "1.234") == [12, 1.234]


@pytest.mark.parametrize("repeats", [1, LONG])
def test_quoted_cells_keep_separators_quotes_and_line_ends(read, repeats):
    frame = read("note,y,n\n" + '"a, b",1,2\n"say ""hi""",2,3\n"two\nlines",3,4\n' * repeats)
    assert frame["note"].tolist() == ["a, b", 'say "hi"', "two\nlines"] * repeats


def test_spaces_before_a_quote_go_and_those_inside_it_stay(read):
    frame = read('y, note\n1, "a, b"\n2, "say, ""hi"""\n3,5" nail\n')
    assert frame["note"].tolist() == ["a, b", 'say, "hi"', '5" nail']


@pytest.mark.parametrize("repeats", [1, LONG])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("c,1\n", "row {} .* has 2 cells"),
        ("c,1,2,5\n", "row {} .* has 4 cells"),
        ('c,1,"2\n', "row {} runs on"),
        ('",1,2\n",3,4\n', "row {} runs on"),
    ],
)
def test_rows_are_never_lost_or_shifted(read, rows, message, repeats):
    with pytest.raises(InputError, match=message.format(3 * repeats + 2)):
        read(f"{HEADER}\n{BODY * repeats}{rows}{BODY}")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (" \n\n", {}, "is empty"),
        (HEADER, {}, "no rows of data"),
        (BODY, {}, "looks like data.*--header-row"),
        ("y,x, y\n1,2,3\n", {}, "named 'y'"),
        ("id,y\n1,0,5\n2,0,7\n", {}, "--separator"),
        ("a, mg;b, kg\n1,5;2,5\n3,5;4,5\n", {}, "may be ';'.*--separator"),
        ("x,y,\n1,2\n3,4,5\n6,7\n", {}, "row 3 .* has 3 cells"),
        ("x y\n1 2\n3 4\n", {}, "may be 'space'"),
        (bytes(range(256)), {}, "--encoding"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        (CLEAN, {"encoding": "ascii"}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "Unknown encoding"),
        (CLEAN, {"separator": ";;"}, "one character"),
        (CLEAN, {"decimal": ";"}, "decimal mark"),
        (CLEAN, {"header_row": 0}, "header_row must be"),
        (CLEAN, {"header_row": 10**30}, "ends before row"),
    ],
)
def test_refusals_name_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_options_settle_what_the_file_does_not(read):
    assert_frame_equal(read(CLEAN.replace(",", "   "), separator="space"), FRAME)
    assert_frame_equal(read('a "title\n"x,y,z\n' + CLEAN, header_row=3), FRAME)
    assert list(read("доза,y\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["доза", "y"]


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv.*no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path)


def test_importing_loads_no_numerical_library():
    code = "import sys, boundreg.io.tables, boundreg.io.csv_output; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
