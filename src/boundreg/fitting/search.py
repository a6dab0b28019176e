"""The search for modes from which sampling, and maximum likelihood without groups, start."""

import numpy as np

from boundreg.arrays import Floats
from boundreg.fitting.collapse import find_collapse
from boundreg.inference.modes import distinct, find_modes
from boundreg.inference.newton import Mode
from boundreg.model.layout import Layout
from boundreg.model.leverage import Leverage
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.model.starts import starting_points
from boundreg.target.objective import Density

_MOST_ROUNDS = 30


def search(
    model: Model, layout: Layout, density: Density, *, rough: bool, leverage: Leverage | None = None
) -> list[Mode]:
    """Highest first. A mixture's best is challenged by the rows that it misses, until it stands."""
    extra, mixture = np.zeros(density.size - layout.coefficients), model.family.is_mixture
    starts = [np.append(x, extra) for x in starting_points(model, layout, resistant=mixture)]
    modes = find_modes(density, starts, rough=rough, only_best=not rough)
    if not rough and modes and is_spike(model, layout, modes[0].x):
        modes = find_modes(density, starts, rough=rough)
    challenged = -np.inf
    leverage = leverage or Leverage(model, layout)
    for _ in range(_MOST_ROUNDS if mixture and not model.has_blocks else 0):
        best = next((mode for mode in modes if not is_spike(model, layout, mode.x)), None)
        if best is None or best.value < challenged + 1e-3:
            break
        if not (rivals := leverage.rival_starts(best.x)):
            break
        challenged = best.value
        modes = distinct([*modes, *find_modes(density, rivals, rough=rough, by_single_rows=True)])
    return modes


def is_spike(model: Model, layout: Layout, x: Floats) -> bool:
    return find_collapse(model, Points(layout.to_user(x[:, None]))) is not None
