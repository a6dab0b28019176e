"""Nanoseconds for each row of one log-likelihood evaluation, on one thread."""

import timeit
from functools import partial

import numba
import numpy as np
from workloads import regression

from boundreg.families import FAMILIES
from boundreg.model.layout import lay_out, row_objective
from boundreg.model.model import build_model
from boundreg.model.specification import specify
from boundreg.model.starts import starting_points
from boundreg.target.objective import Density, Objective
from boundreg.target.term import log_density

ROWS = 10_000


def main(options, folder):
    call = numba.njit(lambda *arguments: log_density(*arguments))
    print("| family | value | with gradient | with Hessian |\n|---|--:|--:|--:|")
    for name in filter(options.only.search, FAMILIES):
        formula, data, arguments = regression(name, ROWS, 3, np.random.default_rng(options.seed))
        model = build_model(specify(formula, **arguments), data)
        layout = lay_out(model.design, model.observed.weights)
        density = Density(
            layout.coefficients, row_objective(model, layout.linear), Objective.nothing()
        )
        x = starting_points(model, layout, resistant=False)[0]
        room = np.empty(x.size), np.empty((x.size, x.size))
        calls = [partial(call, density.terms(order), order, x, *room) for order in range(3)]
        times = [min(timeit.repeat(work, number=10, repeat=5)) / 10 / ROWS * 1e9 for work in calls]
        print(f"| {name} | {' | '.join(f'{time:.0f}' for time in times)} |", flush=True)
