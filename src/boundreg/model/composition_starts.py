"""Starts for a composition. As a set they are the same in any order of the categories, so that
the search ends at the same optimum."""

from collections.abc import Iterator

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.families.joint import of_category
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.numerics.evaluate import evaluate_one

_MOST_ROWS = 2_000
_CORRECTIONS = 3


def composition_starts(model: Model, layout: Layout) -> list[Floats]:
    """Working coefficients."""
    rows = np.flatnonzero(model.observed.weights > 0)
    rows = rows[:: -(-rows.size // max(_MOST_ROWS, 5 * layout.coefficients))]
    columns = {name: values[rows] for name, values in model.observed.columns.items()}
    sampling = np.broadcast_to(evaluate_one(model.support.sampling, columns), rows.size)
    shares, first = model.observed.shares[:, rows], model.family.means[0]
    design = layout.linear.design[layout.places[first], rows]
    coefficients, means = _mean_fit(design, shares, sampling)
    residuals = (shares - means) / np.sqrt(means)
    rho = np.square(residuals).sum(axis=0).mean() / (len(shares) - 1) - sampling.mean()
    precision = 1 / np.clip(rho, 0.1 * sampling.mean() + 1e-12, 0.6) - 1
    categories = model.design.response_names

    def start(precision: float, levels: dict[str, float]) -> Floats:
        x = np.zeros(layout.coefficients)
        for category, own in zip(categories[1:], coefficients[1:], strict=True):
            x[layout.places[of_category("mean", category)]] = own - coefficients[0]
        if "dispersion" in model.links:
            levels["dispersion"] = float(model.links["dispersion"].forward(np.array(precision)))
        for name in levels.keys() & layout.places.keys():
            x[layout.places[name]] = _at_level(model, layout, rows, name, levels[name])
        return x

    if not model.family.is_mixture:
        return [start(precision, {})]
    starts, gaps = [], [c.name for c in model.family.components if c.role == "gap"]
    for weights, gap in _mixtures(means, residuals):
        odds = zip(categories[1:], np.log(weights[1:] / weights[0]), strict=True)
        levels = {of_category("mixing", category): own for category, own in odds}
        levels |= dict.fromkeys(gaps, np.log(gap / (1 - gap)))
        # The wider the gaps, the less of the spread is left within the parts.
        starts.append(start(precision / (1 - gap), levels))
    return starts


def basis_of_commonest(model: Model, layout: Layout) -> Floats | None:
    """To the working coefficients, from those with the commonest category as the reference.

    A mixture has many optima. Steps that are damped in these reach the same one in any order.
    """
    ratios = [c for c in model.family.components if c.kind == "log_ratio"]
    if not ratios or not model.family.is_mixture or model.has_blocks:
        return None
    commonest = model.design.response_names[model.observed.shares.mean(axis=1).argmax()]
    basis = np.eye(layout.coefficients)
    for component in ratios:
        # The commonest category's place holds the log ratio of the first category to it.
        if (swapped := layout.places.get(of_category(component.role, commonest))) is not None:
            basis[layout.places[component.name], swapped] = -np.eye(swapped.stop - swapped.start)
    return basis


def _mean_fit(design: Floats, shares: Floats, sampling: Floats) -> tuple[Floats, Floats]:
    """Each category's coefficients, and its fitted shares. Least squares on the logs follows the
    geometric mean, so a few bounded steps of a log-linear model take it towards the mean."""
    floor = 0.02 * shares.mean(axis=1, keepdims=True) + 1e-100
    logs = np.log(np.maximum(shares + 0.5 * sampling, floor))
    ridge = 1e-6 * np.eye(len(design))
    coefficients = np.linalg.solve(design @ design.T + ridge, design @ logs.T).T
    for _ in range(_CORRECTIONS):
        means = _softmax(coefficients @ design)
        gram = (means[:, None] * design) @ design.T + ridge
        steps = np.linalg.solve(gram, ((shares - means) @ design.T)[..., None])[..., 0]
        reach = np.abs(steps @ design).max(axis=1, keepdims=True)
        coefficients = coefficients + steps / np.maximum(reach, 1)
    return coefficients, _softmax(coefficients @ design)


def _softmax(logs: Floats) -> Floats:
    sizes = np.exp(np.maximum(logs - logs.max(axis=0), -200))
    return sizes / sizes.sum(axis=0)


def _mixtures(means: Floats, residuals: Floats) -> Iterator[tuple[Floats, float]]:
    """The parts' weights, and their gap. Narrow gaps open up more surely than wide ones close."""
    count = len(means)
    yield np.ones(count), 0.2
    yield means.mean(axis=1), 0.2
    # Each part as often as its category is the one in excess.
    yield np.bincount(residuals.argmax(axis=0), minlength=count).astype(np.float64) + 1, 0.5
    # Most rows in one part, and a few far from it, which leave its category's share short.
    for main in np.argsort((residuals**3).sum(axis=1))[:2]:
        yield np.where(np.arange(count) == main, 12.0 * (count - 1), 1.0), 0.7


def _at_level(model: Model, layout: Layout, rows: Ints, name: str, level: float) -> Floats:
    """The coefficients that come nearest to giving a component this linear predictor."""
    predictor = model.design.predictors[name]
    if predictor.is_constant:
        return np.array([level])
    wanted = np.full(rows.size, level) - (0 if predictor.offset is None else predictor.offset[rows])
    return np.linalg.lstsq(layout.linear.design[layout.places[name], rows].T, wanted)[0] * 1.0
