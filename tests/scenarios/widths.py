"""Models with enough parameters and replicates to show SDs that are 20% off, on each path."""

from functools import partial

import numpy as np
from calibration import Problem, Scenario, from_normal_priors
from scipy.special import expit

import boundreg as br

ROWS, GROUPS, SLOPES = 40, 8, [f"x{number}" for number in range(8)]


def beta_regression(rng, _, grouped=False, **sampling):
    normals = {("mean", term): (0, 0.25) for term in ("Intercept", *SLOPES)}
    truth, priors = from_normal_priors(rng, normals | {("dispersion", "Intercept"): (-3.5, 0.3)})
    data, terms = {name: rng.normal(size=ROWS) for name in SLOPES}, " + ".join(SLOPES)
    eta = truth["mean", "Intercept"] + sum(truth["mean", x] * data[x] for x in SLOPES)
    if grouped:
        sd = truth["mean", "sd(Intercept | g)"] = abs(rng.normal(0, 0.3))
        priors["sd"] = br.Normal(0, 0.3)
        data["g"], terms = np.arange(ROWS) % GROUPS, f"{terms} + (1 | g)"
        eta += rng.normal(0, sd, GROUPS)[data["g"]]
    phi = np.exp(-truth["dispersion", "Intercept"])
    data["y"] = rng.beta(phi * expit(eta), phi * expit(-eta))
    arguments = {"family": "beta", "priors": priors} | sampling
    return Problem(f"y ~ {terms}", data, arguments, truth)


# Short chains give as many draws as are kept, at a third of the cost.
short = partial(beta_regression, chains=2, draws=400)
SCENARIOS = (
    Scenario("widths by Metropolis", beta_regression, ("metropolis",), 150),
    Scenario("widths by NUTS", short, ("nuts",), 150),
    Scenario("widths with groups", partial(short, grouped=True), ("nuts",), 150),
)
