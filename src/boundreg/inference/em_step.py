"""One step of EM, to bring a start near enough for Newton's steps.

A start without the effects counts their variance as the rows' own. From there the log-likelihood
is far from a parabola, and Newton's step overshoots to where modes are slow to find.
"""

from dataclasses import replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.laplace import LaplaceApproximation
from boundreg.inference.modes import for_a_search
from boundreg.inference.newton import maximise
from boundreg.numerics.expression import substitute, variable
from boundreg.target.objective import Density, Objective


def em_step(laplace: LaplaceApproximation, x: Floats) -> Floats:
    """`x` itself, unless the step leads higher."""
    value, gradient = laplace(x)
    if not np.isfinite(value):
        return x
    objective, moved, size = laplace.objective, x.copy(), laplace.blocks[0].dependence.start
    names, shifts = objective.linear.names, laplace.system.shifts(laplace.effects)
    columns = {f"{names[k]} effects": shift for k, shift in shifts.items()}
    inputs = {names[k]: variable(names[k]) + variable(f"{names[k]} effects") for k in shifts}
    given = replace(
        objective,
        formula=substitute(objective.formula, inputs),
        columns={**objective.columns, **columns},
    )
    sample = for_a_search(Density(size, given, Objective.nothing()))
    # The mean's coefficients were fitted to all rows, and the effects have made up for their error.
    spread = objective.linear.owners > 0
    moved[:size][spread] = maximise(sample, x[:size], 0.1, 10).x[spread]
    for block in laplace.blocks:
        # The standard effects' expected square, by Fisher's identity.
        own, count = block.parameters, block.levels * len(block.values)
        moved[own] *= max(1 + float(x[own] @ gradient[own]) / count, 0.1) ** 0.5
    return moved if laplace(moved)[0] > value else x
