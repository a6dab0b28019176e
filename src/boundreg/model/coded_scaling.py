"""The working design where a factor is held as codes.

Its columns are scaled but not centred, which would fill in their zeros. `Scaling.to_standard` does
the centring, so priors mean what they always do.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from boundreg.arrays import Floats
from boundreg.design import Predictor
from boundreg.model.scaling import Scaling, scale_column, scale_predictor
from boundreg.numerics.coded import Coded, stacked
from boundreg.numerics.machine import padded
from boundreg.target.objective import pad

# The least eigenvalue of the columns' correlations. A rare reference level makes it small.
_CONDITIONED = 1e-7


def scale_coded(
    predictors: Mapping[str, Predictor], weights: Floats
) -> tuple[Any, dict[str, Scaling]] | None:
    """The matrix and its scalings. None leaves the model to the dense path, which also takes
    groups, smooths, controls, compositions and columns that are nearly collinear."""
    every = predictors.values()
    plain = "mean" in predictors and not any(own.blocks or own.limits for own in every)
    if not plain or not any(isinstance(own.matrix, Coded) for own in every):
        return None
    matrices, scalings = [], {}
    for name, predictor in predictors.items():
        if not isinstance(predictor.matrix, Coded):
            matrices.append(np.empty((len(predictor.names), padded(len(weights)))))
            scalings[name] = scale_predictor(predictor, weights, matrices[-1])
        elif found := _scaled(predictor, predictor.matrix, weights):
            matrices.append(found[0])
            scalings[name] = found[1]
        else:
            return None
    return stacked(matrices), scalings


@np.errstate(all="ignore")
def _scaled(predictor: Predictor, matrix: Coded, weights: Floats) -> tuple[Any, Scaling] | None:
    intercepts, count = list(predictor.intercepts), weights.sum()
    centres = matrix.sums(weights) / count * bool(intercepts)
    squares = replace(matrix, values=matrix.values**2).sums(weights) - count * centres**2
    scales = np.sqrt(squares / (max(count - 1, 1) if intercepts else count))
    centres[intercepts], scales[intercepts] = 0, 1
    to_user, to_standard = np.eye(len(matrix)), np.eye(len(matrix))
    dense = pad(matrix.dense).copy()
    for j, column, out in zip(matrix.places, matrix.dense, dense, strict=True):
        if j not in intercepts:
            centre, scales[j] = scale_column(
                predictor.names[j], column, weights, bool(intercepts), out
            )
            to_user[intercepts, j], centres[j] = -centre / scales[j], 0
    if not ((scales > 1e-100) & (scales < 1e100)).all():
        return None
    np.fill_diagonal(to_user, 1 / scales)
    to_standard[intercepts] += centres / scales
    values = pad(matrix.values / scales[matrix.codes])
    working = replace(matrix, dense=dense, codes=pad(matrix.codes), values=values)
    gram = (working[:, : len(weights)] * weights) @ working[:, : len(weights)].T
    lengths = np.sqrt(np.diag(gram))
    if not lengths.all() or np.linalg.eigvalsh(gram / np.outer(lengths, lengths))[0] < _CONDITIONED:
        return None
    return working, Scaling(to_user, to_standard, ())
