"""Estimates with their intervals, one to a line: coefficients and group effects."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from boundreg.analysis.prediction.groups import group_effects
from boundreg.analysis.tables import coefficients as coefficient_table
from boundreg.analysis.wording import interval_name
from boundreg.arrays import Floats
from boundreg.errors import InputError, one_of
from boundreg.fitting.fitted import Fitted
from boundreg.model.points import parameter_name
from boundreg.plots import canvas
from boundreg.plots.canvas import GREY, Keywords, Style, style
from boundreg.plots.lettering import abridged, literal

MOST_LINES = 60


def coefficients(
    fits: Mapping[str, Fitted] | Fitted,
    terms: Sequence[str] | str | None = None,
    *,
    intercepts: bool = False,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Several fits' coefficients and their intervals, side by side on the link scale.

    Args:
        fits: The fits by name, or one fit.
        terms: Names such as `"dose"` or `"dispersion: dose"`; by default all but the intercepts,
            whose size would hide the slopes.
        intercepts: Whether the default terms include the intercepts.
        level: The intervals' probability.
        ax: The axes to draw on; by default those of a new figure.

    Returns:
        The axes.

    Examples:
        >>> litters = br.datasets.load("litters")
        >>> fits = {
        ...     family: br.fit("R ~ hb", litters, trials="N", family=family, method="ml")
        ...     for family in ("binomial", "beta_binomial")
        ... }
        >>> [name.get_text() for name in br.plots.coefficients(fits).get_yticklabels()]
        ['hb']
    """
    fits = canvas.named_fits(fits)
    tables = {
        name: coefficient_table(fit.model, fit.estimate, level, None) for name, fit in fits.items()
    }
    labels = [literal(name, 100) for name in abridged(list(fits))]
    names = chosen_terms(list(tables.values()), terms, intercepts)
    canvas.require_few(len(names), "coefficients", "Choose some with terms=.", MOST_LINES)
    ax = canvas.axes(ax, round(len(names) * max(1, 0.6 * len(fits))))
    for number, table in enumerate(tables.values()):
        table = table.set_axis([parameter_name(label) for label in table.index])
        present = [term for term in names if term in table.index]
        shift = min(0.7 / len(fits), 0.22) * (number - (len(fits) - 1) / 2)
        places = np.array([names.index(term) for term in present]) + shift
        _draw(ax, table.loc[present], places, style(number), labels[number])
    _name_lines(ax, names)
    canvas.label(ax, "Coefficient, on the link scale")
    canvas.legend(ax)
    kind = interval_name(*fits.values(), level=level)
    canvas.footnote(ax, f"Bars: {kind}s. A number's slope is per unit of it.")
    return ax


def chosen_terms(
    tables: list[pd.DataFrame], terms: Sequence[str] | str | None, intercepts: bool
) -> list[str]:
    labels = list(dict.fromkeys(label for table in tables for label in table.index))
    labels.sort(key=lambda label: label[0] != "mean")
    names = [parameter_name(label) for label in labels]
    if terms is None:
        slopes = [parameter_name(label) for label in labels if label[1] != "Intercept"]
        return slopes if slopes and not intercepts else names
    return picked("term", terms, names)


def picked(what: str, wanted: Sequence[str] | str, names: list[str]) -> list[str]:
    listed = [wanted] if np.ndim(wanted) == 0 else list(wanted)
    if not listed:
        raise InputError(f"Name at least one {what}, or leave the argument out.")
    return list(dict.fromkeys(one_of(what, name, names) for name in listed))


def groups(
    fit: Fitted,
    group: str | None,
    term: str | None,
    component: str | None,
    level: float,
    ax: Axes | None,
) -> Axes:
    table, chosen = group_effects(fit.model, fit.estimate, level), {}
    for key, wanted in {"group": group, "component": component, "term": term}.items():
        present = list(table.index.unique(key))
        chosen[key] = present[0] if wanted is None else one_of(key, wanted, present)
        table = table.xs(chosen[key], level=key)
    table, few = table.sort_values("estimate", ascending=False), len(table) <= MOST_LINES
    ax = canvas.axes(ax, len(table) if few else 0)
    _draw(ax, table, np.arange(len(table), dtype=float), style(0), "")
    _name_lines(ax, list(table.index) if few else [], len(table))
    what = parameter_name((chosen["component"], chosen["term"]))
    side = chosen["group"] if few else f"{chosen['group']}: {len(table):,} levels, in order"
    canvas.label(ax, f"{what}: departure from the typical group", side)
    link = fit.model.links[chosen["component"]].name
    canvas.footnote(ax, f"On the {link} scale. Bars: {interval_name(fit, level=level)}s.")
    return ax


def _draw(ax: Axes, table: pd.DataFrame, places: Floats, look: Style, name: str) -> None:
    """Where the data do not pin an estimate down its size is arbitrary, so words stand for it."""
    known = np.isfinite(table[["lower", "upper"]].to_numpy()).all(axis=1)
    shown, many = table[known], len(table) > MOST_LINES
    bars: Keywords = (
        {"lw": 0.6, "alpha": 0.35, "rasterized": len(table) > 2_000} if many else {"lw": 1.8}
    )
    ax.hlines(places[known], shown["lower"], shown["upper"], color=look.colour, gid="band", **bars)
    marks: Keywords = {"color": look.colour, "ms": 2 if many else 5.5, "label": name}
    ax.plot(shown["estimate"], places[known], look.marker, gid="estimate", **marks)
    for place in places[~known][:MOST_LINES]:
        words: Keywords = {
            "size": "x-small",
            "style": "italic",
            "va": "center",
            "color": look.colour,
            "usetex": False,
        }
        ax.text(
            0.02, place, "not pinned down by the data", transform=ax.get_yaxis_transform(), **words
        )


def _name_lines(ax: Axes, names: list[str], count: int | None = None) -> None:
    count = count or len(names)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    canvas.name_lines(ax, names)
    margin = max(0.6, 0.02 * count)
    ax.set_ylim(count - 1 + margin, -margin)
