"""How well maximum likelihood's tests and intervals hold on small designs drawn at random.

    python benchmarks/small_samples.py [--designs 100] [--tables 1000] [--features 10000] [--seed 0]

A design has 12 to 60 rows and up to a third as many coefficients. Its treatment has no effect, and
its other terms have. It has no blocks, fixed blocks, random blocks that each hold every treatment,
or random groups that each hold one.
"""

import argparse
import warnings
from dataclasses import dataclass
from itertools import cycle, islice, product

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import binom

import boundreg as br

FAMILIES = ("beta", "beta_binomial")
BLOCKINGS = ("none", "fixed", "random", "groups")
TESTS = ("coefficient test", "ratio test", "fit_many")
INTERVALS = ("coefficient", "effect", "mean", "dispersion", "observation")
TARGETS = dict.fromkeys(TESTS, (3.5, 6.5)) | dict.fromkeys(INTERVALS, (93, 97))
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(20)


@dataclass(frozen=True)
class Design:
    family: str
    blocking: str
    # With the true linear predictor in `eta`, and for counts the trials in `n`.
    data: pd.DataFrame
    # The formula's terms, but the treatment.
    terms: str
    slope: float
    phi: float
    block_sd: float

    def responses(self, rng, tables):
        blocks = self.data["block"].cat.codes.to_numpy()
        effects = self.block_sd * rng.normal(size=(blocks.max() + 1, tables))
        mean = expit(self.data[["eta"]].to_numpy() + effects[blocks])
        shares = rng.beta(mean * self.phi, (1 - mean) * self.phi)
        if self.family == "beta":
            return np.clip(shares, 1e-200, 1 - 1e-10)
        return rng.binomial(self.data[["n"]].to_numpy(), shares)

    def population(self, values):
        """The average over blocks of a function of the mean, for each row."""
        means = expit(self.data[["eta"]].to_numpy() + self.block_sd * NODES)
        return values(means) @ WEIGHTS / WEIGHTS.sum()

    @property
    def arguments(self):
        return {"family": self.family} | ({} if self.family == "beta" else {"trials": "n"})


def random_design(family, blocking, rng):
    rows = rng.integers(12, 61)
    while True:
        treatments, blocks = rng.integers(2, 5), rng.integers(2 if blocking == "fixed" else 4, 13)
        needed = 1 + treatments + (blocks - 1) * (blocking == "fixed")
        replicated = blocks >= treatments + 3 and rows >= 2 * blocks
        if needed <= rows // 3 and (
            replicated if blocking == "groups" else rows >= treatments * blocks
        ):
            break
    covariates = rng.integers(1, rows // 3 - needed + 2)
    block = np.arange(rows) * blocks // rows
    treatment = (block if blocking == "groups" else np.arange(rows)) % treatments
    data = pd.DataFrame(rng.normal(size=(rows, covariates))).add_prefix("x")
    slopes = rng.normal(0, 0.5 / np.sqrt(covariates), covariates)
    terms = " + ".join(data) + {"none": "", "fixed": " + block"}.get(blocking, " + (1 | block)")
    eta = logit(rng.uniform(0.15, 0.85)) + data.to_numpy() @ slopes
    block_sd = rng.uniform(0.1, 0.7) * (blocking != "none")
    if blocking == "fixed":
        eta, block_sd = eta + block_sd * rng.normal(size=blocks)[block], 0.0
    trials = np.exp(
        rng.uniform(np.log(10), np.log(200)) + rng.uniform(0, 0.6) * rng.normal(size=rows)
    )
    data = data.assign(
        treatment=np.array(list("abcd"))[treatment],
        block=pd.Categorical(block),
        eta=eta,
        n=np.ceil(trials).astype(int),
    )
    phi = np.exp(rng.uniform(np.log(4), np.log(200)))
    return Design(family, blocking, data, terms, slopes[0], phi, block_sd)


def one_table(design, response, new, row, p_values):
    """Whether each test rejects, and each interval covers. NaN where there is none."""
    data = design.data.assign(y=response)
    given = design.arguments | {"method": "ml", "p_values": p_values}
    fit = br.fit(f"y ~ treatment + {design.terms}", data, **given)
    without = br.fit(f"y ~ {design.terms}", data, **given)
    coefficients, at = fit.coefficients(), {"data": data.iloc[[row]], "groups": "population"}
    kind = "observation" if design.family == "beta" else "count"
    effect = design.slope * design.population(lambda mean: mean * (1 - mean)).mean()

    def covers(interval, truth):
        return np.nan if np.isnan(interval.lower) else interval.lower <= truth <= interval.upper

    p_value = coefficients.p_value["mean", "treatment[T.b]"]
    return {
        "coefficient test": np.nan if np.isnan(p_value) else p_value < 0.05,
        "ratio test": br.likelihood_ratio_test(without, fit).p_value < 0.05,
        "coefficient": covers(coefficients.loc["mean", "x0"], design.slope),
        "effect": covers(fit.effects("x0").iloc[0], effect),
        "mean": covers(fit.predict(**at).iloc[0], design.population(lambda mean: mean)[row]),
        "dispersion": covers(fit.parameters().loc["phi"], design.phi),
        "observation": covers(fit.predict(kind=kind, **at).iloc[0], new[row]),
    }


def measure(design, tables, rng, p_values="small_sample"):
    """A row for each table. One that cannot be fitted has none."""
    responses, new, found = design.responses(rng, tables), design.responses(rng, tables), {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.FitWarning)  # variances at zero are common here
        for j in range(tables):
            try:
                found[j] = one_table(design, responses[:, j], new[:, j], j % len(new), p_values)
            except br.ConvergenceError:
                continue
    return pd.DataFrame.from_dict(found, "index").astype(float)


def many_rejections(design, features, rng, p_values="small_sample"):
    """Whether `fit_many` rejects, for each feature. It is quick only without random effects."""
    formula, responses = f"~ treatment + {design.terms}", design.responses(rng, features)
    given = design.arguments | {"test": "treatment", "p_values": p_values}
    many = br.fit_many(formula, design.data, responses, **given)
    return many.p_value[many.term == "treatment"].dropna().to_numpy() < 0.05


def beyond_chance(hits, counts, target):
    """Rates that miss their target by more than a 99% Monte Carlo interval."""
    low, high = np.divide(target, 100)
    return (binom.cdf(hits, counts, low) < 0.005) | (binom.sf(hits - 1, counts, high) < 0.005)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=100)
    parser.add_argument("--tables", type=int, default=1000, help="for each design")
    parser.add_argument("--features", type=int, default=10_000, help="the same, for fit_many")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--p-values", default="small_sample")
    given = parser.parse_args()
    results, fitted = {}, 0
    for number, kind in enumerate(islice(cycle(product(FAMILIES, BLOCKINGS)), given.designs)):
        rng = np.random.default_rng([given.seed, number])
        design = random_design(*kind, rng)
        table = measure(design, given.tables, rng, given.p_values)
        fitted += len(table)
        if not design.block_sd:
            many = pd.Series(
                many_rejections(design, given.features, rng, given.p_values), dtype=float
            )
            table = pd.concat([table, many.rename("fit_many")], axis=1)
        results[(*kind, number)] = table
        print(number, *kind, len(design.data), "rows:", *(100 * table.mean()).round(1), flush=True)
    whole = pd.concat(results, names=["family", "blocks", "design", "table"])[list(TARGETS)]
    print(f"\n{fitted:,} of {given.designs * given.tables:,} tables fitted. Percent, pooled:")
    print((100 * whole.groupby(["family", "blocks"]).mean()).round(1).to_string())
    by_design = whole.groupby("design")
    rates, hits, counts = 100 * by_design.mean(), by_design.sum(), by_design.count()
    missed = {
        name: beyond_chance(hits[name], counts[name], TARGETS[name]).sum() for name in TARGETS
    }
    spread = rates.agg(["count", "mean", "min", "max"]).T.assign(missed=pd.Series(missed))
    print(f"\nOver the designs; missed is beyond Monte Carlo error:\n{spread.round(1).to_string()}")


if __name__ == "__main__":
    main()
