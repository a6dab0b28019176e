"""Searches for every mode of a log density that matters, from several starts."""

from collections.abc import Sequence

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.kinks import SOFTEST
from boundreg.inference.newton import Mode, maximise, maximise_on_threads
from boundreg.numerics.threads import in_parallel
from boundreg.target.objective import Density

_ROWS_IN_A_SEARCH = 5_000
_ROWS_WORTH_THREADS, _ROWS_WORTH_SHARING = 500, 20_000
_ROUGH = 1e-5
_FAR = 7.0


def find_modes(density: Density, starts: Sequence[Floats], *, rough: bool) -> list[Mode]:
    """Distinct modes, highest first, with any kinks rounded.

    `rough` ones are near enough to start a sampler from.
    """
    density = density.rounded(SOFTEST)
    sample = for_a_search(density)
    if density.likelihood.rows > 2 * sample.likelihood.rows:
        starts = _screened(sample, starts, density.likelihood.rows / sample.likelihood.rows)
    tolerance, steps = (_ROUGH, 40) if rough else (1e-10, 300)
    return distinct(_maximise_all(density, starts, tolerance, steps))


def for_a_search(density: Density) -> Density:
    """On enough of its rows to find a start."""
    return density.thinned(max(_ROWS_IN_A_SEARCH, 50 * density.size))


def _screened(sample: Density, starts: Sequence[Floats], sharpening: float) -> list[Floats]:
    """Better starts, from a sample whose weights stand for `sharpening` times its rows."""
    modes = distinct(_maximise_all(sample, starts, _ROUGH * sharpening, 25), sharpening)
    worthy = [mode.x for mode in modes if modes[0].value - mode.value < 50 * sharpening]
    # A sample can lack what holds a parameter in place, such as a rare level's successes. One that
    # has run off to a boundary would never come back, so it starts afresh.
    return [np.where(np.abs(x - starts[0]) < _FAR, x, starts[0]) for x in worthy] or list(starts)


def _maximise_all(
    density: Density, starts: Sequence[Floats], tolerance: float, steps: int
) -> list[Mode]:
    def one(start: Floats) -> Mode:
        many = density.likelihood.rows > _ROWS_WORTH_SHARING
        return (maximise_on_threads if many else maximise)(density, start, tolerance, steps)

    if density.likelihood.rows < _ROWS_WORTH_THREADS or density.has_pools:
        return [one(start) for start in starts]
    density.terms(2)  # built once, before the threads all ask for it
    return in_parallel(one, starts)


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
