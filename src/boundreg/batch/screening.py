"""Sorts out, for a whole chunk at once, the cells and the features that cannot be fitted."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.batch import statuses
from boundreg.batch.job import Job, placeholders
from boundreg.families.supports.base import WHOLE
from boundreg.families.supports.counts import MOST_TRIALS
from boundreg.families.supports.interval import ROUNDING_ZONE, UNDERFLOW_ZONE

Faults = dict[str, Flags]


@dataclass(frozen=True)
class Cells:
    """Features × rows, as densities read them. Those not `present` hold placeholders."""

    columns: dict[str, Floats]
    present: Flags

    def take(self, features: Ints) -> "Cells":
        columns = {name: values[features] for name, values in self.columns.items()}
        return Cells(columns, self.present[features])

    @property
    def inside(self) -> Flags:
        """The cells that say something about the dispersion."""
        if "trials" in self.columns:
            return self.present
        return self.present & (self.columns["response"] > 0) & (self.columns["response"] < 1)


def may_be_censored(job: Job, cells: Cells) -> Flags:
    """The features with values that floating point has all but rounded to a bound."""
    if job.family.support.is_discrete:
        return np.zeros(len(cells.present), bool)
    shares, floor = (
        cells.columns["response"],
        ROUNDING_ZONE if job.model.bounds[0] else UNDERFLOW_ZONE,
    )
    return _any(cells.inside & ((shares < floor) | (shares > 1 - ROUNDING_ZONE)))


def screen(job: Job, responses: Floats, trials: Floats | None) -> tuple[Cells, Faults]:
    """The cells, and the features that each fault rules out. The first fault is the one to tell."""
    given = {"response": responses} | ({} if trials is None else {"trials": trials})
    present = np.logical_and.reduce([~np.isnan(values) for values in given.values()])
    if trials is not None:
        present &= (trials != 0) | (responses != 0)
    fillers = placeholders(job.family, ())
    columns = {name: np.where(present, values, fillers[name]) for name, values in given.items()}
    rows = present.sum(axis=1)
    faults = {
        statuses.NOT_NUMBERS: _any(*(np.isinf(values) for values in columns.values())),
        statuses.NO_DATA: rows == 0,
    }
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        cells, more = (_shares if trials is None else _counts)(job, Cells(columns, present))
    faults |= more
    if job.specification.method != "bayes":
        parameters = sum(len(predictor.names) for predictor in job.design.predictors.values())
        faults[statuses.TOO_FEW_ROWS] = rows < parameters
    return cells, faults


def _any(*flags: Flags) -> Flags:
    return np.logical_or.reduce([cells.any(axis=1) for cells in flags])


def _counts(job: Job, given: Cells) -> tuple[Cells, Faults]:
    whole = {name: np.rint(values) for name, values in given.columns.items()}
    counts, trials = whole["response"], whole["trials"]
    fractional = (np.abs(given.columns[name] - whole[name]) > WHOLE for name in whole)
    return Cells(whole, given.present), {
        statuses.NOT_COUNTS: _any(*fractional, counts < 0, trials < 0, trials > MOST_TRIALS),
        statuses.ABOVE_TRIALS: _any(counts > trials),
        statuses.ALL_ZERO: ~_any(counts > 0),
        statuses.ALL_FULL: ~_any(given.present & (counts < trials)),
        statuses.SINGLE_TRIALS: ~_any(trials > 1) & (len(job.family.components) > 1),
    }


def _shares(job: Job, given: Cells) -> tuple[Cells, Faults]:
    present, (low, high) = given.present, job.model.bounds
    shares = np.where(present, (given.columns["response"] - low) / (high - low), 0.5)
    faults = {
        statuses.OUTSIDE_BOUNDS: _any(shares < 0, shares > 1),
        statuses.ALL_ZERO: ~_any(present & (shares > 0)),
        statuses.ALL_FULL: ~_any(present & (shares < 1)),
    }
    if job.specification.squeeze:
        rows = present.sum(axis=1, keepdims=True)
        shares = (shares * (rows - 1) + 0.5) / rows
    refused = [
        bound
        for bound in (0.0, 1.0)
        if job.family.has_distribution and bound not in job.family.masses
    ]
    if refused and not job.specification.resolution:
        faults[statuses.ON_A_BOUND] = _any(*(shares == bound for bound in refused))
    cells = Cells({"response": shares}, present)
    inside = cells.inside if job.family.has_distribution else present
    lowest, highest = np.where(inside, shares, 1).min(axis=1), np.where(inside, shares, 0).max(1)
    return cells, faults | {statuses.NO_SPREAD: lowest >= highest}
