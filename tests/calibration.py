"""Simulation-based calibration (Talts and others 2018).

Draw parameters from the prior and data from them, then fit. If the sampler is right, each true
value's rank among the posterior draws is uniform. The tests make a small run. For a large one:

    python tests/calibration.py --replicates 200
"""

import argparse
import warnings
import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from scipy import stats
from simulated import constants, typical

import boundreg as br
from boundreg.families import FAMILIES
from boundreg.numerics.evaluate import evaluate_one

FAMILY_WISE_ERROR = 0.001
SAMPLERS = ("metropolis", "nuts")


@dataclass(frozen=True)
class Scenario:
    name: str
    family: str
    rows: tuple = (8, 40)
    # Normal priors (mean, SD) that replace the usual ones, by component or "x".
    priors: dict = field(default_factory=dict)
    trials: int = 30
    # With groups, a random intercept whose SD is half-normal.
    groups: int = 0


HARD = (
    Scenario(
        "nearly binomial",
        "flexible_beta_binomial",
        (40,),
        {"gap": (-3, 1.5), "dispersion": (-8, 2)},
    ),
    Scenario(
        "separated modes",
        "robust_beta",
        (8,),
        {"mean": (0, 1), "x": (0, 0.05), "outlier": (1, 0.3), "dispersion": (-6, 0.3)},
    ),
    Scenario("separation", "binomial", (8,), {"x": (0, 15)}, trials=2),
    Scenario("groups of two", "beta", (24,), groups=12),
    Scenario("robust groups", "robust_beta", (48,), groups=6),
    Scenario("flexible groups", "flexible_beta_binomial", (48,), groups=6),
)
SCENARIOS = (*(Scenario(name, name) for name in FAMILIES), *HARD)


def _replicate(scenario, rows, sampler, rng):
    """The rank of each true value and of their log-likelihood, scaled to (0, 1); and the fit."""
    family = FAMILIES[scenario.family]
    normals = {name: (eta, 0.5) for name, eta in typical(family.name).items()} | {"x": (0.3, 0.5)}
    normals |= scenario.priors
    truth = {name: rng.normal(*normal) for name, normal in normals.items()}
    priors = {(name, "Intercept"): br.Normal(*normals[name]) for name in family.names}
    priors["mean", "x"] = br.Normal(*normals["x"])
    data = {"x": rng.normal(size=rows), "n": np.full(rows, scenario.trials)}
    eta, formula = truth["mean"] + truth["x"] * data["x"], "y ~ x"
    if scenario.groups:
        truth["sd"], priors["sd"] = abs(rng.normal(0, 0.7)), br.Normal(0, 0.7)
        data["g"], formula = np.arange(rows) % scenario.groups, "y ~ x + (1 | g)"
        eta += rng.normal(0, truth["sd"], scenario.groups)[data["g"]]
    inputs = truth | {"mean": eta, "trials": data["n"]}
    data["y"] = family.distribution().draw(rng, inputs)
    fit = br.fit(
        formula,
        data,
        family=family.name,
        trials="n" if family.counts else None,
        priors=priors,
        submodels=constants(family.name),
        sampler="nuts" if scenario.groups else sampler,
        seed=int(rng.integers(2**31)),
    )
    points = fit.estimate.points
    points = points.take(slice(0, None, len(points) // 200))
    draws = {name: values[0] for name, values in points.coefficients.items()}
    draws["x"] = points.coefficients["mean"][1]
    if scenario.groups:
        _, draws["sd"] = next(points.spreads(fit.model))
    density = fit.model.log_density
    draws["fit"] = evaluate_one(density, points.inputs(fit.model, slice(None))).sum(axis=0)
    truth["fit"] = evaluate_one(density, inputs | fit.model.observed.columns).sum()
    below = {name: (values < truth[name]).sum() for name, values in draws.items()}
    return {name: (n + rng.random()) / (len(points) + 1) for name, n in below.items()}, fit


def calibrate(scenario, sampler, replicates):
    """Each quantity's ranks, and a count of the samplers that ran and of unconverged fits."""
    rng = np.random.default_rng(zlib.crc32(f"{scenario.name} {sampler}".encode()))
    ranks, tally = [], Counter()
    while len(ranks) < replicates:
        rows = scenario.rows[len(ranks) % len(scenario.rows)]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", br.FitWarning)
                found, fit = _replicate(scenario, rows, sampler, rng)
        except br.InputError as refusal:
            # Selecting on the data alone leaves the ranks uniform.
            if "bound" not in str(refusal):
                raise
            continue
        ranks.append(found)
        tally.update([fit.estimate.sampler, *["unconverged"] * (not fit.converged)])
    return {name: np.array([found[name] for found in ranks]) for name in ranks[0]}, tally


def p_value(ranks):
    """Bonferroni over the quantities, each tested for a shift and for a wrong width."""
    views = [view for u in ranks.values() for view in (u, np.abs(2 * u - 1))]
    return min(1.0, len(views) * min(stats.kstest(view, "uniform").pvalue for view in views))


def runs():
    return [(s, sampler) for s in SCENARIOS for sampler in SAMPLERS[bool(s.groups) :]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=200)
    replicates, failed = parser.parse_args().replicates, 0
    for scenario, sampler in runs():
        ranks, tally = calibrate(scenario, sampler, replicates)
        failed += (p := p_value(ranks)) < FAMILY_WISE_ERROR / len(runs())
        print(f"{scenario.name:42} {sampler:11} p = {p:.4f}  {dict(tally)}", flush=True)
    print(
        f"{failed} of {len(runs())} runs fail, at a family-wise error rate of {FAMILY_WISE_ERROR}"
    )
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
