"""Predictive checks: the data beside data simulated from the fit."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from boundreg.analysis.checking.checks import copies_of_rows, replicate_statistics
from boundreg.analysis.checking.recording import Recording
from boundreg.analysis.pieces import PIECE
from boundreg.analysis.streams import generator
from boundreg.analysis.wording import percent, response_name
from boundreg.arrays import Floats
from boundreg.errors import InputError, fraction, one_of
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.numerics.threads import slices
from boundreg.plots import canvas
from boundreg.plots.canvas import ALERT, BLUE, GREY, Keywords
from boundreg.plots.kinds import Ruler, ruler_of

# Replicates are as many as this number of simulated responses allows, within limits.
_RESPONSES, _FEWEST, _MOST = 4_000_000, 40, 500
_BAR = "#C9C9C9"


def histogram(fit: Fitted, level: float, seed: int | None, ax: Axes | None) -> Axes:
    """Exact bounds get bars of their own, outside the scale, where the family can produce them."""
    model, tail = fit.model, (1 - fraction("level", level)) / 2
    ruler, pieces = ruler_of(model.support), _data_sets(fit, seed)
    first = next(pieces)
    edges = _edges(*first, ruler)
    ends = [model.bounds[int(end)] for end in ruler.masses(model.distribution.masses)]
    pairs = [[_shares(sets, edges, ends) for sets in pair] for pair in chain([first], pieces)]
    observed, replicated = (np.vstack(side) for side in zip(*pairs, strict=True))
    width, bins = edges[1] - edges[0], len(edges) - 1
    beside = [end + width * (0.75 if end == model.bounds[1] else -0.75) for end in ends]
    x, heights = np.append(edges[:-1] + width / 2, beside), observed.mean(axis=0)
    ax = canvas.axes(ax)
    ax.bar(x[:bins], heights[:bins], 0.94 * width, color=_BAR, label="observed")
    if ends:
        name = f"observed, exactly {' or '.join(f'{end:g}' for end in ends)}"
        ax.bar(
            x[bins:], heights[bins:], 0.94 * width, fc=_BAR, ec=GREY, lw=0, hatch="////", label=name
        )
    low, high = np.quantile(replicated, [tail, 1 - tail], axis=0)
    # Between a censored response's classes there is nothing to compare.
    expected = np.where((heights > 0) | replicated.any(axis=0), replicated.mean(axis=0), np.nan)
    ax.vlines(x, low, high, color=BLUE, linewidth=1.5, gid="band")
    ax.plot(x, expected, "o", color=BLUE, ms=4, label="simulated", gid="simulated")
    ax.yaxis.set_major_formatter(lambda share, _: percent(share))
    beyond = 1 - replicated.mean(axis=0).sum()
    ruler.set_ticks(ax)
    canvas.label(ax, response_name(model, as_share=False), "Share of rows")
    canvas.legend(ax)
    canvas.footnote(
        ax,
        f"Points and lines: the mean and {percent(level)} range of {len(replicated):,} "
        "data sets simulated from the fit.",
        f"{beyond:.1%} of simulated rows fall beyond the plot." if beyond >= 0.001 else "",
        _censoring(model) if model.observed.censored else "",
    )
    return ax


def _censoring(model: Model) -> str:
    if Recording(model).needs_completing:
        return "Censored or heaped rows are filled in from the fit."
    if model.observed.rounding:
        return "Simulated values are rounded as the data are."
    return "An interval counts as its middle."


def _data_sets(fit: Fitted, seed: int | None) -> Iterator[tuple[Floats, Floats]]:
    """Observed and simulated responses, (sets, rows), a few sets at a time."""
    model, draws = fit.model, fit.estimate.draws
    copies, recording = copies_of_rows(model), Recording(model)
    count = min(max(_RESPONSES // copies.size, _FEWEST), _MOST)
    chosen, rng = np.arange(count) * len(draws) // count, generator(model, seed, "histogram")
    for piece in slices(count, max(PIECE // copies.size, 1)):
        inputs = {n: v.T for n, v in draws.take(chosen[piece]).inputs(model, copies).items()}
        observed = recording.observed[None, copies]
        if recording.needs_completing:
            observed = recording.completed(inputs, rng)
        yield observed, recording.record(model.distribution.draw(rng, inputs))


def _edges(observed: Floats, simulated: Floats, ruler: Ruler) -> Floats:
    tails = np.quantile(simulated, [0.002, 0.998], method="nearest")
    bins = int(np.clip(2.5 * observed.shape[1] ** (1 / 3), 10, 40))
    return ruler.edges(np.array([observed.min(), observed.max()]), tails, bins)


def _shares(sets: Floats, edges: Floats, ends: list[float]) -> Floats:
    def tally(y: Floats) -> Floats:
        inside = np.histogram(y[~np.isin(y, ends)], edges)[0]
        return np.append(inside, [np.count_nonzero(y == end) for end in ends]) / y.size

    return np.array([tally(y) for y in sets])


def statistic(fit: Fitted, wanted: Any, seed: int | None, ax: Axes | None) -> Axes:
    own = {"statistic": wanted} if callable(wanted) else wanted
    if isinstance(own, Mapping) and len(own) != 1:
        raise InputError("A plot shows one statistic: a name, a function, or {name: function}.")
    name, own = (next(iter(own)), own) if isinstance(own, Mapping) else (own, None)
    tables = replicate_statistics(fit.model, fit.estimate, own, seed)
    if own is None:
        one_of("statistic", name, list(tables.observed))
    observed, replicated = (table[name].to_numpy() for table in tables)
    if not (known := np.isfinite(observed) & np.isfinite(replicated)).any():
        raise InputError(f"The statistic {name!r} is never a finite number. Check its function.")
    observed, replicated, ax = observed[known], replicated[known], canvas.axes(ax)
    # A robust fit's observed statistic varies a little, with the rows that each draw sets aside.
    if np.ptp(observed) and (own or observed.std() > 0.5 * replicated.std()):
        ax.plot(
            observed, replicated, "o", color=BLUE, gid="simulated", **canvas.dots(len(observed))
        )
        ax.axline((observed.mean(),) * 2, slope=1, color=ALERT, label="equal")
        canvas.label(ax, f"{name}, observed", f"{name}, simulated")
    else:
        _draw_spread(ax, replicated)
        ax.axvline(observed.mean(), color=ALERT, linewidth=2, label="observed", gid="observed")
        of = f" of {response_name(fit.model, as_share=False)}" if own is None else ""
        canvas.label(ax, f"{name}{of}", "Simulated data sets")
    canvas.legend(ax)
    tied = np.isclose(replicated, observed, rtol=1e-13, atol=0)
    above, below = ((side | tied).mean() for side in (replicated > observed, replicated < observed))
    canvas.footnote(
        ax, f"P(simulated ≥ observed) = {above:.3f}; P(simulated ≤ observed) = {below:.3f}."
    )
    return ax


def _draw_spread(ax: Axes, values: Floats) -> None:
    """Even bins would make a comb of a statistic that takes few values."""
    distinct, tallies = np.unique(values, return_counts=True)
    look: Keywords = {"color": BLUE, "alpha": 0.55, "label": "simulated"}
    if len(distinct) > 60:
        ax.hist(values, 30, **look)
    else:
        width = np.diff(distinct).min() if len(distinct) > 1 else 0.1
        ax.bar(distinct, tallies, 0.9 * max(width, np.ptp(distinct) / 200), **look)
