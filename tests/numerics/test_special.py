import mpmath as mp
import numpy as np
import pytest

from boundreg.numerics import functions as f
from boundreg.numerics import special
from boundreg.numerics.derivatives import up_to
from boundreg.numerics.evaluate import evaluate, evaluate_one
from boundreg.numerics.expression import variable
from boundreg.numerics.links import PRECISION_LINKS, SHARE_LINKS

X, K = variable("x"), variable("k")
WIDE = np.exp(np.random.default_rng(0).uniform(-740, 700, 5_000))
AROUND_ONE = 1 + np.append(np.linspace(-0.5, 0.5, 999), np.linspace(-0.5, 1, 999))
SIGNED = np.concatenate([np.linspace(-700, 700, 4_001), WIDE[WIDE < 1], -WIDE[WIDE < 1]])


@pytest.mark.parametrize(
    ("ours", "theirs", "x"),
    [
        (f.exp, np.exp, SIGNED),
        (f.expm1, np.expm1, SIGNED),
        (f.log, np.log, np.r_[WIDE, 5e-324, 1.79e308, AROUND_ONE]),
        (f.log1p, np.log1p, SIGNED[SIGNED > -1]),
    ],
)
def test_elementary_functions_are_accurate_to_a_few_bits(ours, theirs, x):
    np.testing.assert_allclose(evaluate_one(ours(X), {"x": x}), theirs(x), rtol=1e-15, atol=1e-320)


def test_the_log_of_a_quotient_is_accurate_to_a_few_bits():
    rng = np.random.default_rng(0)
    bottom = np.exp(rng.uniform(-300, 300, 20_000))
    top = bottom * np.exp(rng.normal(size=20_000) * rng.choice([1, 50], 20_000))
    top[0] = 0
    found = evaluate_one(f.log1p_quotient(X, K), {"x": top, "k": bottom})
    np.testing.assert_allclose(found, np.log1p(top / bottom), rtol=1e-15)


def test_elementary_functions_keep_special_values():
    x = np.array([0, -2, np.inf, -np.inf, np.nan, 1e4, -1e4])
    with np.errstate(all="ignore"):
        expected = [np.log(x), np.log1p(x), np.exp(x), np.expm1(x)]
    found = evaluate([g(X) for g in (f.log, f.log1p, f.exp, f.expm1)], {"x": x})
    np.testing.assert_allclose(found, expected, rtol=1e-15)


@pytest.mark.parametrize("x", [1e-50, 1e-6, 0.3, 1.0, 2.5, 7.99, 8.0, 40.0, 1e5, 1e15])
def test_log_gamma_and_its_derivatives(x):
    found = evaluate(up_to(special.log_gamma(X), ["x"], 3), {"x": x})
    expected = [mp.loggamma(x), *(mp.psi(order, x) for order in range(3))]
    assert found == pytest.approx([float(value) for value in expected], rel=1e-13, abs=1e-14 / x**3)


def test_a_rows_log_gamma_does_not_depend_on_its_neighbours():
    x = np.sort(np.exp(np.random.default_rng(0).normal(2, 1, 800)))
    order, formulas = (
        np.random.default_rng(1).permutation(800),
        up_to(special.log_gamma(X), ["x"], 2),
    )
    assert np.array_equal(
        evaluate(formulas, {"x": x})[:, order], evaluate(formulas, {"x": x[order]})
    )


@pytest.mark.parametrize("k", [0, 1, 7, 1_000])
@pytest.mark.parametrize("a", [1e-40, 0.02, 3.0, 1e4, 1e19, 1e29])
def test_log_rising_does_not_cancel(a, k):
    found = evaluate(up_to(special.log_rising(X, K), ["x"], 3), {"x": a, "k": k})
    with mp.workdps(90):
        end = mp.mpf(a) + k
        expected = [mp.loggamma(end) - mp.loggamma(a)]
        expected += [(mp.psi(n, end) - mp.psi(n, a)) * mp.mpf(a) ** (n + 1) for n in range(3)]
    scaled = found * a ** np.arange(4)
    assert scaled == pytest.approx([float(value) for value in expected], rel=1e-12, abs=1e-13)


@pytest.mark.parametrize("eta", [-60.0, -30.0, -3.0, 0.0, 0.7, 4.0])
@pytest.mark.parametrize(
    ("name", "inverse"),
    [
        ("logit", lambda x: 1 / (1 + mp.exp(-x))),
        ("probit", mp.ncdf),
        ("cloglog", lambda x: -mp.expm1(-mp.exp(x))),
        ("cauchit", lambda x: 0.5 + mp.atan(x) / mp.pi),
    ],
)
def test_links_in_both_tails(name, inverse, eta):
    share = SHARE_LINKS[name].inverse(X)
    found = evaluate([*up_to(share.log, ["x"], 2), share.log_rest], {"x": eta})
    with mp.workdps(80):
        expected = [
            *mp.diffs(lambda x: mp.log(inverse(x)), eta, 2),
            mp.log1p(-inverse(mp.mpf(eta))),
        ]
    assert found == pytest.approx([float(value) for value in expected], rel=1e-8, abs=1e-14)


def test_each_link_undoes_its_inverse():
    shares, precisions = np.array([0.001, 0.3, 0.95]), np.array([0.2, 40.0])
    for link in SHARE_LINKS.values():
        assert evaluate_one(link.inverse(X).value, {"x": link.forward(shares)}) == pytest.approx(
            shares
        )
    for link in PRECISION_LINKS.values():
        assert evaluate_one(link.inverse(X), {"x": link.forward(precisions)}) == pytest.approx(
            precisions
        )


@pytest.mark.parametrize(
    "shapes", [((), ()), ((300,), ()), ((5, 1), (1, 131)), ((70, 3), (70, 1)), ((2, 1, 9), (4, 1))]
)
def test_evaluation_broadcasts_as_numpy_does(shapes):
    x, k = (np.random.default_rng(1).random(shape) for shape in shapes)
    found = evaluate([f.exp(X) * K - X, K, X - X], {"x": x, "k": k})
    np.testing.assert_allclose(found, np.broadcast_arrays(np.exp(x) * k - x, k, 0), atol=1e-15)


def test_angles_in_every_quadrant_and_at_every_scale():
    rng = np.random.default_rng(0)
    y, x = rng.normal(size=(2, 4_000)) * 10.0 ** rng.choice([0, 0, -200, -9, 9, 200], (2, 4_000))
    edges = np.array([0, 1, -1, np.tan(np.pi / 8), np.nan])
    y, x = (
        np.r_[y, np.repeat(edges, 5), np.inf, 1, 1],
        np.r_[x, np.tile(edges, 5), 1, np.inf, -np.inf],
    )
    (found,) = evaluate([f.atan2(K, X)], {"k": y, "x": x})
    np.testing.assert_allclose(found, np.arctan2(y, x), rtol=1e-15, atol=1e-300)


def test_skipping_two_rare_sides_changes_no_derivative():
    def formula(choose):
        first = choose(f.greater(X, 2.8), f.sqrt(X * K), X * K)
        return f.log_add_exp(first, choose(f.greater(0.3, X), f.exp(X * K), f.log1p(X) * K))

    inputs = {"x": np.linspace(0.1, 3, 1_000), "k": np.linspace(2, 1, 1_000)}
    found, wanted = (up_to(formula(choose), ["x", "k"], 3) for choose in (f.where_needed, f.where))
    np.testing.assert_allclose(evaluate(found, inputs), evaluate(wanted, inputs), atol=1e-11)


def test_skipping_a_rare_side_changes_no_value():
    x, flag = variable("x"), variable("flag")
    shared = f.log1p(x)
    values = np.linspace(0.1, 3, 1_000)
    inputs = {"x": values, "flag": (values > 2.5) | (np.arange(1_000) == 300)}
    inner = f.where_needed(f.greater(x, 2.8), f.sqrt(x) * shared, x)
    found = evaluate([f.where_needed(flag, f.exp(inner) + shared, shared * x), shared], inputs)
    rare = np.exp(np.where(values > 2.8, np.sqrt(values) * np.log1p(values), values))
    wanted = np.where(inputs["flag"], rare + np.log1p(values), np.log1p(values) * values)
    np.testing.assert_allclose(found, [wanted, np.log1p(values)], rtol=1e-13)
