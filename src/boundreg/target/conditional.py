"""A density as a function of a few parameters, with the others held."""

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.numerics.expression import substitute, variable
from boundreg.target.objective import Density, Linear, Objective, pad


def conditional(density: Density, x: Floats, free: Ints, power: float = 1.0) -> Density:
    """Over `x[free]`, with the likelihood raised to `power`. A pass costs no more for the held
    parameters, however many they are."""
    likelihood, prior = _held(density.likelihood, x, free, power), _held(density.prior, x, free, 1)
    return Density(free.size, likelihood, prior)


def _held(objective: Objective, x: Floats, free: Ints, power: float) -> Objective:
    if not (rows := objective.rows):
        return objective
    vectors = np.zeros((1 + free.size, x.size))
    vectors[0] = x
    vectors[:, free] = np.eye(len(vectors))[:, 1:]
    names, columns, inputs = list[str](), dict(objective.columns), {}
    design, owners, positions = list[Floats](), list[int](), list[int]()
    for name, (rest, *slopes) in objective.linear.predictors(vectors, rows).items():
        if not (moving := np.flatnonzero(np.any(slopes, axis=1))).size:
            columns[name] = np.resize(rest, rows)
            continue
        if rest.any():
            columns[f"{name} held"] = np.resize(rest, rows)
            inputs[name] = variable(name) + variable(f"{name} held")
        design += [np.resize(slopes[j], rows) for j in moving]
        owners += [len(names)] * moving.size
        positions += moving.tolist()
        names.append(name)
    constant = objective.linear.constant.intersection(names)
    linear = Linear.dense(tuple(names), constant, pad(np.array(design)), owners, positions)
    formula = substitute(objective.formula, inputs)
    return Objective(formula, linear, columns, power * objective.weights)
