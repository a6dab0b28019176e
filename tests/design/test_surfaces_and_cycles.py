import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import RBFInterpolator

from boundreg import InputError


def columns_of(predictor):
    return np.vstack([predictor.matrix, predictor.blocks[-1].values])


def scattered(rows, stretch=1.0):
    y, east, north = np.random.default_rng(3).random((3, rows))
    return pd.DataFrame({"y": y, "east": stretch * east, "north": north})


def test_a_surface_is_orthogonal_and_scaled(mean):
    predictor = mean("s(x, z)")
    assert predictor.names == ("Intercept", "s(x, z)[linear x]", "s(x, z)[linear z]")
    values = predictor.blocks[0].values
    sizes = np.square(values).mean(axis=1)
    np.testing.assert_allclose(values @ values.T / 60, np.diag(sizes), atol=1e-10)
    np.testing.assert_allclose(values @ predictor.matrix.T, 0, atol=1e-8)
    assert (len(sizes), sizes.sum()) == (27, pytest.approx(1))
    assert (np.diff(sizes) < 0).all()


def test_a_ridge_fit_is_scipys_thin_plate_spline(design):
    """With a knot at every place, the two minimise the same penalised sum of squares."""
    data = scattered(25, stretch=3)
    built, places = design("s(east, north, k=25)", data), data[["east", "north"]].to_numpy()
    own = columns_of(built.predictors["mean"])
    # The first shape's roughness is δᵀ E δ, which its own values at the knots give.
    gaps = np.linalg.norm(places[:, None] - places, axis=2)
    system = np.block(
        [[gaps**2 * np.log(gaps + np.eye(25)), own[:3].T], [own[:3], np.zeros((3, 3))]]
    )
    roughness = np.linalg.solve(system, np.r_[own[3], 0, 0, 0])[:25] @ own[3]
    penalty = np.diag([0, 0, 0, *[0.05 * roughness] * 22])
    coefficients = np.linalg.solve(own @ own.T + penalty, own @ data.y)
    new = np.random.default_rng(0).uniform(-1, 4, (50, 2))
    found = coefficients @ columns_of(built.encode({"east": new[:, 0], "north": new[:, 1]})["mean"])
    np.testing.assert_allclose(found, RBFInterpolator(places, data.y, smoothing=0.05)(new), 1e-6)


@pytest.mark.parametrize(("stretch", "endings"), [(1, [""]), (4, ["", "[map]"]), (1e6, [""])])
def test_one_part_ignores_units_and_another_is_for_long_maps(mean, stretch, endings):
    data = scattered(300, stretch)
    blocks = mean("s(east, north)", data.assign(east=data.east + 5e6)).blocks
    assert [block.label for block in blocks] == [f"s(east, north){end}" for end in endings]
    (other,) = mean("s(east, north)", scattered(300, 1e-3)).blocks
    if stretch > 1:
        np.testing.assert_allclose(blocks[0].values, other.values, atol=1e-6)


@pytest.mark.parametrize("term", ["s(x, z)", "s(z, period=3)"])
def test_order_and_frequency_weights_do_not_matter(table, design, assert_same, term):
    weighted = design(term, numbers={"w": "n"}, repeats="w").predictors["mean"]
    repeated = design(term, table.loc[table.index.repeat(table.n)][::-1])
    assert_same(weighted, repeated.encode(table)["mean"], 1e-7)


def test_each_plane_is_there_once(mean):
    predictor = mean("x + b + s(z) + s(x, z, k=6, by=b)")
    own = [name.removeprefix("s(x, z):b") for name in predictor.names[4:]]
    assert own == ["[v][linear x]", "[v][linear z]"]
    assert np.linalg.matrix_rank(predictor.matrix) == len(predictor.names)


def test_a_lattice_keeps_all_of_its_shapes(mean):
    east, north = np.divmod(np.arange(48) % 16, 4)
    own = columns_of(mean("s(east, north)", scattered(48).assign(east=east, north=north)))
    assert np.linalg.matrix_rank(own, 1e-6) == len(own) == 16


def test_a_cycle_repeats_and_has_the_spline_penalty(design):
    built = design("s(z, period=2 * pi)")
    predictor, grid = built.predictors["mean"], np.linspace(0, 2 * np.pi, 4001)
    assert predictor.names == ("Intercept",)
    np.testing.assert_allclose(predictor.blocks[0].values.mean(axis=1), 0, atol=1e-12)
    now, later = (built.encode({"z": z})["mean"].blocks[0].values for z in (grid, grid - 6 * np.pi))
    np.testing.assert_allclose(now, later, atol=1e-12)
    assert now[:, 1:].var(axis=1).sum() == pytest.approx(1)
    bends = np.diff(np.c_[now, now[:, 1]], 2)
    np.testing.assert_allclose(bends @ bends.T / (bends[0] @ bends[0]), np.eye(10), atol=1e-4)


def test_a_period_that_is_left_out_is_found_and_stated(table, design):
    built = design("s(month) + s(month, bs='cc')", table.assign(month=np.arange(60) % 12 + 1))
    assert built.notes == ("s(month, bs='cc') repeats with a period of 12, which period= sets.",)
    first, again = built.encode({"month": [1, 13]})["mean"].blocks[1].values.T
    np.testing.assert_allclose(first, again, atol=1e-12)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(x, I(2 * x + 1))", "lie on a straight line"),
        ("s(x, I(0 * z))", "lie on a straight line"),
        ("s(x, z, k=3)", "k=4 or more"),
        ("s(n, g, k=30)", "Set k=16 or less"),
        ("s(x, a)", "numbers|numeric"),
        ("s(z, period=0)", "one number above 0"),
        ("s(z, period=n)", "one number above 0"),
        ("s(n, period=1)", "Within its cycle"),
    ],
)
def test_refusals(design, term, message):
    with pytest.raises(InputError, match=message):
        design(term)
