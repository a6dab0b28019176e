"""Warns, as `fit` does, where rounding biases a plain family. A few features speak for all."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from boundreg.batch.executors import read_block
from boundreg.batch.features import Features, as_numbers
from boundreg.batch.general import model_of
from boundreg.batch.job import Job
from boundreg.errors import InputError
from boundreg.families.supports.ties import find_ties
from boundreg.fitting.methods import estimate
from boundreg.fitting.rounding import rounding_warnings, takes_rounding_as_exact
from boundreg.model.methods import Method

_FEATURES_IN_A_LOOK = 20


def rounding_warnings_of_many(job: Job, features: Features) -> tuple[str, ...]:
    if not takes_rounding_as_exact(job.model):
        return ()
    block = read_block(features.cut(slice(0, _FEATURES_IN_A_LOOK))[0])
    quick = replace(job, specification=replace(job.specification, method=Method.ML))
    for name, response in zip(features.names, as_numbers(block).T, strict=False):
        response = response[job.design.positions]
        if not (used := np.isfinite(response)).any():
            continue
        with suppress(InputError):
            model = model_of(quick, 0, response, None, used)
            if find_ties(model.observed.shares, model.observed.frequencies):
                model = replace(model, design=replace(model.design, response_names=(str(name),)))
                if found := rounding_warnings(model, estimate(model).estimate.draws):
                    return (f"Among the first features, {found[0]}",)
    return ()
