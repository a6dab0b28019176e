"""Posteriors that are sampled by cells, along a ridge, and from condensed rows."""

from dataclasses import replace

from scenarios.families import regression

WANDERING = {"gap": (-2.5, 1.8), "mixing": (0, 1.2), "dispersion": (-2.3, 0.4)}

SCENARIOS = (
    replace(
        regression("unneeded mixture", "flexible_beta_binomial", (60,), WANDERING),
        replicates=12,
    ),
    replace(
        regression(
            "unneeded mixture in groups", "flexible_beta_binomial", (48,), WANDERING, groups=6
        ),
        replicates=8,
    ),
    replace(
        regression("many rows", "robust_beta", (26_000,)), samplers=("metropolis",), replicates=6
    ),
)
