"""What NUTS learns during warm-up: a step size, and the scales and correlations of the target."""

import math
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics.compile import inner


class Metric(NamedTuple):
    """Maps a whitened step to a real one: a Cholesky factor, then scales for the rest."""

    factor: Floats
    scales: Floats


def learnt_metric(old: Metric, draws: Floats) -> Metric:
    """From (chains, draws, coordinates). Each chain is centred apart, as modes may differ."""
    dense = len(old.factor)
    centred = (draws - draws.mean(axis=1, keepdims=True)).reshape(-1, draws.shape[2])
    whitened = np.linalg.solve(old.factor, centred[:, :dense].T)
    sample = whitened @ whitened.T / len(centred)
    # Correlations are noisy where coordinates are many, so they are drawn towards the old ones.
    trust = len(centred) / (len(centred) + 10 * dense)
    blend = trust * sample + (1 - trust) * np.diag(np.diag(sample)) + 1e-3 * np.eye(dense)
    variances = 0.9 * np.square(centred[:, dense:]).mean(axis=0) + 0.1 * old.scales**2
    return Metric(old.factor @ np.linalg.cholesky(blend), np.sqrt(variances))


def averaging_state(step_size: float, acceptance: float) -> Floats:
    """The step size, its running geometric mean, the aim, an anchor, a count, a shortfall."""
    return np.array([step_size, step_size, acceptance, math.log(3 * step_size), 0.0, 0.0])


@inner
def adapt_step_size(state: Floats, acceptance: float) -> None:
    """Dual averaging (Hoffman and Gelman 2014)."""
    count = state[4] = state[4] + 1
    state[5] += (state[2] - acceptance - state[5]) / (count + 10)
    log_size = state[3] - math.sqrt(count) / 0.1 * state[5]
    newest = count**-0.75
    state[0] = math.exp(log_size)
    state[1] = math.exp(newest * log_size + (1 - newest) * math.log(state[1]))
