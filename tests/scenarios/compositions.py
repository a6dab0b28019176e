"""Every family of compositions, with the priors that their categories share."""

import numpy as np
from calibration import SAMPLERS, Problem, Scenario, from_normal_priors
from compositions import DISTRIBUTIONS, family_of, formula_of
from scipy.special import logit

import boundreg as br

ROWS, GROUPS, SD = 16, 4, 0.5


def composition(name, *, grouped=False):
    """The weights and gaps have their default priors."""
    family = family_of(name)

    def simulate(rng, _):
        spread = {(c, "Intercept"): (-3.5, 0.5) for c in family.names if c == "dispersion"}
        truth, priors = from_normal_priors(rng, spread)
        data = {"x": rng.normal(size=ROWS), "g": np.arange(ROWS) % GROUPS}
        priors["mean"], own = br.Normal(0, SD), rng.normal(0, SD / np.sqrt(2), (3, 2))
        etas = own[:, :1] + own[:, 1:] * data["x"]
        if grouped:
            priors["sd"], sds = br.Normal(0, SD), np.abs(rng.normal(0, SD, 3))
            truth |= {(f"mean[y{k}]", "sd(Intercept | g)"): sd for k, sd in enumerate(sds)}
            etas += (sds[:, None] * rng.normal(size=(3, GROUPS)))[:, data["g"]]
        weights, gaps = rng.dirichlet([2] * 3), [c for c in family.names if c.startswith("gap")]
        for k in (1, 2):
            truth[f"mean[y{k}]", "Intercept"], truth[f"mean[y{k}]", "x"] = own[k] - own[0]
            if gaps:
                truth[f"mixing[y{k}]", "Intercept"] = np.log(weights[k] / weights[0])
        odds = logit(rng.random()) + np.log(len(gaps) * rng.dirichlet([1] * len(gaps)))
        truth |= {(gap, "Intercept"): value for gap, value in zip(gaps, odds, strict=True)}
        predictors = {c: truth[c, "Intercept"] for c in family.names}
        predictors |= dict(zip(family.means, etas[1:] - etas[0], strict=True))
        drawn = family.distribution().draw(rng, predictors | {"trials": 40})
        data |= dict(zip(family.categories, drawn, strict=True))
        formula = formula_of(family.categories, "x + (1 | g)" if grouped else "x")
        arguments = {"family": name, "priors": priors, "chains": 2, "draws": 500}
        return Problem(formula, data, arguments, truth, {} if grouped else predictors)

    if grouped or family.is_mixture:
        return Scenario(f"{name} in groups" if grouped else name, simulate, ("nuts",), 8)
    return Scenario(name, simulate, SAMPLERS, 15)


SCENARIOS = (*map(composition, DISTRIBUTIONS), composition("dirichlet_multinomial", grouped=True))
