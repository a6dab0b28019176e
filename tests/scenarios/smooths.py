"""Surfaces and cycles, in the mean and in the dispersion."""

from functools import partial

import numpy as np
from calibration import Problem, Scenario, from_normal_priors
from scipy.special import expit

import boundreg as br
from boundreg.design import build_design

ROWS, SD = 60, 0.5


def smooth_regression(mean, dispersion, width, rng, _):
    data = {"east": width * rng.random(ROWS), "north": rng.random(ROWS)}
    data["hour"] = 24 * rng.beta(2, 3, ROWS)
    design = build_design(data, None, {"mean": mean, "dispersion": dispersion})
    normals = {
        (name, term): (0, 0.3) for name, own in design.predictors.items() for term in own.names
    }
    truth, priors = from_normal_priors(rng, normals | {("dispersion", "Intercept"): (-3.5, 0.3)})
    etas = {}
    for name, own in design.predictors.items():
        etas[name] = np.array([truth[name, term] for term in own.names]) @ own.matrix
        for block in own.blocks:
            sd = truth[name, block.sd_names[0]] = abs(rng.normal(0, SD))
            etas[name] += rng.normal(0, sd, len(block.values)) @ block.values
    phi = np.exp(-etas["dispersion"])
    data["y"] = rng.beta(phi * expit(etas["mean"]), phi * expit(-etas["mean"]))
    priors["sd"] = br.Normal(0, SD)
    arguments = {"family": "beta", "priors": priors, "chains": 2, "draws": 400}
    return Problem(f"y ~ {mean} | {dispersion}", data, arguments, truth, etas)


SURFACE, CYCLE = "s(east, north, k=12)", "s(hour, period=24)"
SCENARIOS = (
    Scenario(
        "smooth surface of a long map", partial(smooth_regression, SURFACE, "1", 3), ("nuts",)
    ),
    Scenario(
        "smooth cycle, with a surface in the dispersion",
        partial(smooth_regression, CYCLE, SURFACE, 1000),
        ("nuts",),
    ),
)
