"""Each default on data that it was not made for, over the plain family on the same data."""

import warnings
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Ratio, fitting, isolated, print_ratios, seconds
from workloads import misfit, regression, rounded, with_factor

import boundreg as br

# Promised for up to 10,000 rows and 30 coefficients, without groups.
TARGET = 10
RANDOM_TABLES, SEEDS = 100, 21


def problems(plain, method, size):
    """Each one's name, whether the target holds for it, and how to draw it."""
    for rows, coefficients in ((100, 3), (1_000, 10), (10_000, 30), (3_000, 100), (3_000, 300)):
        draw = partial(regression, plain, max(100, size(rows)), max(2, size(coefficients)) - 1)
        name = f"no mixture, {rows:,} rows, {coefficients} coefficients"
        yield name, coefficients <= 30, draw
    rows = max(100, size(1_000))
    yield "25 levels, most of them sparse", True, partial(with_factor, plain, rows, 25, sparse=True)
    intercept = -6 if plain == "beta_binomial" else -3.5
    yield "rare events", True, partial(with_factor, plain, rows, 3, intercept=intercept)
    if plain == "beta":
        yield "rounded to 0.05", True, lambda rng: rounded(regression(plain, rows, 3, rng), 0.05)
    else:
        yield "no overdispersion", True, partial(regression, "binomial", rows, 3)
    if method == "bayes":
        large = partial(regression, plain, 20 * rows, 2, groups=[rows // 5, max(3, rows // 33)])
        yield "20,000 rows in 200 × 30 groups", False, large
    yield "200 groups", False, partial(regression, plain, 2 * rows, 2, groups=[rows // 5])


def lines(size):
    for method in ("bayes", "ml"):
        for plain in ("beta", "beta_binomial"):
            for name, promised, draw in problems(plain, method, size):
                yield Ratio(
                    f"default; {plain}: {method}, {name}",
                    draw,
                    fitting(family=None, method=method),
                    fitting(family=plain, method=method),
                    at_most=TARGET if promised else None,
                    limit=30,
                )


def published(folder):
    """Those on which the default is slowest. Its time there depends much on the seed."""

    def over_seeds(family, problem):
        formula, data, trials = problem
        fit = partial(br.fit, formula, data, trials=trials, family=family, progress=False)
        return np.median([seconds(partial(fit, seed=seed)) for seed in range(SEEDS + 1)][1:])

    def flies(_):
        return "dead ~ C(type) * log(conc)", br.datasets.load("selenium").query("conc > 0"), "total"

    def carrots(_):
        return "y ~ trt + gen + block", pd.read_csv(Path(folder) / "carrot.csv"), "n"

    for name, draw in {
        "selenium, 8 coefficients": flies,
        "carrot, 19 coefficients": carrots,
    }.items():
        measures = (partial(over_seeds, family) for family in (None, "beta_binomial"))
        yield Ratio(f"default; beta_binomial: {name}", draw, *measures, at_most=TARGET, limit=90)


def on_random_tables(plain, method, options):
    """One in ten has 10,000 rows. A table that either family refuses is left out."""
    rng, ratios = np.random.default_rng(options.seed), {}
    warnings.simplefilter("ignore", br.ConvergenceWarning)
    for number in range(max(2, options.size(RANDOM_TABLES))):
        rows = 10_000 if number % 10 == 9 else int(rng.choice([30, 100, 400, 1_500]))
        coefficients = rng.choice([count for count in (2, 4, 10, 28) if 3 * count <= rows])
        kind, (formula, data, arguments) = misfit(plain, rows, coefficients, rng)
        fit = partial(br.fit, formula, data, method=method, seed=0, progress=False, **arguments)
        with suppress(br.InputError):
            default, simple = (_seconds(partial(fit, family=family)) for family in (None, plain))
            name = f"{kind}, {rows:,} rows, {coefficients} coefficients, {default:.2g} s"
            ratios[number, name] = default / simple
    values, worst = np.array(list(ratios.values())), max(ratios, key=ratios.get)
    over, middle = (values > TARGET).sum(), np.median(values)
    return f"{values.size} | {middle:.1f}× | {over} | {ratios[worst]:.0f}×: {worst[1]}"


def _seconds(fit):
    """The second of two runs, as the first may load code."""
    return [seconds(lambda: fit().coefficients()) for _ in range(2)][1]


def main(options, folder):
    print_ratios([*lines(options.size), *published(options.data)], options)
    if options.only.search("random tables"):
        print("\n| random tables | fitted | median | over 10× | worst |\n|---|--:|--:|--:|---|")
        for method, plain in product(("bayes", "ml"), ("beta", "beta_binomial")):
            summary, _ = isolated(partial(on_random_tables, plain, method, options), None)
            print(f"| default; {plain}: {method} | {summary} |", flush=True)
