"""Every family on small tables, and posteriors that are hard to sample."""

from dataclasses import replace

import numpy as np
from calibration import SAMPLERS, Problem, Scenario, from_normal_priors
from simulated import simulated, typical

import boundreg as br
from boundreg.families import FAMILIES


def regression(name, family, rows=(8, 40), normals=None, slope=(0.3, 0.5), trials=30, groups=0):
    """`y ~ x`. `normals` replace the usual priors (mean, SD) of the components' intercepts.

    With `groups` there is a random intercept, whose SD is half-normal.
    """
    intercepts = {c: (eta, 0.5) for c, eta in typical(family).items()} | (normals or {})
    normals = {(c, "Intercept"): normal for c, normal in intercepts.items()}
    cutpoints = [c.name for c in FAMILIES[family].components if c.kind == "cutpoint"]

    def simulate(rng, number):
        count = rows[number % len(rows)]
        truth, priors = from_normal_priors(rng, normals | {("mean", "x"): slope})
        data, formula = {"x": rng.normal(size=count), "n": np.full(count, trials)}, "y ~ x"
        predictors = {c: truth[c, "Intercept"] for c in intercepts}
        predictors["mean"] += truth["mean", "x"] * data["x"]
        truth |= {("cutpoint", c): truth.pop((c, "Intercept")) for c in cutpoints}
        if groups:
            sd = truth["mean", "sd(Intercept | g)"] = abs(rng.normal(0, 0.7))
            priors["sd"] = br.Normal(0, 0.7)
            data["g"], formula = np.arange(count) % groups, "y ~ x + (1 | g)"
            predictors["mean"] += rng.normal(0, sd, groups)[data["g"]]
        data["y"] = FAMILIES[family].distribution().draw(rng, predictors | {"trials": data["n"]})
        _, arguments = simulated(family, rows=1)
        return Problem(formula, data, arguments | {"priors": priors}, truth, predictors)

    return Scenario(name, simulate, ("nuts",) if groups else SAMPLERS)


SCENARIOS = (
    # An inflated family adds little to the one within it, so the tests give it fewer replicates.
    *(
        replace(regression(family, family), replicates=8 if FAMILIES[family].masses else 24)
        for family in FAMILIES
    ),
    regression(
        "nearly binomial",
        "flexible_beta_binomial",
        (40,),
        {"gap": (-3, 1.5), "dispersion": (-8, 2)},
    ),
    regression(
        "separated modes",
        "robust_beta",
        (8,),
        {"mean": (0, 1), "outlier": (1, 0.3), "dispersion": (-6, 0.3)},
        slope=(0, 0.05),
    ),
    regression("separation", "binomial", (8,), slope=(0, 15), trials=2),
    regression("groups of two", "beta", (24,), groups=12),
    regression("robust groups", "robust_beta", (48,), groups=6),
    regression("flexible groups", "flexible_beta_binomial", (48,), groups=6),
)
