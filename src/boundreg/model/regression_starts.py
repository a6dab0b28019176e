"""Starts from regressions on the link scale: least squares, and fits that ignore outliers.

Arrays end with an axis of rows or of coefficients. Many responses have an axis before that.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.numerics.derivatives import gradient
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import Expression, variable
from boundreg.numerics.links import Link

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
    # For each response: a typical row's `_information`, and the mean of one over the trials.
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
        typical = _median(information.reshape(values.shape), counted)
        values -= _offset(model, "mean", rows)
        return cls(model, rows, values, weights, typical, _average(sampling, weights))

    def take(self, responses: Flags) -> Self:
        arrays = self.values, self.weights, self.information, self.sampling
        return type(self)(self.model, self.rows, *(array[responses] for array in arrays))

    def design(self, layout: Layout, name: str = "mean") -> Floats:
        return layout.linear.design[layout.places[name], : self.model.rows][:, self.rows]

    def plain_start(self, layout: Layout) -> Floats:
        return self.start(layout, *self.least_squares(layout), self.model.family.starts[0])

    def least_squares(self, layout: Layout) -> tuple[Floats, Floats]:
        """The mean's coefficients, and the SD of the residuals."""
        design = self.design(layout)
        mean = _least_squares(design, self.values, self.weights)
        misses = self.values - (mean[..., None, :] @ design)[..., 0, :]
        variance = _average(misses * misses, self.weights) - _average(misses, self.weights) ** 2
        return mean, np.sqrt(np.maximum(variance, 0))

    def start(
        self, layout: Layout, mean: Floats, spread: Floats | float, shifts: Mapping[str, float]
    ) -> Floats:
        """All working coefficients, from a regression's and the spread about it."""
        model, parts = self.model, [mean]
        correlation = spread**2 * self.information - 0.5 * self.sampling
        precision = 1 / np.clip(correlation, 0.1 * self.sampling + 1e-12, 0.6) - 1
        for component in model.family.components[1:]:
            name = component.name
            level = np.full((*precision.shape, 1), component.start + shifts.get(name, 0.0))
            if component.kind == "precision":
                level = model.links[name].forward(precision[..., None] * np.exp(-level))
            if not model.design.predictors[name].is_constant:
                wanted = level - _offset(model, name, self.rows)
                level = _least_squares(self.design(layout, name), wanted, self.weights)
            parts.append(level)
        return np.concatenate(parts, axis=-1)


def usable_rows(model: Model) -> Flags:
    observed = model.observed
    return (observed.weights > 0) & model.support.is_inside({"response": observed.shares})


def regression_starts(model: Model, layout: Layout, *, resistant: bool) -> list[Floats]:
    """Working coefficients for a single response. The first start is the plainest."""
    usable = usable_rows(model)
    rows = np.flatnonzero(usable) if usable.any() else np.arange(model.rows)
    rows = rows[_sample_rows(rows.size, max(_MOST_ROWS, 5 * layout.coefficients))]
    responses = LinkScale.of(model, rows)
    plain = responses.least_squares(layout)
    starts = [responses.start(layout, *plain, shifts) for shifts in model.family.starts]
    design, values = responses.design(layout), responses.values
    if not resistant or not len(design):
        return starts
    if len(design) <= min(_MOST_RESISTANT_COLUMNS, rows.size // 3):
        few = _sample_rows(rows.size, _MOST_RESISTANT_ROWS)
        kept = _KEPT_SHARES if model.family.is_mixture else _KEPT_SHARES[:1]
        fits = _trimmed_fits(design[:, few], values[few], kept)
    else:
        fits = [_least_absolute(design, values, plain[0])]
    shifts = {k: v for k, v in model.family.starts[0].items() if k != "dispersion"}
    return starts + [responses.start(layout, *fit, shifts) for fit in fits]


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


def _median(values: Floats, counted: Flags) -> Floats:
    ordered, count = np.sort(np.where(counted, values, np.inf)), counted.sum(axis=-1, keepdims=True)
    return np.take_along_axis(ordered, (count - [1, 0]) // 2, axis=-1).mean(axis=-1)


def _least_squares(design: Floats, response: Floats, weights: Floats) -> Floats:
    """A slight ridge keeps every fit defined."""
    gram = (weights[..., None, :] * design) @ design.T + 1e-6 * np.eye(len(design))
    products = design @ (weights * response)[..., None]
    return np.asarray(np.linalg.solve(gram, products)[..., 0], float)


def _least_absolute(design: Floats, response: Floats, fit: Floats) -> tuple[Floats, float]:
    """A fit by reweighting, with its spread. With many columns, few subsets lack outliers."""
    misses = np.abs(response - fit @ design)
    for _ in range(10):
        weights = 1 / np.maximum(misses / (misses.mean() + 1e-300), 0.05)
        fit = _least_squares(design, response, weights)
        misses = np.abs(response - fit @ design)
    # The fit passes through as many rows as it has columns.
    return fit, 1.5 * float(np.quantile(misses, min((1 + len(design) / misses.size) / 2, 1)))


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
