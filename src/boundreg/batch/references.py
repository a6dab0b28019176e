"""The p-values of a chunk of features, by the correction that a single fit gets."""

from collections.abc import Callable
from functools import partial

import numpy as np

from boundreg.arrays import Floats
from boundreg.batch.job import Job
from boundreg.batch.regression import regress, widened
from boundreg.batch.screening import Cells
from boundreg.batch.stacks import predictors
from boundreg.families.divergence import beta_shapes
from boundreg.fitting.small_sample.correction import is_wanted
from boundreg.fitting.small_sample.ratios import at_least_as_sure, reference_of
from boundreg.fitting.small_sample.rows import WorkingRows, working_rows
from boundreg.fitting.small_sample.variances import of_independent_rows
from boundreg.inference.reference import Reference, of_least_squares, plain_p_value
from boundreg.model.layout import Layout
from boundreg.model.model import Model

# From a component, contrasts of its coefficients and their rank, to each feature's reference.
References = Callable[[str, Floats, Floats], Reference | None]


def p_values(
    job: Job, layout: Layout, cells: Cells, x: Floats, statistics: Floats, removed: Floats
) -> Floats:
    """Features × lines. A line's statistic is a likelihood ratio if refitted, otherwise Wald's."""
    model, found = job.model, np.empty_like(statistics)
    references, rows = _references(model, layout, cells, x)
    for j, line in enumerate(job.lines):
        (name, columns), given = line.hypothesis, (statistics[:, j], removed[:, j])
        contrasts = layout.scalings[name].to_user[list(columns)]
        wanted = columns and (line.refitted or name == "mean")
        if not wanted or (reference := references(name, contrasts, given[1])) is None:
            found[:, j] = plain_p_value(*given)
        elif not line.refitted:
            found[:, j] = reference.wald_test(*given)
        else:
            found[:, j] = reference.ratio_test(*given)
            if rows is not None and model.support.is_discrete:
                size = len(model.design.predictors["mean"].names)
                found[:, j] = at_least_as_sure(found[:, j], *given, rows, cells.present, size)
    return found


def _references(
    model: Model, layout: Layout, cells: Cells, x: Floats
) -> tuple[References, WorkingRows | None]:
    dispersion = model.design.predictors.get("dispersion")
    if not is_wanted(model) or dispersion is None or not dispersion.names:
        return lambda *_: None, None
    mean, spread = (layout.linear.design[layout.places[name]] for name in ("mean", "dispersion"))
    if dispersion.is_constant and beta_shapes(model.distribution):
        # One variance scales every row, so the correction comes to n / (n − p) for every line.
        count, size = cells.present.sum(axis=1), np.full(len(x), len(mean))
        weights = widened(cells.present[count < model.rows])
        size[count < model.rows] = regress(mean, weights, weights).ranks
        shared = of_least_squares(count, size)
        return lambda *_: shared, None
    inputs = predictors(model, layout, x)
    for name, predictor in model.design.predictors.items():
        if predictor.offset is not None:
            inputs[name] = inputs[name] + predictor.offset
    rows, repeats = working_rows(model, cells.columns | inputs), cells.present.astype(float)
    variances = of_independent_rows(mean[:, : model.rows], spread[:, : model.rows], rows, repeats)
    return partial(reference_of, variances), rows
