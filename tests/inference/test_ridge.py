"""NUTS that leaves a mixture's wandering shares to shifts and jumps along their ridge."""

import calibration
import numpy as np
import pytest
from monte_carlo import ERRORS, assert_same_draws
from scenarios import shortcuts
from scipy import stats
from scipy.special import expit

import boundreg as br
from boundreg.inference import jumps, metropolis, nuts, ridge, sampling
from boundreg.inference.ensemble import Ensemble
from boundreg.model.layout import lay_out
from boundreg.model.model import build_model
from boundreg.model.posterior import bayesian_model
from boundreg.model.specification import specify
from boundreg.target.conditional import conditional

GROUPED = "k ~ x + (1 | g)"


def counts(rows, gap=0.0):
    rng = np.random.default_rng(0)
    x, g, n = rng.normal(size=rows), np.arange(rows) % 6, rng.integers(30, 90, rows)
    mean = expit(-0.5 + 0.5 * x + rng.normal(0, 0.4, 6)[g] + gap * (rng.random(rows) < 0.3))
    return {"x": x, "g": g, "n": n, "k": rng.binomial(n, rng.beta(30 * mean, 30 * (1 - mean)))}


@pytest.fixture
def followed(monkeypatch):
    """Each ensemble that took to a ridge, and that ridge."""
    found, follow = [], Ensemble.follow
    monkeypatch.setattr(Ensemble, "follow", lambda *both: found.append(both) or follow(*both))
    return found


def test_shifts_give_the_posterior_of_whole_trajectories_in_far_fewer_steps(followed, monkeypatch):
    shifted = br.fit(GROUPED, counts(72), trials="n", seed=1)
    assert followed[0][0].ridge
    monkeypatch.setattr(Ensemble, "look_for_ridge", lambda *_: None)
    monkeypatch.setattr(sampling, "_ACCEPTANCES", (0.99,))
    whole = br.fit(GROUPED, counts(72), trials="n", seed=2)
    assert_same_draws(shifted, whole)
    assert shifted.estimate.statistics["steps"] < whole.estimate.statistics["steps"] / 2


def test_the_density_of_offers_is_that_of_their_places(followed):
    br.fit("k ~ x | x", counts(40), trials="n", sampler="nuts", seed=1)
    own = followed[0][1]
    offers = own.offers(40_000, np.random.default_rng(0))
    np.testing.assert_allclose(own.anchors(offers[:, :-1]), offers, atol=1e-8)
    places = offers[:, :-1] @ own.plane.axes.T
    # Any density within its reach has weights that average 1, whether among the cells or beyond.
    for known in (stats.norm(np.median(places, axis=0), 0.5), stats.cauchy(0, 5)):
        weights = np.exp(known.logpdf(places).sum(axis=1) - offers[:, -1])
        assert abs(weights.mean() - 1) < ERRORS * stats.sem(weights) < 0.3


def test_a_mixture_that_the_data_need_has_no_ridge(followed):
    assert br.fit("k ~ x", counts(150, gap=3), trials="n", sampler="nuts", seed=1).converged
    assert not followed


def test_shifts_that_seldom_succeed_are_given_up(followed, monkeypatch):
    offers = ridge.Ridge.offers

    def hopeless(self, count, rng):
        found = offers(self, count, rng)
        found[rng.random(count) < 0.99, 0] += 100
        return found

    monkeypatch.setattr(ridge.Ridge, "offers", hopeless)
    assert br.fit(GROUPED, counts(36), trials="n", seed=1).converged
    assert followed[0][0].ridge is None


@pytest.mark.parametrize("formula", [GROUPED, "k ~ x + offset(x) | x"])
def test_a_conditional_density_is_the_whole_one_with_the_rest_held(formula):
    model = build_model(specify(formula, trials="n"), counts(30))
    layout = lay_out(model.design, model.observed.weights)
    density, rng = bayesian_model(model, layout).log_posterior.density, np.random.default_rng(0)
    free = np.array([layout.places[name].start for name in ("mixing", "gap", "dispersion")])
    points = np.tile(rng.normal(0, 0.3, density.size), (5, 1))
    points[:, free] = rng.normal(size=(5, 3))
    found = conditional(density, points[0], free).values(points[:, free])
    np.testing.assert_allclose(found, density.values(points), rtol=1e-12)


def two_accounts(rows=48, levels=8):
    """Few rows for each level, which one wide part or two narrow ones would both explain."""
    rng = np.random.default_rng(0)
    f, n = np.arange(rows) % levels, np.full(rows, 50)
    mean = expit(rng.normal(-1, 0.4, levels)[f] + 1.2 * (rng.random(rows) < 0.5))
    return {"f": [f"level {i}" for i in f], "n": n, "k": rng.binomial(n, mean)}


def test_jumps_along_a_ridge_give_the_posterior_of_whole_trajectories(followed, monkeypatch):
    monkeypatch.setattr(metropolis, "LEAST_ACCEPTANCE", 1)
    monkeypatch.setattr(jumps, "_best_tries", lambda *_: 20)
    jumping = br.fit("k ~ f", two_accounts(), trials="n", seed=1)
    assert followed[0][0].jumps.of_ridge
    monkeypatch.setattr(Ensemble, "look_for_ridge", lambda *_: None)
    monkeypatch.setattr(sampling, "_ACCEPTANCES", (0.95,))
    assert_same_draws(jumping, br.fit("k ~ f", two_accounts(), trials="n", sampler="nuts", seed=2))


def test_single_jumps_alone_give_the_shares_their_posterior(followed, monkeypatch):
    expected = br.fit("k ~ 1", counts(40), trials="n", seed=1)
    monkeypatch.setattr(metropolis, "LEAST_ACCEPTANCE", 1)
    monkeypatch.setattr(jumps, "_best_tries", lambda *_: 1)
    monkeypatch.setattr(nuts, "_SHIFTS", 0)
    assert_same_draws(br.fit("k ~ 1", counts(40), trials="n", draws=4_000, seed=2), expected)
    assert followed[0][0].ridge


def test_offers_are_weighted_by_the_density_of_their_straightened_points(followed, monkeypatch):
    monkeypatch.setattr(metropolis, "LEAST_ACCEPTANCE", 1)
    br.fit("k ~ 1", counts(40), trials="n", seed=1)
    own = followed[0][0].jumps
    points, _, log_weights, anchors = own.offers(40_000, np.random.default_rng(0))
    np.testing.assert_allclose(own.ridge.anchors(points), anchors, atol=1e-6)
    # `Proposal` leaves a factor of √π for each coordinate out of its density.
    log_proposal = own.density.values(points) - log_weights - 2 * np.log(np.pi)
    known = stats.multivariate_normal(np.median(points, axis=0), 0.15**2)
    weights = np.exp(known.logpdf(points) - log_proposal)[np.isfinite(log_weights)]
    assert abs(weights.mean() - 1) < ERRORS * stats.sem(weights) < 0.5


def test_ranks_of_the_truth_are_uniform_with_jumps(followed, monkeypatch):
    monkeypatch.setattr(metropolis, "LEAST_ACCEPTANCE", 1)
    tables, _ = calibration.replicate(shortcuts.SCENARIOS[0], "auto")
    assert sum(bool(ensemble.jumps.of_ridge) for ensemble, _ in followed) > len(tables) / 2
    assert calibration.p_value(tables) > calibration.FAMILY_WISE_ERROR
