"""The tables that the benchmarks fit. Their parameters are fixed here; the seed is the caller's."""

import numpy as np
import pandas as pd

import boundreg as br
from boundreg.families import FAMILIES

# Linear predictors at which each part of each family has rows to explain.
LEVELS = {
    "mean": -0.4,
    "dispersion": -3.4,
    "outlier": -3.0,
    "mixing": -0.9,
    "gap": 0.6,
    "precision_ratio": -2.5,
    "zero": -1.6,
    "one": -2.1,
    "lower_cutpoint": -2.0,
    "upper_cutpoint": 1.6,
}


def regression(family, rows, predictors, rng, groups=(), dispersion_predictors=0):
    """A formula, a table drawn from the family, and the other arguments of `fit`."""
    x = rng.normal(size=(predictors, rows))
    columns = {f"x{j}": values for j, values in enumerate(x)}
    inputs = {name: LEVELS.get(name, 0.0) for name in FAMILIES[family].names}
    inputs["mean"] += rng.choice([-1, 1], predictors) @ x * (0.6 / np.sqrt(predictors))
    formula = "y ~ " + " + ".join(columns)
    for number, levels in enumerate(groups):
        codes = columns[f"g{number}"] = rng.integers(levels, size=rows)
        inputs["mean"] += rng.normal(0, 0.5 / (1 + number), levels)[codes]
        formula += f" + (1 | g{number})"
    if dispersion_predictors:
        inputs["dispersion"] += 0.2 * x[:dispersion_predictors].sum(axis=0)
        formula += " | " + " + ".join(list(columns)[:dispersion_predictors])
    arguments = {"family": family}
    if masses := [c.name for c in FAMILIES[family].components if c.follows_mean]:
        arguments["submodels"] = dict.fromkeys(masses, "1")
    if FAMILIES[family].support.is_discrete:
        inputs["trials"] = columns["n"] = rng.integers(20, 120, rows)
        arguments["trials"] = "n"
    columns["y"] = FAMILIES[family].distribution().draw(rng, inputs)
    return formula, pd.DataFrame(columns), arguments


def many_features(features, rng, samples=50):
    """A design with two groups, and counts and trials with a column for each feature."""
    trials = rng.integers(20, 120, (samples, features))
    mean, phi = rng.uniform(0.1, 0.6, features), np.exp(rng.uniform(1.5, 3.5, features))
    counts = br.distributions.beta_binomial(mean=mean, phi=phi, trials=trials).rvs(
        seed=int(rng.integers(2**31))
    )
    return pd.DataFrame({"group": ["a", "b"] * (samples // 2)}), counts, trials
