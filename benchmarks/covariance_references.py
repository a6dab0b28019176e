"""Prints tests/data/covariances.json: glmmTMB's fits with autoregression and known covariances.

Rows with the weight 0 are not fitted. They give glmmTMB's predictions at new times and levels.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

SCRIPT = """
suppressMessages(library(glmmTMB))
data <- read.csv("data.csv", stringsAsFactors = TRUE)
K <- as.matrix(read.csv("matrix.csv", row.names = 1))
data$visit <- factor(data$time, levels = 1:30)
data$moment <- numFactor(data$time)
data$all <- factor(1)
dimnames(K) <- rep(list(paste0("g", rownames(K))), 2)
fit <- glmmTMB({formula}, data = data, weights = fitted, family = {family}, dispformula = {spread})
theta <- fit$fit$par[startsWith(names(fit$fit$par), "theta")]
table <- summary(fit)$coefficients$cond
new <- predict(fit, type = "link", se.fit = TRUE)
ar1 <- function(t) t / sqrt(1 + t^2)
for (values in list(logLik(fit), table[, 1], table[, 2], {parameters},
                    new$fit[data$fitted == 0], new$se.fit[data$fitted == 0]))
  cat(sprintf("%.7g", values), "\\n")
cat(format(packageVersion("glmmTMB")))
"""
FIELDS = ("log_likelihood", "coefficients", "se", "parameters", "new", "new_se")
GROUPS = [f"g{number:02d}" for number in range(30)]


def tree(rng):
    """Brownian motion's covariance: the length of the path that two tips share from the root."""
    clades, matrix = [[tip] for tip in range(len(GROUPS))], np.diag(rng.uniform(0.2, 1, 30))
    while len(clades) > 2:
        clades.append(clades.pop(rng.integers(len(clades))) + clades.pop(rng.integers(2)))
        matrix[np.ix_(clades[-1], clades[-1])] += rng.uniform(0.3, 1.5)
    return pd.DataFrame(matrix.round(4), GROUPS, GROUPS)


def visits(rng, groups, times, share, repeats=1):
    """Some of the times in each group, in no order, and a few rows that are not fitted."""
    data = pd.MultiIndex.from_product([GROUPS[:groups], times, range(repeats)])
    data = data.to_frame(index=False, name=["g", "time", "repeat"]).drop(columns="repeat")
    data = data.sample(frac=share, random_state=rng, ignore_index=True)
    late = (data.time > np.quantile(times, 0.85)) & (data.g < "g02")
    between = (data.time == times[3]) & (data.g < "g04")
    return data.assign(x=rng.normal(size=len(data)).round(3), fitted=1 * ~(late | between), n=40)


def series(rng, data, sd, rho):
    cells, codes = np.unique(pd.factorize(data.g)[0] + 1j * data.time, return_inverse=True)
    gaps = cells[:, None] - cells
    covariance = np.where(gaps.real == 0, sd**2 * rho ** np.abs(gaps.imag), 0)
    return (np.linalg.cholesky(covariance) @ rng.normal(size=len(cells)))[codes]


def outcomes(rng, data, eta, phi):
    mean = expit(-0.4 + 0.5 * data.x + eta)
    y = rng.beta(mean * phi, (1 - mean) * phi).round(5).clip(1e-5, 1 - 1e-5)
    return data.assign(y=y, k=rng.binomial(data.n, y))


def cases(rng, matrix):
    """Name, our formula and family, the data; glmmTMB's formulas, and its SDs and correlations."""
    grid, own = np.arange(1, 15), "c(exp(theta[1]), ar1(theta[2]))"
    data = visits(rng, 20, grid, 0.7)
    data = outcomes(rng, data, series(rng, data, 0.7, 0.75), 40)
    yield "gaps", "y ~ x + ar1(time | g)", "beta", data, "y ~ x + ar1(visit + 0 | g)", "~1", own
    data = visits(rng, 10, grid, 0.6, repeats=2)
    data = outcomes(rng, data, series(rng, data, 0.6, -0.6), 1e6)
    theirs = "cbind(k, n - k) ~ x + ar1(visit + 0 | g)"
    ours = "cbind(k, n - k) ~ x + ar1(time | g)"
    yield "negative, repeated", ours, "binomial", data, theirs, "~1", own
    data = visits(rng, 16, grid, 0.6, repeats=2)
    eta = series(rng, data, 0.6, 0.5) + rng.normal(0, 0.8, 16)[pd.factorize(data.g)[0]]
    yield (
        "with intercepts",
        f"{ours} + (1 | g)",
        "beta_binomial",
        outcomes(rng, data, eta, 25),
        f"{theirs} + (1 | g)",
        "~1",
        f"c({own}, exp(theta[3]))",
    )
    data = visits(rng, 12, np.sort(rng.uniform(0, 14, 20)).round(2), 0.7)
    yield (
        "uneven times",
        "y ~ x + ar1(time | g)",
        "beta",
        outcomes(rng, data, series(rng, data, 0.7, 0.6), 40),
        "y ~ x + ou(moment + 0 | g)",
        "~1",
        "c(exp(theta[1]), exp(-exp(theta[2])))",
    )
    data = visits(rng, 3, grid, 1, repeats=8)
    data = outcomes(rng, data, 0, np.exp(3 + series(rng, data, 0.8, 0.7)))
    spread = "~ ar1(visit + 0 | g)"
    yield "dispersion", "y ~ x | ar1(time | g)", "beta", data, "y ~ x", spread, own
    data = visits(rng, 30, grid[:8], 0.8).assign(fitted=lambda d: 1 * ~d.g.isin(GROUPS[:3]))
    effects = np.linalg.cholesky(matrix) @ rng.normal(0, 0.4, 30)
    data = outcomes(rng, data, effects[matrix.index.get_indexer(data.g)], 20)
    theirs, own = "y ~ x + propto(0 + g | all, K)", "exp(tail(theta, 1) / 2)"
    yield "phylogeny", "y ~ x + (1 | g)", "beta", data, theirs, "~1", own


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rscript", default="Rscript")
    rscript, rng, found = parser.parse_args().rscript, np.random.default_rng(2027), {}
    matrix = tree(rng)
    for name, formula, family, data, theirs, spread, parameters in cases(rng, matrix):
        in_r = {"beta": "beta_family", "beta_binomial": "betabinomial"}.get(family, family)
        script = SCRIPT.format(formula=theirs, family=in_r, spread=spread, parameters=parameters)
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(Path(folder) / "data.csv", index=False)
            matrix.to_csv(Path(folder) / "matrix.csv")
            (Path(folder) / "fit.R").write_text(script)
            printed = subprocess.check_output([rscript, "fit.R"], cwd=folder, text=True)
        *lines, version = printed.splitlines()
        found[name] = {
            "formula": formula,
            "family": family,
            "source": f"glmmTMB {version}: {theirs}, dispformula = {spread}",
            **{k: list(map(float, line.split())) for k, line in zip(FIELDS, lines, strict=True)},
            "data": data.to_dict("list"),
        }
    found["phylogeny"]["matrix"] = matrix.to_dict("split")
    print(json.dumps(found, separators=(",", ":")))


if __name__ == "__main__":
    main()
