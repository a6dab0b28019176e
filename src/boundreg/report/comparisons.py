"""The effects and means that a report gives: which of them, in what order, and at what cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boundreg.analysis.categories import CATEGORY
from boundreg.analysis.comparison.model_terms import terms_of
from boundreg.analysis.margins import responses
from boundreg.analysis.prediction.averages import compared_levels, predictors
from boundreg.analysis.prediction.economy import Economy
from boundreg.analysis.prediction.effects import effects
from boundreg.analysis.prediction.means import means
from boundreg.analysis.prediction.sweeps import Axis, split
from boundreg.analysis.shapes import sizes
from boundreg.analysis.wording import shown
from boundreg.errors import some
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.report.omissions import Omissions

_MOST_PREDICTORS, _MOST_INTERACTIONS, _MOST_LEVELS, _MOST_CELLS = 20, 4, 30, 64
_TOO_LONG = "They are too many: effects() and means() give them."


class Effect(NamedTuple):
    """Its tables have the columns of `effects`, under the index (change, where, category)."""

    variable: str
    # By contrast, the opening of a sentence about it.
    openings: dict[str, str]
    overall: pd.DataFrame
    # One for each interaction that it is in.
    by_level: list[pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Comparisons:
    fit: Fitted
    omissions: Omissions
    # Rows × draws that all the tables may cost together.
    budget: int = 100_000_000
    level: float = 0.95
    by_level: bool = True

    @cached_property
    def _model(self) -> Model:
        """Of a single response: every category of a composition reads the same predictors."""
        return next(iter(responses(self.fit).values())).model

    @cached_property
    def predictors(self) -> list[str]:
        """Those that move the mean, the largest first."""
        names = predictors(self._model, self._model.distribution.regular_mean.inputs)
        if len(names) < 2:
            return names
        return list(self.omissions.attempt("the effects' order", partial(sizes, self.fit)) or names)

    def levels(self, variable: str) -> tuple[Any, ...]:
        """Those that its effects compare; none if it is a number."""
        reads = self._model.distribution.regular_mean.inputs
        return compared_levels(self._model, variable, reads) or ()

    @cached_property
    def given(self) -> list[str]:
        names = [n for n in self.predictors if len(self.levels(n)) <= _MOST_LEVELS]
        if rest := [name for name in self.predictors if name not in names[:_MOST_PREDICTORS]]:
            self.omissions.add(f"the effects of {some(rest, 10)}", _TOO_LONG)
        return names[:_MOST_PREDICTORS]

    @cached_property
    def surfaces(self) -> list[tuple[str, ...]]:
        """The two predictors of each s(x, y) in the mean."""
        smooths = self._model.design.smooths_of(self._model.family.means[0]).values()
        columns = (dict(chain(*(part.uses for part in smooth.variables))) for smooth in smooths)
        return list(dict.fromkeys(tuple(names) for names in columns if len(names) == 2))

    @cached_property
    def interactions(self) -> list[list[str]]:
        """The sets of predictors that share a term of the mean, and lie in no larger set."""
        reads = self._model.distribution.regular_mean.inputs
        terms = (term for term in terms_of(self.fit.model) if not reads.isdisjoint(term.names))
        sets = {frozenset(term.variables) for term in terms if len(term.variables) > 1}
        # Slopes at a few places say little of a surface, which gets a map.
        sets = {own for own in sets if not any(own >= {*pair} for pair in self.surfaces)}
        largest = (own for own in sets if own <= {*self.given} and not any(own < s for s in sets))
        ranks = sorted(sorted(map(self.given.index, own)) for own in largest)
        found = [[self.given[rank] for rank in own] for own in ranks]
        for names in found[_MOST_INTERACTIONS:]:
            self.omissions.add(f"the effects within {' × '.join(names)}", _TOO_LONG)
        return found[:_MOST_INTERACTIONS]

    @cached_property
    def effects(self) -> list[Effect]:
        found = (
            self.omissions.attempt(f"the effect of {name}", partial(self._effect, name))
            for name in self.given
        )
        return [effect for effect in found if effect]

    @cached_property
    def means(self) -> dict[tuple[str, ...], pd.DataFrame]:
        """At the levels of each factor, and of the factors that interact, the most levels first."""
        crossed = (tuple(filter(self.levels, names)) for names in self.interactions)
        wanted: list[tuple[str, ...]] = [(name,) for name in self.given if self.levels(name)]
        wanted += [
            tuple(sorted(names, key=lambda name: -len(self.levels(name))))
            for names in crossed
            if len(names) > 1 and prod(len(self.levels(name)) for name in names) <= _MOST_CELLS
        ]
        found = {}
        for names in dict.fromkeys(wanted):
            asked = partial(means, variables=names, letters=len(names) == 1, level=self.level)
            work = partial(self._economy.table, asked)
            found[names] = self.omissions.attempt(f"the means by {' and '.join(names)}", work)
        return {names: table for names, table in found.items() if table is not None}

    @cached_property
    def overall(self) -> pd.DataFrame | None:
        """The mean of each response."""
        work = partial(self._economy.table, partial(means, level=self.level))
        return self.omissions.attempt("the overall mean", work)

    @cached_property
    def _economy(self) -> Economy:
        tables = len(self.given) + sum(bool(self.levels(name)) for name in self.given)
        tables += sum(map(len, self.interactions))
        economy = Economy.of(self.fit, max(tables, 1) * len(responses(self.fit)), self.budget)
        if economy.fit is not self.fit:
            rows = ", and their spread from a sample of the rows" if economy.takes_sample else ""
            self.omissions.remarks.append(
                f"The effects and means come from {len(economy.fit.estimate.points):,} evenly "
                f"spaced draws{rows}. effects() and means() take no such short cut."
            )
        return economy

    def _effect(self, name: str) -> Effect:
        """Under a logarithm no one slope is typical, so the ends of the range are compared."""
        levels = self.levels(name)
        if not levels and Axis.of(self._model, name).is_logarithmic:
            levels = self._span(name)
        asked = partial(effects, variable={name: levels or None}, level=self.level)
        overall = self._flat(self._economy.table(asked), {})
        openings = [f"For each unit more of {name}"]
        if levels:
            first, *others = map(shown, levels)
            openings = [f"Where {name} is {other} rather than {first}" for other in others]
        labels = overall.index.unique("change")
        by_level = list(self._by_level(name, asked, len(labels))) if self.by_level else []
        return Effect(name, dict(zip(labels, openings, strict=True)), overall, by_level)

    def _span(self, number: str) -> tuple[float, float]:
        """The values that it has in every level of the factors that it interacts with, if any."""
        frame = self._model.design.frame
        others = {name for names in self.interactions if number in names for name in names}
        groups = (frame[number].groupby(frame[n], observed=True) for n in others if self.levels(n))
        spans = [(own.min().max(), own.max().min()) for own in groups]
        whole = frame[number].min(), frame[number].max()
        lows, highs = zip(whole, *spans, strict=True)
        return (max(lows), min(highs)) if max(lows) < min(highs) else whole

    def _typical(self, number: str) -> list[float]:
        return np.unique(np.clip(split(self._model, number)[0], *self._span(number))).tolist()

    def _by_level(
        self, name: str, asked: Callable[..., pd.DataFrame], contrasts: int
    ) -> Iterator[pd.DataFrame]:
        """In each level of the factors that it interacts with, and at a few values of numbers."""
        for names in (own for own in self.interactions if name in own):
            partners = [other for other in names if other != name]
            values = {n: self.levels(n) or self._typical(n) for n in partners}
            if contrasts * prod(map(len, values.values())) > _MOST_CELLS:
                self.omissions.add(f"the effects of {name} by {' and '.join(partners)}", _TOO_LONG)
                continue
            factors = list(filter(self.levels, partners))
            numbers = {n: own for n, own in values.items() if n not in factors}
            tables = []
            for setting in product(*numbers.values()):
                held = dict(zip(numbers, setting, strict=True))
                data = self._model.design.frame.copy(deep=False)
                for number, value in held.items():
                    data[number] = value
                table = self._economy.table(
                    partial(asked, by=factors), data if held else None, factors
                )
                tables.append(self._flat(table, held))
            yield pd.concat(tables)

    @staticmethod
    def _flat(table: pd.DataFrame, held: dict[str, Any]) -> pd.DataFrame:
        labels, by = [], table.attrs["by"]
        for variable, contrast, *rest in table.index:
            where = dict(zip(by, rest, strict=False)) | held
            words = " and ".join(f"{name} is {shown(value)}" for name, value in where.items())
            labels.append((f"{variable}: {contrast}", words, *(rest[len(by) :] or [""])))
        return table.set_axis(
            pd.MultiIndex.from_tuples(labels, names=["change", "where", CATEGORY])
        )
