from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from boundreg import InputError, limits
from boundreg.design import as_frame, build_design

TERMS = "scale(x) + I(n**4) + a + flag + C(g) + (1 | g)"

CONVERSIONS = {
    "narrow": lambda t: t.astype({"n": "int8", "g": "uint8", "x": "float32"}),
    "nullable": lambda t: t.convert_dtypes(),
    "arrow-backed": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda t: t.astype(object),
    "decimal": lambda t: t.assign(x=t.x.map(Decimal)),
    "categorical": lambda t: t.astype({"a": "category", "g": "category", "n": "category"}),
    "repeated index": lambda t: t.set_axis([5] * len(t)),
    "multi-index": lambda t: t.set_index(["b", "z"]),
    "dict": lambda t: {name: column.tolist() for name, column in t.items()},
    "polars": lambda t: pl.from_pandas(t, nan_to_null=False),
    "polars categorical": lambda t: pl.from_pandas(t).cast({"a": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "arrow dictionary": lambda t: pa.table({**t, "a": pa.array(t.a.tolist()).dictionary_encode()}),
}


@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
def test_storage_makes_no_difference(convert, table, design, assert_same):
    table = table.assign(x=(table.x * 64).round() / 64)
    table.loc[103, "x"] = np.nan
    expected = design(TERMS, table.astype({"n": float, "g": float}))
    built = design(TERMS, convert(table))
    assert_same(built.predictors["mean"], expected.predictors["mean"], 0)
    np.testing.assert_array_equal(built.positions, np.delete(np.arange(60), 3))
    assert len(built.warnings) == 1
    assert_same(expected.encode(convert(table))["mean"], expected.encode(table)["mean"], 0)


def test_declared_order_is_kept(table, design):
    order = ["top", "unused", "low", "mid"]
    in_pandas = table.assign(a=pd.Categorical(table.a, order))
    for data in (
        in_pandas,
        pa.Table.from_pandas(in_pandas),
        pl.from_pandas(table).cast({"a": pl.Enum(order)}),
    ):
        assert design("a", data).factors == {"a": ("top", "low", "mid")}


def test_bins_are_levels(table, design):
    data = table.assign(z=pd.cut(table.z, [0, 2, 10, 20]))
    built = design("z", data)
    assert built.factors == {"z": ("(0, 2]", "(2, 10]")}
    np.testing.assert_array_equal(built.encode(data)["mean"].matrix[1], table.z > 2)


def test_the_input_and_the_design_stay_apart(table):
    before = table.copy()
    built = build_design(table, "y", {"mean": "x + log(z) + a"}, numbers={"trials": "n"})
    pd.testing.assert_frame_equal(table, before)
    table.loc[100, ["y", "x", "z"]] = 99.0
    assert built.frame.loc[100].tolist() == before.loc[100, ["y", "x", "z", "n", "a"]].tolist()
    assert [str(dtype) for dtype in built.frame.dtypes] == ["float64"] * 4 + ["category"]
    assert built.response[0, 0] == before.y[100]


def test_missing_rows_go_before_anything_is_learnt(table):
    table = table.astype({"flag": "boolean"})
    table.loc[[101, 102], "z"] = np.nan
    table.loc[102, "a"] = " "
    table.loc[105, "flag"] = pd.NA
    table.loc[106, "b"] = None
    built = build_design(table, "y", {"mean": "scale(x) + flag", "dispersion": "z + a"})
    assert built.warnings == (
        "Dropped 3 rows (101, 102, 105) with missing values: 2 in 'z', 1 in 'a', 1 in 'flag'.",
    )
    x = table.x.drop([101, 102, 105])
    np.testing.assert_allclose(built.predictors["mean"].matrix[1], (x - x.mean()) / x.std())
    assert built.frame.index.equals(x.index)
    assert built.rows_given == 60


def test_zero_trials_and_weights():
    data = {"k": [0, 3, 1, 2, 1], "n": [0, 0, 4, 5, 6], "w": [1, 1, 0, 2, 1], "c": list("zzaba")}
    roles = {"trials": "n", "frequency_weights": "w"}
    built = build_design(data, "k", {}, numbers=roles, groups={"cluster": "c"}, skip_zero=roles)
    assert built.positions.tolist() == [1, 3, 4]
    assert built.numbers["trials"].tolist() == [0, 5, 6]
    assert built.groups["cluster"].tolist() == [2, 1, 0]
    assert built.warnings == ("Dropped 1 row (0) with 0 trials in 'n'.",)


def test_frequency_weights_teach_as_repeated_rows_do(table, mean, assert_same):
    terms = "scale(x) + poly(z, 2) + bs(z, df=5) + cr(x, df=3) + s(x) + s(z, by=b)"
    weighted = mean(terms, numbers={"weights": "n"}, repeats="weights")
    positions = np.repeat(np.arange(60), table.n)
    assert_same(weighted.take(positions), mean(terms, table.iloc[positions]))


@pytest.mark.parametrize("weights", [-1.0, 0.0, 0.5, 1e12, 1e300])
def test_any_weights_leave_a_design(weights, table, mean):
    predictor = mean("center(x)", table.assign(n=weights), numbers={"w": "n"}, repeats="w")
    np.testing.assert_allclose(predictor.matrix[1], table.x - table.x.mean())


def test_stray_text_is_shown(table, design):
    table = table.astype({"x": object})
    table.loc[[104, 110], "x"] = ["n.d.", "1,5"]
    for data in (table, table.astype({"x": str})):
        with pytest.raises(InputError, match=r"'x'.*2 rows \(104, 110\): 'n.d.', '1,5'"):
            design("x", data)
    with pytest.raises(InputError, match="should hold numbers"):
        design("z", table.assign(z=table.z.map("{:.1f}%".format)))


@pytest.mark.parametrize("form", ["({:.2f})", "{:.2f}-"])
def test_a_ledger_s_negative_numbers_are_not_levels(form, table, design):
    cells = [form.format(z) if z > 2 else f"{z:.2f}" for z in table.z]
    with pytest.raises(InputError, match="should hold numbers"):
        design("z", table.assign(z=cells))


def test_numbers_stored_as_text(table, design):
    data = table.astype({"g": str})
    built = design("g", data)
    np.testing.assert_array_equal(built.predictors["mean"].matrix[1], table.g)
    assert "stored as text" in built.warnings[0]
    for as_labels in (design("C(g)", data), design("g", data.astype({"g": "category"}))):
        assert as_labels.factors == {"g": ("10", "11", "12", "9")}
        assert as_labels.warnings == ()


def test_similar_levels_are_pointed_out(table, design):
    table.loc[[100, 101], "a"] = ["Mid", "low "]
    assert "'Mid' and 'mid', 'low' and 'low '" in design("a", table).warnings[0]


def test_totals_rows_are_pointed_out(table, design):
    labelled = table.copy()
    labelled.loc[159, "b"] = "TOTAL:"
    assert "its 'b' is 'TOTAL:'" in design("x", labelled).warnings[0]
    summed = pd.concat([table, table[["y", "z"]].sum().round(2).to_frame("end").T])
    assert "sum of the rows above in 'y', 'z'" in design("z", summed).warnings[0]
    assert design("x", {"y": [1, 1, 1, 3], "x": [1, 2, 3, 4]}).warnings == ()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: t.assign(x=t.x.where(t.index != 107, np.inf)),
            r"'x' is infinite.*1 row \(107\)",
        ),
        (lambda t: t.assign(x=pd.Timestamp("2020-01-01")), "dates or times"),
        (lambda t: t.assign(x=pd.Timestamp("2020-01-01").date()), "dates or times"),
        (lambda t: t.assign(x=pd.Timedelta(days=1)), "dates or times"),
        (lambda t: t.assign(x=t.x + 1j), "complex"),
        (lambda t: t.assign(x=[[1]] * 60), "list"),
        (lambda t: t.assign(x="same"), "only one level"),
        (lambda t: t.assign(x=None), "Every row has a missing value: 60 in 'x'"),
        (lambda t: t.rename(columns={"z": "x"}), "2 columns named 'x'"),
        (lambda t: t.iloc[:0], "no rows"),
        (lambda t: {"y": [1, 2], "x": [1]}, "'y' has 2, 'x' has 1"),
        (lambda t: {"y": np.ones(1001), "x": [f"id{i}" for i in range(1001)]}, "Too many levels"),
    ],
)
def test_refusals(change, message, table, design):
    with pytest.raises(InputError, match=message):
        design("x", change(table))


@pytest.mark.parametrize("terms", ["x + z + a", "bs(x, df=5)", "s(x)", "(a * x | g)"])
def test_cells_are_limited(terms, design, monkeypatch):
    monkeypatch.setattr(limits, "DESIGN_CELLS", 200)
    with pytest.raises(InputError, match="Too many cells"):
        design(terms)


@pytest.mark.parametrize(
    "data", ["a.csv", None, np.ones((2, 2)), [1], pd.Series([1]), pl.LazyFrame({"a": [1]})]
)
def test_other_objects_are_not_tables(data):
    with pytest.raises(InputError, match="must be a pandas"):
        as_frame(data)


def test_a_signed_column_that_happens_to_add_up_is_no_totals_row():
    x = [-1.9, -1.2, -0.6, -0.1, 0.3, 0.8, 1.1, 1.7, 2.0, 2.1]
    design = build_design({"y": np.linspace(0.1, 0.9, 10), "x": x}, "y", {"mean": "x"})
    assert design.warnings == ()
