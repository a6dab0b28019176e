"""The columns that a curve does not vary: it holds those in `at`, and averages over the others."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.prediction.averages import Cohort, predictors
from boundreg.analysis.prediction.sweeps import quantile
from boundreg.analysis.wording import shown
from boundreg.arrays import Flags
from boundreg.design.columns import plain_level
from boundreg.errors import InputError, one_of, some, whole_number
from boundreg.families.supports.counts import MOST_TRIALS
from boundreg.model.model import Model

At = Mapping[str, Any] | None


@dataclass(frozen=True)
class Setting:
    model: Model
    held: dict[str, Any]
    # Which of the rows used to average over.
    rows: Flags | slice

    @staticmethod
    def of(model: Model, at: At, others: Collection[Model] = ()) -> "Setting":
        """`at` may also name the columns of other fits in the same plot."""
        if not isinstance(at, Mapping | None):
            raise InputError("at must map columns to values, such as at={'dose': 10}.")
        known = dict.fromkeys(name for own in (model, *others) for name in _columns(own))
        for name, value in (at or {}).items():
            one_of("column for at=", name, known)
            if np.ndim(value) or pd.isna(value):
                raise InputError(f"at= takes one value for {name!r}, not {value!r:.60}.")
        return Setting(model, dict(at or {}), slice(None))

    def of_row(self, position: int) -> "Setting":
        """With one row's own values in the columns that are not held yet."""
        model = self.model
        row = model.design.frame.iloc[[position]].to_dict("list")
        own = {name: row[name][0] for name in (*predictors(model), *model.design.grouping_columns)}
        for name in model.support.inputs:
            own[_trials_name(model)] = float(model.observed.columns[name][position])
        return replace(self, held=own | self.held)

    def within(self, rows: Flags, values: Mapping[str, Any]) -> "Setting":
        return replace(self, held=self.held | dict(values), rows=rows)

    def sample(self, reads: Collection[str], swept: str | None = None) -> Cohort:
        """`reads` names the components needed, and "trials"."""
        model, components = self.model, [name for name in reads if name != "trials"]
        sample = Cohort.used(model, components).take(self.rows).setting(self.held)
        if "trials" in reads:
            sample = replace(sample, trials=self._trials())
        if self._known_groupings(swept):
            sample = replace(sample, groups=None)
        if set(self._known_groupings(swept)) - set(predictors(model)):
            self._require_seen(sample, swept)
        return sample

    def note(self, reads: Collection[str], swept: str | None = None, by: str | None = None) -> str:
        """The values held and the columns averaged over, of those that matter."""
        model, known = self.model, self._known_groupings(swept)
        read = predictors(model, reads)
        values = {n: v for n, v in self.held.items() if n in {*read, *known} - {swept, by}}
        if "trials" in reads:
            values[_trials_name(model)] = self._trials()
        held = [f"{name} = {shown(value)}" for name, value in values.items()]
        free = [name for name in read if name not in self.held]
        free += [name for name in model.design.grouping_columns if name not in known]
        averaged = some((name for name in dict.fromkeys(free) if name not in (swept, by)), 8)
        split = by in self.held and set(read) - {swept, *self.held}
        within = f", within each {by}" if split else ""
        sentences = [f"At {some(held, 8)}."] if held else []
        return " ".join(sentences + ([f"Averaged over {averaged}{within}."] if averaged else []))

    def _known_groupings(self, swept: str | None) -> list[str]:
        """None where a swept number is a grouping too: its curve would jump at each group."""
        design = self.model.design
        if swept in design.grouping_columns and swept not in design.factors:
            return []
        return [name for name in design.grouping_columns if name in self.held]

    def _require_seen(self, sample: Cohort, swept: str | None) -> None:
        if all(part.scenario().has_new_groups().all() for part in sample.parts()):
            named = some(f"{name} = {self.held[name]!r}" for name in self._known_groupings(swept))
            raise InputError(
                f"The fit has no group with {named}. Name one that it has, or leave the grouping "
                "out of at= for the average over groups."
            )

    def _trials(self) -> float:
        model, name = self.model, _trials_name(self.model)
        if name not in self.held:
            return quantile(model, model.observed.columns["trials"], 0.5)
        return float(whole_number(f"{name!r} in at=", plain_level(self.held[name]), 1, MOST_TRIALS))


def _trials_name(model: Model) -> str:
    assert model.design.trials is not None
    return model.design.trials.column


def _columns(model: Model) -> list[str]:
    trials = [_trials_name(model) for _ in model.support.inputs]
    return [*predictors(model), *model.design.grouping_columns, *trials]
