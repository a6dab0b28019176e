"""Curves with a floor, a ceiling and controls, whose doses need not reach either plateau."""

from functools import partial

import numpy as np
from calibration import Problem, Scenario, from_normal_priors
from scipy.special import expit

import boundreg as br

DOSES, TRIALS, GROUPS = np.repeat([0, 0.1, 0.3, 1, 3, 10], 4), 30, 4
NORMALS = {
    ("mean", "Intercept"): (0, 1.5),
    ("mean", "log(dose)"): (1.5, 0.4),
    ("floor", "Intercept"): (-1.5, 1),
    ("ceiling", "Intercept"): (0.8, 1),
}


def curve(rng, _, family, grouped=False):
    normals = NORMALS | ({("dispersion", "Intercept"): (-3.5, 0.4)} if family == "beta" else {})
    # The joint prior is the product of the separate ones, where the floor is below the ceiling.
    truth, priors = from_normal_priors(rng, normals)
    while truth["floor", "Intercept"] >= truth["ceiling", "Intercept"]:
        truth, priors = from_normal_priors(rng, normals)
    data, formula = {"dose": DOSES, "g": np.arange(DOSES.size) % GROUPS}, "y ~ log(dose)"
    with np.errstate(divide="ignore"):
        eta = truth["mean", "Intercept"] + truth["mean", "log(dose)"] * np.log(DOSES)
    arguments = {"family": family, "priors": priors, "submodels": {"floor": "1", "ceiling": "1"}}
    if grouped:
        sd = truth["mean", "sd(Intercept | g)"] = abs(rng.normal(0, 0.5))
        priors["sd"], formula = br.Normal(0, 0.5), f"{formula} + (1 | g)"
        eta += rng.normal(0, sd, GROUPS)[data["g"]]
        arguments |= {"chains": 2, "draws": 400}
    floor, ceiling = (expit(truth[name, "Intercept"]) for name in ("floor", "ceiling"))
    mean = floor + (ceiling - floor) * expit(eta)
    if family == "beta":
        phi = np.exp(-truth["dispersion", "Intercept"])
        data["y"] = rng.beta(phi * mean, phi * (1 - mean))
    else:
        data["y"], arguments["trials"] = rng.binomial(TRIALS, mean), TRIALS
    return Problem(formula, data, arguments, truth)


SCENARIOS = (
    Scenario("asymptotes of counts", partial(curve, family="binomial"), ("metropolis",)),
    Scenario("asymptotes with groups", partial(curve, family="beta", grouped=True), ("nuts",), 20),
)
