"""A floor's and a ceiling's coefficients as further columns of the mean's working linear model.

They use up degrees of freedom as the mean's own do, and are as much in doubt for a dispersion that
rests on few rows.
"""

from collections.abc import Mapping

import numpy as np

from boundreg.arrays import Floats
from boundreg.families.asymptotes import asymptotes_of
from boundreg.fitting.small_sample.rows import LEAST_WEIGHT, relative_variance, unit_information
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.numerics.evaluate import evaluate


def columns(
    model: Model, layout: Layout, inputs: Mapping[str, Floats], reweighting: Floats
) -> list[Floats]:
    """Each design times ∂μ/∂(its predictor) over ∂μ/∂(the mean's).

    `reweighting` is each row's weight in `working_rows`, over the one that the columns will get.
    """
    if not (names := asymptotes_of(model.family)):
        return []
    variance = relative_variance(model.distribution)
    formulas = [unit_information(model.distribution, name) / variance for name in ("mean", *names)]
    own, *others = evaluate(formulas, inputs)
    scale = reweighting / np.maximum(own, LEAST_WEIGHT)
    return [
        layout.linear.design[layout.places[name], : model.rows] * np.sqrt(scale * information)
        for name, information in zip(names, others, strict=True)
    ]


def joined(model: Model, contrasts: Mapping[str, Floats]) -> Mapping[str, Floats]:
    """Contrasts by component, with those of the asymptotes among the mean's."""
    if not (ends := asymptotes_of(model.family)):
        return contrasts
    from scipy.linalg import block_diag

    names, predictors = ("mean", *ends), model.design.predictors
    own = [contrasts.get(name, np.empty((0, len(predictors[name].names)))) for name in names]
    return {n: c for n, c in contrasts.items() if n not in names} | {"mean": block_diag(*own)}
