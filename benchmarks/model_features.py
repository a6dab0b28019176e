"""Compositions, curves, correlated effects and a family of one's own, as features.py times them."""

import numpy as np
import pandas as pd
import workloads
from dose_response import BOTH, plateau_table
from features import print_growth

import boundreg as br
from boundreg.families.registry import COMPOSITIONS


def curve(bench):
    tables = [plateau_table(bench.rng) for _ in range(max(1, bench.rows // 48))]
    arguments = {"family": "binomial", "trials": "n", "submodels": BOTH}
    return "y ~ log(dose)", pd.concat(tables, ignore_index=True), arguments


def visits(bench):
    from autoregression import VISITS, table

    data = table(bench.rows, VISITS, int(bench.rng.integers(2**31)))
    return "y ~ x + ar1(time | g)", data, {"family": "beta"}


def related(bench):
    """Species in genera of five, with ten rows each."""
    species = np.arange(bench.rows // 10)
    matrix = pd.DataFrame((np.equal.outer(species // 5, species // 5) + np.eye(len(species))) / 2)
    formula, data, arguments = workloads.regression(
        "beta", bench.rows, 2, bench.rng, [len(species)]
    )
    return formula, data, arguments | {"related": {"g0": matrix}}


def cycle(bench):
    _, data, arguments = workloads.surface(bench.rows, bench.rng)
    return "y ~ s(east, period=1)", data, arguments


def own_family(bench):
    def simplex(y, mu, phi):
        deviance = (y - mu) ** 2 / (y * (1 - y) * (mu * (1 - mu)) ** 2)
        return (np.log(phi / (2 * np.pi * (y * (1 - y)) ** 3)) - phi * deviance) / 2

    formula, data, _ = workloads.regression("beta", bench.rows, 3, bench.rng)
    return formula, data, {"family": br.define_family("simplex", simplex)}


def composition(family, parts=4):
    return lambda bench: workloads.composition(family, bench.rows, parts, bench.rng)


def fitting(draw, method):
    def prepare(bench):
        formula, data, arguments = draw(bench)
        return lambda: br.fit(formula, data, method=method, seed=0, **arguments)

    return prepare


def on_fit(draw, method, call):
    def prepare(bench):
        fit = fitting(draw, method)(bench)()
        return lambda: call(fit)

    return prepare


MODELS = {
    "floor and ceiling": curve,
    "ar1": visits,
    "related": related,
    "surface": lambda bench: workloads.surface(bench.rows, bench.rng),
    "cycle": cycle,
    "own family": own_family,
}
OF_A_COMPOSITION = {
    "predict": lambda fit: fit.predict(),
    "effects": lambda fit: fit.effects("x0"),
    "correlations": lambda fit: fit.correlations(),
    "residuals": lambda fit: fit.residuals(),
    "check": lambda fit: fit.check(),
    "loo": lambda fit: fit.loo(),
}


def features():
    found = {}
    for method, rows in (("bayes", 200), ("ml", 1_000)):
        drawn = {n: composition(n) for n, f in COMPOSITIONS.items() if f.has_distribution} | MODELS
        found |= {f"fit {name}, {method}": (rows, fitting(d, method)) for name, d in drawn.items()}
        found[f"benchmark dose, {method}"] = (
            rows,
            on_fit(curve, method, lambda fit: fit.effective_dose("dose", 0.1, risk="extra")),
        )
    for name, call in OF_A_COMPOSITION.items():
        draw = composition("dirichlet_multinomial")
        found[f"{name} of a composition, bayes"] = 200, on_fit(draw, "bayes", call)
    return found | {
        "fit fractional_multinomial": (1_000, fitting(composition("fractional_multinomial"), "ml")),
        "fit dirichlet, 10 parts, ml": (500, fitting(composition("dirichlet", 10), "ml")),
        "fit dirichlet, 100 parts, ml": (500, fitting(composition("dirichlet", 100), "ml")),
    }


def main(options, folder):
    print_growth(features(), options)
