"""Newton's method, damped where the surface is not concave or the step would be a leap."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.numerics.compile import inner, kernel
from boundreg.numerics.threads import in_parallel
from boundreg.target.objective import Density
from boundreg.target.term import RowSums, log_density

# No working parameter moves further in one step than this, or than its own size.
_REACH = 3.0
# What rounding can take from a log density that has really gone up.
_SLACK = 1e-8
_HALVINGS, _SHORTER = 20, 0.4
# So many steps that gain nothing end an ascent.
_IDLE = 3
# A leap is tried once in so many steps of a crawl, when so little remains that no optimum lies
# on the way.
_CRAWL, _NOTHING_TO_MISS = 3, 1e-3
# Rows × iterations in one compiled call, between which Ctrl-C gets through.
_WORK_PER_CALL = 2_000_000
_ROWS_WORTH_THREADS = 500
# A `Density.cost` at which a pass takes about a millisecond.
_WORK_WORTH_SHARING = 1_500_000


@dataclass(frozen=True)
class Mode:
    x: Floats
    value: float
    hessian: Floats
    # Twice the gain that one more step promises.
    remaining: float

    @property
    def converged(self) -> bool:
        return self.remaining < 1e-6


@dataclass(frozen=True)
class Modes:
    """The fields of a `Mode`, for each of several ascents."""

    x: Floats
    values: Floats
    remaining: Floats
    hessians: Floats

    @classmethod
    def of(cls, modes: Sequence[Mode]) -> Self:
        fields = ((mode.x, mode.value, mode.remaining, mode.hessian) for mode in modes)
        return cls(*map(np.array, zip(*fields, strict=True)))

    def __getitem__(self, n: int) -> Mode:
        return Mode(self.x[n], float(self.values[n]), self.hessians[n], float(self.remaining[n]))

    def take(self, chosen: Ints | Flags) -> Self:
        return type(self)(*(array[chosen] for array in vars(self).values()))

    def put(self, places: Ints, others: Self) -> None:
        for own, other in zip(vars(self).values(), vars(others).values(), strict=True):
            own[places] = other

    def heights(self, tolerances: Floats | float) -> Floats:
        """With the gain that the next step promises; NaN where that is too much to trust."""
        with np.errstate(invalid="ignore"):
            return np.where(self.remaining < tolerances, self.values + self.remaining / 2, np.nan)


def newton_room(size: int) -> tuple[Floats, Floats]:
    """The vectors and matrices that `ascend` works in."""
    return np.zeros((4, size)), np.zeros((3, size, size))


def maximise(
    density: Density, start: Floats, tolerance: float = 1e-10, most_steps: int = 300
) -> Mode:
    """The mode above `start`, or the point at which the search gave up."""
    if density.has_pools:
        return maximise_on_threads(density, start, tolerance, most_steps)
    terms, x = density.terms(2), np.array(start, dtype=np.float64)
    vectors, matrices = newton_room(x.size)
    cost = density.likelihood.rows * (1 + x.size**2 // 200) + x.size**3 // 200
    steps = min(most_steps, max(8, _WORK_PER_CALL // cost))
    for _ in range(0, max(most_steps, 1), max(steps, 1)):
        value, remaining, finished = ascend(terms, x, tolerance, steps, vectors, matrices)
        if finished:
            break
    return Mode(x, value, matrices[0], remaining)


def maximise_each(
    density: Density, starts: Iterable[Floats], tolerance: float, most_steps: int, softness: float
) -> list[Mode]:
    """From each start, on threads. `softness` is that of the sharpest kink."""
    rows, smooth_over = density.likelihood.rows, softness / 300

    def one(start: Floats) -> Mode:
        if work > _WORK_WORTH_SHARING:
            return maximise_on_threads(density, start, tolerance, most_steps, smooth_over)
        return maximise(density, start, tolerance, most_steps)

    if rows < _ROWS_WORTH_THREADS or density.has_pools:
        return [maximise(density, start, tolerance, most_steps) for start in starts]
    work = density.cost(2)
    return in_parallel(one, starts)


def maximise_on_threads(
    density: Density, x: Floats, tolerance: float, most_steps: int, smooth_over: float = 0.0
) -> Mode:
    """`ascend`, with each pass shared among threads, or made by matrix products, which kernels
    cannot call. A last step shorter than `smooth_over` is sure of its gain, and needs no pass."""
    value, gradient, hessian = density.second_order(x)
    own, factor, basis = np.zeros(x.size), np.zeros(hessian.shape), density.basis
    remaining, damping, length, idle, crawled = np.inf, 0.0, 1.0, 0, 0
    for left in range(most_steps if value > -np.inf else -1, -1, -1):
        previous, seen = remaining, (x.copy(), gradient, hessian)
        if basis is not None:
            seen = np.linalg.solve(basis, x) * 1.0, gradient @ basis, basis.T @ hessian @ basis
        remaining, damping = damped_step(*seen, damping, factor, own)
        step = own if basis is None else basis @ own
        if remaining < 0.05 and not damping and np.abs(step).max() < smooth_over:
            return Mode(x + step, value + remaining / 2, hessian, 0.0)
        idle = idle + 1 if _is_idle(previous, remaining) else 0
        if not (tolerance <= remaining < np.inf and idle < _IDLE and left):
            break
        crawled = crawled + 1 if _is_crawling(previous, remaining) else 0
        far = np.empty(x.size)
        if crawled % _CRAWL == 1 and basis is None and _leap(x, step, remaining, tolerance, far):
            reached, slopes, curvatures = density.second_order(far)
            if _lands(x, step, far, reached - value, slopes):
                x, value, gradient, hessian = far, reached, slopes, curvatures
                continue
        # Values alone are cheap, and are tried first if the last whole step was too long.
        whole = density.second_order(x + step) if length == 1 else None
        for length in _SHORTER ** np.arange(_HALVINGS):
            whole = whole if length == 1 else None
            reached = whole[0] if whole else density.values((x + length * step)[None])[0]
            if _gains(value, reached, length * remaining):
                break
        else:
            break
        x = x + length * step
        value, gradient, hessian = whole or density.second_order(x)
    return Mode(x, value, hessian, remaining)


def step_up(x: Floats, gradient: Floats, hessian: Floats) -> tuple[Floats, float]:
    """Newton's step, and twice the gain that it promises."""
    step = np.zeros(x.size)
    arrays = (np.ascontiguousarray(array) for array in (x, gradient, hessian))
    return step, damped_step(*arrays, 0.0, np.zeros(hessian.shape), step)[0]


@kernel
def ascend(
    terms: RowSums, x: Floats, tolerance: float, steps: int, vectors: Floats, matrices: Floats
) -> tuple[float, float, bool]:
    """Move `x` uphill. Returns the value, `Mode.remaining`, and whether more steps are pointless.

    The gradient is left in `vectors[0]` and the Hessian in `matrices[0]`.
    """
    gradient, trial_gradient, step, trial = vectors[0], vectors[1], vectors[2], vectors[3]
    hessian, trial_hessian, factor = matrices[0], matrices[1], matrices[2]
    value = log_density(terms, 2, x, gradient, hessian)
    if value == -np.inf:
        return value, np.inf, True
    damping, previous, idle, crawled = 0.0, np.inf, 0, 0
    while True:
        remaining, damping = damped_step(x, gradient, hessian, damping, factor, step)
        idle = idle + 1 if _is_idle(previous, remaining) else 0
        if remaining < tolerance or remaining == np.inf or idle == _IDLE:
            return value, remaining, True
        if steps == 0:
            return value, remaining, False
        crawled = crawled + 1 if _is_crawling(previous, remaining) else 0
        steps, previous, length = steps - 1, remaining, 1.0
        landed = False
        if crawled % _CRAWL == 1 and _leap(x, step, remaining, tolerance, trial):
            reached = log_density(terms, 2, trial, trial_gradient, trial_hessian)
            landed = _lands(x, step, trial, reached - value, trial_gradient)
        for _ in range(_HALVINGS):
            if landed:
                break
            for i in range(x.size):
                trial[i] = x[i] + length * step[i]
            reached = log_density(terms, 2, trial, trial_gradient, trial_hessian)
            if _gains(value, reached, length * remaining):
                break
            length *= _SHORTER
        else:
            return value, remaining, True
        value = reached
        for i in range(x.size):
            x[i], gradient[i] = trial[i], trial_gradient[i]
            for j in range(x.size):
                hessian[i, j] = trial_hessian[i, j]


@kernel
def _gains(value: float, reached: float, promised: float) -> bool:
    return reached >= value + 0.05 * promised - _SLACK - 1e-13 * abs(value)


@kernel
def _is_idle(previous: float, remaining: float) -> bool:
    return 0.8 * previous < remaining < 1e-6


@kernel
def _is_crawling(previous: float, remaining: float) -> bool:
    """On the way to a boundary, steps keep their length and each divides what remains by e."""
    return 0.25 * previous < remaining < min(0.5 * previous, _NOTHING_TO_MISS)


@kernel
def _leap(x: Floats, step: Floats, remaining: float, tolerance: float, trial: Floats) -> bool:
    """Write the end of a crawl, if any parameter is on one."""
    running, steps = False, math.log(remaining / tolerance) + 1
    for i in range(x.size):
        is_long = 0.3 < abs(step[i]) < 1.5
        trial[i] = x[i] + step[i] * (steps if is_long else 1)
        running |= is_long
    return running


@kernel
def _lands(x: Floats, step: Floats, trial: Floats, gain: float, gradient: Floats) -> bool:
    """Whether a leap ended higher, on ground that still rises."""
    slope = 0.0
    for i in range(x.size):
        slope += gradient[i] * (trial[i] - x[i] - step[i])
    return gain > 0 and slope > 0


@kernel
def damped_step(
    x: Floats, gradient: Floats, hessian: Floats, last: float, factor: Floats, step: Floats
) -> tuple[float, float]:
    """Write an uphill step within reach. Returns gradient · step, and the damping that it took."""
    largest = 1e-300
    for i in range(x.size):
        largest = max(largest, abs(hessian[i, i]), abs(gradient[i]))
    damping = 0.0
    for _ in range(80):
        if _solve(x, gradient, hessian, damping, factor, step):
            gain, within_reach = 0.0, True
            for i in range(x.size):
                gain += gradient[i] * step[i]
                within_reach &= abs(step[i]) <= max(_REACH, abs(x[i]))
            if within_reach:
                return gain, damping
        damping = max(4 * damping, last / 64, 1e-14 * largest)
    return np.inf, 0.0


@inner
def _solve(
    x: Floats, gradient: Floats, hessian: Floats, damping: float, factor: Floats, step: Floats
) -> bool:
    """Solve by Cholesky's method, if the damped curvature is positive definite."""
    for i in range(x.size):
        for j in range(i + 1):
            entry = -hessian[i, j]
            if i == j:
                entry += damping / max(_REACH, abs(x[i])) ** 2
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if i == j and not entry > 1e-15 * abs(hessian[i, i]):
                return False
            factor[i, j] = math.sqrt(entry) if i == j else entry / factor[j, j]
        entry = gradient[i]
        for k in range(i):
            entry -= factor[i, k] * step[k]
        step[i] = entry / factor[i, i]
    for i in range(x.size - 1, -1, -1):
        step[i] /= factor[i, i]
        for k in range(i):
            step[k] -= factor[i, k] * step[i]
    return True
