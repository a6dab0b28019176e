"""Residuals, influence and the chains' traces."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from boundreg.analysis.checking.at_a_glance import fitted_means, quick_residuals
from boundreg.analysis.pieces import NotApplicable, require_posterior
from boundreg.analysis.prediction.averages import predictors
from boundreg.analysis.prediction.sweeps import Axis
from boundreg.analysis.wording import response_name
from boundreg.arrays import Floats
from boundreg.errors import InputError, one_of
from boundreg.fitting.fitted import Fitted
from boundreg.model.points import parameter_name
from boundreg.plots import canvas, horizontal
from boundreg.plots.canvas import BLUE, GREY, Keywords, style
from boundreg.plots.intervals import picked
from boundreg.plots.lettering import abridged, literal
from boundreg.plots.rows import mark_unusual, name_rows

MOST_TRACES = 8
_LONGEST_TRACE = 2_000
_ROWS_IN_A_BIN, _ROWS_FOR_AN_EFFECT = 25, 4
_LONE_TREND = {"color": BLUE, "label": "local mean"}


def residuals(
    responses: dict[str, Fitted], against: str, kind: str | None, seed: int | None, ax: Axes | None
) -> Axes:
    model = next(iter(responses.values())).model
    one_of("choice of against=", against, ["fitted", "normal", *predictors(model)])
    if against == "normal" and (kind := kind or "quantile") != "quantile":
        raise InputError("Only quantile residuals are normal under the model. Leave kind out.")
    values = {fit: quick_residuals(fit, kind, seed) for fit in responses.values()}
    return qq(values, ax) if against == "normal" else scatter(values, against, ax)


def scatter(residuals: Mapping[Fitted, pd.Series], against: str, ax: Axes | None) -> Axes:
    first, *others = residuals
    name = f"Fitted {'share' if others else f'mean of {response_name(first.model)}'}"
    axis = None if against == "fitted" else Axis.of(first.model, against)
    ax = canvas.axes(ax, columns=horizontal.columns(axis) if axis else 0)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    for fit, look in zip(residuals, _looks(residuals), strict=True):
        x = horizontal.jittered(axis, 0.5) if axis else fitted_means(fit)
        y = residuals[fit].to_numpy()
        ax.plot(x, y, gid="data", zorder=1, **canvas.dots(len(y)) | look)
        if not (axis and axis.levels):
            trend: Keywords = {"color": look["color"]} if others else _LONE_TREND
            _draw_local_means(ax, x, y, fit.model.observed.weights, trend)
    if axis:
        horizontal.draw_scale(ax, axis)
    if not others:
        mark_unusual(ax, first, x, y)
    kind = str(residuals[first].name).capitalize()
    canvas.label(ax, axis.name if axis else name, f"{kind} residual")
    canvas.legend(ax)
    if others and any(line.get_gid() == "trend" for line in ax.lines):
        canvas.footnote(ax, "Lines are local means.")
    _note_shrinkage(ax, first)
    return ax


def _note_shrinkage(ax: Axes, fit: Fitted) -> None:
    sizes = (len(block.levels) for _, block in fit.model.blocks() if block.has_groups)
    if fit.rows < _ROWS_FOR_AN_EFFECT * max(sizes, default=0):
        canvas.footnote(
            ax,
            "Random effects with so few rows each absorb some of the noise. Even under a right "
            "model, the residuals then vary too little, and rise with the fitted mean.",
        )


def _looks(fits: Collection[Fitted]) -> list[Keywords]:
    """Grey points for one response, or a colour and a name for each category."""
    if len(fits) == 1:
        return [{"color": GREY, "marker": "o"}]
    names = abridged([response_name(fit.model, as_share=False) for fit in fits])
    return [
        {"color": style(k).colour, "marker": style(k).marker, "label": literal(name, 100)}
        for k, name in enumerate(names)
    ]


def _draw_local_means(ax: Axes, x: Floats, y: Floats, weights: Floats, look: Keywords) -> None:
    """A trend that a cloud of points would hide. Rows with the same x stay in one bin."""
    bins = min(len(x) // _ROWS_IN_A_BIN, 20)
    cuts = np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1])
    codes = np.unique(np.searchsorted(cuts, x), return_inverse=True)[1]
    if codes.max() >= 2:
        means = [np.bincount(codes, weights * v) / np.bincount(codes, weights) for v in (x, y)]
        ax.plot(*means, linewidth=2, gid="trend", **look)


def qq(residuals: Mapping[Fitted, pd.Series], ax: Axes | None) -> Axes:
    from scipy.special import betaincinv, ndtri

    (fit, *others), ax = residuals, canvas.axes(ax)
    count = fit.rows
    some = np.unique(np.rint(np.geomspace(1, (count + 1) / 2, 100)))
    some = np.union1d(some, count + 1 - some)
    ends = [ndtri(betaincinv(some, count + 1 - some, share)) for share in (0.025, 0.975)]
    band: Keywords = {
        "color": BLUE,
        "alpha": 0.15,
        "linewidth": 0,
        "label": "95% range of each point",
    }
    ax.fill_between(ndtri((some - 0.5) / count), *ends, gid="band", **band)
    ax.axline((0, 0), slope=1, color=BLUE, linewidth=1)
    # The few points in the tails are the ones to see.
    look: Keywords = canvas.dots(min(count, 500)) | {"alpha": 0.8, "rasterized": count > 2_000}
    for values, own in zip(residuals.values(), _looks(residuals), strict=True):
        y = values.to_numpy()
        x = ndtri((np.argsort(np.argsort(y)) + 0.5) / count)
        ax.plot(x, y, gid="data", zorder=1.2, **look | own)
    if not others:
        mark_unusual(ax, fit, x, y)
    canvas.label(ax, "Standard normal quantile", "Quantile residual")
    canvas.legend(ax)
    if np.ptp(fit.model.observed.weights):
        canvas.footnote(ax, "Each row counts once, whatever its weight.")
    _note_shrinkage(ax, fit)
    return ax


def influence(fit: Fitted, table: pd.DataFrame, ax: Axes | None) -> Axes:
    distances = table["cooks_distance"].to_numpy()
    known = np.flatnonzero(np.isfinite(distances))
    if not known.size:
        raise NotApplicable("The data pin down no coefficient, so no row has a Cook's distance.")
    x, ax = fit.model.design.positions.astype(float), canvas.axes(ax)
    worst = known[np.argsort(-distances[known])]
    ax.vlines(x[worst[:500]], 0, distances[worst[:500]], color=BLUE, linewidth=0.8, alpha=0.5)
    look: Keywords = canvas.dots(min(fit.rows, 1_000)) | {
        "alpha": 1,
        "rasterized": fit.rows > 2_000,
    }
    ax.plot(x, distances, "o", color=BLUE, gid="data", **look)
    ax.set_ylim(0, 1.1 * distances[worst[0]] or 1)
    name_rows(ax, fit, worst[:3], x, distances)
    canvas.number_ticks(ax, whole=True)
    canvas.label(ax, "Position in the table", "Cook's distance")
    if lost := fit.rows - known.size:
        canvas.footnote(ax, f"Not drawn: {lost:,} without which there is no estimate.")
    return ax


def trace(fit: Fitted, parameters: Sequence[str] | str | None, ax: Axes | None) -> Axes:
    """One parameter in its own units, or several in lanes, each scaled to fill its lane."""
    posterior = require_posterior(fit.estimate, "A trace plot", "See plot.coefficients().")
    draws = {parameter_name(k): v for k, v in posterior.points.labelled(fit.model).items()}
    rhats = dict(zip(draws, posterior.convergence.rhat, strict=False))
    if parameters is None:
        worst = sorted(rhats, key=lambda name: -np.nan_to_num(rhats[name], nan=np.inf))
        names = [name for name in draws if name in worst[:MOST_TRACES]]
    else:
        names = picked("parameter", parameters, list(draws))
        canvas.require_few(len(names), "traces", "Plot some of them at a time.", 30)
    lanes = len(names) > 1
    ax = canvas.axes(ax, 3 * len(names) if lanes else 0)
    length = len(posterior.points) // posterior.chains
    kept = np.arange(0, length, -(-length // _LONGEST_TRACE))
    for lane, name in enumerate(names):
        chains = draws[name].reshape(posterior.chains, length)[:, kept]
        if lanes:
            chains = 0.85 * ((chains - chains.min()) / (np.ptp(chains) or 1) - 0.5) - lane
        for number, chain in enumerate(chains):
            ax.plot(kept, chain, color=style(number).colour, linewidth=0.4, alpha=0.7, gid="chain")
    figures = [f"R-hat {rhats[name]:.3f}" if name in rhats else "" for name in names]
    if lanes:
        ticks = [
            f"{literal(n, 100)}\n{f}".strip()
            for n, f in zip(abridged(names, 28), figures, strict=True)
        ]
        ax.set_yticks(-np.arange(len(names)), ticks, fontsize="small", usetex=False)
        ax.set_ylim(0.5 - len(names), 0.5)
    ax.margins(x=0)
    canvas.label(ax, "Draw", "" if lanes else names[0])
    notes = ["Each lane has its own scale." if lanes else figures[0] and f"{figures[0]}."]
    if parameters is None and len(rhats) > len(names):
        notes.append(f"These {len(names)} have the highest R-hat.")
    canvas.footnote(ax, "One colour for each chain.", *notes)
    return ax
