"""Each default on data that it was not made for, over the plain family on the same data."""

from functools import partial

from timing import Ratio, fitting, print_ratios
from workloads import regression, rounded, with_factor

# Promised for up to 10,000 rows and 30 coefficients, without groups.
TARGET = 10


def problems(plain, size):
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
    yield "200 groups", False, partial(regression, plain, 2 * rows, 2, groups=[rows // 5])


def lines(size):
    for method in ("bayes", "ml"):
        for plain in ("beta", "beta_binomial"):
            for name, promised, draw in problems(plain, size):
                yield Ratio(
                    f"default; {plain}: {method}, {name}",
                    draw,
                    fitting(family=None, method=method),
                    fitting(family=plain, method=method),
                    at_most=TARGET if promised else None,
                    limit=30,
                )


def main(options, folder):
    print_ratios(lines(options.size), options)
