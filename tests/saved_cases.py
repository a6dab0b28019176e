"""One model of each kind that a file must hold, on a table whose values are easy to recognise."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import boundreg as br

ROWS = 97


def table(rows=ROWS, seed=1):
    rng, place = np.random.default_rng(seed), np.arange(rows)
    x, z, t, u = rng.normal(size=(4, rows))
    site, dose = place % 8, np.array([0, 1, 3, 10, 30, 100, 300.0])[place % 7]
    mean = expit(0.6 * x + 0.5 * np.sin(2 * t) + np.linspace(-0.8, 0.8, 8)[site])
    y, n = rng.beta(20 * mean, 20 * (1 - mean)), rng.integers(1001, 9999, rows)
    parts = rng.gamma(8 * np.exp(np.outer(x + site / 8, [0, 0.3, -0.3])))
    columns = {
        **{"x": x, "z": z, "t": t, "u": u, "y": y, "n": n, "k": rng.binomial(n, y), "dose": dose},
        "dead": rng.binomial(n, expit(rng.normal(-2 + 3 * dose**2 / (dose**2 + 100), 0.2))),
        "heaped": np.where(place % 3, y.round(3), 0.4375),
        "edge": np.where(place == 9, 1 - 1e-14, y),
        "income": rng.lognormal(9, 1, rows),
        "a": np.array(["low", "mid", "top"])[place % 3],
        "b": np.where((place % 3 == 2) | (place % 2 == 0), "u", "v"),
        "flag": place % 5 < 2,
        "treated": place % 2,
        "site": np.char.add("site", site.astype(str)),
        "visit": place // 16,
        "month": place % 12 + 1,
        "clinic": np.char.add("clinic", (place % 11).astype(str)),
        "w": place % 3 + 1,
        "survey": rng.uniform(0.5, 2, rows),
        **{f"p{k}": parts[:, k] / parts.sum(axis=1) for k in range(3)},
        **{f"c{k}": np.rint(300 * parts[:, k]) for k in range(3)},
    }
    frame = pd.DataFrame(columns, pd.Index([f"patient{row}" for row in place], name="patient"))
    lacking = frame[:1].assign(x=np.nan).rename(lambda _: "patient without x")
    return pd.concat([frame, lacking])


def simplex(y, mu, phi):
    deviance = (y - mu) ** 2 / (y * (1 - y) * (mu * (1 - mu)) ** 2)
    return (np.log(phi / (2 * np.pi * (y * (1 - y)) ** 3)) - phi * deviance) / 2


SITES = [f"site{k}" for k in range(9)]
KINSHIP = pd.DataFrame(0.6 ** np.abs(np.subtract.outer(range(9), range(9))), SITES, SITES)
ML = {"family": "beta", "method": "ml"}
BAYES = {"draws": 30, "chains": 2}
CASES = {
    "default": ("y ~ x + a + treated", BAYES),
    "coding": ("y ~ x + a * b + flag + relevel(site, 'site3') + I(a == 'low'):z | C(w, Sum)", ML),
    "transforms": ("y ~ scale(x) + poly(z, 2) + log(income) + I(u > mean(u)) + offset(t)", ML),
    "splines": ("y ~ x + bs(t, df=4) + ns(u, 2) + cc(month, df=3) | cr(t, df=3)", ML),
    "heaps": ("heaped ~ x", {"method": "ml"}),
    "near_a_bound": ("edge ~ x", {"method": "ml", "family": "beta_uniform"}),
    "counts": ("k ~ x + a", {"trials": "n", "frequency_weights": "w", **BAYES}),
    "sandwich": ("y ~ x + a", {"sampling_weights": "survey", **ML}),
    "clusters": ("y ~ x + a", {"family": "fractional", "cluster": "clinic"}),
    "ratios": ("y ~ x + a", {"p_values": "likelihood_ratio", **ML}),
    "divergence": ("y ~ x", {"method": "lmdpde", "tuning": 0.1}),
    "groups": ("y ~ x + (1 + x | site)", ML),
    "smooth": ("y ~ x + s(t, k=5) + (1 | site)", {"family": "beta", **BAYES}),
    "surface": ("y ~ x + s(t, u, k=8) + s(month, bs='cc', k=4)", ML),
    "own_family": (
        "y ~ x",
        {"family": lambda: br.define_family("simplex", simplex), "method": "ml"},
    ),
    "plateau": (
        "dead ~ log(dose) + x",
        {"trials": "n", "submodels": {"floor": "1", "ceiling": "1"}}
        | ML
        | {"family": "beta_binomial"},
    ),
    "shares": ("cbind(p0, p1, p2) ~ x + a", {"family": "dirichlet", **BAYES}),
    "category_counts": (
        "cbind(c0, c1, c2) ~ x + (1 | site)",
        {"family": "dirichlet_multinomial", "method": "ml"},
    ),
    "series": ("y ~ x + ar1(visit | site)", ML),
    "kinship": ("y ~ x + (1 | site)", {"related": {"site": KINSHIP}, **ML}),
}


@cache
def fitted(name):
    formula, options = CASES[name]
    options = {key: value() if callable(value) else value for key, value in options.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.FitWarning)
        return br.fit(formula, table(), seed=1, **options)
