"""Labels and numbers keep their meaning through files, text and floats."""

import datetime as dt
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boundreg import InputError, fit, read_table
from boundreg.design import build_design
from boundreg.design.cautions import unseen_groups
from boundreg.design.precision import onto_bounds, widen
from boundreg.design.tables import header_spellings

DAYS = pd.date_range("2024-03-29", periods=4)
LONG = [10**18 + i + 5000 * (i > 2) for i in range(6)]
LABELS = {
    "padded": ["003", "010", "020", "100"],
    "decimal text": ["0.10", "0.50", "1.00", "2.50"],
    "days": DAYS,
    "dates": DAYS.date,
    "declared days": pd.Categorical(DAYS),
    "zoned": DAYS.tz_localize("Europe/Zurich"),
    "durations": DAYS - DAYS[0],
    "float32": np.float32([0.1, 0.2, 0.3, 1 / 3]),
    "declared float32": pd.Categorical(np.float32([0.1, 0.2, 0.3, 0.7])),
    "composed": ["Zürich", "Genève", "Bern", "Århus"],
    "decomposed": [unicodedata.normalize("NFD", s) for s in ("Zürich", "Genève", "Bern", "Århus")],
    "spaced": ["a ", " b", "c", "d"],
    "truths": ["TRUE", "FALSE", "TRUE", "FALSE"],
    "long": LONG[:4],
}


def built(terms, labels):
    return build_design(
        {"y": np.linspace(0.1, 0.9, len(labels)), "g": labels}, "y", {"mean": terms}
    )


def codes(design, labels):
    return design.encode({"g": labels})["mean"].blocks[0].codes.tolist()


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
@pytest.mark.parametrize("terms", ["(1 | g)", "C(g)"])
def test_labels_are_known_on_either_side_of_a_csv_file(labels, terms, tmp_path, assert_same):
    table = pd.DataFrame({"y": [0.1, 0.2, 0.3, 0.4], "g": labels})
    table.to_csv(path := tmp_path / "table.csv", index=False)
    for copy in (read_table(path), pd.read_csv(path)):
        for fitted, new in ((table, copy), (copy, table)):
            design = build_design(fitted, "y", {"mean": terms})
            assert_same(design.encode(new)["mean"], design.predictors["mean"])


def test_a_typed_level_is_the_one_that_was_stored():
    assert codes(built("(1 | g)", LABELS["float32"]), [0.3, 0.1, 0.4]) == [2, 0, 4]
    assert codes(built("(1 | g)", LABELS["float32"].astype(float)), [0.3, 0.1]) == [2, 0]
    assert codes(built("(1 | g)", DAYS), ["2024-03-30", dt.date(2024, 3, 29)]) == [1, 0]
    for terms, labels, first in [
        ("C(g, Treatment('Zürich'))", "decomposed", LABELS["decomposed"][0]),
        ("C(g, Treatment('2024-03-31'))", "days", "2024-03-31 00:00:00"),
        ("C(g, levels=[20, 3, 10, 100])", "padded", "020"),
    ]:
        assert built(terms, LABELS[labels]).factors["g"][0] == first


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y"])
def test_days_are_known_as_a_spreadsheet_writes_them(form):
    assert codes(built("(1 | g)", DAYS), DAYS.strftime(form)) == [0, 1, 2, 3]
    assert codes(built("(1 | g)", DAYS.strftime(form)), DAYS[3:])[0] < 4


def test_a_date_with_two_readings_is_not_guessed():
    days = pd.to_datetime(["2024-01-02", "2024-02-01"])
    assert codes(built("(1 | g)", days), ["01/02/2024"]) == [2]


def test_two_spellings_of_an_accent_are_one_level():
    assert len(built("g", LABELS["composed"] + LABELS["decomposed"]).factors["g"]) == 4


def test_labels_that_differ_are_not_joined():
    assert codes(built("(1 | g)", ["1.10", "1.2"]), ["1.1", "1.10"]) == [2, 0]
    assert codes(built("(1 | g)", LONG[:2]), LONG[1:3]) == [1, 2]
    for known, given in [(["007", "7"], [7]), (LONG, np.array(LONG, float))]:
        with pytest.raises(InputError, match="could be any of the labels"):
            codes(built("(1 | g)", known), given)


def test_unseen_groups_are_counted_and_slips_are_named():
    design = built("(1 | g)", LABELS["composed"])
    new = pd.DataFrame({"g": ["Bern", "zurich", "Oslo", "Oslo"]})
    assert list(unseen_groups(new, design.encode(new)["mean"].blocks)) == [
        "The fit has not seen 2 groups of 'g', in 3 rows (1, 2, 3): 'zurich', 'Oslo'. "
        "Such rows are predicted as from new groups. Should 'zurich' be 'Zürich'?"
    ]
    with pytest.raises(InputError, match="Should 'plot-1' be 'Plot 01'"):
        built("g", ["Plot 01", "Plot 02"]).encode({"g": ["plot-1"]})


def test_unseen_combinations_and_missing_groups_are_counted(design):
    nested, new = design("(1 | g:b)"), pd.DataFrame({"g": [9, 77, None], "b": "u"})
    (message,) = unseen_groups(new, nested.encode(new)["mean"].blocks)
    assert "2 groups of 'g:b', in 2 rows (1, 2): '77:u', '(missing):u'." in message


def through_file(columns, path):
    if path.suffix == ".csv":
        pl.DataFrame(columns).write_csv(path)
    else:
        pq.write_table(pa.table(columns), path)
    return read_table(path)


@pytest.mark.parametrize(
    "convert",
    [
        lambda columns, _: columns,
        lambda columns, _: pa.table(columns),
        lambda columns, _: pl.DataFrame(columns),
        lambda columns, _: {name: pa.array(cells) for name, cells in columns.items()},
        lambda columns, _: {name: pl.Series(cells) for name, cells in columns.items()},
        lambda columns, _: columns | {"g": [g and Decimal(g) for g in columns["g"]]},
        lambda columns, folder: through_file(columns, folder / "table.parquet"),
        lambda columns, folder: through_file(columns, folder / "table.csv"),
    ],
)
def test_long_labels_survive_a_missing_one(convert, tmp_path):
    table = convert({"y": [0.5] * 7, "g": [*LONG, None]}, tmp_path)
    (block,) = build_design(table, "y", {"mean": "(1 | g)"}).predictors["mean"].blocks
    assert block.levels == tuple(map(str, LONG))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d.%m.%y", "%d-%b-%y"),
        *("%B %d, %Y", "%a, %d %b %Y", "%d%b%Y", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+01:00"),
        *("%m/%d/%Y %I:%M %p", "%Y-%m"),
    ],
)
def test_dates_as_text_are_treated_as_dates(form):
    texts = [*DAYS.strftime(form), "unknown"]
    with pytest.raises(InputError, match=r"holds dates or times.*C\(g\)"):
        built("g", texts)
    assert built("C(g)", texts).factors["g"] == tuple(sorted(set(texts)))


@pytest.mark.parametrize("labels", [["1:10", "1:20"], ["10-10-10", "20-10-10"], ["May", "June"]])
def test_labels_that_only_resemble_dates(labels):
    assert built("g", labels).factors["g"] == tuple(sorted(labels))


def test_single_precision_gives_back_the_decimal():
    rng = np.random.default_rng(1)
    digits, powers = rng.integers(-999_999, 999_999, 50_000), rng.integers(-20, 15, 50_000)
    decimals = np.array([float(f"{d}e{p}") for d, p in zip(digits, powers, strict=True)])
    np.testing.assert_array_equal(widen(decimals.astype(np.float32)), decimals)
    anything = rng.integers(0, 2**32, 50_000, np.uint32).view(np.float32)
    np.testing.assert_array_equal(widen(anything).astype(np.float32), anything)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]", "float16"])
def test_single_precision_compares_as_in_pandas(dtype):
    doses = pd.Series([0.1, 0.3, 0.7]).astype(dtype)
    matrix = built("0 + I(1 * (g > 0.3)) + I(1 * (g == 0.1))", doses).predictors["mean"].matrix
    assert matrix.tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("low", [-0.594, 1 / 3, float(np.float32(-0.594))])
def test_a_bound_in_single_precision_is_the_bound(low):
    assert onto_bounds(widen(np.float32([low, 0.5])), (low, 1)).tolist() == [low, 0.5]


def test_a_single_precision_response_on_its_bound_is_known_as_such():
    table = {"y": np.float32([-0.594, 0.1, 0.3, 0.5])}
    with pytest.raises(InputError, match=r"1 value of exactly -0\.594"):
        fit("y ~ 1", table, bounds=(-0.594, 1), family="beta", method="ml")


def test_labels_that_polars_holds_in_128_bits():
    labels = [2**63 + step for step in range(3)]
    table = pl.DataFrame({"y": [0.5] * 4, "g": pl.Series([*labels, None], dtype=pl.Int128)})
    (block,) = build_design(table, "y", {"mean": "(1 | g)"}).predictors["mean"].blocks
    assert block.levels == tuple(map(str, labels))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("condition", ["g == {}", "{} == g", "!(g != {})", "g %in% c({})"])
def test_a_condition_picks_one_long_label(condition, sign):
    labels = [sign * label for label in LONG]
    design = built(f"I({condition.format(labels[1])})", labels)
    for predictors in (design.predictors, design.encode({"g": labels})):
        assert predictors["mean"].matrix[-1].tolist() == [0, 1, 0, 0, 0, 0]


def test_a_bare_condition_is_told_how_to_be_written():
    with pytest.raises(InputError, match=r"inside I\(\)"):
        built("(g > 1)", [1, 2, 3])


def test_long_labels_that_arrive_as_floats_are_pointed_out():
    assert "may have become one" in built("(1 | g)", np.array(LONG, float)).warnings[0]


@pytest.mark.parametrize(("terms", "names"), [("log(z) + a + (1 | g)", "yzagn"), (".", "yn")])
def test_headers_may_be_in_another_case(terms, names, table, design, assert_same):
    shouted = table.rename(columns={name: name.upper() for name in names})
    wanted, found = (design(terms, data, numbers={"trials": "n"}) for data in (table, shouted))
    assert_same(found.predictors["mean"], wanted.predictors["mean"])
    assert_same(wanted.encode(shouted)["mean"], wanted.predictors["mean"])


def test_a_header_in_another_case_must_be_the_only_one():
    assert header_spellings(["DOSE", "y"], ["dose", "y"]) == {"DOSE": "dose"}
    assert header_spellings(["DOSE", "Dose"], ["dose"]) == {}
    assert header_spellings(["n"], ["n", "N"]) == {}
