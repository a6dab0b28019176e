"""The rows that a question is about, and what stands for their groups."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.prediction.quadrature import REACH, Inputs
from boundreg.arrays import Flags, Floats, Ints
from boundreg.design import Predictor, RandomBlock, as_frame
from boundreg.design.cautions import unseen_groups
from boundreg.design.columns import name_rows
from boundreg.design.tables import respelt
from boundreg.errors import InputError, one_of, some, warn
from boundreg.model.model import BlockKey, Model
from boundreg.model.points import Points
from boundreg.model.response import trials_of
from boundreg.numerics.coded import missing_rows
from boundreg.numerics.evaluate import evaluate_one

GROUPS = ("known", "new", "typical", "population")
# The choices under which a row's own group counts.
_AS_NAMED = (None, "known")


@dataclass(frozen=True)
class Scenario:
    model: Model
    # Only the components that the question needs.
    predictors: dict[str, Predictor]
    index: pd.Index
    groups: str | None
    trials: Floats | None = None

    def __len__(self) -> int:
        return len(self.index)

    def take(self, rows: Ints | slice) -> "Scenario":
        return replace(
            self,
            predictors={name: whole.take(rows) for name, whole in self.predictors.items()},
            index=self.index[rows],
            trials=None if self.trials is None else self.trials[rows],
        )

    def complete(self) -> Flags:
        """Which rows have every value that they need."""
        missing = np.zeros(len(self), bool) if self.trials is None else np.isnan(self.trials)
        for predictor in self.predictors.values():
            offsets = () if predictor.offset is None else (predictor.offset[None],)
            for values in (predictor.matrix, *offsets, *(b.values for b in predictor.blocks)):
                missing |= missing_rows(values)
        return ~missing

    def grouped(self) -> Iterator[tuple[BlockKey, RandomBlock]]:
        """The random-effect terms, without the smooths."""
        for name, predictor in self.predictors.items():
            for number, block in enumerate(predictor.blocks):
                if block.has_groups:
                    yield (name, number), block

    def treated_as(self, groups: str, block: RandomBlock) -> Flags:
        """Which rows treat a term's group as known, as new, or as the population."""
        if self.groups not in _AS_NAMED or block.codes is None:
            return np.full(len(self), groups == (self.groups or "population"))
        seen = block.codes < len(block.levels)
        return np.where(seen, groups == "known", groups == "new")

    def has_new_groups(self) -> Flags:
        flags = [self.treated_as("new", block) for _, block in self.grouped()]
        return np.logical_or.reduce([np.zeros(len(self), bool), *flags])

    def centres(self, points: Points) -> dict[str, Floats]:
        """The linear predictors, with smooths, known groups, and what those say of new ones."""
        found = {}
        for name, predictor in self.predictors.items():
            found[name] = points.fixed_part(name, predictor)
            for number, block in enumerate(predictor.blocks):
                if forecast := self._forecast((name, number), block, points):
                    found[name] = found[name] + (block.values.T[..., None] * forecast[0]).sum(
                        axis=1
                    )
                if block.has_groups:
                    if block.codes is None or not (known := self.treated_as("known", block)).any():
                        continue
                    block = replace(block, values=block.values * known, codes=block.codes * known)
                found[name] = found[name] + points.block_part((name, number), block)
        return found

    def spreads(self, points: Points, *groups: str) -> dict[str, Floats]:
        """By component, the SD of the effects of the groups that are treated in these ways."""
        variances: dict[str, Any] = {}
        for key, block in self.grouped():
            chosen = np.logical_or.reduce([self.treated_as(way, block) for way in groups])
            if chosen.any():
                loadings = np.tensordot((block.values * chosen).T, points.factors[key], 1)
                variance = np.square(loadings).sum(axis=1)
                if forecast := self._forecast(key, block, points):
                    variance = variance * forecast[1]
                variances[key[0]] = variances.get(key[0], 0) + variance
        return {name: np.sqrt(variance) for name, variance in variances.items()}

    def _forecast(
        self, key: BlockKey, block: RandomBlock, points: Points
    ) -> tuple[Floats, Floats] | None:
        """`Structure.forecast` for each row, if any has a new level. Other rows have zeros."""
        if self.groups not in _AS_NAMED or block.codes is None:
            return None
        if not (new := block.codes >= len(block.levels)).any():
            return None
        levels, own = np.unique(block.codes[new], return_inverse=True)
        places = np.zeros(len(self), np.int64)
        places[new] = own
        given = points.effects[key], points.dependence.get(key)
        means, shares = block.structure.forecast(levels, *given)
        return means[places] * new[:, None, None], shares[places] * new[:, None]

    def inputs(self, points: Points, integrated: Collection[str] = ("population",)) -> Inputs:
        trials = {} if self.trials is None else {"trials": self.trials[:, None]}
        centres = self.centres(points) | trials
        return Inputs((len(self), len(points)), centres, self.spreads(points, *integrated))

    def require_precision(self, points: Points) -> None:
        """Refuse rows where a link other than the log gives a precision of zero or less."""
        for component in self.model.family.components:
            name, link = component.name, self.model.links[component.name].name
            if component.kind != "precision" or link == "log" or name not in self.predictors:
                continue
            spread = self.spreads(points, "new", "population").get(name, 0)
            weakest = (self.centres(points)[name] + REACH * spread).max(axis=1)
            phi = evaluate_one(self.model.distribution.values["phi"], {name: weakest})
            if (invalid := np.broadcast_to(np.isnan(phi), len(self))).any():
                raise InputError(
                    f"Under the {link} link the precision φ is zero or less, for some or all "
                    f"plausible parameters and groups, in rows such as {some(self.index[invalid])}"
                    ". Keep to the range of the fitted data, or refit with the log link of the "
                    f"{name}, which gives a positive φ everywhere."
                )


def scenario_of(model: Model, data: Any, reads: Collection[str], groups: str | None) -> Scenario:
    """The rows of `data`, or the rows used. `reads` names the components needed, and "trials"."""
    if groups is not None:
        one_of("choice of groups", groups, GROUPS)
    if data is None:
        trials = model.observed.columns["trials"] if "trials" in reads else None
        needed = {name: own for name, own in model.design.predictors.items() if name in reads}
        return Scenario(model, needed, model.design.frame.index, groups, trials)
    table = new_table(model, data)
    trials = trials_of(model.design, table) if "trials" in reads else None
    scenario = Scenario(model, model.design.encode(table, reads), table.index, groups, trials)
    if groups == "known":
        _require_known(scenario)
    if groups is None:
        for message in unseen_groups(table, (block for _, block in scenario.grouped())):
            warn(message)
    return scenario


def new_table(model: Model, data: Any) -> pd.DataFrame:
    """With its headers in the letter case of the fit's."""
    return respelt(as_frame(data), model.design.frame.columns)


def distribution_reads(model: Model) -> tuple[str, ...]:
    """All that the distribution of a response depends on."""
    return (*model.family.names, *model.support.inputs)


def in_declared_units(model: Model, shares: Floats) -> Floats:
    return model.support.in_declared_units(shares)


def _require_known(scenario: Scenario) -> None:
    remedy = "Leave groups out, or use groups='new' or 'population'."
    for _, block in scenario.grouped():
        if block.codes is None:
            raise InputError(f"groups='known' needs {block.label!r} in the data. {remedy}")
        if (unseen := block.structure.unknown_groups(block.codes) >= 0).any():
            raise InputError(
                f"groups='known' needs levels of {block.label!r} that the fit has seen, and "
                f"there is none in {name_rows(scenario.index, unseen)}. {remedy}"
            )
