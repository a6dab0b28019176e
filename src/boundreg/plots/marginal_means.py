"""A table of means: one variable along the axis, and a series for each level of the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from boundreg.analysis.categories import CATEGORY
from boundreg.analysis.margins import responses
from boundreg.analysis.prediction.averages import level_numbers
from boundreg.analysis.prediction.cells import Names, Variables, Weighting, chosen_levels, listed
from boundreg.analysis.prediction.means import means
from boundreg.analysis.prediction.settings import At, Setting
from boundreg.analysis.prediction.sweeps import Axis, chosen_predictor, split
from boundreg.analysis.wording import response_name, shown
from boundreg.arrays import Ints
from boundreg.errors import InputError, some
from boundreg.fitting.fitted import Fitted
from boundreg.plots import canvas, horizontal
from boundreg.plots.canvas import Keywords, style
from boundreg.plots.lettering import font_size, text_width
from boundreg.plots.lines import intervals_note, not_drawn, series_names
from boundreg.plots.rows import draw_rows
from boundreg.plots.series import Series


@dataclass(frozen=True)
class MeansRequest:
    """The arguments of `plot.means` that say which means to show."""

    fit: Fitted
    levels: dict[str, tuple[Any, ...] | None]
    by: tuple[str, ...]
    weights: Weighting
    letters: Any
    at: At

    @staticmethod
    def of(
        fit: Fitted,
        variables: Variables | None,
        by: Names | None,
        weights: Weighting,
        letters: Any,
        at: At,
    ) -> "MeansRequest":
        model = next(iter(responses(fit).values())).model
        levels = chosen_levels(model, variables or chosen_predictor(model, None))
        return MeansRequest(fit, levels, listed("by", by), weights, letters, at)

    @property
    def along(self) -> str:
        return next(iter(self.levels))

    @property
    def series(self) -> list[str]:
        return [*self.levels, *self.by][1:]

    @property
    def is_curve(self) -> bool:
        return self.levels[self.along] is None

    def require_curve(self, reason: str, most_series: int) -> None:
        if self.letters or self.weights != "observed" or len(self.series) > most_series:
            others = "more than one other variable" if most_series else "other variables"
            raise InputError(
                f"This plot is a curve ({reason}), which takes no letters, weights or {others}. "
                "Leave those out, or ask for means at some values, as in means({'dose': [0, 10]})."
            )

    def table(self, level: float) -> pd.DataFrame:
        """A number that gives series is set to a low, a middle and a high value."""
        model = self.fit.model
        held = Setting.of(model, self.at).held
        if both := [name for name in held if name in (*self.levels, *self.by)]:
            raise InputError(f"{both[0]!r} varies in this plot. Take it out of at=.")
        levels = {name: own or split(model, name)[0] for name, own in self.levels.items()}
        levels |= {name: [value] for name, value in held.items()}
        asked: Keywords = {"weights": self.weights, "letters": self.letters, "level": level}
        table = means(self.fit, levels, self.by, **asked)
        table.attrs["variables"] = tuple(self.levels)
        if held:
            values = some(f"{name} = {shown(value)}" for name, value in held.items())
            table.attrs["notes"] = (f"At {values}.", *table.attrs["notes"])
        return table


def draw(fits: dict[str, Fitted], table: pd.DataFrame, data: bool, ax: Axes | None) -> Axes:
    """`fits` are the fit, or those of its categories that are to be shown."""
    fit, cells = next(iter(fits.values())), table.index.to_frame(index=False)
    name, *others = list(table.attrs["variables"] + table.attrs["by"])
    levels = tuple(cells[name].unique())
    places = _codes(fit, name, levels)
    axis = Axis(name, levels, np.where(places < 0, np.nan, places))
    keys = [*others, CATEGORY] if len(fits) > 1 else others
    shown_cells = cells[np.isin(cells.get(CATEGORY, [""] * len(cells)), list(fits))]
    sets: list[tuple[tuple[Any, ...], pd.DataFrame]]
    sets = list(shown_cells.groupby(keys, sort=False)) if keys else [((), shown_cells)]
    names = series_names(", ".join(keys), [", ".join(map(shown, key)) for key, _ in sets])
    ax = canvas.axes(ax, columns=len(levels) * (1 + len(sets)) // 2)
    horizontal.draw_scale(ax, axis)
    shifts, notes = horizontal.shifts(len(sets)), []
    slot = canvas.room(ax)[0] / len(levels) * (np.diff(shifts).min() if len(sets) > 1 else 1)
    size, letters = font_size("small"), table.get("letters", pd.Series([""])).fillna("")
    widest = max(text_width(text, size) for text in letters)
    # Letters stand side by side if they fit, or else each reads upwards.
    upright = widest < slot
    for number, (key, own) in enumerate(sets):
        rows = table.iloc[own.index]
        series = Series(
            axis, pd.Index(levels).get_indexer(own[name]), style(number), shifts[number]
        )
        values = rows[["estimate", "lower", "upper"]].to_numpy().T
        notes += series.draw(ax, values, names[number], "mean")
        if len(sets) > 1:
            look: Keywords = {"color": series.look.colour, "ls": series.look.dashes, "alpha": 0.6}
            ax.plot(series.x, values[0], linewidth=1, gid="profile", **look)
        if "letters" in table:
            _draw_letters(ax, series, rows["letters"].fillna(""), min(size, slot), upright)
        if data:
            source = fits[key[-1]] if len(fits) > 1 else fit
            mine = np.ones(fit.rows, bool)
            for column, value in zip(others, key, strict=False):
                mine &= _codes(fit, column, (value,)) == 0
            x = np.where(mine, horizontal.jittered(axis, 0.4 / len(sets), shifts[number]), np.nan)
            notes += draw_rows(ax, source, x, np.full(fit.rows, number) if keys else None)
    if (empty := table["estimate"].isna()).any():
        lost = cells[empty.to_numpy()][[name, *others]].drop_duplicates().to_numpy()
        notes.append(not_drawn(" with ".join(map(shown, cell)) for cell in lost))
    canvas.label(ax, name, "Share" if len(fits) > 1 else response_name(fit.model))
    strip = 0 if not widest else 4 + (size if upright else widest)
    canvas.legend(ax, ", ".join(others), above=strip)
    intervals = intervals_note(axis, [fit], table.attrs["level"])
    canvas.footnote(ax, intervals, *table.attrs["notes"], *notes)
    return ax


def _codes(fit: Fitted, name: str, levels: tuple[object, ...]) -> Ints:
    """Each row's place among these levels of any column, or -1."""
    codes, own = level_numbers(fit.model.design.column(name))
    return np.append(pd.Index(levels, dtype=object).get_indexer(pd.Index(own, dtype=object)), -1)[
        codes
    ]


def _draw_letters(ax: Axes, series: Series, letters: pd.Series, size: float, upright: bool) -> None:
    """In a strip of their own above the axes, clear of the data."""
    for place, text in zip(series.x, letters, strict=True):
        ax.annotate(
            text,
            (place, 1),
            (0, 2),
            xycoords=ax.get_xaxis_transform(),
            textcoords="offset points",
            ha="center",
            va="bottom",
            size=size,
            color=series.look.colour,
            rotation=0 if upright else 90,
            gid="letters",
            usetex=False,
        )
