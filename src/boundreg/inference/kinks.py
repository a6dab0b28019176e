"""Newton's method crawls along a kink, where the gradient jumps, so it works on rounded ones."""

from dataclasses import replace

import numpy as np

from boundreg.inference.newton import Mode, maximise
from boundreg.target.objective import Density

SOFTEST = 3e-2
SHARPER = (3e-3, 3e-4, 3e-5, 3e-6, 3e-7, 1e-8)


def sharpened(density: Density, mode: Mode) -> Mode:
    """Follow a mode of the rounded density as its kinks tend to the real ones."""
    if not density.likelihood.has_kinks:
        return mode
    followed, remaining = mode, np.inf
    for softness in SHARPER:
        followed = maximise(density.rounded(softness), followed.x, most_steps=100)
        if (exact := maximise(density, followed.x, most_steps=2)).remaining < 1e-9:
            return exact
        # Rounding error stalls the sharpest ascents, when those before have done all that counts.
        remaining = min(remaining, followed.remaining) if softness < 1e-4 else remaining
    # A sharp kink's curvature would claim certainty along it. That of either side is the honest
    # one. Where it is indefinite, the kink itself holds the optimum, and the softest stands in.
    concave = np.linalg.eigvalsh(np.nan_to_num(exact.hessian)).max() < 1e-6
    return replace(exact, hessian=(exact if concave else mode).hessian, remaining=remaining)
