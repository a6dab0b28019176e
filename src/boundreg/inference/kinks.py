"""Newton's method crawls along a kink, where the gradient jumps, so it works on rounded ones."""

from collections.abc import Callable, Sequence

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.inference.newton import Mode, Modes, maximise_each
from boundreg.target.objective import Density

SOFTEST = 3e-2
SHARPER = (3e-3, 3e-4, 3e-5, 3e-6, 3e-7)
# What is left after a change of this size is a ninth of it.
_NO_CHANGE = 9e-6
_ACROSS = 1e-3

# From a softness (0 for none), each ascent's owner and start, and the most steps.
Climb = Callable[[float, Ints, Floats, int], Modes]


def sharpened(density: Density, modes: Sequence[Mode]) -> list[Mode]:
    """Those modes of the rounded density that could be the real one's highest, made exact."""
    if not (density.likelihood.has_kinks and modes):
        return list(modes)

    def climb(softness: float, _: Ints, starts: Floats, steps: int) -> Modes:
        own = density.rounded(softness) if softness else density
        return Modes.of(maximise_each(own, starts, 1e-10, steps, softness))

    owners, found = sharpen(climb, np.zeros(len(modes), int), Modes.of(modes), 1e-10)
    return [found[n] for n in range(len(owners))]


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
