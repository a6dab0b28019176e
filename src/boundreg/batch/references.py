"""The p-values of a chunk of features, by the correction that a single fit gets."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.batch.job import Tested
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
    model: Model,
    layout: Layout,
    lines: Sequence[Tested],
    predictors: dict[str, Floats],
    rank: Ints,
    statistics: Floats,
    removed: Floats,
) -> Floats:
    """Features × lines. A line's statistic is a likelihood ratio if refitted, otherwise Wald's."""
    found, observed = np.empty_like(statistics), model.observed
    references, rows = _references(model, layout, predictors, rank)
    certain = model.support.may_be_certain(observed.columns).any(axis=1)
    for j, line in enumerate(lines):
        null, given = line.hypothesis, (statistics[:, j], removed[:, j])
        name, to_user = null.component, layout.scalings[null.component].to_user
        contrasts = null.contrasts(len(to_user)) @ to_user
        wanted = null.columns and (line.refitted or name == "mean")
        if not wanted or (reference := references(name, contrasts, given[1])) is None:
            found[:, j] = plain_p_value(*given)
        elif not line.refitted:
            found[:, j] = reference.wald_test(*given)
        else:
            found[:, j] = reference.ratio_test(*given)
            if rows is not None and certain.any():
                size = len(model.design.predictors["mean"].names)
                surer = at_least_as_sure(found[:, j], *given, rows, observed.frequencies, size)
                found[certain, j] = surer[certain]
    return found


def _references(
    model: Model, layout: Layout, predictors: dict[str, Floats], rank: Ints
) -> tuple[References, WorkingRows | None]:
    dispersion, repeats = model.design.predictors.get("dispersion"), model.observed.frequencies
    if not is_wanted(model) or dispersion is None or not dispersion.names:
        return lambda *_: None, None
    if dispersion.is_constant and beta_shapes(model.distribution):
        # One variance scales every row, so the correction comes to n / (n − p) for every line.
        shared = of_least_squares(repeats.sum(axis=1), rank)
        return lambda *_: shared, None
    design, places = layout.linear.design[:, : model.rows], layout.places
    rows = working_rows(model, model.observed.columns | predictors)
    designs = design[places["mean"]], design[places["dispersion"]]
    return partial(reference_of, of_independent_rows(*designs, rows, repeats)), rows
