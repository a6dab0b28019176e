"""Curves with a floor and a ceiling: coverage of the benchmark dose, and the search for optima.

    python benchmarks/dose_response.py coverage [--tables 1000] [--family binomial] [--seed 0]
    python benchmarks/dose_response.py optima [--tables 300] [--seed 0]

`coverage` fits a 10% background and a 70% plateau. `optima` draws curves and designs at random, and
compares each fit with the optimum that SciPy reaches from the true values, on its own likelihood.
"""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize, special

import boundreg as br

BOTH = {"floor": "1", "ceiling": "1"}
# Where the plateau's mean, 0.1 + 0.6 d² / (d² + 100), has an extra risk of 10%.
BENCHMARK_DOSE = 10 * np.sqrt(0.15 / 0.85)
INVERSE_LINKS = {
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(np.minimum(eta, 50))),
}
# A log-likelihood that is lower by more than this has fallen short.
SHORT = 1e-3


def plateau_table(rng):
    dose = np.repeat([0, 1, 3, 10, 30, 100, 300, 1000], 6)
    mean = 0.1 + 0.6 * dose**2 / (dose**2 + 100)
    return pd.DataFrame({"dose": dose, "y": rng.binomial(40, mean), "n": 40})


def coverage(method, family, tables, seed):
    """The shares of 90% intervals that lie below the true dose, hold it, and lie above it."""
    rng, places = np.random.default_rng(seed), []
    for number in range(tables):
        arguments = {"trials": "n", "family": family, "method": method, "seed": number}
        fit = br.fit("y ~ log(dose)", plateau_table(rng), submodels=BOTH, **arguments)
        found = fit.effective_dose("dose", 0.1, risk="extra", level=0.9).iloc[0]
        places.append(1 - (found.upper < BENCHMARK_DOSE) + (found.lower > BENCHMARK_DOSE))
    return np.bincount(places, minlength=3) / tables


@dataclass(frozen=True)
class Curve:
    family: str
    link: str
    data: pd.DataFrame
    # The intercept, the slope, the log of φ, and the logit of each asymptote that is estimated.
    truth: dict

    def fit(self, method="ml"):
        return br.fit(
            "y ~ log(dose)",
            self.data,
            trials=None if self.family == "beta" else "n",
            family=self.family,
            links={"mean": self.link},
            submodels={name: "1" for name in BOTH if name in self.truth},
            method=method,
            seed=0,
        )

    def mean(self, values, dose):
        floor = special.expit(values.get("floor", -np.inf))
        ceiling = special.expit(values.get("ceiling", np.inf))
        with np.errstate(divide="ignore", invalid="ignore"):
            way = INVERSE_LINKS[self.link](values["intercept"] + values["slope"] * np.log(dose))
        return floor + (ceiling - floor) * way if floor < ceiling else np.nan * way

    def log_likelihood(self, values):
        y, n, mu = self.data.y.to_numpy(), self.data.n.to_numpy(), self.mean(values, self.doses)
        phi = np.exp(min(values.get("phi", 0), 14))
        a, b = np.maximum(mu * phi, 1e-300), np.maximum((1 - mu) * phi, 1e-300)
        if self.family == "beta":
            return ((a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - special.betaln(a, b)).sum()
        ways = -np.log1p(n) - special.betaln(y + 1, n - y + 1)
        if self.family == "binomial":
            return (ways + special.xlogy(y, mu) + special.xlog1py(n - y, -mu)).sum()
        return (ways + special.betaln(y + a, n - y + b) - special.betaln(a, b)).sum()

    @property
    def doses(self):
        return self.data.dose.to_numpy()

    def optimum_from_truth(self):
        def loss(x):
            value = self.log_likelihood(dict(zip(self.truth, x, strict=True)))
            return -value if np.isfinite(value) else 1e10

        return -optimize.minimize(loss, list(self.truth.values()), method="BFGS").fun


def random_curve(rng):
    """Rising or falling, shallow or steep, with 4 to 9 doses that may stop short of a plateau."""
    count, repeats, ratio = rng.integers(4, 10), rng.integers(2, 7), rng.uniform(1.5, 5)
    doses = 10 ** rng.uniform(-9, 3) * ratio ** np.arange(count)
    middle = rng.uniform(*np.log(doses[[0, -1]]))
    slope = rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(0.5), np.log(6)))
    dose = np.repeat(np.append(0, doses) if rng.random() < 0.8 else doses, repeats)
    family = rng.choice(["binomial", "beta_binomial", "beta"])
    truth = {"intercept": -slope * middle, "slope": slope}
    ends = {"floor": rng.uniform(0.02, 0.3), "ceiling": rng.uniform(0.5, 0.97)}
    if family != "beta" and rng.random() < 0.3:
        del ends["ceiling" if slope > 0 else "floor"]
    truth |= {name: special.logit(value) for name, value in ends.items()}
    if family != "binomial":
        truth["phi"] = rng.uniform(np.log(8), np.log(200))
    data = pd.DataFrame({"dose": dose, "n": rng.choice([10, 20, 50, 200])})
    curve = Curve(str(family), str(rng.choice(list(INVERSE_LINKS))), data, truth)
    share = curve.mean(truth, dose)
    if "phi" in truth:
        shapes = np.exp(truth["phi"]) * np.array([share, 1 - share])
        share = rng.beta(*np.maximum(shapes, 1e-12))
    data["y"] = np.clip(share, 1e-9, 1 - 1e-9) if family == "beta" else rng.binomial(data.n, share)
    return curve


def shortfalls(tables, seed):
    """By how much each fit's log-likelihood is below SciPy's; infinite where it was refused."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(tables):
        curve = random_curve(rng)
        try:
            found.append(curve.optimum_from_truth() - curve.fit().log_likelihood)
        except br.InputError:
            found.append(np.inf)
    return np.array(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["coverage", "optima"])
    parser.add_argument("--tables", type=int)
    parser.add_argument("--family", default="binomial")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warnings.simplefilter("ignore", br.FitWarning)
    if given.study == "optima":
        gaps = shortfalls(given.tables or 300, given.seed)
        print(f"{(gaps > SHORT).sum()} of {gaps.size} fits end short, by at most {gaps.max():.2g}")
        print(f"{(gaps < -SHORT).sum()} end higher than SciPy from the true values")
        return
    for method in ("ml", "bayes"):
        below, held, above = coverage(method, given.family, given.tables or 1000, given.seed)
        print(
            f"{method:6}{held:.1%} covered; {below:.1%} too low, {above:.1%} too high", flush=True
        )


if __name__ == "__main__":
    main()
