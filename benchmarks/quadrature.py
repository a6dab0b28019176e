"""Quadrature's time over the Laplace approximation's, on designs that need few nodes and many.

Run as `python benchmarks/quadrature.py`. The target is a ratio of at most 3.
"""

import time
import warnings

import numpy as np
import pandas as pd
from workloads import LEVELS

import boundreg as br
from boundreg.families import FAMILIES

# Family, trials, groups, rows in each, and the SDs of the intercept and of any slope.
DESIGNS = [
    ("binomial", 1, 300, 2, (2.5,)),
    ("binomial", 1, 10_000, 2, (2.5,)),
    ("binomial", 1, 2_000, 10, (1.0,)),
    ("binomial", 1, 200, 10, (1.0, 0.5)),
    ("binomial", 1, 2_000, 10, (1.0, 0.5)),
    ("binomial", 1, 2_000, 6, (2.0, 1.0)),
    ("binomial", 1, 500, 8, (3.0, 2.0)),
    ("beta", None, 400, 25, (0.5,)),
    ("beta", None, 400, 25, (0.5, 0.3)),
    ("beta", None, 2_000, 4, (0.5, 0.3)),
    ("beta_binomial", 10, 2_000, 5, (1.0,)),
    ("beta_binomial", 10, 1_000, 10, (1.0, 0.5)),
    ("ordered_beta", None, 1_000, 10, (1.0, 0.5)),
    ("zero_one_inflated_beta", None, 1_000, 10, (0.5, 0.3)),
    ("zero_inflated_binomial", 10, 2_000, 5, (1.0,)),
    ("zero_inflated_binomial", 10, 1_000, 10, (1.0, 0.5)),
    ("zero_inflated_beta_binomial", 10, 1_000, 10, (1.0,)),
]


def table(family, trials, groups, size, sds, rng):
    g = np.repeat(np.arange(groups), size)
    x = rng.normal(size=g.size)
    inputs = {name: LEVELS.get(name, 0.0) for name in FAMILIES[family].names}
    inputs["mean"] += 0.5 * x
    for sd, values in zip(sds, (1, x), strict=False):
        inputs["mean"] += rng.normal(0, sd, groups)[g] * values
    y = FAMILIES[family].distribution().draw(rng, inputs | {"trials": trials or 1})
    return pd.DataFrame({"y": y, "x": x, "g": g, "n": trials or 1})


def seconds(formula, data, **arguments):
    times = []
    for _ in range(3):
        start = time.process_time()
        br.fit(formula, data, method="ml", **arguments)
        times.append(time.process_time() - start)
    return min(times)


def main():
    warnings.simplefilter("ignore", br.FitWarning)
    print("| family | groups | rows in each | SDs | Laplace, CPU s | quadrature | ratio |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for family, trials, groups, size, sds in DESIGNS:
        data = table(family, trials, groups, size, sds, np.random.default_rng(0))
        formula = f"y ~ x + ({'1 + x' if len(sds) > 1 else '1'} | g)"
        arguments = {"family": family, "trials": "n" if trials else None}
        laplace = seconds(formula, data, integration="laplace", **arguments)
        exact = seconds(formula, data, **arguments)
        cells = family, f"{groups:,}", size, ", ".join(map(str, sds)), f"{laplace:.3f}"
        print("|", *(f"{cell} |" for cell in cells), f"{exact:.3f} | {exact / laplace:.1f} |")


if __name__ == "__main__":
    main()
