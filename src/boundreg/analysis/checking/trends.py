"""Patterns in Pearson residuals, along the fitted mean and along each predictor.

Rows are put in bins. A trend is a difference between the bins' residuals, in their mean or in their
size, and it is measured against the same differences in simulated data.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from boundreg.analysis.prediction.averages import predictors
from boundreg.arrays import Floats, Ints
from boundreg.model.model import Model
from boundreg.model.points import Points

FITTED = "fitted"
# A fit follows a smaller bin so closely that its residuals are too small.
_LEAST_ROWS = 5
_MOST_BINS, _MOST_LEVELS = 12, 50
# A smooth bend shows more clearly in a polynomial of this degree than bin by bin.
_DEGREE = 3


@dataclass(frozen=True, eq=False)
class Trend:
    variable: str
    ordered: bool
    # Each row's bin, or −1.
    bins: Ints

    @property
    def name(self) -> str:
        return f"trend({self.variable})"

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.bins[self.bins >= 0]).astype(float)

    def departures(self, sums: Floats) -> Floats:
        """From the bins' sums, (2, sets, bins), observed then simulated, to z-scores (2, sets)."""
        gaps = sums - sums[1].mean(axis=0)
        gaps -= gaps.sum(axis=2, keepdims=True) * self.sizes / self.sizes.sum()
        found = [_normal_score(gaps, len(self.sizes) - 1)]
        if self.ordered and len(self.sizes) > _DEGREE + 1:
            middles = (self.sizes.cumsum() - self.sizes / 2) / self.sizes.sum()
            root = np.sqrt(self.sizes)[:, None]
            basis = np.linalg.qr(np.vander(middles, _DEGREE + 1, increasing=True) * root).Q / root
            found.append(_normal_score(gaps @ basis[:, 1:], _DEGREE))
        return np.max(found, axis=0)


def _normal_score(gaps: Floats, df: int) -> Floats:
    """The mean square of standardised gaps, by Wilson and Hilferty's cube root."""
    mean_square = np.mean(gaps**2 / np.maximum(gaps[1].var(axis=0), 1e-12), axis=2)
    return (np.cbrt(mean_square) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))


@dataclass(frozen=True, eq=False)
class Trends:
    trends: list[Trend]
    # A row for each bin of each trend, and a column for each row of the data.
    membership: sparse.csr_array

    @staticmethod
    def of(model: Model, draws: Points, copies: Ints) -> "Trends":
        trends = [
            Trend(name, ordered, _bins(values[copies], ordered))
            for name, values, ordered in _variables(model, draws)
        ]
        trends = [trend for trend in trends if len(trend.sizes) > 1]
        blocks = [sparse.csr_array((0, copies.size))]
        for trend in trends:
            rows = np.flatnonzero(trend.bins >= 0)
            entries = np.ones(rows.size), (trend.bins[rows], rows)
            blocks.append(sparse.csr_array(entries, shape=(len(trend.sizes), copies.size)))
        return Trends(trends, sparse.vstack(blocks, format="csr"))

    def sums(self, residuals: Floats) -> Floats:
        """For residuals (sets, rows): each bin's sum, then each bin's sum of sizes."""
        by_row = np.ascontiguousarray(residuals.T)
        return np.vstack([self.membership @ by_row, self.membership @ np.abs(by_row)]).T

    def departures(self, sums: Floats, dispersion: Floats) -> Iterator[tuple[Trend, Floats]]:
        """Each trend's z-scores: (mean or spread, observed or simulated, sets)."""
        # Overdispersion alone makes bins differ, and it has a check of its own.
        excess = np.sqrt(np.maximum(dispersion[0].mean() / dispersion[1].mean(), 1))
        expected = sums[1].mean(axis=0)
        sums = np.array([(sums[0] - expected) / excess, sums[1] - expected])
        halves, first = np.split(sums, 2, axis=2), 0
        for trend in self.trends:
            own = slice(first, first := first + len(trend.sizes))
            yield trend, np.array([trend.departures(half[..., own]) for half in halves])


def _variables(model: Model, draws: Points) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Names, values, and whether those are in order."""
    # Group effects are left out: shrinkage ties them to the residuals even in a right model.
    centre = draws.map(lambda values: values.mean(axis=-1, keepdims=True))
    fitted = {}
    for name in model.family.means:
        mean = model.design.predictors[name]
        fitted[name] = centre.fixed_part(name, mean)
        for number, block in enumerate(mean.blocks):
            if not block.has_groups:
                fitted[name] = fitted[name] + centre.block_part((name, number), block)
    yield FITTED, np.broadcast_to(model.distribution.position(fitted)[:, 0], model.rows), True
    for name in predictors(model):
        column, ordered = model.design.frame[name], name not in model.design.factors
        label = f"`{name}`" if name == FITTED else name
        yield label, column.to_numpy() if ordered else pd.factorize(column)[0], ordered


def _bins(values: np.ndarray, ordered: bool) -> Ints:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    wanted = min(max(values.size // (2 * _LEAST_ROWS), _DEGREE), _MOST_BINS)
    if ordered and (counts.size > _MOST_BINS or counts.min() < _LEAST_ROWS):
        codes = ((counts.cumsum() - counts / 2) * wanted / values.size).astype(np.int64)[codes]
        counts = np.bincount(codes)
    largest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    kept = np.isin(np.arange(counts.size), largest) & (counts >= _LEAST_ROWS)
    return np.where(kept, kept.cumsum() - 1, -1)[codes]
