"""The tables that the benchmarks fit. Their parameters are fixed here; the seed is the caller's."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import boundreg as br
from boundreg.families import FAMILIES

# Linear predictors at which each part of each family has rows to explain.
LEVELS = {
    "mean": -0.4,
    "dispersion": -3.4,
    "outlier": -3.0,
    "mixing": -0.9,
    "gap": 0.6,
    "precision_ratio": -2.5,
    "zero": -1.6,
    "one": -2.1,
    "lower_cutpoint": -2.0,
    "upper_cutpoint": 1.6,
}


def regression(family, rows, predictors, rng, groups=(), dispersion_predictors=0):
    """A formula, a table drawn from the family, and the other arguments of `fit`."""
    x = rng.normal(size=(predictors, rows))
    columns = {f"x{j}": values for j, values in enumerate(x)}
    inputs = {name: LEVELS.get(name, 0.0) for name in FAMILIES[family].names}
    inputs["mean"] += rng.choice([-1, 1], predictors) @ x * (0.6 / np.sqrt(predictors))
    formula = "y ~ " + " + ".join(columns)
    for number, levels in enumerate(groups):
        codes = columns[f"g{number}"] = rng.integers(levels, size=rows)
        inputs["mean"] += rng.normal(0, 0.5 / (1 + number), levels)[codes]
        formula += f" + (1 | g{number})"
    if dispersion_predictors:
        inputs["dispersion"] += 0.2 * x[:dispersion_predictors].sum(axis=0)
        formula += " | " + " + ".join(list(columns)[:dispersion_predictors])
    arguments = {"family": family}
    if masses := [c.name for c in FAMILIES[family].components if c.follows_mean]:
        arguments["submodels"] = dict.fromkeys(masses, "1")
    if FAMILIES[family].support.is_discrete:
        inputs["trials"] = columns["n"] = rng.integers(20, 120, rows)
        arguments["trials"] = "n"
    columns["y"] = FAMILIES[family].distribution().draw(rng, inputs)
    return formula, pd.DataFrame(columns), arguments


def many_features(features, rng, samples=50):
    """A design with two groups, and counts and trials with a column for each feature."""
    trials = rng.integers(20, 120, (samples, features))
    mean, phi = rng.uniform(0.1, 0.6, features), np.exp(rng.uniform(1.5, 3.5, features))
    counts = br.distributions.beta_binomial(mean=mean, phi=phi, trials=trials).rvs(
        seed=int(rng.integers(2**31))
    )
    return pd.DataFrame({"group": ["a", "b"] * (samples // 2)}), counts, trials


def stacked(design, counts, trials, features):
    """The first features as one long table, for a peer that loops over them."""
    return pd.concat(
        design.assign(y=counts[:, j], n=trials[:, j], feature=j) for j in range(features)
    )


def paired_features(features, rng, samples=40):
    """As `many_features`, from subjects who each give two samples to both groups."""
    design = pd.DataFrame(
        {"group": ["a", "b"] * (samples // 2), "subject": np.arange(samples) // 4}
    )
    effects = rng.normal(0, 0.5, (samples // 4, features))[design.subject]
    trials = rng.integers(20, 120, (samples, features))
    shares = _beta(rng.uniform(-2, 0.5, features) + effects, rng.uniform(10, 40, features), rng)
    return design, rng.binomial(trials, shares), trials


def _beta(eta, phi, rng):
    return rng.beta(expit(eta) * phi, expit(-eta) * phi)


def rounded(problem, step):
    """None is rounded onto a bound, which would call for another family."""
    formula, data, arguments = problem
    y = np.clip(np.round(data.y / step) * step, step, 1 - step).round(10)
    return formula, data.assign(y=y), arguments


def with_factor(family, rows, levels, rng, *, sparse=False, intercept=-0.4):
    """`y ~ f + arm + x0`, by "beta" or "beta_binomial". Sparse levels have as few as two rows."""
    sizes = 1 / np.arange(1, levels + 1) ** (2 * sparse)
    drawn = rng.choice(levels, rows - 2 * levels, p=sizes / sizes.sum())
    codes, arm = np.r_[np.arange(2 * levels) // 2, drawn], np.arange(rows) % 2
    data = pd.DataFrame({"f": [f"f{code:03}" for code in codes], "x0": rng.normal(size=rows)})
    data["arm"] = np.where(arm, "treated", "control")
    eta = intercept + rng.normal(0, 0.3, levels)[codes] + 0.3 * (arm + data.x0.to_numpy())
    data["y"], arguments = _beta(eta, 30, rng), {"family": family}
    if family == "beta_binomial":
        data["n"], arguments["trials"] = rng.integers(20, 120, rows), "n"
        data["y"] = rng.binomial(data.n, data.y)
    return "y ~ f + arm + x0", data, arguments


def misfit(family, rows, coefficients, rng):
    """For "beta" or "beta_binomial": a random design, with one random departure from that family.

    Returns the departure's name too.
    """
    if rng.random() < 1 / 3:
        x = rng.normal(size=(rows, coefficients - 1))
        data, eta = pd.DataFrame(x).add_prefix("x"), 0.6 * x.sum(axis=1) / np.sqrt(x.shape[1])
    else:
        sizes = 1 / np.arange(1, coefficients + 1) ** rng.choice([0, 1.5])
        drawn = rng.choice(coefficients, rows - 2 * coefficients, p=sizes / sizes.sum())
        codes = np.r_[np.arange(2 * coefficients) // 2, drawn]
        data = pd.DataFrame({"f": [f"f{code:02}" for code in codes]})
        eta = rng.normal(0, 0.5, coefficients)[codes]
    formula, counts = "y ~ " + " + ".join(data), family == "beta_binomial"
    own = ("binomial", "excess zeros", "few trials") if counts else ("rounded", "widely spread")
    kind = rng.choice(
        ["none", "logit-normal", "outliers", "term left out", "rare", "mixed φ", *own]
    )
    eta = eta - (4.5 if kind == "rare" else 0.6)
    eta += (kind == "logit-normal") * rng.normal(0, 0.7, rows)
    eta += (kind == "term left out") * (rng.random(rows) < 0.3)
    precisions = {"rare": 200, "widely spread": 3, "logit-normal": 1e5, "binomial": 1e9}
    y = _beta(eta, precisions.get(kind, 20) * rng.lognormal(0, kind == "mixed φ", rows), rng)
    y = np.where(rng.random(rows) < 0.04 * (kind == "outliers"), rng.random(rows), y)
    y[rng.random(rows) < 0.15 * (kind == "excess zeros")] = 0
    if counts:
        data["n"] = rng.integers(*((2, 9) if kind == "few trials" else (10, 100)), rows)
        return kind, (formula, data.assign(y=rng.binomial(data.n, y)), {"trials": "n"})
    problem = formula, data.assign(y=np.clip(y, 1e-9, 1 - 1e-9)), {}
    return kind, rounded(problem, 0.05) if kind == "rounded" else problem


def smooths_by_level(rows, levels, rng):
    codes, t = rng.integers(levels, size=rows), rng.random(rows)
    eta = rng.normal(0, 0.3, levels)[codes] + 0.6 * np.sin(
        2 * np.pi * (t + rng.random(levels)[codes])
    )
    data = pd.DataFrame({"g": [f"g{code:02}" for code in codes], "t": t, "y": _beta(eta, 30, rng)})
    return "y ~ g + s(t, by=g)", data, {"family": "beta"}


def surface(rows, rng):
    data = pd.DataFrame(rng.random((rows, 2)), columns=["east", "north"])
    data["y"] = _beta(np.sin(2 * np.pi * data.east) * data.north, 30, rng)
    return "y ~ s(east, north)", data, {"family": "beta"}


def composition(family, rows, parts, rng):
    """From a Dirichlet distribution with two predictors, whatever the family that is to fit it."""
    x, slopes = rng.normal(size=(rows, 2)), rng.normal(0, 0.3, (2, parts))
    shapes = 6 * parts * softmax(rng.normal(0, 0.3, parts) + x @ slopes, axis=1)
    y = rng.gamma(shapes)
    y /= y.sum(axis=1, keepdims=True)
    if family.endswith("multinomial") and not family.startswith("fractional"):
        y = rng.multinomial(rng.integers(50, 300, rows), y)
    data = pd.DataFrame(y).add_prefix("part")
    formula = f"cbind({', '.join(data.columns)}) ~ x0 + x1"
    return formula, data.assign(x0=x[:, 0], x1=x[:, 1]), {"family": family}
