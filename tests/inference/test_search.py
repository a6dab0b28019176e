"""A flexible family's search for its maximum: its starts, its shortcuts on many rows, its kinks."""

import numpy as np
import pytest
from scipy.special import expit, logit

import boundreg as br
from boundreg.families import FAMILIES
from boundreg.fitting.likelihood import identified_layout, likelihood_density
from boundreg.inference import kinks, modes
from boundreg.model.model import build_model
from boundreg.model.specification import specify
from boundreg.target.calibrated import calibrated
from boundreg.target.near_kinks import RADIUS, near_kinks

pytestmark = pytest.mark.filterwarnings("ignore::boundreg.FitWarning")


def counts(rows, seed=0, gap=0.0, zeros=0.0):
    rng = np.random.default_rng(seed)
    x, f, n = rng.normal(size=rows), np.arange(rows) % 2, rng.integers(10, 100, rows)
    mean = expit(-0.5 + 0.5 * x + gap * (rng.random(rows) < 0.3)) * (rng.random(rows) >= zeros)
    k = rng.binomial(n, rng.beta(20 * mean + 1e-9, 20 * (1 - mean)))
    return {"x": x, "f": f, "n": n, "k": k}


def ml(formula, data):
    return br.fit(formula, data, trials="n", method="ml")


def density_of(formula, data):
    model = build_model(specify(formula, trials="n", method="ml"), data)
    return likelihood_density(model, identified_layout(model))


@pytest.mark.parametrize(("mean", "rho"), [(0.4, 0.05), (0.01, 0.004), (0.9, 0.5)])
def test_starts_that_split_the_variance_keep_it(mean, rho):
    for start in FAMILIES["flexible_beta"].shifts(np.array(mean), np.array(rho))[1:]:
        phi = np.exp(-logit(rho) - start["dispersion"])
        shares = {name: expit(start[name]) for name in ("mixing", "gap")}
        variance = br.distributions.flexible_beta(mean=mean, phi=phi, **shares).var()
        # The parts' own variances are a little smaller for their means being apart.
        assert rho * (1 - rho / 4) <= variance / (mean * (1 - mean)) <= rho


def test_a_calibrated_sample_follows_the_likelihood_far_closer_than_a_plain_one():
    whole, rng = density_of("k ~ x", counts(10_000)), np.random.default_rng(0)
    points = [-0.5, 0.5, -3.1, 0, -2] + rng.normal(size=(48, 5)) * [0.02, 0.02, 0.1, 1.5, 0.3]
    close, plain = (
        np.std(sample.values(points[8:]) - whole.values(points[8:]))
        for sample in (calibrated(whole, points[:8], 600), whole.thinned(600))
    )
    assert close < plain / 5


@pytest.mark.parametrize("departure", [{}, {"gap": 1.0}, {"zeros": 0.1}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_shortcuts_reach_the_optimum_of_a_search_on_every_row(departure, seed, monkeypatch):
    quick = ml("k ~ x + f", data := counts(4_000, seed, **departure))
    monkeypatch.setattr(modes, "_MOST_CALIBRATED_PARAMETERS", 0)
    monkeypatch.setattr(kinks, "_MANY_ROWS", np.inf)
    slow = ml("k ~ x + f", data)
    assert quick.log_likelihood == pytest.approx(slow.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(quick.coefficients()[:3], slow.coefficients()[:3], 0.01, 1e-4)


def test_near_a_point_a_few_rows_and_a_parabola_give_the_whole_likelihood():
    whole, x = density_of("k ~ x", counts(10_000)), np.array([-0.5, 0.5, -3.3, -0.4, -1.5])
    simple = near_kinks(whole, x)
    points = x + RADIUS * np.random.default_rng(0).uniform(-1, 1, (50, 5))
    assert simple.likelihood.rows < 500
    np.testing.assert_allclose(simple.values(points), whole.values(points), rtol=0, atol=1e-6)


def test_a_level_on_a_kink_has_too_many_rows_for_that():
    whole = density_of("k ~ 1", counts(10_000))
    assert near_kinks(whole, np.array([-0.4, -3.3, -0.4, -1.5])) is None


def test_the_curvature_on_a_kink_is_the_average_of_its_sides():
    checked = 0
    for seed in range(12):
        whole = density_of("k ~ x", counts(50, seed))
        found = modes.find_modes(whole, [np.array([-0.5, 0.5, -3.5, -0.3, -1])], rough=False)
        (mode,) = kinks.sharpened(whole, found)
        at = whole.likelihood.linear.predictors(mode.x, whole.likelihood.rows)
        if (np.abs(at["mean"] - at["mixing"]) < 1e-4).sum() == 1:
            step = 2e-4 * np.eye(5)[3]
            one, other = whole.second_orders(np.array([mode.x - step, mode.x + step]))[2]
            if np.linalg.eigvalsh(one + other).max() < 0:
                checked += 1
                error = np.abs(mode.hessian - (one + other) / 2).max()
                assert error < np.abs(one - other).max() / 10
    assert checked
