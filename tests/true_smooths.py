"""Known surfaces and cycles on the logit scale, and tables drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import boundreg as br

ROWS, NEW_ROWS, TABLES = 400, 400, 6


def bumps(x, y):
    first = np.exp(-((x - 0.2) ** 2) / 0.09 - (y - 0.3) ** 2 / 0.16)
    return 3.6 * first + 2.4 * np.exp(-((x - 0.7) ** 2) / 0.09 - (y - 0.8) ** 2 / 0.16) - 1.5


def waves(x, y):
    return np.sin(2 * np.pi * x) * np.cos(2 * np.pi * y)


def landscape(x, y):
    """Hills about 0.6 wide, alike in every direction."""
    rng = np.random.default_rng(0)
    angles = np.column_stack([x, y]) @ rng.normal(0, 1 / 0.6, (2, 200)) + rng.uniform(0, 7, 200)
    return 0.07 * np.cos(angles).sum(axis=1)


@dataclass(frozen=True)
class Truth:
    # From two uniform numbers to the logit of the mean, and to the table's x and y.
    logit: Callable
    columns: Callable = lambda u, v: (u, v)
    term: str = "s(x, y)"
    # What a careful user of mgcv writes.
    in_mgcv: str = "s(x, y)"
    family: str = "beta"

    def table(self, number):
        """Its first `ROWS` are fitted, and the others predicted."""
        rng = np.random.default_rng(number)
        u, v = rng.random((2, ROWS + NEW_ROWS))
        (x, y), logit = self.columns(u, v), self.logit(u, v)
        mean = expit(logit)
        z = (
            rng.beta(20 * mean, 20 * (1 - mean))
            if self.family == "beta"
            else rng.binomial(20, mean)
        )
        return pd.DataFrame({"x": x, "y": y, "z": z, "logit": logit})


TRUTHS = {
    "two bumps": Truth(bumps),
    "two bumps, counts": Truth(bumps, family="binomial"),
    "waves": Truth(waves),
    "diagonal ridge": Truth(lambda u, v: np.sin(5 * (u - v))),
    "plane": Truth(lambda u, v: u - v),
    "map of 4 by 1": Truth(
        lambda u, v: landscape(4 * u, v), lambda u, v: (5e5 + 4000 * u, 6e6 + 1000 * v)
    ),
    "skewed sampling": Truth(lambda u, v: landscape(3 * u**3, 3 * v**3), lambda u, v: (u**3, v**3)),
    "units 7 to 1": Truth(bumps, lambda u, v: (21 * u, 5 + 3 * v), in_mgcv="s(sx, sy)"),
    "units 1,000 to 1": Truth(waves, lambda u, v: (3000 * u, 3 * v), in_mgcv="s(sx, sy)"),
    "cycle": Truth(
        lambda u, _: np.exp(np.cos(2 * np.pi * u - 1)) - 1.5,
        lambda u, v: (24 * u, v),
        "s(x, period=24)",
        "s(x, bs = 'cc')",
    ),
}


def error(predicted_logits, table):
    """The mean square, at the places that were not fitted."""
    return float(np.mean(np.square(predicted_logits - table.logit[ROWS:].to_numpy())))


def fitted_error(truth, number, **options):
    table, trials = truth.table(number), None if truth.family == "beta" else 20
    fit = br.fit(f"z ~ {truth.term}", table[:ROWS], family=truth.family, trials=trials, **options)
    return error(fit.predict(table[ROWS:], kind="linear_predictor").estimate.to_numpy(), table)
