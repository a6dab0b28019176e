"""False-positive rates of `fit_many`'s p-values with a random intercept, and for mixtures.

python benchmarks/false_positives_by_model.py [--features 2000] [--seed 0]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import boundreg as br

# The family, the samples and the groups; and whether the tested predictor varies within groups.
GROUPED = [
    (family, 40, groups, within)
    for family in ("beta", "beta_binomial")
    for groups, within in ((10, True), (20, True), (10, False))
]
# The family, the samples, and the share of them that are outliers or a second population.
MIXTURES = [
    (family, samples, share)
    for family, shares in (("robust_beta", (0, 0.05)), ("flexible_beta_binomial", (0, 0.3)))
    for samples in (20, 50)
    for share in shares
]


def rates(formula, data, family, logits, rng, replaced=0.0):
    """Percentages of the features with p < 0.05 by Wald's test and the default, and p < 0.001."""
    mean, phi = expit(logits), np.exp(rng.uniform(2, 5, logits.shape[1]))
    y, trials = rng.beta(mean * phi, (1 - mean) * phi), None
    y = np.where(rng.random(y.shape) < replaced, rng.random(y.shape), y)
    if family.endswith("binomial"):
        trials = rng.integers(20, 120, y.shape)
        y = rng.binomial(trials, y)
    wald, default = (
        br.fit_many(formula, data, y, trials=trials, family=family, p_values=kind)
        .query("term == 'x'")
        .p_value.dropna()
        for kind in ("wald", "small_sample")
    )
    found = (wald < 0.05).mean(), (default < 0.05).mean(), (default < 0.001).mean()
    return "{:.1f} | {:.1f} | {:.2f} |".format(*100 * np.array(found))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--features", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, features = np.random.default_rng(options.seed), options.features
    warnings.simplefilter("ignore", br.FitWarning)
    print('| family | data | `"wald"`, p < 0.05 | default, p < 0.05 | default, p < 0.001 |')
    print("|---|---|--:|--:|--:|")
    for family, samples, groups, within in GROUPED:
        data = pd.DataFrame({"g": np.arange(samples) * groups // samples})
        data["x"] = (data.index if within else data.g) % 2
        effects = rng.uniform(0, 0.8, features) * rng.normal(size=(groups, features))
        logits = rng.uniform(-2, 0.5, features) + effects[data.g]
        words = (
            f"{groups} groups of {samples // groups}, tested {'within' if within else 'between'}"
        )
        print(f"| `{family}` | {words} |", rates("~ x + (1 | g)", data, family, logits, rng))
    for family, samples, share in MIXTURES:
        data, robust = pd.DataFrame({"x": np.arange(samples) % 2}), family == "robust_beta"
        high = rng.random((samples, features)) < share * (not robust)
        logits = rng.uniform(-2, 0.5, features) + 1.5 * high
        others = f"{share:.0%} {'outliers' if robust else 'in a second population'}"
        words = f"{samples} samples, {others if share else 'no mixture'}"
        print(f"| `{family}` | {words} |", rates("~ x", data, family, logits, rng, share * robust))


if __name__ == "__main__":
    main()
