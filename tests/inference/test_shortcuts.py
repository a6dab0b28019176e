"""The proposal by cells, and condensed rows, against exact densities and long exact runs."""

import numpy as np
import pytest
from monte_carlo import ERRORS, assert_same_draws
from scipy import stats
from scipy.special import expit

import boundreg as br
from boundreg.inference import heights, independence, proposal
from boundreg.inference.cell_proposal import CellProposal


def overdispersed_counts(rows, seed):
    rng = np.random.default_rng(seed)
    x, n = rng.normal(size=rows), rng.integers(10, 60, rows)
    mean = expit(-0.5 + 0.5 * x)
    return {"x": x, "n": n, "k": rng.binomial(n, rng.beta(10 * mean, 10 * (1 - mean)))}


def shares_with_outliers(rows, seed):
    rng = np.random.default_rng(seed)
    x, rare = rng.normal(size=rows), np.arange(rows) < 6
    mean = expit(-0.5 + 0.5 * x + rare)
    y = rng.beta(20 * mean, 20 * (1 - mean))
    return {"x": x, "rare": rare, "y": np.where(rng.random(rows) < 0.02, rng.random(rows), y)}


@pytest.fixture
def proposals(monkeypatch):
    made, refitted = [], CellProposal.refitted

    def spy(*arguments):
        made.append(refitted(*arguments))
        return made[-1]

    monkeypatch.setattr(CellProposal, "refitted", spy)
    return made


def test_a_mixture_that_is_not_needed_is_sampled_by_cells_as_nuts_would(proposals):
    data = overdispersed_counts(60, 0)
    fit = br.fit("k ~ x", data, trials="n", seed=1)
    assert proposals
    assert fit.estimate.sampler == "metropolis"
    assert_same_draws(fit, br.fit("k ~ x", data, trials="n", sampler="nuts", seed=2))


@pytest.mark.parametrize("patched", [False, True])
def test_the_cells_density_is_that_of_its_draws(proposals, patched):
    br.fit("k ~ x", overdispersed_counts(100, 1), trials="n", seed=1)
    cells, rng = proposals[-1], np.random.default_rng(0)
    if patched:
        cells = cells.patched(cells.sample(500, rng)[0], rng.random(500))
    points, log_densities = cells.sample(40_000, rng)
    size, (low, high) = points.shape[1], np.quantile(points, [0.2, 0.8], axis=0)
    # Any density within its reach has weights that average 1. This one leaves a power of π out.
    known = stats.norm((low + high) / 2, (high - low) / 3).logpdf(points).sum(axis=1)
    weights = np.exp(known - log_densities + (size - 2) / 2 * np.log(np.pi))
    assert abs(weights.mean() - 1) < ERRORS * stats.sem(weights) < 0.2


def test_many_sparse_levels_need_no_nuts():
    rng = np.random.default_rng(0)
    sizes = 1 / np.arange(1, 26) ** 2
    level = np.append(np.arange(50) // 2, rng.choice(25, 950, p=sizes / sizes.sum()))
    data = overdispersed_counts(1_000, 0) | {"level": level}
    assert br.fit("k ~ x + C(level)", data, trials="n", seed=1).estimate.sampler == "metropolis"


def test_a_refit_keeps_real_correlations_and_drops_those_of_chance():
    size, count, rng = 40, 1_500, np.random.default_rng(0)
    truth = np.eye(size)
    truth[0, 1] = truth[1, 0] = 0.5
    points = rng.multivariate_normal(np.zeros(size), truth, count)
    start = proposal.mixture(np.ones(1), np.zeros((1, size)), np.eye(size)[None], 1e3)
    factor = proposal.grown(start, points, np.ones(count), 1).factors[0]
    errors = np.tril(factor @ factor.T - truth, -1)
    # Each sample correlation has an SD of at most 1 / √count.
    assert abs(errors[1, 0]) < 2 * ERRORS / np.sqrt(count)
    assert np.square(errors).sum() < size * (size - 1) / 2 / count / 10


def test_many_rows_are_condensed_and_give_the_exact_posterior(monkeypatch):
    monkeypatch.setattr(heights, "MOST_EXACT_COST", 0)
    data = shares_with_outliers(4_000, 0)
    fit = br.fit("y ~ x + rare", data, seed=1)
    assert 0 < fit.estimate.statistics["density_error"] < heights.LARGEST_ERROR
    monkeypatch.undo()
    exact = br.fit("y ~ x + rare", data, seed=2)
    assert "density_error" not in exact.estimate.statistics
    assert_same_draws(fit, exact)


def test_a_condensed_density_that_fails_its_check_is_not_used(monkeypatch):
    monkeypatch.setattr(heights, "MOST_EXACT_COST", 0)
    at = heights.Heights.at

    def tilted(self, points, log_proposal):
        return at(self, points, log_proposal) + bool(self.condensed) * 10 * points[:, 1]

    monkeypatch.setattr(independence.Heights, "at", tilted)
    fit = br.fit("y ~ x", shares_with_outliers(4_000, 1), family="beta", seed=1)
    assert fit.estimate.sampler == "metropolis"
    assert "density_error" not in fit.estimate.statistics
