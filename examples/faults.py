"""The faults that are commonest in bounded data, for the perturbation study.

There are 100 rows, with logit μ = b + 0.5 x, and those of largest x are spoilt.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit
from study import SEED, mean_square_ratio

import boundreg as br

SLOPE = 0.5
ESTIMATORS = {
    "robust_beta": {"family": "robust_beta"},
    "beta_uniform": {"family": "beta_uniform"},
    "lmdpde": {"method": "lmdpde"},
}
TINY, TENTH, FLIPPED = "a zero typed as 1e-6 to 1e-3", "divided by ten", "y becomes 1 - y"
EXTREME, NONE = "three rows of y near 0.3 at x = 12", "none"
# b, φ and the fault.
SETTINGS = (
    *((0, 3, TINY), (-2, 10, TINY), (-5, 1000, TENTH), (-2, 50, TENTH)),
    *((0, 10, TENTH), (0, 10, FLIPPED), (0, 30, EXTREME), (0, 3, NONE)),
)


def spoilt(clean: pd.DataFrame, fault: str, rng: np.random.Generator) -> pd.DataFrame:
    x, y = clean["x"].to_numpy().copy(), clean["y"].to_numpy().copy()
    if fault == EXTREME:
        x[-3:], y[-3:] = 12, rng.uniform(0.2, 0.4, 3)
    else:
        last = y[-5:]
        tiny = 10 ** rng.uniform(-6, -3, 5)
        y[-5:] = {TINY: tiny, TENTH: last / 10, FLIPPED: 1 - last, NONE: last}[fault]
    return pd.DataFrame({"x": x, "y": y})


def slope(data: pd.DataFrame, seed: int, **arguments) -> tuple[float, bool]:
    """The slope's error, and whether its interval covers. A refused fit has neither."""
    try:
        with warnings.catch_warnings(action="ignore", category=br.FitWarning):
            fit = br.fit("y ~ x", data, seed=seed, progress=False, **arguments)
    except br.InputError:
        return np.nan, False
    found = fit.coefficients().loc["mean", "x"]
    return found["estimate"] - SLOPE, found["lower"] <= SLOPE <= found["upper"]


def one_setting(number: int, replicates: int) -> Iterator[tuple]:
    b, phi, fault = SETTINGS[number]
    fits = {name: [] for name in ("clean", *ESTIMATORS)}
    for replicate in range(replicates):
        rng = np.random.default_rng([SEED, number, replicate])
        x = np.sort(rng.normal(size=100))
        y = br.distributions.beta(mean=expit(b + SLOPE * x), phi=phi).rvs(seed=rng)
        clean = pd.DataFrame({"x": x, "y": y})
        data = spoilt(clean, fault, rng)
        fits["clean"].append(slope(clean, replicate, family="beta", method="ml", p_values="wald"))
        for name, arguments in ESTIMATORS.items():
            fits[name].append(slope(data, replicate, **arguments))
    baseline = pd.DataFrame(fits["clean"])[0]
    for name in ESTIMATORS:
        errors, covered = (column for _, column in pd.DataFrame(fits[name]).items())
        ratio = mean_square_ratio(errors, baseline, 0.5)
        yield f"{b}, {phi}", fault, name, *ratio, 100 * covered.mean(), errors.isna().sum()


def study(replicates: int) -> pd.DataFrame:
    rows = [row for number in range(len(SETTINGS)) for row in one_setting(number, replicates)]
    keys, figures = ["b, phi", "fault", "estimator"], ["ratio", "mc_error", "coverage", "failed"]
    return pd.DataFrame(rows, columns=keys + figures).set_index(keys)
