"""Prints tests/data/mixed_posteriors.json: mixed-model posteriors from PyMC with nutpie."""

import json
from pathlib import Path

import numpy as np
import nutpie
import pandas as pd
import pymc as pm

DATA = Path(__file__).parents[1] / "src" / "boundreg" / "datasets"


def group_effects(name, labels):
    codes, levels = pd.factorize(labels)
    return pm.HalfNormal(f"mean: {name}", 1) * pm.Normal(f"z {name}", shape=len(levels))[codes]


def coefficient(term):
    return pm.Normal(f"mean: {term}", 0, 2)


def herds(data):
    eta = coefficient("Intercept") + group_effects("sd(Intercept | herd)", data.herd)
    for period in ("p2", "p3", "p4"):
        eta += coefficient(f"period[T.{period}]") * (data.period == period).to_numpy()
    pm.Binomial("y", n=data["size"], logit_p=eta, observed=data.incidence)
    formula = "incidence ~ period + (1 | herd)"
    return {"formula": formula, "family": "binomial", "trials": "size"}


def plots(data):
    # boundreg puts the SD and LKJ priors of correlated effects at the mean of the predictor.
    x, (codes, levels) = data.x.to_numpy(), pd.factorize(data.site)
    factor, _, _ = pm.LKJCholeskyCov("factor", n=2, eta=2, sd_dist=pm.HalfNormal.dist(1, shape=2))
    factor = np.array([[1, -x.mean()], [0, 1]]) @ factor
    covariance = factor @ factor.T
    sds = [
        pm.Deterministic(f"mean: sd({term} | site)", covariance[j, j] ** 0.5)
        for j, term in enumerate(["Intercept", "x"])
    ]
    pm.Deterministic("mean: corr(Intercept, x | site)", covariance[0, 1] / (sds[0] * sds[1]))
    effects = (factor @ pm.Normal("z", shape=(2, len(levels))))[:, codes]
    eta = coefficient("Intercept") + effects[0] + (coefficient("x") + effects[1]) * x
    mean = pm.math.sigmoid(eta + group_effects("sd(Intercept | rater)", data.rater))
    phi = pm.math.exp(-pm.Normal("dispersion: Intercept", 0, 3))
    pm.Beta("y", mu=mean, nu=phi, observed=data.y)
    return {"formula": "y ~ x + (1 + x | site) + (1 | rater)", "family": "beta"}


def case(name, build):
    with pm.Model() as model:
        arguments = build(pd.read_csv(DATA / f"{name}.csv"))
    compiled = nutpie.compile_pymc_model(model)
    found = nutpie.sample(
        compiled, draws=6_000, chains=4, seed=1, target_accept=0.9, progress_bar=False
    )
    posterior = {}
    for label, draws in found.posterior.data_vars.items():
        if label.startswith(("mean: ", "dispersion: ")) and not label.endswith("__"):
            values = draws.to_numpy()
            figures = [values.mean(), values.std(), *np.quantile(values, [0.025, 0.975])]
            posterior[label] = dict(
                zip(["mean", "sd", "lower", "upper"], np.round(figures, 4), strict=True)
            )
    source = f"PyMC {pm.__version__} with nutpie, 24,000 draws"
    return {
        "name": name,
        "data": name,
        "arguments": arguments,
        "source": source,
        "posterior": posterior,
    }


if __name__ == "__main__":
    print(json.dumps([case("cbpp", herds), case("simulated_plots", plots)], indent=1))
