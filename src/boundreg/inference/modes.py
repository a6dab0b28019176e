"""Searches for every peak of a log density that matters, from several starts."""

from collections.abc import Sequence

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.corners import rounded
from boundreg.inference.newton import Peak, climb, climb_on_threads
from boundreg.model.objective import Density
from boundreg.numerics.threads import in_parallel

_ROWS_IN_A_SEARCH = 5_000
_ROWS_WORTH_THREADS, _ROWS_WORTH_SHARING = 500, 20_000
_ROUGH = 1e-5
_FAR = 7.0


def find_peaks(density: Density, starts: Sequence[Floats], *, rough: bool) -> list[Peak]:
    """Distinct peaks, highest first, with any corners rounded.

    `rough` ones are near enough to start a sampler from.
    """
    density = rounded(density)
    sample = density.thinned(max(_ROWS_IN_A_SEARCH, 50 * density.size))
    if density.likelihood.rows > 2 * sample.likelihood.rows:
        starts = _screened(sample, starts, density.likelihood.rows / sample.likelihood.rows)
    tolerance, steps = (_ROUGH, 40) if rough else (1e-10, 300)
    return distinct(_climb_all(density, starts, tolerance, steps))


def _screened(sample: Density, starts: Sequence[Floats], sharpening: float) -> list[Floats]:
    """Better starts, from a sample whose weights stand for `sharpening` times its rows."""
    peaks = distinct(_climb_all(sample, starts, _ROUGH * sharpening, 25), sharpening)
    worthy = [peak.x for peak in peaks if peaks[0].value - peak.value < 50 * sharpening]
    # A sample can lack what holds a parameter in place, such as a rare level's successes. One that
    # has run off to a boundary would never come back, so it starts afresh.
    return [np.where(np.abs(x - starts[0]) < _FAR, x, starts[0]) for x in worthy] or list(starts)


def _climb_all(
    density: Density, starts: Sequence[Floats], tolerance: float, steps: int
) -> list[Peak]:
    def one(start: Floats) -> Peak:
        many = density.likelihood.rows > _ROWS_WORTH_SHARING
        return (climb_on_threads if many else climb)(density, start, tolerance, steps)

    if density.likelihood.rows < _ROWS_WORTH_THREADS:
        return [one(start) for start in starts]
    density.terms(2)  # built once, before the threads all ask for it
    return in_parallel(one, starts)


def distinct(peaks: Sequence[Peak], sharpening: float = 1.0) -> list[Peak]:
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.value):
        gaps = [(peak.x - other.x, other.hessian) for other in kept]
        # Along a flat direction, far points are distinct however slight the curvature between them.
        apart = all(
            abs(gap @ hessian @ gap) > 0.25 * sharpening or np.abs(gap).max() > _FAR
            for gap, hessian in gaps
        )
        if apart and peak.value > -np.inf:
            kept.append(peak)
    return kept
