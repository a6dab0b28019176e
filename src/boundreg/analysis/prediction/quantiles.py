"""Quantiles and CDFs of a response whose group is not known."""

from collections.abc import Callable

import numpy as np

from boundreg.analysis.prediction.quadrature import Inputs, expected, over_nodes
from boundreg.arrays import Floats
from boundreg.families import Distribution
from boundreg.families.quantiles import Mixture


def population_quantile(
    distribution: Distribution, level: Floats | float, inputs: Inputs
) -> Floats:
    """The quantile of the mixture over groups, for each row and point."""
    return _of_population(distribution, inputs, level, Mixture.quantile)


def population_cdf(distribution: Distribution, y: Floats, inputs: Inputs) -> Floats:
    return _of_population(distribution, inputs, y, Mixture.cdf)


def _of_population(
    distribution: Distribution,
    inputs: Inputs,
    argument: Floats | float,
    ask: Callable[[Mixture, Floats], Floats],
) -> Floats:
    def integrand(at: dict[str, Floats], weights: Floats) -> Floats:
        return ask(Mixture(distribution, at, weights), at["argument"][:, 0])[None]

    sharpness = _sharpness(distribution, inputs) if inputs.spreads else 1.0
    return over_nodes(inputs.adding(argument=np.asarray(argument)), integrand, sharpness)[0]


def _sharpness(distribution: Distribution, inputs: Inputs) -> Floats:
    """A CDF rises over a stretch of the mean's predictor that is as short as the noise is small."""
    noise = expected([distribution.rho + distribution.support.sampling], inputs)[0]
    return np.maximum(0.5 / np.sqrt(noise.mean(axis=1)), 1)
