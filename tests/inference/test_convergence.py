"""R-hat, effective sample sizes and Pareto tails, against arviz-stats and known values."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal, stats

from boundreg.inference.convergence import assess, effective_size, split_chains
from boundreg.inference.pareto import fit_tails, tail_shape


def autoregressive(correlation, chains=4, length=1000):
    noise = np.random.default_rng(0).normal(size=(chains, length))
    return signal.lfilter([1], [1, -correlation], noise)


CHAINS = {
    "independent": autoregressive(0),
    "sticky": autoregressive(0.95),
    "antithetic": autoregressive(-0.5),
    "odd length": autoregressive(0.5, 3, 333),
    "short": autoregressive(0.3, 4, 20),
    "ties": np.repeat(autoregressive(0, 4, 300), 3, axis=1),
    "heavy tails": np.random.default_rng(0).standard_cauchy((4, 1000)),
    "one chain apart": autoregressive(0.3) + np.array([[1], [0], [0], [0]]),
    "one chain wider": autoregressive(0.3) * np.array([[3], [1], [1], [1]]),
    "drift": autoregressive(0.3) + np.linspace(0, 2, 1000),
}


@pytest.mark.parametrize("name", CHAINS)
def test_convergence_agrees_with_arviz(name):
    chains = CHAINS[name]
    found = assess(chains[None])
    assert found.rhat[0] == pytest.approx(array_stats.rhat(chains), rel=1e-9)
    assert found.bulk_ess[0] == pytest.approx(array_stats.ess(chains, method="bulk"), rel=0.01)
    tail = array_stats.ess(chains, method="tail", prob=(0.05, 0.95))
    assert found.tail_ess[0] == pytest.approx(tail, rel=0.01)
    mean = array_stats.ess(chains, method="mean")
    assert effective_size(split_chains(chains)) == pytest.approx(mean, rel=0.01)


def test_chains_that_never_move_have_not_converged():
    assert not assess(np.ones((1, 4, 100))).reaches(1)


@pytest.mark.parametrize("shape", [-0.3, 0.2, 0.9])
def test_tail_fit_recovers_a_generalised_pareto(shape):
    size = 5000
    excesses = np.sort(stats.genpareto(shape, scale=2).rvs((1, size), random_state=0))
    (k,), (scale,) = fit_tails(excesses)
    assert k == pytest.approx(shape, abs=4 * (1 + shape) / np.sqrt(size))
    assert scale == pytest.approx(2, rel=4 * np.sqrt(2 * (1 + shape) / size))


def test_tail_shape_agrees_with_arviz():
    log_weights = np.random.default_rng(0).normal(size=2500) * 2
    assert tail_shape(log_weights) == pytest.approx(array_stats.psislw(-log_weights)[1], abs=1e-6)
