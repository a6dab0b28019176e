"""The rows that a fit sets aside: a mixture's outliers, or those a divergence weighs down."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from boundreg.analysis.checking.membership import divergence_weights, outlier_probabilities
from boundreg.analysis.streams import within_budget
from boundreg.arrays import Flags, Floats
from boundreg.fitting.fitted import Fitted

# Rows × draws. With many rows the posterior is narrow, so few draws do.
_EVALUATIONS, _FEWEST_DRAWS = 1_000_000, 16


class Unusual(NamedTuple):
    flags: Flags
    # Each row's "probability" of being an outlier, or its "weight"; None if the fit has neither.
    scores: Floats | None = None
    score_name: str = ""
    # Whether more draws might flag other rows.
    is_rough: bool = False


# A summary, a report and each of its plots name the same rows.
_found: WeakKeyDictionary[Fitted, Unusual] = WeakKeyDictionary()


def unusual_rows(fit: Fitted) -> Unusual:
    if fit not in _found:
        _found[fit] = _find(fit)
    return _found[fit]


def _find(fit: Fitted) -> Unusual:
    model, estimate = fit.model, fit.estimate
    if getattr(estimate, "tuning", None) is not None:
        weights = divergence_weights(model, estimate)["weight"].to_numpy()
        return Unusual(weights < 0.5, weights, "weight")
    few = within_budget(estimate, model.rows, _EVALUATIONS, _FEWEST_DRAWS)
    if not model.family.is_mixture or (chances := outlier_probabilities(model, few)) is None:
        return Unusual(np.zeros(model.rows, bool))
    close_calls = np.abs(chances - 0.5) < 1.5 / np.sqrt(len(few.draws))
    return Unusual(chances > 0.5, chances, "probability", few is not estimate and close_calls.any())
