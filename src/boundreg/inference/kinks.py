"""Newton's method crawls along a kink, where the gradient jumps, so it works on rounded ones."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference.newton import Mode, Modes, maximise_each
from boundreg.target.near_kinks import RADIUS, near_kinks
from boundreg.target.objective import Density

SOFTEST = 3e-2
SHARPER = (3e-3, 3e-4, 3e-5, 3e-6, 3e-7)
# What is left after a change of this size is a ninth of it.
_NO_CHANGE = 9e-6
# The furthest from a kink that its sides are measured.
_ACROSS = 1e-3
_MANY_ROWS, _MOST_SIMPLIFICATIONS = 2_000, 3

# From a softness (0 for none), each ascent's owner and start, and the most steps.
Climb = Callable[[float, Ints, Floats, int], Modes]


def sharpened(density: Density, modes: Sequence[Mode]) -> list[Mode]:
    """Those modes of the rounded density that could be the real one's highest, made exact."""
    if not (density.likelihood.has_kinks and modes):
        return list(modes)

    owners, found = sharpen(_Climber(density), np.zeros(len(modes), int), Modes.of(modes), 1e-10)
    return [found[n] for n in range(len(owners))]


@dataclass
class _Climber:
    """The sharper ascents move so little that, of many rows, they need only a few."""

    density: Density
    # Each point about which the density has been simplified, and the result.
    _simplified: list[tuple[Floats, Density | None]] = field(default_factory=list)

    def __call__(self, softness: float, _: Ints, starts: Floats, steps: int) -> Modes:
        if softness > RADIUS or self.density.likelihood.rows < _MANY_ROWS or self.density.has_pools:
            return Modes.of(_maximise(self.density, softness, starts, steps))
        return Modes.of([self._nearby(softness, start, steps) for start in starts])

    def _nearby(self, softness: float, x: Floats, steps: int) -> Mode:
        for _ in range(_MOST_SIMPLIFICATIONS):
            known = [pair for pair in self._simplified if np.abs(x - pair[0]).max() <= RADIUS]
            if not known and softness:
                self._simplified += (known := [(x, near_kinks(self.density, x))])
            if not known or (simple := known[-1][1]) is None:
                break
            (mode,) = _maximise(simple, softness, [x], steps)
            if (moved := np.abs(mode.x - known[-1][0]).max()) <= RADIUS:
                return mode
            # A parabola can lead anywhere, far from its point.
            if moved > SOFTEST:
                break
            x = mode.x
        return _maximise(self.density, softness, [x], steps)[0]


def _maximise(
    density: Density, softness: float, starts: Iterable[Floats], steps: int
) -> list[Mode]:
    own = density.rounded(softness) if softness else density
    return maximise_each(own, starts, 1e-10, steps, softness)


@np.errstate(invalid="ignore")
def sharpen(climb: Climb, owners: Ints, rounded: Modes, tolerance: float) -> tuple[Ints, Modes]:
    """Follow modes as their kinks tend to the real ones, while each could be its owner's best."""
    count = len(owners)
    found, last = rounded.take(open_ := np.arange(count)), rounded.take(np.arange(count))
    starts, remaining = rounded.x.copy(), np.full(count, np.inf)
    moves = np.zeros(starts.shape)
    kept, assured = np.ones(count, bool), np.full(owners.max(initial=0) + 1, -np.inf)
    for softness in SHARPER:
        followed = climb(softness, owners[open_], starts, 100)
        found.put(open_, exact := climb(0, owners[open_], followed.x.copy(), 0))
        np.fmax.at(assured, owners[open_], exact.values)
        # Each stage changes the place and the height about a tenth as much as the one before.
        change = np.abs(followed.values - last.values) + np.abs(followed.values - exact.values)
        kept[open_] = ~(followed.values + change + 1e-3 < assured[owners[open_]])
        settled = exact.remaining < max(tolerance, 1e-9)
        remaining[open_[settled]] = exact.remaining[settled]
        if softness < 1e-4:
            # Rounding error stalls the sharpest ascents, when those before have done enough.
            remaining[open_] = np.minimum(remaining[open_], followed.remaining)
            settled |= (change < _NO_CHANGE) & (followed.remaining < tolerance)
        moves[open_] = followed.x - last.x
        left = kept[open_] & ~settled
        starts = (followed.x + np.clip(moves[open_], -SOFTEST, SOFTEST) / 10)[left]
        if not (open_ := open_[left]).size:
            break
        last = followed.take(left)
    # A sharp kink's curvature would claim certainty along it. The honest one is the average of
    # its two sides, which the last move spans. Where that is indefinite, the kink itself holds the
    # optimum, and the softest stands in.
    kinked = np.flatnonzero(kept & (found.remaining != remaining))
    if kinked.size:
        across = np.clip(moves[kinked], -_ACROSS, _ACROSS)
        sides = [climb(0, owners[kinked], found.x[kinked] + way * across, 0) for way in (1, -1)]
        found.hessians[kinked] = (sides[0].hessians + sides[1].hessians) / 2
    bent = kinked[np.linalg.eigvalsh(np.nan_to_num(found.hessians[kinked])).max(axis=1) >= 1e-6]
    found.hessians[bent], found.remaining[:] = rounded.hessians[bent], remaining
    return owners[kept], found.take(kept)
