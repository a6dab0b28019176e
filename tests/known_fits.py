"""Fits whose parameters are set by hand, so that predictions have values known in advance."""

import numpy as np
from simulated import SLOPE, TYPICAL, simulated

from boundreg.estimates import Estimation, PointEstimate, around
from boundreg.model.model import build_model
from boundreg.model.points import Points
from boundreg.model.specification import specify
from boundreg.result import Fit


def known_fit(formula, data, coefficients, factors=None, se=0.05, **arguments):
    """Coefficients are independent, each with standard error `se`. Group effects are all 0."""
    model = build_model(specify(formula, method="ml", seed=0, p_values="wald", **arguments), data)
    listed = [np.atleast_1d(coefficients[name]) for name in model.family.names]
    x = np.concatenate(listed).astype(float)
    columns = around(x, se * np.eye(x.size), np.empty((x.size, 0)))
    parts = np.split(columns, np.cumsum([len(values) for values in listed])[:-1])
    count, blocks = columns.shape[1], dict(model.blocks())
    points = Points(
        dict(zip(model.family.names, parts, strict=True)),
        {key: np.zeros((len(b.levels), len(b.columns), count)) for key, b in blocks.items()},
        {key: np.atleast_2d(factors[key[0]])[..., None].repeat(count, 2) for key in blocks},
    )
    return Fit(
        model, Estimation(PointEstimate.from_steps(points, x.size, None, x.size, "observed"))
    )


def typical_fit(family, **arguments):
    data, given = simulated(family, rows=40)
    return known_fit("y ~ x", data, TYPICAL | {"mean": [-0.3, SLOPE]}, **given | arguments), data
