"""The p-values of a chunk of features, by the correction that a single fit gets."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.batch.job import Tested
from boundreg.families.divergence import beta_shapes
from boundreg.fitting.small_sample.categories import slope_and_weight
from boundreg.fitting.small_sample.correction import is_wanted
from boundreg.fitting.small_sample.ratios import at_least_as_sure, reference_of
from boundreg.fitting.small_sample.rows import WorkingRows, working_rows
from boundreg.fitting.small_sample.variances import cross_products, of_independent_rows
from boundreg.inference.reference import Reference, of_least_squares, plain_p_value
from boundreg.model.layout import Layout
from boundreg.model.model import Model


class Correction(NamedTuple):
    # From a component, contrasts of its coefficients and their rank, to each feature's reference.
    references: Callable[[str, Floats, Floats], Reference | None] = lambda *_: None
    # Where a dispersion is estimated.
    rows: WorkingRows | None = None


def p_values(
    model: Model,
    layout: Layout,
    lines: Sequence[Tested],
    correction: Correction,
    statistics: Floats,
    removed: Floats,
) -> Floats:
    """Features × lines. A line's statistic is a likelihood ratio if refitted, otherwise Wald's."""
    found, observed = np.empty_like(statistics), model.observed
    references, rows = correction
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


def of_rows(model: Model, layout: Layout, predictors: dict[str, Floats], rank: Ints) -> Correction:
    dispersion, repeats = model.design.predictors.get("dispersion"), model.observed.frequencies
    if not is_wanted(model) or dispersion is None or not dispersion.names:
        return Correction()
    if dispersion.is_constant and beta_shapes(model.distribution):
        # One variance scales every row, so the correction comes to n / (n − p) for every line.
        shared = of_least_squares(repeats.sum(axis=1), rank)
        return Correction(lambda *_: shared)
    design, places = layout.linear.design[:, : model.rows], layout.places
    rows = working_rows(model, model.observed.columns | predictors)
    designs = design[places["mean"]], design[places["dispersion"]]
    return Correction(partial(reference_of, of_independent_rows(*designs, rows, repeats)), rows)


def of_groups(
    model: Model, layout: Layout, predictors: dict[str, Floats], effects: Floats, sds: Floats
) -> Correction:
    """`effects` are the groups' columns, and `predictors` hold their conditional means."""
    if not is_wanted(model):
        return Correction()
    from boundreg.fitting.small_sample.groups import Effects, effect_steps

    design, inputs = layout.linear.design[:, : model.rows], model.observed.columns | predictors
    mean, dispersion = (design[layout.places.get(n, slice(0))] for n in ("mean", "dispersion"))
    repeats, whole = model.observed.frequencies, np.vstack([mean, effects])
    scores, weight = (part.reshape(repeats.shape) for part in slope_and_weight(model, inputs))
    rows = working_rows(model, inputs)._replace(weight=weight)
    is_effect = np.arange(len(whole)) >= len(mean)
    root = np.where(is_effect, sds[:, None], 1.0)[:, None] * np.eye(len(whole))
    own = Effects(whole, len(mean), root, np.diag(is_effect)[None].astype(float), sds[:, None] == 0)
    products = cross_products(whole, weight * repeats)
    alone, joined, covariance = effect_steps(own, products, dispersion, rows, scores, repeats)
    references = partial(reference_of, (joined or alone).solved(covariance))
    return Correction(references, rows if joined else None)
