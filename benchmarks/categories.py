"""How a composition's cost grows with its categories. Each figure is per row and category, so
it stays level where the cost is in proportion to them."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import boundreg as br
from boundreg.fitting.likelihood import likelihood_density
from boundreg.model.layout import lay_out

FAMILIES = ("dirichlet", "dirichlet_multinomial", "extended_flexible_dirichlet_multinomial")


def problem(family, categories, rows, rng):
    """Each row is rich in one category, so that a mixture has its parts to find."""
    x = rng.normal(size=rows)
    logs = rng.normal(0, 0.3, categories) + np.outer(x, rng.normal(0, 0.2, categories))
    shapes = 30 * np.exp(logs)
    if "flexible" in family:
        shapes[np.arange(rows), np.arange(rows) % categories] += 100
    parts = rng.gamma(shapes)
    parts /= parts.sum(axis=1, keepdims=True)
    if family.endswith("multinomial"):
        parts = rng.multinomial(100 * categories, parts)
    names = [f"y{k}" for k in range(categories)]
    return f"cbind({', '.join(names)}) ~ x", pd.DataFrame(parts, columns=names).assign(x=x)


def timed(work):
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def line(family, categories, rows, rng):
    formula, data = problem(family, categories, rows, rng)
    (fit, first), (_, again) = (
        timed(lambda: br.fit(formula, data, family=family, method="ml")) for _ in range(2)
    )
    layout = lay_out(fit.model.design, fit.model.observed.weights)
    density = likelihood_density(fit.model, layout)
    x = layout.from_user({name: c[:, 0] for name, c in fit.estimate.draws.coefficients.items()})
    density.values(x[None])
    value = timed(lambda: density.values(np.tile(x, (20, 1))))[1] / 20
    hessian = min(timed(lambda: density.second_order(x))[1] for _ in range(3))
    each = (f"{1e9 * seconds / (rows * categories):,.0f} ns" for seconds in (value, hessian, again))
    return f"| {family} | {categories} | {' | '.join(each)} | {again:.2f} s | {first:.2f} s |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000)
    parser.add_argument("--categories", type=int, nargs="+", default=[5, 20, 100])
    options, rng = parser.parse_args(), np.random.default_rng(2027)
    warnings.simplefilter("ignore", br.FitWarning)
    print("| family | K | density | with its Hessian | ML fit | whole fit | first fit |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for family in FAMILIES:
        for categories in options.categories:
            print(line(family, categories, options.rows, rng), flush=True)


if __name__ == "__main__":
    main()
