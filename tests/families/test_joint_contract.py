"""What every registered family of compositions must satisfy."""

from itertools import combinations_with_replacement, product

import mpmath as mp
import numpy as np
import pytest
from compositions import DISTRIBUTIONS, FLEXIBLE, family_of, typical
from monte_carlo import ERRORS
from scipy import stats

from boundreg.families import FAMILIES
from boundreg.families.joint import margins
from boundreg.families.registry import COMPOSITIONS
from boundreg.numerics import low_rank
from boundreg.numerics.assembler import assemble
from boundreg.numerics.derivatives import index_tuples, up_to
from boundreg.numerics.evaluate import evaluate, evaluate_one
from boundreg.numerics.expression import lift
from boundreg.numerics.functions import round_kinks
from boundreg.target.low_rank import row_matrices

TRIALS = 9
every_family = pytest.mark.parametrize("name", COMPOSITIONS)
every_distribution = pytest.mark.parametrize("name", DISTRIBUTIONS)


def examples(family, rows=6):
    return family.support.examples(np.random.default_rng(0), rows)


def by_definition(name, inputs, categories):
    """The log density as a plain mixture of Dirichlet parts, each from its mean and precision."""
    inputs = {key: mp.mpf(float(value)) for key, value in inputs.items()}

    def softmax(role):
        sizes = np.array([mp.exp(inputs.get(f"{role}[{k}]", 0)) for k in categories])
        return sizes / sizes.sum()

    y, mu, p = [inputs[f"response[{k}]"] for k in categories], softmax("mean"), softmax("mixing")
    gaps = [inputs.get(f"gap[{k}]", inputs.get("gap", -mp.inf)) for k in categories]
    w, vertices = np.array([1 / (1 + mp.exp(-gap)) for gap in gaps]), np.eye(len(y), dtype=int)
    arrangements = mp.factorial(sum(y)) / mp.fprod(map(mp.factorial, y))
    if name == "multinomial":
        return mp.log(arrangements * mp.fprod(mu**y))
    phi = mp.exp(-inputs["dispersion"])
    if name.startswith("extended"):
        d = w * np.minimum(1, mu / p)
        base = (mu - p * d) / (1 - p @ d)
        parts = [
            ((1 - r) * base + r * e) * (phi / (1 - r)) for r, e in zip(d, vertices, strict=True)
        ]
    else:
        parts = [(mu + w * min(mu / p) * (e - p)) * phi for e in vertices]

    def beta(shapes):
        return mp.fprod(map(mp.gamma, shapes)) / mp.gamma(sum(shapes))

    if name.endswith("multinomial"):
        return mp.log(p @ [arrangements * beta(a + y) / beta(a) for a in parts])
    return mp.log(p @ [mp.fprod(y ** (a - 1)) / beta(a) for a in parts])


@every_distribution
@pytest.mark.parametrize("dispersion", [4.0, -2.8, -14.0])
def test_the_density_is_the_definitions(name, dispersion):
    family = family_of(name, 4)
    inputs = typical(family, dispersion=dispersion) | examples(family)
    found = evaluate_one(family.distribution().log_density(), inputs)
    with mp.workdps(40):
        for row, value in enumerate(found):
            own = {key: np.broadcast_to(v, found.shape)[row] for key, v in inputs.items()}
            expected = float(by_definition(name, own, family.categories))
            assert value == pytest.approx(expected, rel=1e-11, abs=1e-10)


def outcomes(family):
    """Compositions, (categories, points), and the probability that each stands for."""
    if family.support.is_discrete:
        y = np.array([k for k in product(range(TRIALS + 1), repeat=3) if sum(k) == TRIALS]).T * 1.0
        volumes = 1.0
    else:
        # An even grid of log ratios, on which the density falls off smoothly.
        ratios = np.array(list(product([0], *[np.arange(-30, 30, 0.2)] * 2))).T
        y = np.exp(ratios) / np.exp(ratios).sum(axis=0)
        volumes = 0.2**2 * y.prod(axis=0)
    inputs = typical(family) | family.support.named(y) | {"trials": TRIALS}
    return y, volumes * np.exp(evaluate_one(family.distribution().log_density(), inputs))


@every_distribution
def test_density_margins_and_moments_agree(name):
    family = family_of(name)
    (y, mass), inputs = outcomes(family), typical(family) | {"trials": TRIALS}
    assert mass.sum() == pytest.approx(1, abs=1e-8)
    shares = y / family.support.top(inputs)
    covariance = np.cov(shares, aweights=mass, bias=True)
    for j, k in product(range(3), repeat=2):
        found = evaluate_one(family.distribution().covariance(j, k), inputs)
        assert found == pytest.approx(covariance[j, k], abs=1e-8)
    for k, own in enumerate(margins(family).values()):
        margin = own.distribution()
        mean, variance = evaluate([margin.mean, margin.variance], inputs)
        assert (mean, variance) == pytest.approx((mass @ shares[k], covariance[k, k]), abs=1e-8)
        if family.support.is_discrete:
            counts = np.arange(TRIALS + 1.0)
            np.testing.assert_allclose(margin.cdf(counts, inputs), (y[k] <= counts[:, None]) @ mass)


@every_distribution
def test_the_simulator_follows_the_margins_and_the_covariances(name):
    family, count = family_of(name, 4), 20_000
    inputs = typical(family) | {"trials": TRIALS}
    many = inputs | {"trials": np.full(count, TRIALS)}
    draws = family.distribution().draw(np.random.default_rng(0), many)
    top = family.support.top(inputs)
    np.testing.assert_allclose(draws.sum(axis=0), top)
    grid = np.linspace(0, top, 4 * TRIALS + 1)[:-1]
    for own, margin in zip(draws, margins(family).values(), strict=True):
        gaps = (own[:, None] <= grid).mean(axis=0) - margin.distribution().cdf(grid, inputs)
        assert np.abs(gaps).max() < stats.kstwo.isf(0.001 / 4 / len(DISTRIBUTIONS), count)
    centred = (draws - draws.mean(axis=1, keepdims=True)) / top
    for j, k in combinations_with_replacement(range(4), 2):
        expected, products = family.distribution().covariance(j, k), centred[j] * centred[k]
        assert abs(products.mean() - evaluate_one(expected, inputs)) < ERRORS * stats.sem(products)


def test_tiny_shapes_and_missing_inputs_are_simulated():
    family = family_of("dirichlet")
    inputs = typical(family) | {"dispersion": np.append(np.full(500, 12.0), np.nan)}
    draws = family.distribution().draw(np.random.default_rng(0), inputs)
    assert np.isnan(draws[:, -1]).all()
    assert (draws[:, :-1] > 0).all()
    np.testing.assert_allclose(draws[:, :-1].sum(axis=0), 1)


@every_family
def test_derivatives_match_differences(name):
    family, step = family_of(name), 1e-4
    # Only a plain family has its group effects integrated out, which takes the third.
    names, order = family.names, 2 if family.is_mixture else 3
    inputs, listed = typical(family) | examples(family), index_tuples(len(names), order)
    formulas = up_to(family.distribution().log_density(), names, order)
    exact = dict(zip(listed, evaluate(formulas, inputs), strict=True))
    for k, moved in enumerate(names):
        up, down = (evaluate(formulas, inputs | {moved: inputs[moved] + s}) for s in (step, -step))
        for indices, slope in zip(listed, (up - down) / (2 * step), strict=True):
            if len(indices) < order:
                expected = exact[tuple(sorted((*indices, k)))]
                np.testing.assert_allclose(slope, expected, rtol=1e-5, atol=1e-5)


@every_family
@pytest.mark.parametrize("softness", [None, 0.3])
def test_the_low_rank_hessian_is_the_whole_one(name, softness):
    family = family_of(name)
    formula, size = family.distribution().log_density(), len(family.names)
    formula = round_kinks(formula, lift(softness)) if softness else formula
    inputs, shape = typical(family) | examples(family), low_rank.second_order(formula, family.names)
    slopes, bends = row_matrices(shape, evaluate(shape.formulas, inputs), range(size))
    whole = evaluate(up_to(formula, family.names, 2), inputs)
    np.testing.assert_allclose(slopes.T, whole[1 : 1 + size], atol=1e-10)
    np.testing.assert_allclose(bends[:, *np.triu_indices(size)].T, whole[1 + size :], atol=1e-10)


@pytest.mark.parametrize("name", ["dirichlet", "extended_flexible_dirichlet_multinomial"])
def test_a_rows_work_is_in_proportion_to_the_categories(name):
    def instructions(count):
        family = family_of(name, count)
        formula = family.distribution().log_density()
        outputs = low_rank.second_order(formula, family.names).formulas
        return assemble(outputs, tuple(sorted(formula.inputs)), frozenset()).row_code.size

    few, more, most = map(instructions, (4, 6, 12))
    assert (most - more) / 6 == pytest.approx((more - few) / 2, rel=0.02)


@pytest.mark.parametrize("name", FLEXIBLE)
def test_membership_is_bayes_rule(name):
    """Averaged over the responses, it gives each part's weight back."""
    family = family_of(name)
    (y, mass), joint = outcomes(family), family.distribution()
    inputs = typical(family) | {"trials": TRIALS}
    shares = evaluate(joint.membership(), inputs | family.support.named(y))
    weights = np.exp(evaluate([part.log_weight for part in joint.parts], inputs))
    np.testing.assert_allclose(shares.sum(axis=0), 1)
    np.testing.assert_allclose(shares @ mass, weights, atol=1e-8)


@every_family
def test_extreme_parameters_stay_finite(name):
    family = family_of(name)
    levels = np.random.default_rng(0).choice([-800, -40, 0.3, 40, 800], (len(family.names), 3_000))
    inputs = {key: values[:, None] for key, values in examples(family).items()}
    inputs |= dict(zip(family.names, levels, strict=True))
    found = evaluate(up_to(family.distribution().log_density(), family.names, 1), inputs)
    assert np.isfinite(found).all()
    assert not family.support.is_discrete or (found[0] <= 0).all()


@pytest.mark.parametrize(
    ("name", "limit", "simpler"),
    [
        ("dirichlet_multinomial", {"dispersion": -50}, "multinomial"),
        *((name, {"gap": -50}, COMPOSITIONS[name].plain.name) for name in FLEXIBLE),
    ],
)
def test_limits_reduce_to_simpler_families(name, limit, simpler):
    families = family_of(name), family_of(simpler)
    inputs = typical(families[0], **limit) | examples(families[0])
    found = evaluate([family.distribution().log_density() for family in families], inputs)
    np.testing.assert_allclose(found[0], found[1], atol=1e-8)


@pytest.mark.parametrize(
    ("name", "single"),
    [
        ("multinomial", "binomial"),
        ("dirichlet", "beta"),
        ("dirichlet_multinomial", "beta_binomial"),
        ("flexible_dirichlet", "flexible_beta"),
        ("flexible_dirichlet_multinomial", "flexible_beta_binomial"),
    ],
)
def test_two_categories_are_a_single_response(name, single):
    family = family_of(name, 2)
    etas = np.random.default_rng(0).normal(0, 2, (len(family.names), 50, 1))
    inputs = examples(family) | dict(zip(family.names, etas, strict=True))
    inputs |= dict(zip(FAMILIES[single].names, etas, strict=True))
    densities = [own.distribution().log_density() for own in (family, FAMILIES[single])]
    found = evaluate(densities, inputs | {"response": inputs["response[y1]"]})
    np.testing.assert_allclose(found[0], found[1], atol=1e-10)
