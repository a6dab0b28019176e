"""Starts from regressions on the link scale: least squares, and fits that ignore outliers.

Arrays end with an axis of rows or of coefficients. Many responses have an axis before that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.families.base import Shifts
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.numerics.derivatives import gradient
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import Expression, variable
from boundreg.numerics.links import Link
from boundreg.numerics.threads import slices

_MOST_ROWS = 2_000
_MOST_RESISTANT_ROWS, _MOST_RESISTANT_COLUMNS = 300, 25
_SUBSETS = 20
# One share finds a majority among outliers; the other, each of two groups of similar size.
_KEPT_SHARES = (0.65, 0.33)


@dataclass(frozen=True, eq=False)
class LinkScale:
    """Some rows' responses as values of the mean's predictor, less its offset."""

    model: Model
    rows: Ints | slice
    values: Floats
    # 1 in the rows that count, and 0 in the others.
    weights: Floats
    # For each response: its mean, a typical row's `_information`, and the mean of one over trials.
    middle: Floats
    information: Floats
    sampling: Floats

    @classmethod
    def of(cls, model: Model, rows: Ints | slice, counted: Flags | bool = True) -> Self:
        link, observed = model.links["mean"], model.observed
        columns = {name: values[..., rows] for name, values in observed.columns.items()}
        shares, sampling = model.support.shrunk(observed.shares[..., rows], columns)
        counted = np.broadcast_to(counted, shares.shape)
        weights = counted.astype(np.float64, order="C")
        middle = np.clip(_average(shares, weights), 1e-10, 1 - 1e-10)[..., None]
        values = link.forward(np.clip(shares, 0.02 * middle, 1 - 0.02 * (1 - middle)))
        information = evaluate_one(_information(link), {"mean": values.ravel()})
        typical = _quantile(information.reshape(values.shape), weights, 0.5)
        values -= _offset(model, "mean", rows)
        return cls(
            model, rows, values, weights, middle[..., 0], typical, _average(sampling, weights)
        )

    def take(self, responses: Flags | Ints) -> Self:
        arrays = self.values, self.weights, self.middle, self.information, self.sampling
        return type(self)(self.model, self.rows, *(array[responses] for array in arrays))

    def design(self, layout: Layout, name: str = "mean") -> Floats:
        return layout.linear.design[layout.places[name], : self.model.rows][:, self.rows]

    def plain_start(self, layout: Layout) -> Floats:
        return self.start(layout, *self.least_squares(layout), self.model.family.starts[0])

    def starts(self, layout: Layout, *, resistant: bool) -> list[Floats]:
        """The first is the plainest."""
        family, plain, design = self.model.family, self.least_squares(layout), self.design(layout)
        shifts = family.shifts(self.middle, self._rho(plain[1]))
        starts = [self.start(layout, *plain, own) for own in shifts]
        columns, rows = design.shape
        if not resistant or not columns:
            return starts
        if columns <= min(_MOST_RESISTANT_COLUMNS, rows // 3):
            few = _sample_rows(rows, _MOST_RESISTANT_ROWS)
            kept = _KEPT_SHARES if family.is_mixture else _KEPT_SHARES[:1]
            fits = _trimmed_fits(
                design[:, few], self.values.take(few, -1), self.weights.take(few, -1), kept
            )
        else:
            fits = [_least_absolute(design, self.values, self.weights, plain[0])]
        first = {k: v for k, v in shifts[0].items() if k != "dispersion"}
        return starts + [self.start(layout, *fit, first) for fit in fits]

    def least_squares(self, layout: Layout) -> tuple[Floats, Floats]:
        """The mean's coefficients, and the SD of the residuals."""
        design = self.design(layout)
        mean = _least_squares(design, self.values, self.weights)
        misses = self.values - _fitted(mean, design)
        variance = _average(misses * misses, self.weights) - _average(misses, self.weights) ** 2
        return mean, np.sqrt(np.maximum(variance, 0))

    def start(self, layout: Layout, mean: Floats, spread: Floats | float, shifts: Shifts) -> Floats:
        """All working coefficients, from a regression's and the spread about it."""
        model, parts = self.model, [mean]
        precision = 1 / self._rho(spread) - 1
        for component in model.family.components[1:]:
            name = component.name
            level = np.full(precision.shape, component.start + shifts.get(name, 0.0))[..., None]
            if component.kind == "precision":
                level = model.links[name].forward(precision[..., None] * np.exp(-level))
            if not model.design.predictors[name].is_constant:
                wanted = level - _offset(model, name, self.rows)
                level = _least_squares(self.design(layout, name), wanted, self.weights)
            parts.append(level)
        return np.concatenate(parts, axis=-1)

    def _rho(self, spread: Floats | float) -> Floats:
        correlation = spread**2 * self.information - 0.5 * self.sampling
        return np.clip(correlation, 0.1 * self.sampling + 1e-12, 0.6)


def usable_rows(model: Model) -> Flags:
    observed = model.observed
    return (observed.weights > 0) & model.support.is_inside({"response": observed.shares})


def regression_starts(model: Model, layout: Layout, *, resistant: bool) -> list[Floats]:
    """Working coefficients for a single response. The first start is the plainest."""
    usable = usable_rows(model)
    rows = np.flatnonzero(usable) if usable.any() else np.arange(model.rows)
    rows = rows[_sample_rows(rows.size, max(_MOST_ROWS, 5 * layout.coefficients))]
    starts = LinkScale.of(model, rows).starts(layout, resistant=resistant)
    return list({start.tobytes(): start for start in starts}.values())


@cache
def _information(link: Link) -> Expression:
    """μ′² / μ (1 − μ), which takes a variance on the link scale to a correlation ρ."""
    share = link.inverse(variable("mean"))
    (slope,) = gradient(share.value, ["mean"])
    return slope * slope / (share.value * share.rest)


def _offset(model: Model, name: str, rows: Ints | slice) -> Floats | float:
    offset = model.design.predictors[name].offset
    return 0.0 if offset is None else offset[rows]


def _average(values: Floats, weights: Floats) -> Floats:
    return np.vecdot(values, weights) / np.vecdot(weights, weights)


def _quantile(values: Floats, weights: Floats, level: Floats | float) -> Floats:
    """Among the rows that count."""
    ordered = np.sort(np.where(weights > 0, values, np.inf))
    place = (level * (weights.sum(axis=-1) - 1))[..., None]
    low, high = (
        np.take_along_axis(ordered, end(place).astype(int), -1) for end in (np.floor, np.ceil)
    )
    return (low + place % 1 * (high - low))[..., 0]


def _fitted(coefficients: Floats, design: Floats) -> Floats:
    """A product for each response, so that their number cannot affect rounding."""
    return (coefficients[..., None, :] @ design)[..., 0, :]


def _least_squares(design: Floats, response: Floats, weights: Floats) -> Floats:
    """A slight ridge keeps every fit defined."""
    gram = (weights[..., None, :] * design) @ design.T + 1e-6 * np.eye(len(design))
    products = design @ (weights * response)[..., None]
    return np.asarray(np.linalg.solve(gram, products)[..., 0], float)


def _least_absolute(
    design: Floats, response: Floats, counted: Floats, fit: Floats
) -> tuple[Floats, Floats]:
    """A fit by reweighting, with its spread. With many columns, few subsets lack outliers."""
    misses = np.abs(response - _fitted(fit, design))
    for _ in range(10):
        typical = _average(misses, counted)[..., None] + 1e-300
        fit = _least_squares(design, response, counted / np.maximum(misses / typical, 0.05))
        misses = np.abs(response - _fitted(fit, design))
    # The fit passes through as many rows as it has columns.
    level = np.minimum((1 + len(design) / counted.sum(axis=-1)) / 2, 1)
    return fit, 1.5 * _quantile(misses, counted, level)


def _trimmed_fits(
    design: Floats, response: Floats, counted: Floats, kept_shares: Sequence[float]
) -> list[tuple[Floats, Floats]]:
    """Least-trimmed-squares fits from small subsets, with their spreads: for each share of the
    rows kept, the best, and the best that clearly differs from it, or the best again."""
    (columns, rows), shares = design.shape, np.repeat(kept_shares, _SUBSETS)
    response, counted = response[..., None, :], counted[..., None, :]
    absent, count = np.where(counted > 0, 0, np.inf), counted.sum(axis=-1, keepdims=True)
    kept = np.minimum(np.maximum(shares[:, None] * count, columns + 1), count - 1).astype(int)
    chosen = np.random.default_rng(0).random((shares.size, rows)) + absent
    cut = np.sort(chosen)[..., columns, None]
    pairs, ridge = (design[:, None] * design).reshape(-1, rows).T, 1e-6 * np.eye(columns)
    for _ in range(4):
        weights = np.where(chosen <= cut, counted, 1e-4 * counted)
        gram = (weights @ pairs).reshape(*weights.shape[:-1], columns, columns) + ridge
        fits = np.linalg.solve(gram, (weights @ (design * response).mT)[..., None])[..., 0]
        chosen = np.abs(response - fits @ design) + absent
        cut = np.take_along_axis(np.sort(chosen), kept, axis=-1)
    found = []
    for own in slices(shares.size, _SUBSETS):
        rivals = np.concatenate([fits, cut], axis=-1, dtype=float)[..., own, :]
        best = _least(rivals, rivals[..., -1])
        gaps = _average(np.abs((rivals - best[..., None, :])[..., :-1] @ design), counted)
        apart = gaps > 2 * best[..., -1:]
        other = _least(rivals, np.where(apart, rivals[..., -1], np.inf))
        found += [best, np.where(apart.any(axis=-1, keepdims=True), other, best)]
    return [(fit[..., :-1], fit[..., -1]) for fit in found]


def _least(candidates: Floats, keys: Floats) -> Floats:
    return np.take_along_axis(candidates, keys.argmin(axis=-1)[..., None, None], -2)[..., 0, :]


def _sample_rows(rows: int, most: int) -> Ints:
    """The same scattered rows on every call: searches must not depend on the user's seed."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
