"""How often adjusted comparisons and tests of terms find a difference where there is none.

python benchmarks/familywise.py --tables 1000
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import boundreg as br

ARMS, PHI, TRIALS = 6, 20, 30
# The formula's right side, the blocks (each has every arm once), the family and the method.
DESIGNS = [
    ("arm + block", 3, "beta", "ml"),
    ("arm + block", 3, "beta_binomial", "ml"),
    ("arm + block", 12, "beta_binomial", "ml"),
    ("arm + (1 | block)", 5, "beta", "ml"),
    ("arm + block", 6, "fractional", None),
    ("arm + block", 3, "beta", "bayes"),
    ("arm + block", 12, "beta", "bayes"),
    ("s(x) + block", 10, "beta", "ml"),
]
TESTS = ["none", "tukey", "dunnett", "holm", "anova"]


def trial(rng, blocks, counts):
    """Blocks differ, and neither the arm nor x has any effect."""
    block, arm = np.divmod(np.arange(ARMS * blocks), ARMS)
    mean = expit(-0.7 + 0.4 * rng.normal(size=blocks)[block])
    y = rng.beta(mean * PHI, (1 - mean) * PHI)
    columns = {"arm": [f"a{k}" for k in arm], "block": [f"b{k}" for k in block]}
    return columns | {"x": rng.random(len(y)), "y": rng.binomial(TRIALS, y) if counts else y}


def finds_a_difference(fit, test):
    if test == "anova":
        return fit.anova()["p_value"].drop("block", level="term", errors="ignore").item() < 0.05
    if "arm" not in fit.formula or (test == "holm" and fit.method == "bayes"):
        return np.nan
    table = fit.effects("arm", contrast=None if test == "dunnett" else "pairwise", adjust=test)
    if "p_value" in table:
        return (table["p_value"] < 0.05).any()
    return ((table["lower"] > 0) | (table["upper"] < 0)).any()


def rates(number, tables):
    side, blocks, family, method = DESIGNS[number]
    rng, counts, found = np.random.default_rng(number), "binomial" in family, []
    for seed in range(tables):
        arguments = {"family": family, "method": method, "trials": TRIALS if counts else None}
        fit = br.fit(f"y ~ {side}", trial(rng, blocks, counts), seed=seed, **arguments)
        found.append([finds_a_difference(fit, test) for test in TESTS])
    return pd.Series(100 * np.mean(np.array(found, float), axis=0), TESTS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1_000)
    parser.add_argument("--designs", type=int, nargs="*", default=range(len(DESIGNS)))
    given = parser.parse_args()
    warnings.simplefilter("ignore", br.FitWarning)
    error = 100 * np.sqrt(0.05 * 0.95 / given.tables)
    print(f"Percent of {given.tables} tables; the Monte Carlo error at 5% is {error:.1f}.")
    for number in given.designs:
        side, blocks, family, method = DESIGNS[number]
        found = ", ".join(f"{k} {v:.1f}" for k, v in rates(number, given.tables).dropna().items())
        print(f"{family}, {method}, {ARMS * blocks} rows, {side}: {found}", flush=True)


if __name__ == "__main__":
    main()
