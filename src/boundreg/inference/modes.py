"""Searches for every peak of a log density that matters, from several starts."""

from collections.abc import Sequence

from boundreg.arrays import Floats
from boundreg.inference.newton import Peak, climb
from boundreg.model.objective import Density
from boundreg.numerics.threads import in_parallel

_ROWS_IN_A_SEARCH = 5_000
_ROWS_WORTH_THREADS = 500
_ROUGH = 1e-5


def find_peaks(density: Density, starts: Sequence[Floats], *, rough: bool) -> list[Peak]:
    """Distinct peaks, highest first. `rough` ones are near enough to start a sampler from."""
    sample = density.thinned(max(_ROWS_IN_A_SEARCH, 50 * density.size))
    if sample is not density:
        # The sample's weights stand for all the rows, so its peaks look sharper than they are.
        sharpening = density.likelihood.rows / sample.likelihood.rows
        found = _distinct(_climb_all(sample, starts, _ROUGH * sharpening, 25), sharpening)
        # A start stays in hand, for a sample that misleads: one that lacks a rare level's successes.
        near = [p.x for p in found if found[0].value - p.value < 50 * sharpening]
        near = [x for x in near if abs(x - starts[0]).max() < 8]
        starts = (
            near if found and len(near) == len(found) else [*near, *starts[: 1 if near else None]]
        )
    tolerance, steps = (_ROUGH, 40) if rough else (1e-10, 300)
    return _distinct(_climb_all(density, starts, tolerance, steps), 1.0)


def _climb_all(
    density: Density, starts: Sequence[Floats], tolerance: float, steps: int
) -> list[Peak]:
    def one(start: Floats) -> Peak:
        return climb(density, start, tolerance, steps)

    if density.likelihood.rows < _ROWS_WORTH_THREADS:
        return [one(start) for start in starts]
    density.terms(2)  # built once, before the threads all ask for it
    return in_parallel(one, starts)


def _distinct(peaks: Sequence[Peak], sharpening: float) -> list[Peak]:
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.value):
        gaps = [(peak.x - other.x, other.hessian) for other in kept]
        apart = all(abs(gap @ hessian @ gap) > 0.25 * sharpening for gap, hessian in gaps)
        if apart and peak.value > -float("inf"):
            kept.append(peak)
    return kept
