"""Densities and their derivatives against the definitions, written again in 60 digits."""

import mpmath as mp
import numpy as np
import pytest
from simulated import typical

import boundreg as br
from boundreg.families import FAMILIES
from boundreg.numerics.derivatives import index_tuples, up_to
from boundreg.numerics.evaluate import evaluate

TRIALS = 1_000


def expit(x):
    return 1 / (1 + mp.exp(-x))


def beta(y, mu, phi):
    return y ** (mu * phi - 1) * (1 - y) ** ((1 - mu) * phi - 1) / mp.beta(mu * phi, (1 - mu) * phi)


def binomial(y, mu, phi=None):
    return mp.binomial(TRIALS, y) * mu**y * (1 - mu) ** (TRIALS - y)


def beta_binomial(y, mu, phi):
    a, b = mu * phi, (1 - mu) * phi
    return mp.binomial(TRIALS, y) * mp.beta(a + y, b + TRIALS - y) / mp.beta(a, b)


def flexible(part):
    def density(y, mu, phi, p, w):
        m = min(mu / p, (1 - mu) / (1 - p))
        return p * part(y, mu + (1 - p) * w * m, phi) + (1 - p) * part(y, mu - p * w * m, phi)

    return density


def robust(y, mu, phi, e):
    scale, gap = 6 / mp.sqrt(phi * mu * (1 - mu)), mp.log(y / (1 - y) * (1 - mu) / mu)
    cauchy = scale / (mp.pi * (scale**2 + gap**2) * y * (1 - y))
    return (1 - e) * beta(y, mu, phi) + e * (3 * cauchy + 1) / 4


def rectangular(y, mu, phi, alpha):
    theta = alpha * (1 - abs(2 * mu - 1))
    return theta + (1 - theta) * beta(y, (mu - theta / 2) / (1 - theta), phi)


def zero_one(y, mu, phi, zero, one):
    odds = {0: zero / (1 - zero), 1: one / (1 - one)}
    return (odds[y] if y in odds else beta(y, mu, phi)) / (1 + odds[0] + odds[1])


def ordered(y, mu, phi, lower, upper):
    above = [expit(mp.log(mu / (1 - mu)) - mp.log(cut / (1 - cut))) for cut in (lower, upper)]
    return (
        1 - above[0] if y == 0 else above[1] if y == 1 else (above[0] - above[1]) * beta(y, mu, phi)
    )


DEFINITIONS = {
    "beta": beta,
    "robust_beta": robust,
    "beta_uniform": lambda y, mu, phi, e: (1 - e) * beta(y, mu, phi) + e,
    "binomial": binomial,
    "beta_binomial": beta_binomial,
    "flexible_beta_binomial": flexible(beta_binomial),
    "flexible_beta": flexible(beta),
    "zero_inflated_binomial": lambda y, mu, q: q * (y == 0) + (1 - q) * binomial(y, mu),
    "zero_inflated_beta_binomial": lambda y, mu, phi, q: (
        q * (y == 0) + (1 - q) * beta_binomial(y, mu, phi)
    ),
    "variance_inflated_beta": lambda y, mu, phi, p, k: (
        p * beta(y, mu, k * phi) + (1 - p) * beta(y, mu, phi)
    ),
    "beta_rectangular": rectangular,
    "zero_one_inflated_beta": zero_one,
    "ordered_beta": ordered,
}
SHAPES = [(-0.3, -3.0), (-18.0, 7.0), (14.0, -4.0), (0.4, 12.0), (-0.4054, -14.0), (-9.0, -11.0)]


@pytest.mark.parametrize(("mean", "dispersion"), SHAPES)
@pytest.mark.parametrize("name", DEFINITIONS)
def test_density_and_two_derivatives_at_extreme_shapes(name, mean, dispersion):
    family = FAMILIES[name]
    etas = {n: (typical(name) | {"mean": mean, "dispersion": dispersion})[n] for n in family.names}
    responses = (
        [0, 400, TRIALS]
        if family.support.is_discrete
        else [1e-12, 0.4, 1 - 1e-9, *family.distribution().masses]
    )
    formulas = up_to(family.distribution().log_density(), family.names, 2)
    for y in responses:

        def log_density(*at, y=y):
            pairs = zip(family.names, at, strict=True)
            values = [mp.exp(-x) if n == "dispersion" else expit(x) for n, x in pairs]
            return mp.log(DEFINITIONS[name](mp.mpf(y), *values))

        with mp.workdps(60):
            orders = [
                np.bincount(ks, minlength=len(etas)).tolist()
                for ks in index_tuples(len(etas), 2)[1:]
            ]
            at = [mp.mpf(x) for x in etas.values()]
            expected = [log_density(*at), *(mp.diff(log_density, at, n) for n in orders)]
        found = evaluate(formulas, etas | {"response": y, "trials": TRIALS})
        # Rounding grows with the largest term, which is of the size of φ or the trials.
        size = TRIALS + np.exp(-dispersion)
        assert found == pytest.approx([float(v) for v in expected], rel=1e-8, abs=1e-13 * size)


@pytest.mark.parametrize("phi", 10.0 ** np.arange(6, 20))
def test_the_beta_binomial_tends_smoothly_to_the_binomial(phi):
    family = FAMILIES["beta_binomial"]
    inputs = {"mean": 0, "dispersion": -np.log(phi), "response": 500, "trials": 1_000}
    value, *gradient = evaluate(up_to(family.distribution().log_density(), family.names, 1), inputs)
    assert value == pytest.approx(-3.679919, abs=1e-6 + 600 / phi)
    assert gradient == pytest.approx([0, -500 / phi], rel=2e-3, abs=1e-11)


@pytest.mark.parametrize(("mean", "phi"), [(0.3, 2), (0.5, 200), (1e-4, 1e7), (0.999, 30)])
def test_the_moments_of_robust_outliers_are_their_integrals(mean, phi):
    centre, scale = mp.log(mean / (1 - mean)), 6 / mp.sqrt(phi * mean * (1 - mean))
    rise = mp.atan(-centre / scale)
    first, second = (
        mp.quad(
            lambda angle, power=power: expit(centre + scale * mp.tan(angle)) ** power,
            [*mp.linspace(-mp.pi / 2, rise, 30), *mp.linspace(rise, mp.pi / 2, 30)[1:]],
        )
        * 0.75
        / mp.pi
        + 0.25 / (power + 1)
        for power in (1, 2)
    )
    outliers = br.distributions.robust_beta(mean=mean, phi=phi, outlier=1)
    assert outliers.mean() == pytest.approx(float(first), rel=1e-8)
    assert outliers.var() == pytest.approx(float(second - first**2), rel=1e-8)


@pytest.mark.parametrize(("mu", "phi"), [(0.4, 30), (0.03, 5), (0.97, 400), (0.5, 0.3)])
def test_narrow_and_wide_intervals_have_their_probability(mu, phi):
    rng = np.random.default_rng(0)
    middles, halves = rng.normal(np.log(mu / (1 - mu)), 1, 40), np.geomspace(1e-6, 3, 40)
    low, high = 1 / (1 + np.exp([halves - middles, -halves - middles]))
    inputs = {"mean": np.log(mu / (1 - mu)), "dispersion": -np.log(phi)}
    formula = FAMILIES["beta"].distribution().log_density(censored=True)
    (found,) = evaluate([formula], inputs | {"response": low, "upper": high})
    with mp.workdps(120):
        shapes = mu * phi, (1 - mu) * phi
        ends = zip(low, high, strict=True)
        expected = [float(mp.log(mp.betainc(*shapes, *pair, regularized=True))) for pair in ends]
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-9)


@pytest.mark.parametrize(("mu", "phi"), [(0.5, 700), (0.01, 5e4), (0.7, 1e6), (0.3, 1e10)])
def test_intervals_near_the_mean_of_a_precise_beta(mu, phi):
    ends = mu + np.sqrt(mu * (1 - mu) / phi) * np.array([[-3, -2.4, -0.01, 0.3], [0, 1, 2.6, 4]])
    inputs = {"mean": np.log(mu / (1 - mu)), "dispersion": -np.log(phi)}
    formula = FAMILIES["beta"].distribution().log_density(censored=True)
    (found,) = evaluate([formula], inputs | {"response": ends[0], "upper": ends[1]})
    with mp.workdps(30):
        exact = mp.mpf(mu), mp.mpf(phi)
        areas = [mp.quad(lambda y: beta(y, *exact), mp.linspace(*pair, 4)) for pair in ends.T]
    # The density's own rounding grows with φ.
    np.testing.assert_allclose(np.exp(found), np.array(areas, float), rtol=1e-10 + 1e-15 * phi)
