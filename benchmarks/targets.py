"""The speed targets on the data that people bring: each a ratio of two times in one run."""

import time
from functools import partial
from pathlib import Path

import pandas as pd
import workloads
from peers import Peers
from timing import Ratio, fitting, print_ratios, warm_seconds
from workloads import regression

import boundreg as br

DEFAULT, ML = fitting(family=None), fitting(method="ml")


def on_fit(call, **changes):
    """The seconds that a fit's method takes, without those of the fit."""

    def measure(problem):
        formula, data, arguments = problem
        fit = br.fit(formula, data, seed=0, progress=False, **arguments | changes)
        return warm_seconds(lambda: call(fit))

    return measure


def of_each(first, second, measure):
    """For a ratio between two problems: its `draw`, `first` and `second`."""
    return (lambda rng: rng), (lambda rng: measure(first(rng))), (lambda rng: measure(second(rng)))


def defaults(size):
    for source in ("beta_binomial", "binomial"):
        for rows in (100, 2_000, 20_000):
            yield Ratio(
                f"default for counts; beta_binomial: {rows:,} rows of {source} data",
                partial(regression, source, max(100, size(rows)), 3),
                DEFAULT,
                fitting(family="beta_binomial"),
                at_most=4,
            )
    for method, rows in (("bayes", 2_000), ("ml", 20_000)):
        exact = partial(regression, "beta", size(rows), 3)
        for step in (0.01, 0.05):
            yield Ratio(
                f"default, rounded to {step}; not rounded: {method}, {rows:,} rows",
                exact,
                lambda problem, step=step, method=method: fitting(
                    family=None, method=method, resolution=step
                )(workloads.rounded(problem, step)),
                fitting(family=None, method=method),
                at_most=2,
            )
    for rows in (150_000, 1_000_000):
        yield Ratio(
            f"default by Bayes; by ML: {rows:,} rows of beta data",
            partial(regression, "beta", size(rows), 3),
            DEFAULT,
            fitting(family=None, method="ml"),
            at_most=15,
        )


def groups(size, peers):
    def crossed(rows, *levels):
        return partial(regression, "beta", size(rows), 2, groups=[max(5, size(n)) for n in levels])

    yield Ratio(
        "beta by Bayes; by ML: 40,000 rows, 400 × 30 crossed groups",
        crossed(40_000, 400, 30),
        fitting(),
        ML,
        at_most=15,
    )
    yield Ratio(
        "ML, 4,000 × 4,000 crossed groups; 2,000 × 500: 80,000 rows",
        *of_each(crossed(80_000, 4_000, 4_000), crossed(80_000, 2_000, 500), ML),
        at_most=10,
    )
    for rows in (10_000, 100_000):
        yield Ratio(
            f"GPBoost; ML: crossed beta, {rows:,} rows, {rows // 50:,} × {rows // 200} groups",
            crossed(rows, rows // 50, rows // 200),
            lambda problem: peers.python(problem[1], work="gpboost"),
            ML,
            at_least=10,
        )
    yield Ratio(
        "mgcv's bam; ML: s(t, by=g), 40 levels, 60,000 rows",
        partial(workloads.smooths_by_level, size(60_000), max(3, size(40))),
        lambda problem: peers.r("mgcv", problem[1], problem[0]),
        ML,
        at_least=3,
        limit=60,
    )


def analyses(size, folder):
    large, small = (partial(regression, "beta", max(100, size(n)), 3) for n in (150_000, 1_500))
    for name, call in {
        "check": lambda fit: fit.check(),
        "report": lambda fit: fit.report(folder / "page.html"),
    }.items():
        yield Ratio(
            f"{name}() of the default, 150,000 rows; 1,500",
            *of_each(large, small, on_fit(call, family=None)),
            at_most=5,
        )
    for method in ("ml", "bayes"):
        yield Ratio(
            f"effects of 300 levels; the fit: beta, {method}, 6,000 rows",
            partial(workloads.with_factor, "beta", size(6_000), max(3, size(300))),
            on_fit(lambda fit: fit.effects("f"), method=method),
            fitting(method=method),
            at_most=1,
        )
    yield Ratio(
        "loo(); the fit: beta, 2,000 rows in 100 groups",
        partial(regression, "beta", size(2_000), 2, groups=[max(5, size(100))]),
        on_fit(lambda fit: fit.loo()),
        fitting(),
        at_most=2,
    )


def many(size, peers):
    def fit_many(formula, **arguments):
        def measure(problem):
            design, counts, trials = problem
            given = {"trials": trials, "progress": False} | arguments
            return warm_seconds(lambda: br.fit_many(formula, design, counts, **given))

        return measure

    features, looped, terms = size(2_000), 20, "~ group + (1 | subject)"

    def loop(problem):
        rows = workloads.stacked(*problem, looped)
        return features * peers.r("glmmTMB", rows, f"cbind(y, n - y) {terms}")

    yield Ratio(
        f"glmmTMB, scaled from {looped}; fit_many: 2,000 features, a random intercept, 40 samples",
        partial(workloads.paired_features, features),
        loop,
        fit_many(terms),
        at_least=200,
    )
    yield Ratio(
        "fit_many, flexible_beta_binomial; beta_binomial: 2,000 features",
        partial(workloads.many_features, features),
        fit_many("~ group", family="flexible_beta_binomial"),
        fit_many("~ group"),
        at_most=30,
    )


def compositions(size, peers):
    yield Ratio(
        "DirichletReg; ML: 10,000 rows, 5 parts",
        partial(workloads.composition, "dirichlet", size(10_000), 5),
        lambda problem: peers.r("DirichletReg", problem[1], "parts ~ x0 + x1"),
        ML,
        at_least=50,
    )

    def ours(data, family):
        def cost(seed):
            start = time.perf_counter()
            fit = br.fit("cbind(a, b, c, d) ~ x + treated", data, family=family, seed=seed)
            return (time.perf_counter() - start) * 1_000 / fit.coefficients().ess.min()

        return sorted([cost(seed) for seed in range(4)][1:])[1]

    def theirs(data, family):
        return 1_000 / peers.python(data, work="sampled", family=family, draws=1_000, seconds=3)

    for family, target in (
        ("dirichlet_multinomial", 15),
        ("extended_flexible_dirichlet_multinomial", 100),
    ):
        yield Ratio(
            f"nutpie; Bayes: 1,000 effective draws of {family}, simulated_extended.csv",
            lambda _: pd.read_csv(Path(peers.options.data) / "simulated_extended.csv"),
            partial(theirs, family=family),
            partial(ours, family=family),
            at_least=target,
            limit=150,
        )


def main(options, folder):
    size, peers = options.size, Peers(options, folder)
    lines = (
        *(*defaults(size), *groups(size, peers), *analyses(size, folder)),
        *(*many(size, peers), *compositions(size, peers)),
    )
    print_ratios(lines, options)
