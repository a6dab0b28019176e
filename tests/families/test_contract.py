"""What every registered family must satisfy."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats
from simulated import typical

from boundreg.families import FAMILIES
from boundreg.families.distribution import evaluate_rows
from boundreg.numerics.derivatives import index_tuples, up_to
from boundreg.numerics.evaluate import evaluate, evaluate_one

TRIALS = 12
# How far from zero the logit is integrated.
REACH = 22
every_family = pytest.mark.parametrize("name", FAMILIES)
continuous = pytest.mark.parametrize(
    "name", [n for n, f in FAMILIES.items() if not f.support.is_discrete]
)


def inputs_of(name, **changes):
    return typical(name) | {"trials": TRIALS} | changes


def support(name):
    """Points in order, and the probability that each stands for."""
    distribution = FAMILIES[name].distribution()
    if distribution.support.is_discrete:
        y, widths = np.arange(TRIALS + 1.0), 1.0
    else:
        inside = special.expit(np.linspace(-REACH, REACH, 1_000 * REACH, endpoint=False))
        y = np.concatenate([[0.0], inside, [1.0]])
        widths = np.concatenate(
            [[0 in distribution.masses], inside * (1 - inside) * 0.002, [1 in distribution.masses]]
        )
    mass = widths * np.exp(evaluate_one(distribution.log_density(), inputs_of(name, response=y)))
    if not distribution.support.is_discrete:
        # A heavy tail reaches past the floats, so the outermost points stand for all beyond them.
        edges = special.expit([-REACH - 0.001, REACH - 0.001])
        beyond = inputs_of(name, response=np.array([0, edges[1]]), upper=np.array([edges[0], 1]))
        mass[[1, -2]] += np.exp(evaluate_one(distribution.log_density(censored=True), beyond))
    return y, mass


def some_responses(name):
    family = FAMILIES[name]
    inside = [0.0, 1.0, 5.0, TRIALS] if family.support.is_discrete else [0.02, 0.4, 0.97]
    return np.array([*inside, *family.distribution().masses])


@every_family
def test_density_cdf_and_moments_agree(name):
    distribution, (y, mass) = FAMILIES[name].distribution(), support(name)
    assert mass.sum() == pytest.approx(1, abs=1e-7)
    middle = mass.cumsum() - (
        0 if distribution.support.is_discrete else mass / 2 * (y > 0) * (y < 1)
    )
    if not distribution.support.is_discrete:
        middle[[1, -2]] += mass[[1, -2]] / [2, -2]
    np.testing.assert_allclose(distribution.cdf(y, inputs_of(name)), middle, atol=2e-6)
    shares = y / TRIALS if distribution.support.is_discrete else y
    mean, variance = evaluate([distribution.mean, distribution.variance], inputs_of(name))
    assert mean == pytest.approx(mass @ shares, abs=1e-7)
    assert variance == pytest.approx(mass @ (shares - mean) ** 2, abs=1e-7)


@every_family
def test_the_simulator_follows_the_cdf(name):
    distribution, count = FAMILIES[name].distribution(), 20_000
    draws = distribution.draw(
        np.random.default_rng(0), inputs_of(name, trials=np.full(count, TRIALS))
    )
    grid = (
        np.arange(TRIALS + 1.0)
        if distribution.support.is_discrete
        else np.linspace(0, 1 - 1e-9, 60)
    )
    distance = np.abs(
        (draws[:, None] <= grid).mean(axis=0) - distribution.cdf(grid, inputs_of(name))
    ).max()
    assert distance < stats.kstwo.isf(0.001 / len(FAMILIES), count)


def assert_derivatives_match_differences(name, formula, inputs, order, tolerance):
    names, step = FAMILIES[name].names, 1e-4
    formulas, listed = up_to(formula, names, order), index_tuples(len(names), order)
    exact = dict(zip(listed, evaluate(formulas, inputs), strict=True))
    for k, moved in enumerate(names):
        up, down = (evaluate(formulas, inputs | {moved: inputs[moved] + s}) for s in (step, -step))
        for indices, slope in zip(listed, (up - down) / (2 * step), strict=True):
            if len(indices) < order:
                expected = exact[tuple(sorted((*indices, k)))]
                np.testing.assert_allclose(slope, expected, rtol=tolerance, atol=tolerance)


@every_family
def test_three_orders_of_derivatives_match_differences(name):
    inputs = inputs_of(name, response=some_responses(name))
    assert_derivatives_match_differences(
        name, FAMILIES[name].distribution().log_density(), inputs, 3, 1e-5
    )


@continuous
def test_an_interval_has_the_probability_that_the_cdf_gives_it(name):
    distribution = FAMILIES[name].distribution()
    low, high = np.array([[0, 0.1, 0.35, 0.6, 0.7, 0], [0.2, 0.5, 0.4, 0.9, 1, 1]])
    formula, inputs = (
        distribution.log_density(censored=True),
        inputs_of(name, response=low, upper=high),
    )
    expected = distribution.cdf(high, inputs_of(name)) - distribution.cdf(low, inputs_of(name))
    if 1 in distribution.masses:
        expected -= (high == 1) * np.exp(
            evaluate_one(distribution.masses[1].log_weight, inputs_of(name))
        )
    np.testing.assert_allclose(np.exp(evaluate_one(formula, inputs)), expected, rtol=1e-7)
    assert_derivatives_match_differences(name, formula, inputs, 2, 1e-4)


@every_family
def test_membership_adds_up_to_one(name):
    shares = evaluate(
        FAMILIES[name].distribution().membership(), inputs_of(name, response=some_responses(name))
    )
    np.testing.assert_allclose(shares.sum(axis=0), 1, rtol=1e-12)


@every_family
def test_extreme_parameters_stay_finite(name):
    family = FAMILIES[name]
    free = [c.name for c in family.components if c.kind != "cutpoint"]
    corners = np.array(list(product([-800.0, -40.0, 0.3, 40.0, 800.0], repeat=len(free))))
    inputs = inputs_of(
        name, response=some_responses(name)[:, None], **dict(zip(free, corners.T, strict=True))
    )
    found = evaluate(up_to(family.distribution().log_density(), family.names, 1), inputs)
    assert np.isfinite(found).all()
    assert not family.support.is_discrete or (found[0] <= 0).all()


LIMITS = [
    ("robust_beta", {"outlier": -50}, "beta"),
    ("beta_uniform", {"outlier": -50}, "beta"),
    ("beta_binomial", {"dispersion": -50}, "binomial"),
    ("flexible_beta_binomial", {"gap": -50}, "beta_binomial"),
    ("flexible_beta", {"gap": -50}, "beta"),
    ("variance_inflated_beta", {"mixing": -80}, "beta"),
    ("variance_inflated_beta", {"precision_ratio": 50}, "beta"),
    ("beta_rectangular", {"mixing": -50}, "beta"),
    ("ordered_beta", {"lower_cutpoint": -50, "upper_cutpoint": 50}, "beta"),
    *(
        (name, dict.fromkeys(bounds.split("_"), -80), inner)
        for name in FAMILIES
        for bounds, _, inner in [name.partition("_inflated_")]
        if inner in FAMILIES and bounds in ("zero", "one", "zero_one")
    ),
]


@pytest.mark.parametrize(("name", "limit", "simpler"), LIMITS)
def test_limits_reduce_to_simpler_families(name, limit, simpler):
    inputs = inputs_of(name, response=some_responses(simpler), **limit)
    found = evaluate([FAMILIES[n].distribution().log_density() for n in (name, simpler)], inputs)
    np.testing.assert_allclose(found[0], found[1], atol=1e-8)


@pytest.mark.parametrize("turn", [False, True])
def test_evaluating_intervals_apart_changes_nothing(turn):
    name, low = "zero_inflated_robust_beta", np.array([[0], [0], [0.2], [0.3], [0.9]])
    distribution, etas = FAMILIES[name].distribution(), np.linspace(-1, 1, 15).reshape(5, 3)
    inputs = inputs_of(name, response=low, upper=low + np.array([[0, 0.1, 0, 0.2, 0]]).T, mean=etas)
    inputs = {n: np.atleast_2d(v).T if turn else np.atleast_2d(v) for n, v in inputs.items()}
    formulas = [distribution.log_density(censored=True), *distribution.membership(censored=True)]
    np.testing.assert_allclose(evaluate_rows(formulas, inputs), evaluate(formulas, inputs))
