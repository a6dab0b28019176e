"""Whether the mean has an asymptote on which its controls can lie."""

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import InputError
from boundreg.families.asymptotes import asymptotes_of
from boundreg.model.model import Model

# A trend of so many standard errors says which way a curve runs.
_CLEAR = 3.0
_ENDS = {"floor": (0.0, "rises"), "ceiling": (1.0, "falls")}


def require_asymptotes(model: Model) -> None:
    """Without a floor, a rising curve puts its controls at exactly 0. Unless they are there, the
    fit would fail or turn the curve round to suit them. Likewise a falling one and a ceiling."""
    predictor, present = model.design.predictors.get("mean"), asymptotes_of(model.family)
    if predictor is None or not predictor.limits or len(present) == len(_ENDS):
        return
    controls = predictor.controls & (model.observed.weights > 0)
    if not controls.any():
        return
    shares, trends = model.observed.shares[controls], _trends(model)[controls]
    for name, (bound, way) in _ENDS.items():
        towards = trends if name == "floor" else -trends
        there = towards > _CLEAR if present else towards >= 0
        if name not in present and (shares[there] != bound).any():
            term = predictor.terms[np.argmax(predictor.limit_matrix.any(axis=1))]
            wanted = dict.fromkeys([*present, name], "1")
            raise InputError(
                f"{term} is infinite where the dose is 0. The response {way} with the dose, so "
                f"without a {name} the mean of those controls is exactly "
                f"{model.bounds[int(bound)]:g}, and their responses are not. Give the curve one "
                f"with submodels={wanted}. If the zeros are not controls, use log1p()."
            )


def _trends(model: Model) -> Floats:
    """For each control, the slope of its curve by least squares, in standard errors."""
    predictor, root = model.design.predictors["mean"], np.sqrt(model.observed.weights)
    design, response = predictor.matrix * root, model.observed.shares * root
    lengths = np.linalg.norm(design, axis=1, keepdims=True) + 1e-300
    solver = np.linalg.pinv(design / lengths, 1e-10).T / lengths
    coefficients = solver @ response
    freedom = max(model.observed.weights.sum() - len(design), 1)
    variance = np.square(response - coefficients @ design).sum() / freedom
    away = -predictor.limit_matrix
    errors = np.sqrt(variance * (solver @ solver.T @ away * away).sum(axis=0))
    return coefficients @ away / (errors + 1e-200)
