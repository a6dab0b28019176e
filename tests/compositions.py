"""Compositions from known parameters, for any registered family."""

import numpy as np
import pandas as pd

from boundreg.families.registry import COMPOSITIONS

# Those that are distributions.
DISTRIBUTIONS = [name for name, family in COMPOSITIONS.items() if family.has_distribution]
FLEXIBLE = [name for name in DISTRIBUTIONS if COMPOSITIONS[name].is_mixture]
TYPICAL = {"mean": 0.0, "dispersion": -2.8, "mixing": 0.0, "gap": 0.3}


def family_of(name, count=3):
    return COMPOSITIONS[name].for_categories(tuple(f"y{k}" for k in range(count)))


def typical(family, **roles):
    """Linear predictors, which differ between categories."""
    levels = TYPICAL | roles
    return {
        c.name: levels[c.role] + 0.6 * np.sin(2.0 * number + 1) * (c.role != c.name)
        for number, c in enumerate(family.components)
    }


def formula_of(categories, right="x"):
    return f"cbind({', '.join(categories)}) ~ {right}"


def simulated(name, count=3, rows=100, seed=0, trials=60, group_sd=0.0, **roles):
    """A table with the categories y0, y1, ..., x, and groups g of five rows."""
    rng, family = np.random.default_rng(seed), family_of(name, count)
    x, group = rng.normal(size=rows), np.arange(rows) // 5
    own = np.linspace(-0.4, 0.4, count)[:, None] * x
    own += group_sd * rng.normal(size=(count, group[-1] + 1))[:, group]
    inputs = typical(family, **roles) | {"trials": trials}
    for k, mean in enumerate(family.means, 1):
        inputs[mean] = inputs[mean] + own[k] - own[0]
    drawn = family.distribution().draw(rng, inputs)
    return pd.DataFrame(dict(zip(family.categories, drawn, strict=True))).assign(x=x, g=group)
