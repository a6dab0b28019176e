"""New rows with their responses, and what a fit predicts of each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from boundreg.analysis.checking.residuals import probability_span
from boundreg.analysis.pieces import Estimate, over_rows
from boundreg.analysis.pointwise import log_mean_exp
from boundreg.analysis.prediction.averages import row_weights
from boundreg.analysis.prediction.predictions import NEW_GROUPS, PREDICTIVE_DRAWS, in_drawn_groups
from boundreg.analysis.prediction.quadrature import expected
from boundreg.analysis.prediction.scenarios import (
    Scenario,
    distribution_reads,
    new_table,
    scenario_of,
)
from boundreg.analysis.refits import respecified
from boundreg.analysis.streams import stratified_normals, within_budget
from boundreg.arrays import Floats, Ints, TableLike
from boundreg.design import Design, build_design
from boundreg.design.columns import name_rows
from boundreg.errors import InputError, warn
from boundreg.families.distribution import evaluate_rows
from boundreg.families.supports import Observed
from boundreg.families.supports.base import refuse
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.model.response import responses_of
from boundreg.model.specification import COLUMN_ROLES

# What stops a fit, and is no fault of rows that are only scored.
_NO_FAULTS = ("no spread", "single trials", "empty category", "on a bound")
# Rows × draws, beyond which draws are thinned down to the fewest.
_DENSITIES, _CDFS, _FEWEST_DRAWS = 50_000_000, 5_000_000, 100


@dataclass(frozen=True)
class HeldOut:
    """`model` holds the rows' responses in place of those that it was fitted to."""

    model: Model
    estimate: Estimate
    scenario: Scenario
    # The rows of the model's responses that the scenario has.
    rows: Ints

    @staticmethod
    def of(
        model: Model, estimate: Estimate, data: TableLike | None, groups: str | None
    ) -> "HeldOut":
        if data is not None:
            table = new_table(model, data)
            model, positions = _with_responses(model, table)
            data = table.iloc[positions]
        reads = distribution_reads(model) if model.family.has_distribution else model.family.names
        scenario = scenario_of(model, data, reads, groups)
        if not (complete := scenario.complete()).any():
            raise InputError("No row has every predictor that the fit needs. Fill them in.")
        if not complete.all():
            left = name_rows(scenario.index, ~complete)
            warn(f"Left out for a missing predictor, or an empty cell of the fit: {left}.")
        rows = np.flatnonzero(complete)
        return HeldOut(model, estimate, scenario.take(rows), rows)

    def of_margin(self, margin: Model) -> "HeldOut":
        return replace(self, model=margin, scenario=replace(self.scenario, model=margin))

    @property
    def margins(self) -> list["HeldOut"]:
        """One for each category or, of a single response, just itself."""
        return [self.of_margin(own) for own in self.model.margins.values()] or [self]

    @property
    def weights(self) -> Floats:
        return self.model.observed.weights[self.rows]

    @property
    def frequencies(self) -> Floats:
        return self.model.observed.frequencies[self.rows]

    @property
    def responses(self) -> Floats:
        """In the units of predictions. An interval stands at its middle."""
        top = self.model.support.top(self.model.observed.columns)
        return (self.model.design.response.mean(axis=0) / top)[self.rows]

    def means(self) -> Floats:
        draws, mean = self._draws(_DENSITIES), self.model.distribution.regular_mean

        def work(rows: slice) -> Floats:
            inputs = self.scenario.take(rows).inputs(draws, ("new", "population"))
            return expected([mean], inputs)[0].mean(axis=1)

        shares = np.concatenate(over_rows(len(self.rows), len(draws), work))
        return self.model.support.in_declared_units(shares)

    def log_densities(self) -> Floats:
        """Averaged over the draws and the groups that are not known, before the logarithm."""

        def work(inputs: dict[str, Floats]) -> Floats:
            return log_mean_exp(evaluate_rows([self.model.log_density], inputs)[0])

        possible = np.ones(len(self.rows), bool)
        for own in (margin.model for margin in self.margins):
            possible &= own.support.contains(own.observed.columns, own.family.masses)[self.rows]
        if not possible.all():
            warn(
                f"The family {self.model.family.name!r} cannot produce the response in "
                f"{name_rows(self.scenario.index, ~possible)}, which lies on a bound, so the log "
                "density is −∞. Fit a family with a mass there, or give resolution=."
            )
        return np.where(possible, self._over_members(self._draws(_DENSITIES), work), -np.inf)

    def probability_spans(self) -> Floats:
        """The predictive probabilities of a smaller response, and of one no larger: (2, rows)."""

        def work(inputs: dict[str, Floats]) -> Floats:
            return np.array([p.mean(axis=1) for p in probability_span(self.model, inputs)])

        return self._over_members(self._draws(_CDFS).thinned(PREDICTIVE_DRAWS), work)

    def _draws(self, budget: int) -> Points:
        return within_budget(self.estimate, len(self.rows), budget, _FEWEST_DRAWS).draws

    def _over_members(self, draws: Points, work: Callable[[dict[str, Floats]], Floats]) -> Floats:
        """A member is a draw with the effects of the groups that are not known."""
        count, columns = len(draws), self.model.observed.columns
        if count == 1 and self.scenario.spreads(draws, "new", "population"):
            count = NEW_GROUPS
        normals = stratified_normals(self.model, count, None)

        def piece(rows: slice) -> Floats:
            part = self.scenario.take(rows)
            part.require_precision(draws)
            responses = {name: values[self.rows[rows], None] for name, values in columns.items()}
            return work(in_drawn_groups(part, draws, normals) | responses)

        return np.concatenate(over_rows(len(self.rows), count, piece), axis=-1)


def _with_responses(model: Model, table: pd.DataFrame) -> tuple[Model, Ints]:
    """The model with the table's responses and weights, and the positions of their rows."""
    roles = ("frequency_weights", "sampling_weights")
    absent = [role for role in roles if getattr(model.specification, role) not in table.columns]
    given = respecified(model, **dict.fromkeys(absent)).specification
    design = build_design(
        table,
        given.formulas()[0],
        {},
        numbers=given.columns(),
        skip_zero=COLUMN_ROLES,
        event=given.support.event,
        learnt=model.design.learnt,
    )
    for message in design.warnings:
        warn(message)
    responses = responses_of(given, design)
    weights, frequencies = row_weights(model, table)[design.positions], responses.frequencies
    if given.squeeze:  # by as much as the fitted rows were
        total = model.total_frequency
        responses = replace(responses, frequencies=frequencies * total / frequencies.sum())
    refuse(f for f in given.support.faults(responses, given.family) if f.kind not in _NO_FAULTS)
    observed = Observed(given.support.columns(responses), frequencies, weights / frequencies)
    return _holding(model, design, _as_rounded(model, observed)), design.positions


def _as_rounded(model: Model, observed: Observed) -> Observed:
    """Only a stated resolution counts, so that the scores of different families compare."""
    if not (resolution := model.specification.resolution):
        return observed
    ends, half = observed.ends(), resolution / np.ptp(model.bounds) / 2
    exact = (ends[0] == ends[1]) & ~np.isin(ends[0], model.family.masses)
    return observed.rounded(np.clip(ends + np.outer([-half, half], exact), 0, 1), None)


def _holding(model: Model, responses: Design, observed: Observed) -> Model:
    design = replace(model.design, response=responses.response)
    return replace(model, design=design, observed=observed)
