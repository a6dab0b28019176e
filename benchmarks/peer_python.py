"""The Python peers' side: `python peer_python.py TASK.json` prints one JSON result.

It runs in the peers' own environment, and does not import boundreg.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def coefficients(pm, x, priors):
    """The mean's linear predictor, sampled on standardised predictors."""
    centre, scale = x.mean(axis=0), x.std(axis=0, ddof=1)
    if priors == "default":
        theta = pm.StudentT("mean", nu=3, sigma=2.5, shape=x.shape[1] + 1)
    else:
        theta = pm.Flat("mean", shape=x.shape[1] + 1)
        own_units = pm.math.concatenate(
            [theta[:1] - theta[1:] @ (centre / scale), theta[1:] / scale]
        )
        pm.Potential("prior", pm.logp(wide_prior(pm, priors, "mean", x.shape[1] + 1), own_units))
    return theta[0] + ((x - centre) / scale) @ theta[1:]


def wide_prior(pm, priors, name, size):
    if priors == "vague":
        return pm.Normal.dist(0, 100)
    return pm.StudentT.dist(nu=pm.Uniform(f"nu {name}", 2, 100, shape=size), sigma=np.sqrt(1000))


def precision(pm, priors):
    if priors == "vague":
        return 1 / pm.Uniform("dispersion") - 1
    if priors == "default":
        return pm.math.exp(-pm.StudentT("dispersion", nu=3, sigma=5))
    eta = pm.Flat("dispersion")
    pm.Potential("dispersion prior", pm.logp(wide_prior(pm, priors, "dispersion", 1), eta))
    return pm.math.exp(-eta)


def log_densities(pm, family, y, n, mu, phi):
    """Each row's log density under a family without boundary masses."""

    def part(mean, scale=1.0):
        shapes = {"alpha": mean * phi * scale, "beta": (1 - mean) * phi * scale}
        return pm.logp(
            pm.Beta.dist(**shapes) if n is None else pm.BetaBinomial.dist(n=n, **shapes), y
        )

    def mix(share, first, second):
        return pm.math.logaddexp(pm.math.log(share) + first, pm.math.log(1 - share) + second)

    if family == "beta":
        return part(mu)
    if family == "robust_beta":
        scale, inside = 6 / pm.math.sqrt(phi * mu * (1 - mu)), y * (1 - y)
        cauchy = pm.logp(pm.Cauchy.dist(pm.math.logit(mu), scale), np.log(y) - np.log1p(-y))
        outliers = pm.math.log(0.75 * pm.math.exp(cauchy) + 0.25 * inside) - np.log(inside)
        return mix(pm.Beta("outlier", 3, 57), outliers, part(mu))
    if family == "beta_uniform":
        return mix(pm.Beta("outlier", 1, 49), 0.0, part(mu))
    p = pm.Uniform("mixing")
    if family == "variance_inflated_beta":
        return mix(p, part(mu, pm.Uniform("precision_ratio")), part(mu))
    if family == "beta_rectangular":
        flat = p * (1 - abs(2 * mu - 1))
        return mix(flat, 0.0, part((mu - flat / 2) / (1 - flat)))
    gap = pm.Uniform("gap") * pm.math.minimum(mu / p, (1 - mu) / (1 - p))
    return mix(p, part(mu + (1 - p) * gap), part(mu - p * gap))


def pymc_model(task, data):
    import pymc as pm

    y, family = data.y.to_numpy(), task["family"]
    n = data.n.to_numpy() if family.endswith("binomial") else None
    inside = np.flatnonzero((y > 0) & (y < 1)) if n is None else np.arange(y.size)
    with pm.Model() as model:
        eta = coefficients(pm, data.filter(regex=r"^x\d").to_numpy(float), task["priors"])
        if family == "ordered_beta":
            cuts = pm.StudentT(
                "cuts",
                nu=3,
                sigma=2.5,
                shape=2,
                initval=[-1, 1],
                transform=pm.distributions.transforms.ordered,
            )
            kind = (y > 0).astype(int) + (y == 1)
            pm.OrderedLogistic("kind", eta=eta, cutpoints=cuts, observed=kind, compute_p=False)
            family = "beta"
        elif family.startswith(("zero_", "one_")):
            bounds, family = family.split("_inflated_", 1)
            odds = {bound: pm.Logistic(bound) for bound in bounds.split("_")}
            gains = sum((y == (bound == "one")).sum() * value for bound, value in odds.items())
            pm.Potential(
                "bounds", gains - y.size * pm.math.log(1 + sum(map(pm.math.exp, odds.values())))
            )
        mu = pm.math.sigmoid(eta if inside.size == y.size else eta[inside])
        pm.Potential(
            "rows", log_densities(pm, family, y[inside], n, mu, precision(pm, task["priors"]))
        )
    return model


def composition_model(task, data):
    """The Dirichlet-multinomial or its extended flexible form, with boundreg's default priors."""
    import pymc as pm
    import pytensor.tensor as pt

    y, x = data[list("abcd")].to_numpy(), data[["x", "treated"]].to_numpy(float)
    x = np.column_stack([np.ones(len(y)), (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)])
    n, parts = y.sum(axis=1, keepdims=True), y.shape[1]
    with pm.Model() as model:
        scale = 2.5**2 * (np.eye(parts - 1) + 1) / 2
        slopes = pm.MvStudentT("mean", 3, mu=np.zeros(parts - 1), scale=scale, shape=(3, parts - 1))
        mu = pt.special.softmax(pt.concatenate([np.zeros((len(y), 1)), x @ slopes], 1), axis=1)
        phi = precision(pm, "default")
        if task["family"] == "dirichlet_multinomial":
            pm.DirichletMultinomial("y", n=n[:, 0], a=phi * mu, observed=y)
            return model
        p = pm.Dirichlet("mixing", np.ones(parts))
        d = pm.Uniform("gap", shape=parts) * pt.minimum(1, mu / p)
        shapes = phi * (mu - p * d) / (1 - (p * d).sum(axis=1, keepdims=True))
        rises = phi * d / (1 - d)

        def rising(a, count):
            return pt.gammaln(a + count) - pt.gammaln(a)

        own = rising(shapes + rises, y) - rising(shapes, y) - rising(phi + rises, n)
        pm.Potential("rows", rising(shapes, y).sum() + pt.logsumexp(pt.log(p) + own, axis=1).sum())
    return model


def bambi_model(task, data):
    import bambi
    import pymc as pm

    def kappa(name, dims=None):
        return precision(pm, "default")

    weak = bambi.Prior("StudentT", nu=3, mu=0, sigma=2.5)
    sd = bambi.Prior("HalfStudentT", nu=3, sigma=2.5)
    priors = {
        "Intercept": weak,
        "common": weak,
        "1|g0": bambi.Prior("Normal", mu=0, sigma=sd),
        "kappa": bambi.Prior("LogStudentT", dist=kappa),
    }
    model = bambi.Model(task["formula"], data.astype({"g0": str}), family="beta", priors=priors)
    model.build()
    return model.backend.model


def sampled(task, data):
    """Sampling alone: compiling and the diagnostics are not counted."""
    import arviz
    import nutpie

    build = bambi_model if "g0" in data else pymc_model
    model = (composition_model if "multinomial" in task["family"] else build)(task, data)
    compiled = nutpie.compile_pymc_model(model, var_names=[free.name for free in model.free_RVs])
    draws, rates, began = task.get("draws", 2_000), [], time.perf_counter()
    for seed in range(5):
        start = time.perf_counter()
        trace = nutpie.sample(compiled, draws=draws, chains=4, seed=seed, progress_bar=False)
        seconds = time.perf_counter() - start
        names = [
            n
            for n in trace.posterior.data_vars
            if not (n.startswith(("nu ", "1|")) or n.endswith("__"))
        ]
        sizes = arviz.ess(trace, var_names=names)
        rates.append(min(float(sizes[name].min()) for name in names) / seconds)
        if time.perf_counter() - began > task.get("seconds", 15):
            break
    return float(np.median(rates))


def script(task, data):
    """What a user's whole script does. The caller times the process."""
    import arviz
    import pymc as pm

    with pymc_model(task, data):
        print(
            arviz.summary(pm.sample(chains=4, nuts_sampler="nutpie", progressbar=False)),
            file=sys.stderr,
        )


def statsmodels(task, data):
    """Fitting alone, from ready matrices."""
    from statsmodels.othermod.betareg import BetaModel

    x = np.column_stack([np.ones(len(data)), data.filter(regex=r"^x\d")])
    start = time.perf_counter()
    errors = BetaModel(data.y.to_numpy(), x, exog_precision=x[:, :3]).fit(disp=False).bse
    assert np.isfinite(errors).all()
    return time.perf_counter() - start


def gpboost(task, data):
    """Fitting alone, from ready matrices and without standard errors."""
    from gpboost import GPModel

    x = np.column_stack([np.ones(len(data)), data.filter(regex=r"^x\d")])
    start = time.perf_counter()
    model = GPModel(group_data=data.filter(regex=r"^g\d").to_numpy(), likelihood="beta")
    model.fit(y=data.y.to_numpy(), X=x)
    seconds = time.perf_counter() - start
    assert np.isfinite(np.asarray(model.get_coef(), float)).all()
    return seconds


if __name__ == "__main__":
    task = json.loads(Path(sys.argv[1]).read_text())
    work = {f.__name__: f for f in (sampled, script, statsmodels, gpboost)}[task["work"]]
    print(json.dumps(work(task, pd.read_csv(task["table"]))))
