"""The likelihood ratio's distribution under the smaller model, by simulation."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from boundreg.analysis.checking.checks import copies_of_rows
from boundreg.analysis.checking.recording import Recording
from boundreg.analysis.pieces import Estimate
from boundreg.analysis.refits import refit
from boundreg.analysis.streams import generator
from boundreg.analysis.tables import log_likelihood
from boundreg.arrays import Floats, Ints
from boundreg.errors import ConvergenceError, InputError
from boundreg.model.model import Model


def simulated_ratios(
    small: Model, estimate: Estimate, large: Model, seed: int | None
) -> Iterator[float]:
    """The statistic on endless data sets from the smaller fit; NaN where a fit has no optimum."""
    recording = Recording(small)
    if large.has_blocks or recording.needs_completing:
        raise InputError(
            "This test needs simulation, which takes no random effects, smooths, heaps or "
            "overlapping intervals. Use compare(..., criterion='kfold')."
        )
    copies, rng = copies_of_rows(small), generator(small, seed, "likelihood ratio")
    inputs = estimate.draws.inputs(small, copies)
    while True:
        columns = small.support.named(small.distribution.draw(rng, inputs)[..., 0])
        if small.observed.censored:
            _, columns["response"], columns["upper"] = recording.classified(columns["response"])
        try:
            fits = [refit(_with_response(model, copies, columns)) for model in (small, large)]
        except ConvergenceError:
            yield np.nan
        else:
            yield 2 * (log_likelihood(fits[1].estimate) - log_likelihood(fits[0].estimate))


def _with_response(model: Model, copies: Ints, columns: dict[str, Floats]) -> Model:
    design = replace(
        model.design,
        predictors={name: p.take(copies) for name, p in model.design.predictors.items()},
        frame=model.design.frame.iloc[copies],
    )
    columns = {name: values[copies] for name, values in model.observed.columns.items()} | columns
    return Model(model.specification, design, type(model.observed)(columns, np.ones(copies.size)))
