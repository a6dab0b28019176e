"""Densities and probability functions: of a fit, or of a family at given parameters."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from boundreg.analysis.prediction.curves import MEMBERS, response_mixture
from boundreg.analysis.prediction.scenarios import distribution_reads
from boundreg.analysis.prediction.settings import At, Setting
from boundreg.analysis.streams import generator
from boundreg.analysis.wording import response_name
from boundreg.distributions import FrozenDistribution
from boundreg.errors import InputError
from boundreg.families.distribution import RESPONSE
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.numerics.evaluate import evaluate
from boundreg.plots import canvas
from boundreg.plots.canvas import ALERT, Keywords, Style, style
from boundreg.plots.kinds import Ruler, ruler_of
from boundreg.plots.lettering import literal

_SAMPLE = 4_000
# A line of text, as a share of the axes' height.
_LINE = 0.06


def density(fit: Fitted, row: Any, at: At, ax: Axes | None) -> Axes:
    model, distribution = fit.model, fit.model.distribution
    position = None if row is None else _position(model, row)
    setting, reads = Setting.of(model, at), distribution_reads(model)
    setting = setting if position is None else setting.of_row(position)
    sample = setting.sample(reads).distinct()
    inputs, ruler = response_mixture(sample, fit.estimate.draws).inputs, ruler_of(model.support)
    if any(np.isnan(values).any() for values in inputs.values()):
        raise InputError(
            "With these values in at=, the density needs a combination of levels that no row has. "
            "Give values for the other predictors too."
        )
    many = inputs | {"size": np.zeros((_SAMPLE // MEMBERS, MEMBERS))}
    drawn = distribution.regular.draw(generator(model, None, "density"), many)
    y = ruler.grid(drawn, float(np.max(model.support.top(inputs))))
    parts = [p.log_weight + p.elementary.log_density(RESPONSE) for p in distribution.spread_parts]
    formulas = [
        distribution.log_density(),
        *parts,
        *(part.log_weight for part in distribution.masses.values()),
    ]
    whole, *rest = np.exp(evaluate(formulas, inputs | {"response": y[:, None]})).mean(axis=2)
    low, high = model.bounds
    x, width, ax = low + (high - low) * y, high - low, canvas.axes(ax)
    top = ruler.draw(ax, x, whole / width, style(0), "fitted" if len(parts) > 1 else "", alone=True)
    for number, part in enumerate(distribution.spread_parts if len(parts) > 1 else (), 1):
        look: Keywords = {
            "color": style(number).colour,
            "linestyle": style(number).dashes,
            "lw": 1.2,
        }
        ax.plot(x, rest[number - 1] / width, label=f"{part.name} part", **look)
    masses = dict(zip(distribution.masses, rest[len(parts) :], strict=True))
    _draw_masses(
        ax, {model.bounds[int(end)]: masses[end][0] for end in ruler.masses(masses)}, style(0)
    )
    if position is not None and not at:
        _mark_observed(ax, model, position)
    _finish(ax, response_name(model, as_share=False), ruler, top)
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
    ruler, *others = (ruler_of(single.source.support) for _, single in singles)
    if any(other.measure != ruler.measure for other in others):
        raise InputError(
            "Probabilities of counts and densities have no common scale. Use two axes."
        )
    ax, top = canvas.axes(ax), 0.0
    for number, (name, single) in enumerate(singles):
        regular = {n: 0 if n == "outlier" else v for n, v in single.parameters.items()}
        sample = FrozenDistribution(single.source, **regular).rvs(_SAMPLE, seed=0)
        y, look = (
            ruler.grid(sample, float(single.source.support.top(single.parameters))),
            style(number),
        )
        top = max(top, ruler.draw(ax, y, single.pdf(y), look, literal(name), alone=not others))
        _draw_masses(ax, {end: float(single.pdf(end)) for end in ruler.masses((0, 1))}, look)
    _finish(ax, ruler.noun, ruler, top)
    return ax


def _elements(name: str, whole: FrozenDistribution) -> Iterator[tuple[str, FrozenDistribution]]:
    canvas.require_few(int(np.prod(whole.shape)), "distributions", "Give shorter arrays.")
    arrays = {key: np.broadcast_to(v, whole.shape) for key, v in whole.parameters.items()}
    varying = [key for key, values in arrays.items() if np.unique(values).size > 1]
    for place in np.ndindex(whole.shape):
        own = {key: values[place] for key, values in arrays.items()}
        words = [name, *(f"{key} = {own[key]:g}" for key in varying)]
        yield ", ".join(filter(None, words)), FrozenDistribution(whole.source, **own)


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
    low, high = model.support.as_written(model.observed.ends()[:, position])
    if high > low:
        ax.axvspan(low, high, color=ALERT, alpha=0.15, linewidth=0, label="observed")
    else:
        ax.axvline(low, color=ALERT, linewidth=1.5, label="observed", zorder=1)


def _finish(ax: Axes, name: str, ruler: Ruler, top: float) -> None:
    canvas.label(ax, name, ruler.measure)
    ruler.set_ticks(ax)
    ax.set_ylim(0, 1.08 * top if 0 < top < np.inf else 1)
    canvas.legend(ax)
