"""Searches for every mode of a log density that matters, from several starts."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.kinks import SOFTEST
from boundreg.inference.newton import Mode, maximise_each
from boundreg.target.calibrated import calibrated
from boundreg.target.objective import Density

_ROWS_IN_A_SEARCH = 5_000
# A calibrated sample has so many rows, and more for each parameter. It stands for up to so many.
_FEW_ROWS, _ROWS_FOR_A_PARAMETER, _MOST_REPRESENTED = 500, 15, 20_000
_MOST_CALIBRATED_PARAMETERS = 60
_ROUGH = 1e-5
# A sample has little more to tell an ascent with this much left to gain on it.
_NEARLY = 3.0
# A mode further below the best is dropped, once it has under a tenth of this left to gain.
_CONTENDING = 0.4
_FAR = 7.0


def find_modes(
    density: Density,
    starts: Sequence[Floats],
    *,
    rough: bool,
    by_single_rows: bool = False,
    only_best: bool = False,
) -> list[Mode]:
    """Distinct modes, highest first, with any kinks rounded.

    `rough` ones are near enough to start a sampler from. Starts that differ `by_single_rows` need
    as many of the rows as can be afforded. With `only_best`, lower modes may be left out.
    """
    density = density.rounded(SOFTEST)
    rows, few = density.likelihood.rows, _FEW_ROWS + _ROWS_FOR_A_PARAMETER * density.size
    simple = density.size <= _MOST_CALIBRATED_PARAMETERS and not density.has_pools
    screened = None
    if simple and len(starts) > 1 and rows > 2 * few and not by_single_rows:
        near = _maximise_all(density.thinned(few), starts, _NEARLY * rows / few, 10)
        sample = calibrated(density.thinned(_MOST_REPRESENTED), [mode.x for mode in near], few)
        screened = _screened(sample, starts, rows, blind=rows > _MOST_REPRESENTED)
    elif rows > 2 * (sample := for_a_search(density)).likelihood.rows:
        screened = _screened(sample, starts, rows, blind=True)
    if only_best and screened and len(screened) > 1:
        modes = distinct(_maximise_all(density, screened, _CONTENDING / 5, 40))
        screened = [mode.x for mode in modes if mode.value > modes[0].value - _CONTENDING]
    tolerance, steps = (_ROUGH, 40) if rough else (1e-10, 300)
    return distinct(_maximise_all(density, screened or starts, tolerance, steps))


def for_a_search(density: Density) -> Density:
    """On enough of its rows to find a start."""
    return density.thinned(max(_ROWS_IN_A_SEARCH, 50 * density.size))


def _screened(sample: Density, starts: Sequence[Floats], rows: int, *, blind: bool) -> list[Floats]:
    """Better starts, from a sample that stands for so many rows."""
    sharpening = rows / sample.likelihood.rows
    tolerance = _ROUGH * sharpening
    modes = distinct(_maximise_all(sample, starts, tolerance, 25), sharpening)
    values = np.array([mode.value for mode in modes])
    # Modes of one height are one distribution: a mixture can vanish in several ways.
    worthy = -np.diff(values, prepend=np.inf) > 10 * tolerance
    worthy &= values > values[:1] - 50 * sharpening
    # A sample that is drawn `blind` can lack what holds a parameter in place, such as a rare
    # level's successes. One that has run off to a boundary would never come back.
    far = _FAR if blind else np.inf
    return [np.clip(mode.x, starts[0] - far, starts[0] + far) for mode in compress(modes, worthy)]


def _maximise_all(
    density: Density, starts: Sequence[Floats], tolerance: float, steps: int
) -> list[Mode]:
    return maximise_each(density, starts, tolerance, steps, SOFTEST)


def distinct(modes: Sequence[Mode], sharpening: float = 1.0) -> list[Mode]:
    kept: list[Mode] = []
    for mode in sorted(modes, key=lambda mode: -mode.value):
        gaps = [(mode.x - other.x, other.hessian) for other in kept]
        # Along a flat direction, far points are distinct however slight the curvature between them.
        apart = all(
            abs(gap @ hessian @ gap) > 0.25 * sharpening or np.abs(gap).max() > _FAR
            for gap, hessian in gaps
        )
        if apart and mode.value > -np.inf:
            kept.append(mode)
    return kept
