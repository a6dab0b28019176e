"""Effects that are correlated in time, or by a known matrix."""

from functools import partial

import numpy as np
import pandas as pd
from calibration import Problem, Scenario, from_normal_priors
from scipy.special import expit

import boundreg as br

SAMPLING = {"chains": 2, "draws": 400}
NORMALS = {("mean", "Intercept"): (0, 0.5), ("mean", "x"): (0.3, 0.3)}


def problem(rng, term, data, spreads, effects, **arguments):
    truth, priors = from_normal_priors(rng, NORMALS | {("dispersion", "Intercept"): (-3, 0.7)})
    data = data.assign(x=rng.normal(size=len(data)))
    eta = truth["mean", "Intercept"] + truth["mean", "x"] * data.x.to_numpy() + effects
    phi = np.exp(-truth["dispersion", "Intercept"])
    data["y"] = rng.beta(phi * expit(eta), phi * expit(-eta))
    arguments |= {"family": "beta", "priors": priors | {"sd": br.Normal(0, 0.6)}} | SAMPLING
    predictors = {"mean": eta, "dispersion": truth["dispersion", "Intercept"]}
    truth |= {("mean", name): value for name, value in spreads.items()}
    return Problem(f"y ~ x + {term}", data, arguments, truth, predictors)


def series(rng, _, times, lowest):
    """Four series at these times, in no order."""
    sd, rho = abs(rng.normal(0, 0.6)), rng.uniform(lowest, 1)
    root = np.linalg.cholesky(rho ** np.abs(np.subtract.outer(times, times)) + 1e-12 * np.eye(10))
    effects, order = sd * (rng.normal(size=(4, 10)) @ root.T).ravel(), rng.permutation(40)
    data = pd.DataFrame({"g": order // 10, "time": np.take(times, order % 10)})
    spreads = {"sd(ar1(time | g))": sd, "corr(ar1(time | g))": rho}
    return problem(rng, "ar1(time | g)", data, spreads, effects[order])


def relatives(rng, number):
    """Sixteen tips of a balanced tree of depth 2.5, with one row each or three."""
    tips, sd = np.arange(16), abs(rng.normal(0, 0.6))
    matrix = sum(0.5 * (tips[:, None] >> depth == tips >> depth) for depth in range(5))
    effects = sd * np.linalg.cholesky(matrix) @ rng.normal(size=16)
    data = pd.DataFrame({"g": np.tile(tips, 1 + 2 * (number % 2))})
    spreads, related = {"sd(Intercept | g)": sd}, {"g": pd.DataFrame(matrix)}
    return problem(rng, "(1 | g)", data, spreads, effects[data.g], related=related)


ON_A_GRID = partial(series, times=[1, 2, 3, 5, 6, 6, 7, 10, 11, 13], lowest=-1)
UNEVEN = partial(series, times=[0, 0.4, 1.1, 2.6, 3, 3.1, 4.9, 6, 8.3, 9], lowest=0)
SCENARIOS = (
    Scenario("correlated in time", ON_A_GRID, ("nuts",)),
    Scenario("correlated in uneven times", UNEVEN, ("nuts",)),
    Scenario("correlated by a tree", relatives, ("nuts",)),
)
