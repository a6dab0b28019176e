"""Which part of a family each row came from, and so which rows are outliers."""

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate, NotApplicable
from boundreg.arrays import Floats
from boundreg.errors import warn
from boundreg.families.divergence import log_compared_density
from boundreg.model.model import Model
from boundreg.model.row_averages import row_averages

# A part is a subgroup, not outliers, if it is the likelier source of more rows than the first
# share, or its average probability exceeds the second.
CLEARLY_SMALL, _SMALL_ON_AVERAGE = 0.2, 0.35
NO_SMALL_PART = (
    "No part of this mixture is clearly small, so its parts are subgroups or just its shape, and "
    "no row is an outlier. membership() tells which part each row belongs to."
)


def membership(model: Model, estimate: Estimate) -> pd.DataFrame:
    names = [part.name for part in model.distribution.parts]
    if len(names) == 1:
        raise NotApplicable(
            f"The family {model.family.name!r} has only one part. Use residuals() to find rows "
            "that it fits badly, or refit with the default family."
        )
    shares = np.clip(row_averages(model, estimate.draws, model.membership), 0, 1)
    return pd.DataFrame(dict(zip(names, shares, strict=True)), index=model.design.frame.index)


def outlier_probabilities(model: Model, estimate: Estimate) -> Floats | None:
    """None where the mixture has no clearly small part."""
    shares = membership(model, estimate)
    parts, weights = model.distribution.spread_parts, model.observed.weights
    rows = shares[[part.name for part in parts]].sum(axis=1) @ weights

    def is_small(own: pd.Series) -> bool:
        few = (own > 0.5) @ weights < CLEARLY_SMALL * rows
        return few and own @ weights < _SMALL_ON_AVERAGE * rows

    outlying = [p.name for p in parts if p.errors or (p.unusual and is_small(shares[p.name]))]
    return shares[outlying].sum(axis=1).to_numpy() if outlying else None


def outliers(model: Model, estimate: Estimate) -> pd.DataFrame:
    if not model.family.is_mixture:
        divergence = model.specification.method.is_divergence
        raise NotApplicable(
            f"The family {model.family.name!r} has no part for outliers. Use "
            f"{'weights()' if divergence else 'residuals()'} and influence(), or refit with the "
            "default family and method."
        )
    probabilities = outlier_probabilities(model, estimate)
    if probabilities is None:
        warn(NO_SMALL_PART)
        probabilities = np.zeros(model.rows)
    return pd.DataFrame({"probability": probabilities}, index=model.design.frame.index)


def divergence_weights(model: Model, estimate: Estimate) -> pd.DataFrame:
    if (tuning := getattr(estimate, "tuning", None)) is None:
        raise NotApplicable("weights() belongs to method='mdpde' and 'lmdpde'. See outliers().")
    formula = log_compared_density(
        model.distribution, logit_scale=model.specification.method.on_logit_scale
    )
    (log_densities,) = row_averages(model, estimate.draws, [formula])
    weights = np.exp(tuning * (log_densities - log_densities.max()))
    return pd.DataFrame({"weight": weights}, index=model.design.frame.index)
