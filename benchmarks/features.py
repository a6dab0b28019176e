"""Every feature's time at two sizes, ten times apart, and its peak memory.

Each is timed in a process of its own, so that the peak is its own.
"""

import sys
import tempfile
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from timing import Stopped, isolated, run, warm_seconds
from workloads import many_features, regression

import boundreg as br
from boundreg.families import FAMILIES

# Seconds for both sizes of a feature.
LIMIT = 60


class Bench:
    """The inputs of the features, each made when first asked for."""

    def __init__(self, rows, seed, folder):
        self.rows, self.rng, self.folder = rows, np.random.default_rng(seed), Path(folder)

    def fitting(self, family, method, predictors=3, **structure):
        formula, data, arguments = regression(family, self.rows, predictors, self.rng, **structure)
        return lambda: br.fit(formula, data, method=method, seed=0, **arguments).coefficients()

    @cached_property
    def problem(self):
        return regression("robust_beta", self.rows, 3, self.rng)

    def on_fit(self, call, method="bayes"):
        fit = br.fit(*self.problem[:2], method=method, seed=0)
        return lambda: call(fit)

    @cached_property
    def file(self):
        self.problem[1].to_csv(self.folder / "table.csv", index=False)
        return self.folder / "table.csv"

    def loading(self):
        file = self.on_fit(lambda fit: fit.save(self.folder / "model"))()
        return lambda: br.load(file)

    def reading(self):
        file = self.file
        return lambda: br.read_table(file)

    def command(self):
        arguments = self.file, self.problem[0], "--method", "ml"
        return lambda: run(sys.executable, "-m", "boundreg", "fit", *arguments)

    def scikit_learn(self):
        from boundreg.sklearn import BoundedRegressor

        x, y = self.problem[1].drop(columns="y"), self.problem[1].y
        return lambda: BoundedRegressor(method="ml").fit(x, y).predict(x)

    def many(self):
        design, counts, trials = many_features(self.rows, self.rng)
        return lambda: br.fit_many("~ group", design, counts, trials=trials)

    def smooth(self, method):
        _, data, arguments = regression("beta", self.rows, 2, self.rng)
        data["x1"] = np.cbrt(data.x1)
        return lambda: br.fit("y ~ x0 + s(x1)", data, method=method, seed=0, **arguments)

    def censored(self, method):
        formula, data, arguments = regression("beta", self.rows, 3, self.rng)
        data["low"], data["high"] = np.floor(data.y * 5) / 5, np.ceil(data.y * 5) / 5
        formula = formula.replace("y", "interval(low, high)")
        return lambda: br.fit(formula, data, method=method, seed=0, **arguments)


ANALYSES = {
    "summary": lambda fit: str(fit.summary()),
    "outliers": lambda fit: fit.outliers(),
    "predict": lambda fit: fit.predict(),
    "predict observation": lambda fit: fit.predict(kind="observation"),
    "simulate": lambda fit: fit.simulate(draws=100),
    "effects": lambda fit: fit.effects("x0"),
    "r_squared": lambda fit: fit.r_squared(),
    "check": lambda fit: fit.check(),
    "residuals": lambda fit: fit.residuals(),
    "influence": lambda fit: fit.influence(max_refits=0),
}


def features():
    """By name: the smaller size, and a function from a Bench to the work to time."""
    found = {}
    for method, rows in (("bayes", 1_000), ("ml", 10_000)):
        for family in FAMILIES:
            found[f"fit {family}, {method}"] = rows, lambda b, a=(family, method): b.fitting(*a)
        found[f"fit censored, {method}"] = rows // 5, lambda b, m=method: b.censored(m)
        found[f"fit smooth, {method}"] = rows, lambda b, m=method: b.smooth(m)
        for name, call in ANALYSES.items():
            found[f"{name}, {method}"] = rows, lambda b, a=(call, method): b.on_fit(*a)
        found[f"report, {method}"] = (
            rows,
            lambda b, m=method: b.on_fit(lambda fit: fit.report(b.folder / "page.html"), m),
        )
    return found | {
        "fit beta, mdpde": (10_000, lambda b: b.fitting("beta", "mdpde")),
        "fit beta, lmdpde": (10_000, lambda b: b.fitting("beta", "lmdpde")),
        "fit groups, bayes": (1_000, lambda b: b.fitting("beta", "bayes", groups=[b.rows // 25])),
        "fit groups by quadrature, ml": (
            1_000,
            lambda b: b.fitting("robust_beta", "ml", groups=[b.rows // 25]),
        ),
        "fit crossed groups, ml": (
            20_000,
            lambda b: b.fitting("beta_binomial", "ml", groups=[b.rows // 40, b.rows // 2_000]),
        ),
        "fit 14 coefficients, ml": (
            100_000,
            lambda b: b.fitting("beta", "ml", 10, dispersion_predictors=2),
        ),
        "waic": (1_000, lambda b: b.on_fit(lambda fit: fit.waic())),
        "loo": (1_000, lambda b: b.on_fit(lambda fit: fit.loo())),
        "fit, waic, loo and check": (
            10_000,
            lambda b: lambda: b.on_fit(lambda fit: (fit.waic(), fit.loo(), fit.check()))(),
        ),
        "save": (1_000, lambda b: b.on_fit(lambda fit: fit.save(b.folder / "model"))),
        "load": (1_000, Bench.loading),
        "read_table": (100_000, Bench.reading),
        "scikit-learn": (10_000, Bench.scikit_learn),
        "command line": (10_000, Bench.command),
        "fit_many": (10_000, Bench.many),
    }


def measure(prepare, rows, seed):
    """Seconds at `rows` and at ten times that."""
    times = []
    for size in (rows, 10 * rows):
        with tempfile.TemporaryDirectory() as folder:
            times.append(warm_seconds(prepare(Bench(size, seed, folder))))
    return times


def print_growth(found, options):
    print("| feature | rows | seconds | at 10× the rows | growth | peak MB |\n|---|" + "--:|" * 5)
    limit = LIMIT * options.patience
    for name, (rows, prepare) in found.items():
        if not options.only.search(name):
            continue
        rows = max(100, options.size(rows))
        try:
            (small, large), peak = isolated(partial(measure, prepare, rows, options.seed), limit)
            cells = f"{small:.2g} | {large:.3g} | {large / small:.1f}× | {peak:,.0f}"
        except Stopped:
            cells = f"stopped at {limit:g} s | | |"
        except RuntimeError as error:
            cells = f"not timed: {str(error).replace('|', '/')} | | |"
        print(f"| {name} | {rows:,} | {cells} |", flush=True)


def main(options, folder):
    print_growth(features(), options)
