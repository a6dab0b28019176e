"""Densities and probability functions: of a fit, or of a family at given parameters."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator

from boundreg import distributions
from boundreg.analysis.prediction.curves import MEMBERS, response_mixture
from boundreg.analysis.prediction.scenarios import distribution_reads, in_declared_units
from boundreg.analysis.prediction.settings import At, Setting
from boundreg.analysis.streams import generator
from boundreg.analysis.wording import response_name
from boundreg.arrays import Floats
from boundreg.distributions import FrozenDistribution
from boundreg.errors import InputError
from boundreg.families.distribution import RESPONSE
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.numerics.evaluate import evaluate
from boundreg.plots import canvas
from boundreg.plots.canvas import ALERT, Keywords, Style, style
from boundreg.plots.lettering import literal

_SAMPLE, _GRID = 4_000, 400
_MOST_STEMS = 80
# A line of text, as a share of the axes' height.
_LINE = 0.06


def density(fit: Fitted, row: Any, at: At, ax: Axes | None) -> Axes:
    model, distribution = fit.model, fit.model.distribution
    position = None if row is None else _position(model, row)
    setting, reads = Setting.of(model, at), distribution_reads(model)
    setting = setting if position is None else setting.of_row(position)
    sample = setting.sample(reads).distinct()
    inputs, trials = response_mixture(sample, fit.estimate.draws).inputs, sample.trials
    if any(np.isnan(values).any() for values in inputs.values()):
        raise InputError(
            "With these values in at=, the density needs a combination of levels that no row has. "
            "Give values for the other predictors too."
        )
    many = inputs | {"size": np.zeros((_SAMPLE // MEMBERS, MEMBERS))}
    y = _support(distribution.regular.draw(generator(model, None, "density"), many), trials)
    parts = [p.log_weight + p.elementary.log_density(RESPONSE) for p in distribution.spread_parts]
    formulas = [
        distribution.log_density(),
        *parts,
        *(part.log_weight for part in distribution.masses.values()),
    ]
    whole, *rest = np.exp(evaluate(formulas, inputs | {"response": y[:, None]})).mean(axis=2)
    low, high = model.bounds
    x, width, ax = low + (high - low) * y, high - low, canvas.axes(ax)
    top = _draw(
        ax,
        x,
        whole / width,
        style(0),
        "fitted" if len(parts) > 1 else "",
        distribution.support.is_discrete,
    )
    for number, part in enumerate(distribution.spread_parts if len(parts) > 1 else (), 1):
        look: Keywords = {
            "color": style(number).colour,
            "linestyle": style(number).dashes,
            "lw": 1.2,
        }
        ax.plot(x, rest[number - 1] / width, label=f"{part.name} part", **look)
    if not distribution.support.is_discrete:
        masses = zip(distribution.masses, rest[len(parts) :], strict=True)
        _draw_masses(ax, {model.bounds[int(end)]: mass[0] for end, mass in masses}, style(0))
    if position is not None and not at:
        _mark_observed(ax, model, position)
    _finish(ax, response_name(model, as_share=False), distribution.support.is_discrete, top)
    row_name = "" if position is None else f"Row {model.design.frame.index[position]}."
    canvas.footnote(ax, row_name, setting.note(reads))
    return ax


def distribution(
    given: FrozenDistribution | Mapping[str, FrozenDistribution], *, ax: Axes | None = None
) -> Axes:
    """The density or probability function of distributions, with their masses at the bounds.

    Args:
        given: A `br.distributions` object, or several by name. Parameters that are arrays give a
            curve for each element.
        ax: The axes to draw on; by default those of a new figure.

    Returns:
        The axes.

    Examples:
        >>> ax = br.plots.distribution(br.distributions.beta(mean=0.3, phi=[5, 50]))
        >>> ax.get_legend_handles_labels()[1]
        ['phi = 5', 'phi = 50']
    """
    example = "{'wide': br.distributions.beta(mean=0.3, phi=5)}"
    singles = [
        single
        for name, whole in canvas.named(given, FrozenDistribution, "Distribution", example).items()
        for single in _elements(name, whole)
    ]
    canvas.require_few(len(singles), "distributions", "Plot some of them at a time.")
    kinds = {"trials" in single.parameters for _, single in singles}
    if len(kinds) > 1:
        raise InputError(
            "Probabilities of counts and densities have no common scale. Use two axes."
        )
    counts, ax, top = kinds.pop(), canvas.axes(ax), 0.0
    for number, (name, single) in enumerate(singles):
        regular = {n: 0 if n == "outlier" else v for n, v in single.parameters.items()}
        sample = distributions.get(single.family)(**regular).rvs(_SAMPLE, seed=0)
        y = _support(sample, single.parameters.get("trials"))
        stems = len(singles) == 1
        top = max(top, _draw(ax, y, single.pdf(y), style(number), name, counts, stems=stems))
        if not counts:
            _draw_masses(ax, {end: float(single.pdf(end)) for end in (0, 1)}, style(number))
    _finish(ax, "Count" if counts else "Proportion", counts, top)
    return ax


def _elements(name: str, whole: FrozenDistribution) -> Iterator[tuple[str, FrozenDistribution]]:
    canvas.require_few(int(np.prod(whole.shape)), "distributions", "Give shorter arrays.")
    arrays = {key: np.broadcast_to(v, whole.shape) for key, v in whole.parameters.items()}
    varying = [key for key, values in arrays.items() if np.unique(values).size > 1]
    for place in np.ndindex(whole.shape):
        own = {key: values[place] for key, values in arrays.items()}
        words = [name, *(f"{key} = {own[key]:g}" for key in varying)]
        yield ", ".join(filter(None, words)), distributions.get(whole.family)(**own)


def _position(model: Model, row: Any) -> int:
    index = model.design.frame.index
    found = index.get_indexer_for([row]) if pd.api.types.is_hashable(row) else np.array([-1])
    if found[0] < 0:
        raise InputError(
            f"row={row!r:.60} is not the index label of a row that the fit used. Give one, or give "
            "the predictors' values with at=."
        )
    if len(found) > 1:
        raise InputError(f"{len(found):,} rows have the label {row!r}. Give values with at=.")
    return int(found[0])


def _support(sample: Floats, trials: Any) -> Floats:
    """Where to evaluate. Draws of regular rows show where a narrow distribution lies."""
    end = 1.0 if trials is None else float(trials)
    if trials is not None and end <= _MOST_STEMS:
        return np.arange(end + 1)
    inside = sample[(sample > 0) & (sample < end)]
    if trials is not None or not inside.size:
        inside = sample.ravel()
    low, high = inside.min(), inside.max()
    reach = 0.25 * (high - low) + (0 if trials is None else 2)
    low, high = max(low - reach, 0), min(high + reach, end)
    if high - low > 0.5 * end:
        low, high = 0, end
    y = np.union1d(np.linspace(low, high, _GRID), np.quantile(inside, np.linspace(0, 1, _GRID)))
    if trials is not None:
        return np.unique(np.rint(y))
    # A density may rise without limit at a bound. That of outliers does, too late to matter.
    near = np.geomspace(1e-6, 1e-2, 25)
    gaps = [near[0] if gap < near[-1] else 2e-3 for gap in (inside.min(), 1 - inside.max())]
    y = np.concatenate([y, near[near > low], 1 - near[1 - near < high]])
    return np.unique(np.clip(y, gaps[0], 1 - gaps[1]))


def _draw(
    ax: Axes, x: Floats, heights: Floats, look: Style, name: str, counts: bool, stems: bool = True
) -> float:
    """Returns the height that the axes should reach."""
    line: Keywords = {"color": look.colour, "label": literal(name), "gid": "density"}
    if counts and len(x) <= _MOST_STEMS + 1:
        ax.plot(x, heights, marker=look.marker, ms=4.5, ls="none" if stems else ":", lw=1, **line)
        if stems:
            ax.vlines(x, 0, heights, color=look.colour, linewidth=1.5)
        return heights.max()
    ax.plot(x, heights, linestyle=look.dashes, linewidth=2, **line)
    ax.fill_between(x, heights, color=look.colour, alpha=0.1, linewidth=0)
    if counts or 0 < heights.argmax() < len(x) - 1:
        return heights.max()
    # A density may be infinite at a bound, and would flatten all the rest.
    inner = np.interp(np.linspace(x[0], x[-1], 101)[1:-1], x, heights)
    return min(heights.max(), 1.3 * inner.max())


def _draw_masses(ax: Axes, masses: Mapping[float, float], look: Style) -> None:
    """A probability is not a density: its stem is that share of the axes' height, and says so."""
    upright = ax.get_xaxis_transform()
    for end, mass in masses.items():
        if not mass > 0:
            continue
        stem: Keywords = {
            "color": look.colour,
            "marker": look.marker,
            "markevery": [1],
            "gid": "mass",
        }
        ax.plot([end, end], [0, mass], transform=upright, linewidth=2.5, **stem)
        side = 1 if end <= np.mean(ax.dataLim.intervalx) else -1
        taken = sorted(t.xy[1] for t in ax.findobj(Annotation) if t.xy[0] == end)
        height = min(mass, 0.9)
        for other in taken:
            if abs(other - height) < _LINE:
                height = other + _LINE
        ax.annotate(
            f"P({end:g}) = {mass:.2g}",
            (end, height),
            (5 * side, 4),
            xycoords=upright,
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            size="small",
            usetex=False,
            color=look.colour,
            bbox={"facecolor": ax.get_facecolor(), "edgecolor": "none", "alpha": 0.7, "pad": 1},
        )


def _mark_observed(ax: Axes, model: Model, position: int) -> None:
    ends = model.observed.ends()[:, position]
    low, high = ends if model.support.is_discrete else in_declared_units(model, ends)
    if high > low:
        ax.axvspan(low, high, color=ALERT, alpha=0.15, linewidth=0, label="observed")
    else:
        ax.axvline(low, color=ALERT, linewidth=1.5, label="observed", zorder=1)


def _finish(ax: Axes, name: str, counts: bool, top: float) -> None:
    canvas.label(ax, name, "Probability" if counts else "Density")
    if counts:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set_ylim(0, 1.08 * top if 0 < top < np.inf else 1)
    canvas.legend(ax)
