"""Fits a chunk of features: screens them, then takes the quickest route that is right for each."""

from typing import Any

import numpy as np

from boundreg.arrays import Floats
from boundreg.batch.compiled import CompiledFitter
from boundreg.batch.features import as_numbers
from boundreg.batch.general import fit_one
from boundreg.batch.job import Job
from boundreg.batch.results import Results
from boundreg.batch.screening import screen
from boundreg.batch.significance import judge
from boundreg.design.precision import onto_bounds
from boundreg.design.responses import are_shares
from boundreg.families.supports import Observed
from boundreg.families.supports.ties import may_have_ties
from boundreg.numerics.threads import slices

# Enough to spread Python's overhead thin, and few enough to stay in cache.
_CELLS_IN_A_CHUNK = 100_000
_FEATURES_IN_A_SLOW_CHUNK, _STARTS_OF_A_MIXTURE = 4, 8


class Fitter:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._compiled = CompiledFitter(job) if job.is_compiled else None

    def fit(self, first: int, responses: Any, trials: Any) -> Results:
        """Blocks are the data's rows × the features from number `first` on."""
        results = Results.blank(responses.shape[1], len(self._job.lines))
        for part in slices(responses.shape[1], chunk_width(self._job)):
            blocks = [None if b is None else self._used(b[:, part]) for b in (responses, trials)]
            results.put(part, self._fit_chunk(first + part.start, *blocks))
        return results

    def _used(self, block: Any) -> Floats:
        return np.ascontiguousarray(as_numbers(block).T[:, self._job.design.positions])

    def _fit_chunk(self, first: int, responses: Any, trials: Floats | None) -> Results:
        job = self._job
        if (shared := job.design.numbers.get("trials")) is not None:
            trials = np.broadcast_to(shared, responses.shape)
        if trials is not None and (shares := are_shares(responses, trials)).any():
            responses = np.where(shares[:, None], np.rint(responses * trials), responses)
        if job.specification.bounds is not None:
            responses = onto_bounds(responses, job.specification.bounds)
        results = Results.blank(len(responses), len(job.lines))
        given = {"response": responses} | ({} if trials is None else {"trials": trials})
        observed, faults = screen(job, given)
        for reason, features in faults:
            results.fail(features & ~results.failed, reason)
        pending = ~results.failed
        # Values that stand for intervals have another likelihood.
        support = job.model.support
        inexact = support.may_be_censored(observed.columns).any(axis=1)
        if self._compiled and job.family.is_mixture and support.may_be_rounded:
            counted = (observed.frequencies > 0) & support.is_inside(observed.columns)
            inexact |= may_have_ties(observed.shares, counted)
        if self._compiled and (plain := np.flatnonzero(pending & ~inexact)).size:
            columns = {name: values[plain] for name, values in observed.columns.items()}
            evidence, sound = self._compiled.fit(Observed(columns, observed.frequencies[plain]))
            results.put(plain, judge(job, evidence))
            pending[plain[sound]] = False
        for i in np.flatnonzero(pending).tolist():
            own, used = None if trials is None else trials[i], observed.frequencies[i] > 0
            results.put(slice(i, i + 1), fit_one(job, first + i, responses[i], own, used))
        return results


def chunk_width(job: Job) -> int:
    if not job.is_compiled:
        return _FEATURES_IN_A_SLOW_CHUNK
    groups = sum(len(block.levels) for _, block in job.model.blocks())
    cells = max(job.rows, len(job.lines) ** 2, groups**2)
    starts = _STARTS_OF_A_MIXTURE if job.family.is_mixture else 1
    return max(1, _CELLS_IN_A_CHUNK // (cells * starts))
