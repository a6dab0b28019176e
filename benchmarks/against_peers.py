"""boundreg beside its peers, as ratios measured in one run."""

import statistics
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from peers import Peers
from timing import run, seconds, warm_seconds
from workloads import many_features, regression, stacked

import boundreg as br
from boundreg.families import FAMILIES

SEEDS = 7
OUR_SCRIPT = """
import sys, pandas, boundreg as br
print(br.fit("y ~ x0 + x1", pandas.read_csv(sys.argv[1]), trials="n", priors="vague").summary())
"""


class Contest(Peers):
    """Each method gives (our figure, the peer's, their unit)."""

    def __init__(self, options, folder):
        super().__init__(options, folder)
        self.rng = np.random.default_rng(options.seed)

    def published(self, name):
        data = pd.read_csv(Path(self.options.data) / f"{name}.csv")
        if name == "atomic":
            return (
                "y ~ x0",
                data.assign(x0=data.dose),
                {"family": "flexible_beta_binomial", "trials": "n"},
            )
        data = data.assign(x0=data.females_std, x1=data.females_std**2)
        return "y ~ x0 + x1", data, {"family": "flexible_beta_binomial", "trials": "n"}

    def sampling(self, formula, data, arguments, priors="default"):
        def rate(seed):
            start = time.perf_counter()
            fit = br.fit(formula, data, priors=priors, draws=2_000, seed=seed, **arguments)
            return fit.coefficients().ess.min() / (time.perf_counter() - start)

        ours = statistics.median(
            [rate(seed) for seed in range(1 + (SEEDS if len(data) < 2_000 else 3))][1:]
        )
        task = {"formula": formula, "family": arguments["family"], "priors": priors}
        return ours, self.python(data, work="sampled", **task), "ESS/s"

    def rowers(self):
        data = br.datasets.load("rowers")
        data = pd.DataFrame({"y": data.Bfat / 100, "x0": data.LBM})
        return self.sampling("y ~ x0", data, {"family": "beta"}, "hierarchical_t")

    def simulated(self, family, rows, predictors, priors="default", groups=()):
        return self.sampling(*regression(family, rows, predictors, self.rng, groups), priors)

    def ml_beta(self, rows):
        formula, data, arguments = regression("beta", rows, 10, self.rng, dispersion_predictors=2)
        ours = warm_seconds(lambda: br.fit(formula, data, method="ml", **arguments).coefficients())
        return ours, self.python(data, work="statsmodels"), "s"

    def ml_crossed(self):
        formula, data, arguments = regression("beta_binomial", 10_000, 2, self.rng, (200, 50))
        ours = warm_seconds(lambda: br.fit(formula, data, method="ml", **arguments).coefficients())
        theirs = formula.replace("y ~", "cbind(y, n - y) ~")
        return ours, self.r("glmmTMB", data, theirs), "s"

    def many(self, features=20_000, looped=500):
        design, counts, trials = many_features(features, self.rng)
        ours = warm_seconds(lambda: br.fit_many("~ group", design, counts, trials=trials))
        each = self.r("aod", stacked(design, counts, trials, looped), "cbind(y, n - y) ~ group")
        return ours, features * each, "s"

    def ml_ar1(self, rows=50_000):
        import autoregression as ar1

        data = ar1.table(rows, ar1.VISITS, self.options.seed)
        theirs, _ = ar1.peer(self.options.rscript, "beta", data, "elapsed")
        return ar1.timed(time.perf_counter, 3, "beta", data, method="ml")[0], theirs, "s"

    def script(self, *, warm):
        _, data, arguments = self.published("parasitoids")
        cache = self.folder / f"cache-{warm}"
        ours = partial(
            run, sys.executable, "-c", OUR_SCRIPT, self.saved(data), BOUNDREG_CACHE_DIR=str(cache)
        )
        environment = {
            "PYTENSOR_FLAGS": f"base_compiledir={cache}-peer",
            "NUMBA_CACHE_DIR": f"{cache}-numba",
        }
        theirs = partial(
            self.python,
            data,
            environment,
            work="script",
            priors="vague",
            family=arguments["family"],
        )
        if not warm:
            return seconds(ours), seconds(theirs), "s"
        ours(), theirs()
        return *(statistics.median(seconds(w) for _ in range(3)) for w in (ours, theirs)), "s"

    def lines(self):
        """Each line's name, the ratio aimed at, and its measurement."""
        flexible = "flexible_beta_binomial"
        yield (
            "parasitoids, flexible; nutpie",
            15,
            lambda: self.sampling(*self.published("parasitoids"), "vague"),
        )
        yield (
            "atomic, flexible; nutpie",
            100,
            lambda: self.sampling(*self.published("atomic"), "vague"),
        )
        yield (
            "5,000 rows, flexible; nutpie",
            30,
            partial(self.simulated, flexible, 5_000, 5, "vague"),
        )
        yield "rowers, hierarchical t; nutpie", 2, self.rowers
        yield (
            "5,000 rows in 200 groups; Bambi",
            5,
            partial(self.simulated, "beta", 5_000, 2, groups=[200]),
        )
        for rows in (100_000, 1_000_000):
            yield f"ML beta, {rows:,} rows; statsmodels", 10, partial(self.ml_beta, rows)
        yield "ML crossed groups, 10,000 rows; glmmTMB", 50, self.ml_crossed
        yield "ML ar1, 50,000 rows; glmmTMB", 20, self.ml_ar1
        yield "20,000 features; aod", 100, self.many
        yield "whole script, warm; PyMC", 4, partial(self.script, warm=True)
        yield "whole script, first use; PyMC", 1, partial(self.script, warm=False)
        for name, family in FAMILIES.items():
            if not family.support.is_discrete and name != "beta":
                yield f"{name}, 1,000 rows; nutpie", 10, partial(self.simulated, name, 1_000, 2)


def main(options, folder):
    print("| work; peer | boundreg | peer | ratio | target |\n|---|--:|--:|--:|--:|")
    for name, target, measure in Contest(options, folder).lines():
        if options.only.search(name):
            ours, theirs, unit = measure()
            ratio, digits = (theirs / ours, ".3g") if unit == "s" else (ours / theirs, ",.0f")
            figures = f"{ours:{digits}} {unit} | {theirs:{digits}} {unit} | {ratio:.1f}×"
            print(
                f"| {name} | {figures} | {target}×{'' if ratio >= target else ', missed'} |",
                flush=True,
            )
