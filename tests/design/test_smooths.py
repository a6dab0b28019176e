import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline

from boundreg import InputError


def test_basis_is_orthogonal_and_scaled(table, mean):
    predictor = mean("s(z)")
    (block,) = predictor.blocks
    assert predictor.names == ("Intercept", "s(z)[linear]")
    assert (block.label, block.structure.name, block.levels) == ("s(z)", "smooth", ("",))
    assert not block.codes.any()
    columns = np.vstack([predictor.matrix, block.values])
    products = columns @ columns.T / 60
    sizes = np.diag(products)[2:]
    np.testing.assert_allclose(products, np.diag([1, 1, *sizes]), atol=1e-12)
    assert len(sizes) == 8
    assert sizes.sum() == pytest.approx(1)
    assert (np.diff(sizes) < 0).all()


def test_a_ridge_fit_is_scipys_smoothing_spline(design):
    """With a knot at every value, the two minimise the same penalised sum of squares."""
    rng = np.random.default_rng(1)
    z, y = np.sort(rng.uniform(0, 3, 15)), rng.normal(size=15)
    built = design("s(z, k=15)", {"y": y, "z": z})

    def columns(values):
        predictor = built.encode({"z": values})["mean"]
        return np.vstack([predictor.matrix, predictor.blocks[0].values])

    grid = np.linspace(z[0], z[-1], 20_001)
    step = grid[1] - grid[0]
    roughness = np.sum(np.diff(columns(grid)[2], 2) ** 2) / step**3
    penalty = np.diag([0, 0, *[0.05 * roughness] * 13])
    coefficients = np.linalg.solve(columns(z) @ columns(z).T + penalty, columns(z) @ y)
    expected = make_smoothing_spline(z, y, lam=0.05)
    np.testing.assert_allclose(coefficients @ columns(grid), expected(grid), atol=1e-6)
    for end, distance in [(z[0], -2), (z[-1], 5)]:
        tangent = expected(end) + distance * expected(end, nu=1)
        assert coefficients @ columns([end + distance]) == pytest.approx([tangent], abs=1e-5)


def test_units_and_row_order_do_not_matter(table, mean, assert_same):
    table = table.assign(z=np.linspace(0, 1, 60))
    expected = mean("s(z)", table)
    for z in (table.z * 1e6, table.z + 1e6, table.z * 1e-9):
        assert_same(mean("s(z)", table.assign(z=z)), expected, 1e-7)
    assert_same(mean("s(z)", table[::-1]).take(slice(None, None, -1)), expected)


@pytest.mark.parametrize(
    ("terms", "added"),
    [
        ("z + s(z, k=5)", []),
        ("b + s(z, by=b)", ["s(z):b[u][linear]", "s(z):b[v][linear]"]),
        ("b + z + s(z, by=b)", ["s(z):b[v][linear]"]),
        ("b + s(z, by=b) + s(z)", ["s(z)[linear]", "s(z):b[v][linear]"]),
        ("b * z + s(z, by=b)", []),
        ("s(z, by=x)", ["s(z):x[constant]", "s(z):x[linear]"]),
        ("x + s(z, by=x)", ["s(z):x[linear]"]),
    ],
)
def test_straight_lines_are_added_once(terms, added, mean):
    predictor = mean(terms)
    assert [name for name in predictor.names if name.startswith("s(")] == added
    assert np.linalg.matrix_rank(predictor.matrix) == len(predictor.names)


def test_each_level_has_the_smooth_of_its_own_rows(table, mean):
    for level, block in zip("uv", mean("s(z, by=b)").blocks, strict=True):
        own = (table.b == level).to_numpy()
        assert block.label == f"s(z):b[{level}]"
        assert not block.values[:, ~own].any()
        np.testing.assert_allclose(block.values[:, own], mean("s(z)", table[own]).blocks[0].values)


def test_a_numeric_multiplier_keeps_the_scale(table, mean):
    values = mean("s(z, by=x)", table.assign(x=table.x * 1e3)).blocks[0].values
    assert np.sum(values**2) / 60 == pytest.approx(1)
    np.testing.assert_allclose(values @ table.x, 0, atol=1e-10)


def test_few_distinct_values_lower_the_default_k(mean):
    assert mean("s(n)").blocks[0].values.shape == (2, 60)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("s(n, k=5)", "Set k=4"),
        ("s(flag)", "3 or more distinct"),
        ("s(x * 1e200)", "Rescale"),
        ("s(a)", "should hold numbers"),
        ("s(x, z, n)", "one variable or two"),
        ("s(x, k=2)", "whole number"),
        ("s(x, bs='tp')", "k= and by="),
        ("s(x) + s(x, k=5)", "2 times"),
    ],
)
def test_refusals(terms, message, design):
    with pytest.raises(InputError, match=message):
        design(terms)
