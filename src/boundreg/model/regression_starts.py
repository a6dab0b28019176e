"""Starts from regressions on the link scale: least squares, and fits that ignore outliers."""

from collections.abc import Sequence

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.model.layout import Layout
from boundreg.model.model import Model

_MOST_ROWS = 2_000
_MOST_RESISTANT_ROWS, _MOST_RESISTANT_COLUMNS = 300, 25
_SUBSETS = 20
# One share finds a majority among outliers; the other, each of two groups of similar size.
_KEPT_SHARES = (0.65, 0.33)


def regression_starts(model: Model, layout: Layout, *, resistant: bool) -> list[Floats]:
    """Working coefficients. The first start is the plainest."""
    observed, link = model.observed, model.links["mean"]
    usable = (observed.weights > 0) & model.support.is_inside({"response": observed.shares})
    rows = np.flatnonzero(usable) if usable.any() else np.arange(model.rows)
    rows = rows[_sample_rows(rows.size, max(_MOST_ROWS, 5 * layout.coefficients))]
    design = layout.linear.design[layout.places["mean"], rows]
    response, shares, trials = on_link_scale(model, rows)
    # How far the share moves, in binomial SDs, for a unit of the linear predictor.
    step = 1e-4 * shares * (1 - shares)
    slopes = step / (link.forward(shares + step) - link.forward(shares))
    speed = np.median(slopes / np.sqrt(shares * (1 - shares)))

    def start(mean: Floats, spread: float, shifts: dict[str, float]) -> Floats:
        correlation = (spread * speed) ** 2 - 0.5 * np.mean(1 / trials)
        floor = 0.1 * np.mean(1 / trials) + 1e-12
        precision = 1 / np.clip(correlation, floor, 0.6) - 1
        return _assembled(model, layout, rows, mean, precision, shifts)

    plain = _least_squares(design, response, np.ones((1, rows.size)))[0]
    spread = float(np.std(response - plain @ design))
    starts = [start(plain, spread, dict(shifts)) for shifts in model.family.starts]
    shifts = {k: v for k, v in model.family.starts[0].items() if k != "dispersion"}
    if resistant and 0 < len(design) <= min(_MOST_RESISTANT_COLUMNS, rows.size // 3):
        few = _sample_rows(rows.size, _MOST_RESISTANT_ROWS)
        kept = _KEPT_SHARES if model.family.is_mixture else _KEPT_SHARES[:1]
        starts += [
            start(*fit, shifts) for fit in _trimmed_fits(design[:, few], response[few], kept)
        ]
    elif resistant and len(design):
        mean = _least_absolute(design, response, plain)
        misses = np.abs(response - mean @ design)
        # The fit passes through as many rows as it has columns.
        typical = np.quantile(misses, min((1 + len(design) / rows.size) / 2, 1))
        starts.append(start(mean, 1.5 * float(typical), shifts))
    return starts


def on_link_scale(model: Model, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """Responses as values of the mean's predictor, the shares that those stand for, and trials."""
    shares, trials = model.observed.shares[rows], np.full(rows.size, np.inf)
    if model.support.inputs:
        trials = model.observed.columns["trials"][rows]
        shares = (shares * trials + 0.5) / (trials + 1)
    middle = np.clip(shares.mean(), 1e-10, 1 - 1e-10)
    shares = np.clip(shares, 0.02 * middle, 1 - 0.02 * (1 - middle))
    return model.links["mean"].forward(shares) - _offset(model, "mean", rows), shares, trials


def _offset(model: Model, name: str, rows: np.ndarray) -> Floats | float:
    offset = model.design.predictors[name].offset
    return 0.0 if offset is None else offset[rows]


def _assembled(
    model: Model,
    layout: Layout,
    rows: np.ndarray,
    mean: Floats,
    precision: float,
    shifts: dict[str, float],
) -> Floats:
    x = np.zeros(layout.coefficients)
    x[layout.places["mean"]] = mean
    for component in model.family.components[1:]:
        name = component.name
        level = component.start + shifts.get(name, 0.0)
        if component.kind == "precision":
            level = float(model.links[name].forward(precision * np.exp(-level)))
        if model.design.predictors[name].is_constant:
            x[layout.places[name]] = level
        else:
            design = layout.linear.design[layout.places[name], rows]
            wanted = np.full(rows.size, level) - _offset(model, name, rows)
            x[layout.places[name]] = _least_squares(design, wanted, np.ones((1, rows.size)))[0]
    return x


def _least_squares(design: Floats, response: Floats, weights: Floats) -> Floats:
    """One fit for each row of `weights`. A slight ridge keeps every one defined."""
    weighted = weights[:, None, :] * design
    gram = weighted @ design.T + 1e-6 * np.eye(len(design))
    return np.asarray(np.linalg.solve(gram, (weighted @ response)[..., None])[..., 0], float)


def _least_absolute(design: Floats, response: Floats, fit: Floats) -> Floats:
    """By reweighting. With many columns, few subsets of the rows are free of outliers."""
    for _ in range(10):
        misses = np.abs(response - fit @ design)
        weights = 1 / np.maximum(misses / (misses.mean() + 1e-300), 0.05)
        fit = _least_squares(design, response, weights[None])[0]
    return fit


def _trimmed_fits(
    design: Floats, response: Floats, kept_shares: Sequence[float]
) -> Sequence[tuple[Floats, float]]:
    """Least-trimmed-squares fits from small subsets, with their spreads: for each share of the
    rows kept, the best, and the best that clearly differs from it."""
    columns, rows = design.shape
    shares = np.repeat(kept_shares, _SUBSETS)
    kept = np.maximum(shares * rows, columns + 1).astype(int)[:, None]
    chosen = np.random.default_rng(0).random((shares.size, rows))
    cut = np.sort(chosen)[:, columns, None]
    for _ in range(4):
        fits = _least_squares(design, response, np.where(chosen <= cut, 1.0, 1e-4))
        chosen = np.abs(response - fits @ design)
        cut = np.take_along_axis(np.sort(chosen), kept, axis=1)
    found = []
    for share in kept_shares:
        own = np.flatnonzero(shares == share)
        best, *others = own[np.argsort(cut[own, 0])]
        gaps = np.abs((fits - fits[best]) @ design).mean(axis=1)
        found += [best, *[other for other in others if gaps[other] > 2 * cut[best, 0]][:1]]
    return [(fits[i], float(cut[i, 0])) for i in found]


def _sample_rows(rows: int, most: int) -> Ints:
    """The same scattered rows on every call: searches must not depend on the user's seed."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
