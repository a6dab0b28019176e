"""How often a mixture's 95% intervals hold the truth, with a random intercept."""

import argparse
import warnings

import numpy as np
from simulated import SLOPE, TYPICAL, simulated

import boundreg as br

ROWS, GROUPS, SD = 300, 30, 0.5
TRUTH = np.array([TYPICAL["mean"], SLOPE, SD])


def replicate(family, method, seed):
    """The estimates and the two ends of their intervals, and whether the fit converged."""
    data, arguments = simulated(family, ROWS, seed, SD, GROUPS)
    fit = br.fit("y ~ x + (1 | g)", data, method=method, seed=seed, **arguments)
    columns = ["estimate", "lower", "upper"]
    sd = fit.parameters().loc["sd(Intercept | g)", columns]
    return np.vstack([fit.coefficients().loc["mean", columns], sd]).T, fit.converged


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=600)
    seeds = range(parser.parse_args().replicates)
    warnings.simplefilter("ignore", br.FitWarning)
    print(f"Mean estimate (coverage) of the intercept, slope and SD, which are {TRUTH}")
    for family in ("robust_beta", "flexible_beta_binomial"):
        for method in ("bayes", "ml"):
            tables, converged = zip(*(replicate(family, method, s) for s in seeds), strict=True)
            estimate, lower, upper = np.swapaxes(tables, 0, 1)
            covered = ((lower < TRUTH) & (upper > TRUTH)).mean(axis=0)
            cells = map("{:.3f} ({:.1%})".format, estimate.mean(axis=0), covered)
            print(family, method, *cells, f"{converged.count(False)} unconverged", flush=True)


if __name__ == "__main__":
    main()
