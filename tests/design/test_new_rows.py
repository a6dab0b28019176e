import pickle

import numpy as np
import pandas as pd
import pytest

from boundreg import InputError
from boundreg.design import build_design

FORMULAS = {
    "mean": "a * scale(x) + bs(z, df=4) + C(flag) + s(x, by=b) + offset(center(z)) + (x | g/b)",
    "dispersion": "bs(z, df=6) + poly(x, 2) + cr(x, df=3) + cc(z, df=3) + s(z) + I(x - min(x))",
    "zero": "1",
}


@pytest.fixture
def built(table):
    return build_design(table, "y", FORMULAS, numbers={"trials": "n"})


@pytest.mark.parametrize("positions", [[17], range(59, -1, -1), [3, 3, 40], []])
def test_training_rows_encode_as_they_were_fitted(positions, built, table, assert_same):
    positions = np.array(positions, int)
    encoded = built.encode(table.iloc[positions].drop(columns=["y", "n"]))
    for name, predictor in built.predictors.items():
        assert_same(encoded[name], predictor.take(positions))


@pytest.mark.parametrize("formulas", [FORMULAS, {"mean": ". - z"}, {"mean": "C(n) + (1 | g)"}])
def test_the_frame_rebuilds_the_design(formulas, table, assert_same):
    table = table.astype({"n": str})
    table.loc[table.g == 10, "y"] = np.nan
    first = build_design(table, "y", formulas)
    second = build_design(first.frame, "y", formulas)
    pd.testing.assert_frame_equal(first.frame, second.frame)
    for name in formulas:
        assert_same(first.predictors[name], second.predictors[name], 0)


def test_designs_pickle(built, table, assert_same):
    assert_same(pickle.loads(pickle.dumps(built)).encode(table)["mean"], built.predictors["mean"])


def test_a_missing_predictor_blanks_its_row_where_it_is_read(built, table, assert_same):
    new = table.head(3).assign(a=["mid", None, "top"])
    encoded = built.encode(new)
    assert np.isnan(encoded["mean"].matrix[:, 1]).all()
    kept = np.array([0, 2])
    assert_same(encoded["mean"].take(kept), built.predictors["mean"].take(kept))
    assert_same(encoded["dispersion"], built.predictors["dispersion"].take(slice(3)))
    assert np.isnan(built.encode(new.assign(x=None))["dispersion"].matrix).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(a=["low", "new"]), r"'a' has a level .* 1 row \(101\): 'new'"),
        (lambda t: t.assign(b="w"), "'b' has a level"),
        (lambda t: t.assign(x=["1", "?"]), "should hold numbers"),
        (lambda t: t.assign(x=np.inf), "infinite"),
        (lambda t: t.drop(columns="z"), "column 'z'"),
    ],
)
def test_refusals(change, message, built, table):
    with pytest.raises(InputError, match=message):
        built.encode(change(table.head(2)))


def test_regression_splines_continue_past_the_data(table, design):
    far = np.linspace(6, 10, 5)
    for terms, degree in [("bs(z, df=5)", 3), ("cr(z, df=4)", 1)]:
        matrix = design(terms).encode({"z": far})["mean"].matrix[1:]
        assert np.abs(np.diff(matrix, degree)).max() > 0.01
        np.testing.assert_allclose(np.diff(matrix, degree + 1), 0, atol=1e-9)


@pytest.mark.parametrize("terms", ["cr(z, df=4)", "cc(z, df=4)"])
def test_cubic_splines_leave_room_for_the_intercept(terms, mean):
    assert np.linalg.matrix_rank(mean(terms).matrix) == 5


def test_a_constant_needs_only_the_number_of_rows(design):
    assert design("1").encode(pd.DataFrame(index=range(3)))["mean"].matrix.tolist() == [[1, 1, 1]]
