"""Applies the support's rules to a whole chunk of features, and names the faults by statuses."""

from typing import Any

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.batch import statuses
from boundreg.batch.job import Job
from boundreg.families.supports import Observed, Responses
from boundreg.model.methods import Method


def screen(job: Job, given: dict[str, Floats]) -> tuple[Observed, list[tuple[str, Flags]]]:
    """From cells by name, features × rows: what densities read, in which a missing cell has no
    weight; and the features that each fault rules out. The first fault is the one to tell."""
    support = job.model.support
    low, top = support.written_range(given)
    present = np.logical_and.reduce([~np.isnan(values) for values in given.values()])
    present &= (top != low) | (given["response"] != low)  # 0 out of 0 says nothing
    cells = {name: np.where(present, v, support.placeholders[name]) for name, v in given.items()}
    values, rows = cells["response"], present.sum(axis=1)
    responses = Responses(
        values[None], ("response",), np.ones(job.rows), cells.get("trials"), present=present
    )
    faults: list[tuple[str, Any]] = [
        *((statuses.NOT_NUMBERS, np.isinf(own).any(axis=1)) for own in cells.values()),
        (statuses.NO_DATA, rows == 0),
        (statuses.ALL_ZERO, ~(present & (values != low)).any(axis=1)),
        (statuses.ALL_FULL, ~(present & (values != top)).any(axis=1)),
    ]
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for fault in support.faults(responses, job.family):
            faults.append((statuses.OF_FAULTS[fault.kind], fault.found))
        observed = Observed(support.columns(responses), present.astype(np.float64))
    if job.specification.method is not Method.BAYES:
        parameters = sum(len(predictor.names) for predictor in job.design.predictors.values())
        faults.append((statuses.TOO_FEW_ROWS, rows < parameters))
    return observed, faults
