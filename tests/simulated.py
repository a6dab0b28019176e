"""Data from known parameters, for any registered family."""

import numpy as np
import pandas as pd

from boundreg.families import FAMILIES

# Linear predictors that give every part of every family something to do.
TYPICAL = {
    "mean": -0.3,
    "dispersion": -3.2,
    "outlier": -3.0,
    "mixing": -1.2,
    "gap": 0.5,
    "precision_ratio": -2.5,
    "zero": -1.5,
    "one": -2.0,
    "lower_cutpoint": -2.0,
    "upper_cutpoint": 1.5,
}
SLOPE = 0.6


def typical(family):
    return {c.name: TYPICAL.get(c.name, c.start) for c in FAMILIES[family].components}


def constants(family):
    """The submodels that make every component but the mean a constant."""
    return {c.name: "1" for c in FAMILIES[family].components if c.follows_mean}


def simulated(family, rows=200, seed=0, group_sd=0.0, groups=20):
    """A table with y, x, an idle factor f, groups g and trials n; and the arguments to fit it."""
    rng = np.random.default_rng(seed)
    x, trials = rng.normal(size=rows), rng.integers(15, 60, rows)
    group = np.arange(rows) % groups
    inputs = typical(family) | {"trials": trials}
    inputs["mean"] += SLOPE * x + group_sd * rng.normal(size=groups)[group]
    data = pd.DataFrame(
        {
            "y": FAMILIES[family].distribution().draw(rng, inputs),
            "x": x,
            "f": rng.choice(["a", "b", "c"], rows),
            "g": [f"g{number:03}" for number in group],
            "n": trials,
        }
    )
    arguments = {"family": family} | (
        {"trials": "n"} if FAMILIES[family].support.is_discrete else {}
    )
    return data, arguments | ({"submodels": constant} if (constant := constants(family)) else {})
