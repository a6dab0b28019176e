"""Simulation-based calibration (Talts and others 2018).

Draw parameters from the prior and data from them, then fit. If the sampler is right, each true
value's rank among the posterior draws is uniform. Each file in `scenarios/` lists some models as
`SCENARIOS`, and the tests make a small run of them all. For a large one:

    python tests/calibration.py --replicates 200 [--only WORD]
"""

import argparse
import pkgutil
import warnings
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import boundreg as br
from boundreg.numerics.evaluate import evaluate_one

FAMILY_WISE_ERROR = 0.001
SAMPLERS = ("metropolis", "nuts")
# So few of a converged fit's draws are as good as independent.
KEPT_DRAWS = 200


@dataclass(frozen=True)
class Problem:
    """One table, drawn from parameters that were drawn from the priors in `arguments`."""

    formula: str
    data: object
    # Of `br.fit`: the family, the priors, and anything else but the sampler and the seed.
    arguments: dict
    # By column of `Fit.draws()`, such as ("mean", "x"). Parameters may be left out.
    truth: dict
    # Each component's true linear predictor. With them the log-likelihood is ranked too.
    predictors: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    name: str
    # From a random generator and the replicate's number to a `Problem`.
    simulate: Callable
    # Random effects and smooths need ("nuts",).
    samplers: tuple = SAMPLERS
    # For each sampler, in the tests.
    replicates: int = 30
    # A table whose refusal has this word is replaced. Selecting on data leaves the ranks uniform.
    refusal: str = "bound"


def from_normal_priors(rng, normals):
    """From a (mean, SD) for each (component, term): the true values, and the fit's priors."""
    truth = {label: rng.normal(*normal) for label, normal in normals.items()}
    return truth, {label: br.Normal(*normal) for label, normal in normals.items()}


def scenarios():
    files = pkgutil.iter_modules([str(Path(__file__).parent / "scenarios")])
    return [s for file in files for s in import_module(f"scenarios.{file.name}").SCENARIOS]


def _truth_and_draws(problem, fit):
    """A column for each quantity. The first row is the truth, and the others are draws."""
    kept = slice(0, None, len(fit.estimate.points) // KEPT_DRAWS)
    draws = fit.draws().iloc[kept]
    found = {": ".join(label): [true, *draws[label]] for label, true in problem.truth.items()}
    if problem.predictors:
        model, points = fit.model, fit.estimate.points.take(kept)
        true = evaluate_one(model.log_density, problem.predictors | model.observed.columns).sum()
        drawn = evaluate_one(model.log_density, points.inputs(model, slice(None))).sum(axis=0)
        found["log-likelihood"] = [true, *drawn]
    return pd.DataFrame(found)


def replicate(scenario, sampler, replicates=None):
    """Each replicate's truth and draws, and a count of the samplers that ran and of failures."""
    rng = np.random.default_rng(zlib.crc32(f"{scenario.name} {sampler}".encode()))
    tables, tally, replicates = [], Counter(), replicates or scenario.replicates
    while len(tables) < replicates:
        problem, seed = scenario.simulate(rng, len(tables)), int(rng.integers(2**31))
        arguments = problem.arguments | {"sampler": sampler, "seed": seed}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", br.FitWarning)
                fit = br.fit(problem.formula, problem.data, **arguments)
        except br.InputError as error:
            tally["refused"] += 1
            if scenario.refusal not in str(error) or tally["refused"] > 5 * replicates:
                raise
            continue
        tables.append(_truth_and_draws(problem, fit))
        tally[fit.estimate.sampler] += 1
        if not fit.converged:
            tally["unconverged"] += 1
    return tables, tally


def _ranks(table, rng):
    """The truth's rank in each quantity, and in its distance from their centre, within (0, 1).

    The distance gathers a wrong width from all parameters into one number. It treats the truth
    as it treats a draw, so its rank too is exactly uniform, however they are correlated.
    """
    parameters = table.drop(columns="log-likelihood", errors="ignore")
    scores = stats.norm.ppf(parameters.rank() / (len(table) + 1))
    table = table.assign(distance=(scores * np.linalg.pinv(scores).T).sum(axis=1))
    below, tied = (table < table.iloc[0]).sum(), (table == table.iloc[0]).sum()
    return (below + tied * rng.random(table.shape[1])) / len(table)


def p_values(tables):
    """For each quantity, exact tests of its ranks: for a shift, a wrong width, and any shape."""
    rng = np.random.default_rng(0)
    ranks = pd.DataFrame([_ranks(table, rng) for table in tables])
    scores, count = stats.norm.ppf(ranks), len(ranks)
    narrow = stats.chi2.sf(np.square(scores).sum(axis=0), count)
    tests = {
        "shift": 2 * stats.norm.sf(np.abs(scores.sum(axis=0)) / np.sqrt(count)),
        "width": 2 * np.minimum(narrow, 1 - narrow),
        "shape": stats.kstest(ranks.to_numpy(), "uniform").pvalue,
    }
    return pd.DataFrame(tests, index=ranks.columns)


def p_value(tables):
    """Bonferroni's, over all of `p_values`."""
    each = p_values(tables).to_numpy()
    return min(each.size * each.min(), 1.0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--only", default="", help="Run the scenarios whose names have this word.")
    given, failed = parser.parse_args(), 0
    runs = [(s, sampler) for s in scenarios() if given.only in s.name for sampler in s.samplers]
    for scenario, sampler in runs:
        tables, tally = replicate(scenario, sampler, given.replicates)
        failed += (p := p_value(tables)) < FAMILY_WISE_ERROR / len(runs)
        print(f"{scenario.name:42} {sampler:11} p = {p:<8.2g} {dict(tally)}", flush=True)
    print(f"{failed} of {len(runs)} runs fail, at a family-wise error rate of {FAMILY_WISE_ERROR}")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
