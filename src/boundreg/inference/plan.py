"""What is asked of a sampler, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference.convergence import Convergence
from boundreg.progress import Report


@dataclass(frozen=True)
class Plan:
    sampler: str
    chains: int
    # For each chain; None to go on until R-hat and the effective sample sizes are good.
    draws: int | None
    # For all chains together, where sampling goes on by itself.
    most_draws: int
    rng: np.random.Generator
    # From the model's parameters and factors to the quantities to assess, one in each row.
    watch: Callable[[Floats, Floats], Floats]
    report: Report


@dataclass(frozen=True)
class Plane:
    """Two coordinates that wander where the data do not need a mixture."""

    # Each is one of the mixture's `shares`, plus multiples of the `followers`: (2, parameters).
    axes: Floats
    shares: Ints
    # The dispersion's intercepts, which make up for the variance that the mixture takes.
    followers: Ints


@dataclass(frozen=True)
class Sample:
    # The output of `LogPosterior.expand`, chain after chain.
    parameters: Floats
    factors: Floats
    convergence: Convergence
    sampler: str
    statistics: dict[str, float]
