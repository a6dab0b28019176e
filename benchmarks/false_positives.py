"""False-positive rates and power of `fit_many`'s p-values, on simulated features.

    python benchmarks/false_positives.py [--features 10000] [--seed 0] [--random 30]

The first table compares the kinds of p-value on settings drawn at random. The second tries the
default on every combination of some extreme settings.
"""

import argparse
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import boundreg as br

KINDS = ("wald", "likelihood_ratio", "small_sample")
BINOMIAL = 1e6
# Each design's formula, and its number of groups.
DESIGNS = {
    "two groups": ("~ group", 2),
    "covariate": ("~ group + age", 2),
    "three groups": ("~ group", 3),
}


@dataclass(frozen=True)
class Setting:
    size: int
    design: str
    # A mean or a precision of None varies across features.
    mean: float | None
    phi: float | None
    # The mean number of trials, or 0 for proportions, and their coefficient of variation.
    trials: int = 0
    unevenness: float = 0.0

    @property
    def kind(self):
        """Sparse counts leave a group with fewer than 10 successes, or failures, on average."""
        if not self.trials:
            return "beta"
        rare = 0.5 if self.mean is None else min(self.mean, 1 - self.mean)
        return "sparse counts" if rare * self.trials * self.size < 10 else "beta_binomial"


def simulate(setting, features, rng, shift=0.0):
    """`shift` moves the last group, in standard errors of a difference between two groups."""
    groups = DESIGNS[setting.design][1]
    group = np.repeat(np.arange(groups), setting.size)
    data = pd.DataFrame({"group": np.array(list("abc"))[group], "age": rng.normal(size=group.size)})
    mean = setting.mean or rng.uniform(0.05, 0.9, features)
    phi = setting.phi or np.exp(rng.uniform(np.log(3), np.log(200), features))
    inflation = 1 + phi / setting.trials if setting.trials else 1
    se = np.sqrt(2 / setting.size * inflation / (1 + phi) / (mean * (1 - mean)))
    eta = logit(mean) + np.outer(group == groups - 1, shift * se * np.ones(features))
    if setting.design == "covariate":
        eta += 0.3 * data[["age"]].to_numpy()
    shares = rng.beta(expit(eta) * phi, expit(-eta) * phi)
    if not setting.trials:
        return data, np.clip(shares, 1e-200, 1 - 1e-10), None
    trials = np.full(shares.shape, setting.trials)
    if variance := setting.unevenness**2:
        trials = rng.poisson(trials * rng.gamma(1 / variance, variance, shares.shape))
    return data, rng.binomial(trials, shares), trials


def p_values(setting, simulated, kind):
    """Of the group: its coefficient's or, among three groups, the joint test's."""
    data, responses, trials = simulated
    formula, groups = DESIGNS[setting.design]
    test = "group" if groups > 2 and kind != "wald" else None
    table = br.fit_many(formula, data, responses, trials=trials, test=test, p_values=kind)
    return table.p_value[table.term == (test or "group[T.b]")].to_numpy()


def measure(setting, kinds, features, rng):
    null, shifted = simulate(setting, features, rng), simulate(setting, features // 10, rng, 3.0)
    for kind in kinds:
        found = p_values(setting, null, kind)
        power = np.nan  # Wald's test is of one coefficient, so it is no match for a joint test
        if kind != "wald":
            power = 100 * np.mean(p_values(setting, shifted, kind) < 0.05)
        yield vars(setting) | {
            "data": setting.kind,
            "p_values": kind,
            "at 5%": 100 * np.mean(found < 0.05),
            "at 0.1%": 100 * np.mean(found < 0.001),
            "power": power,
        }


def crossed_settings():
    means, precisions = (0.05, 0.3, 0.9, None), (3, 20, 200, None)
    coverages = ((10, 0), (30, 0.7), (150, 0.7))
    for size, design in product((5, 25), DESIGNS):
        for mean, phi in product(means, precisions):
            yield Setting(size, design, mean, phi)
        for mean, phi, coverage in product(means, (*precisions, BINOMIAL), coverages):
            yield Setting(size, design, mean, phi, *coverage)


def random_settings(count, rng):
    for size, counts, _ in product((5, 25), (False, True), range(count)):
        phi = np.exp(rng.uniform(np.log(3), np.log(2000 if counts else 200)))
        trials = int(np.exp(rng.uniform(np.log(10), np.log(300)))) * counts
        design = rng.choice(list(DESIGNS))
        yield Setting(size, design, rng.uniform(0.05, 0.9), phi, trials, rng.random() * counts)


def summary(table):
    table = table.assign(within=table["at 5%"].between(3.5, 6.5))
    return table.groupby(["data", "size", "p_values"], sort=False).agg(
        settings=("within", "size"),
        within=("within", "sum"),
        least=("at 5%", "min"),
        median=("at 5%", "median"),
        most=("at 5%", "max"),
        tail_mean=("at 0.1%", "mean"),
        tail_most=("at 0.1%", "max"),
        power=("power", "mean"),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=10_000, help="for each setting")
    parser.add_argument("--random", type=int, default=30, help="settings for each family and size")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rng = np.random.default_rng(given.seed)
    print("Percent of features with p < 0.05 (least, median, most) and p < 0.001 (tail).")
    studies = {
        "Random": (random_settings(given.random, rng), KINDS),
        "Crossed": (crossed_settings(), KINDS[-1:]),
    }
    for title, (settings, kinds) in studies.items():
        table = pd.DataFrame(
            [row for s in settings for row in measure(s, kinds, given.features, rng)]
        )
        print(f"\n{title} settings\n{summary(table).round(2).to_string()}")
        default = table[table.p_values == KINDS[-1]].drop(columns="p_values")
        missed = default[~default["at 5%"].between(3.5, 6.5)]
        print(f"\nThe default is outside 3.5 to 6.5% in {len(missed)} of {len(default)}:")
        print(missed.round(2).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
