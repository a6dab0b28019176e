"""Predictive checks: statistics of the data, beside those of data simulated from the fit."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.analysis.checking import remedies
from boundreg.analysis.checking.recording import Recording
from boundreg.analysis.checking.trends import Trends
from boundreg.analysis.pieces import PIECE, Estimate, over_pieces
from boundreg.analysis.streams import generator
from boundreg.arrays import Flags, Floats, Ints
from boundreg.errors import InputError, fraction
from boundreg.families import Distribution
from boundreg.families.distribution import evaluate_rows
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.threads import slices
from boundreg.progress import each_counted

MOST_COPIES = 10_000_000
# Replicates are as many as this number of simulated responses allows, within limits.
_RESPONSES, _FEWEST, _MOST, _MOST_COMPLETED = 21_000_000, 140, 4_000, 1_000
_BUILT_IN = ("mean", "variance", "zeros", "ones", "minimum", "maximum")
DISPERSION = "dispersion"
# A z-score that chance does not explain.
_CLEAR = 3.0


class Replicates(NamedTuple):
    """A row for each simulated data set, and a column for each statistic.

    `observed` changes from row to row where a statistic reads parameters or unseen responses.
    """

    observed: pd.DataFrame
    replicated: pd.DataFrame


@dataclass(frozen=True)
class _Statistic:
    name: str
    function: Callable[..., Any]
    takes_parameters: bool

    def __call__(self, response: Floats, parameters: Mapping[str, Floats]) -> float:
        # A copy, so that a function which sorts in place does no harm.
        value = self.function(response.copy(), *[parameters] * self.takes_parameters)
        if not isinstance(np.asarray(value).tolist(), Real):
            raise InputError(
                f"The statistic {self.name!r} must return one number, not {type(value).__name__}."
            )
        return float(value)


def check(
    model: Model,
    estimate: Estimate,
    statistics: Any = None,
    seed: int | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    fraction("level", level)
    return tabulate(*_replicate(model, estimate, statistics, seed), level)


def tabulate(replicates: Replicates, advice: Mapping[str, str], level: float) -> pd.DataFrame:
    (observed, replicated), tail = replicates, (1 - level) / 2
    # The same values summed in another order are still a tie.
    tied = np.isclose(replicated, observed, rtol=1e-13, atol=0)
    known = observed.notna() & replicated.notna()
    columns = {
        "observed": observed.mean().where(observed.nunique() != 1, observed.max()),
        "p_value": (((replicated > observed) | tied) & known).sum() / known.sum(),
        "p_at_most": (((replicated < observed) | tied) & known).sum() / known.sum(),
        "replicated": replicated.mean(),
        "lower": replicated.quantile(tail, interpolation="lower"),
        "upper": replicated.quantile(1 - tail, interpolation="higher"),
    }
    table = pd.DataFrame(columns)
    failed = table["p_value"] < 2 * tail
    return table.assign(remedy=[advice.get(n, "") if bad else "" for n, bad in failed.items()])


def replicate_statistics(
    model: Model, estimate: Estimate, statistics: Any = None, seed: int | None = None
) -> Replicates:
    """The values behind `check`, for the same seed."""
    return _replicate(model, estimate, statistics, seed)[0]


def _replicate(
    model: Model, estimate: Estimate, statistics: Any, seed: int | None
) -> tuple[Replicates, dict[str, str]]:
    """With what to do about each check of the residuals, should it fail."""
    own, copies, recording = _own_statistics(statistics), copies_of_rows(model), Recording(model)
    most = _MOST_COMPLETED if recording.needs_completing else _MOST
    count = min(max(_RESPONSES // (copies.size * len(model.family.means) ** 2), _FEWEST), most)
    draws, distribution = estimate.draws, model.distribution
    chosen, trends = np.arange(count) * len(draws) // count, Trends.of(model, draws, copies)
    low, high = model.support.written_range(
        {name: model.observed.columns[name][copies] for name in model.support.inputs}
    )
    data = recording.observed[None, copies]
    errors = [
        share for p, share in zip(distribution.parts, model.membership, strict=True) if p.errors
    ]

    def work(piece: slice) -> Floats:
        points, rng = draws.take(chosen[piece]), generator(model, seed, "check", piece.start)
        inputs = {name: v.T for name, v in points.inputs(model, slice(None)).items()}
        parts = [_of_copies(model, inputs, copies, rows) for rows in slices(copies.size, PIECE)]

        def simulate(source: Distribution) -> Floats:
            return np.hstack([recording.record(source.draw(rng, part)) for part in parts])

        observed, simulated = data, simulate(distribution.regular)
        if recording.needs_completing:
            observed = np.hstack([recording.completed(part, rng) for part in parts])
        formulas = [distribution.regular.mean, distribution.regular.variance, *errors]
        mean, variance, *chances = np.dstack([evaluate_rows(formulas, part) for part in parts])
        # Rows that a draw takes for errors are left out on both sides.
        kept = rng.random(mean.shape) >= chances[0] if chances else np.ones((1, copies.size), bool)
        centre, scale = low + (high - low) * mean, (high - low) * np.sqrt(variance + 1e-300)
        sides = []
        for y in (observed, simulated):
            residuals = np.where(kept, (y - centre) / scale, 0)
            plain = np.broadcast_to(_built_in(y, kept, low, high), (len(points), len(_BUILT_IN)))
            dispersion = np.einsum("sr,sr->s", residuals, residuals) / np.maximum(
                kept.sum(axis=1), 1
            )
            sides.append(np.column_stack([plain, dispersion, trends.sums(residuals)]))
        if not own:
            return np.array(sides)
        simulated = simulate(distribution) if errors else simulated
        return np.dstack([sides, _apply(own, model, points, copies, observed, simulated)])

    pieces = slices(count, PIECE // copies.size)
    # The user's functions need not be safe on threads.
    found = each_counted(work, pieces) if own else over_pieces(work, pieces)
    values = np.concatenate(found, axis=1)
    simple, sums, custom = np.split(values, [len(_BUILT_IN) + 1, values.shape[2] - len(own)], 2)
    columns = dict(zip((*_BUILT_IN, DISPERSION), simple.transpose(2, 0, 1), strict=True))
    advice = {DISPERSION: remedies.for_dispersion(model)}
    for trend, scores in trends.departures(sums, columns[DISPERSION]):
        columns[trend.name], (of_mean, of_spread) = scores.max(axis=0), scores[:, 0].mean(axis=1)
        # A mean that misses also makes the residuals large, so it is mended first.
        bent = of_mean > min(of_spread, _CLEAR)
        advice[trend.name] = remedies.for_mean(trend) if bent else remedies.for_spread(model, trend)
    # A statistic of the user's own takes the place of one of these with its name.
    columns |= {statistic.name: custom[..., j] for j, statistic in enumerate(own)}
    names, stacked = pd.Index(columns, name="statistic"), np.dstack(list(columns.values()))
    return Replicates(*(pd.DataFrame(side, columns=names) for side in stacked)), advice


def copies_of_rows(model: Model) -> Ints:
    """Each row's number, as often as its frequency weight says: every copy is simulated afresh."""
    frequencies, remedy = model.observed.frequencies, "Use residuals(), or fit a sample of them."
    limit = max(MOST_COPIES, model.rows)
    limits.enforce("weighted rows to simulate", int(frequencies.sum()), limit, remedy)
    return np.repeat(np.arange(model.rows), frequencies.astype(np.int64))


def _of_copies(
    model: Model, inputs: Mapping[str, Floats], copies: Ints, piece: slice
) -> dict[str, Floats]:
    rows = piece if copies.size == model.rows else copies[piece]
    return {name: v[:, rows] if v.shape[1] == model.rows else v for name, v in inputs.items()}


def _built_in(y: Floats, kept: Flags, low: float, high: Floats | float) -> Floats:
    """For the kept rows of data sets (sets, rows): (sets, statistics). NaN if none is kept."""
    rows, y = kept.sum(axis=1), np.where(kept, y, np.nan)
    least, most = np.fmin.reduce(y, axis=1), np.fmax.reduce(y, axis=1)
    with np.errstate(invalid="ignore"):
        on_bounds = [np.count_nonzero(y == bound, axis=1) / rows for bound in (low, high)]
        mean = np.where(kept, y, 0).sum(axis=1) / rows
    gaps = np.where(kept, y - mean[:, None], 0)
    variance = np.einsum("sr,sr->s", gaps, gaps) / np.maximum(rows - 1, 1)
    return np.array([mean, variance, *on_bounds, least, most]).T


def _apply(
    own: list[_Statistic], model: Model, points: Points, copies: Ints, *responses: Floats
) -> Floats:
    """(responses, points, statistics)."""
    wanted = any(statistic.takes_parameters for statistic in own)
    parameters = _parameters(model, points) if wanted else {}
    found = np.empty((len(responses), len(points), len(own)))
    for point in range(len(points)):
        given = {name: values[copies, point] for name, values in parameters.items()}
        for side, response in enumerate(responses):
            found[side, point] = [f(response[point % len(response)], given) for f in own]
    return found


def _parameters(model: Model, points: Points) -> dict[str, Floats]:
    """The distribution's named values, and the mean and variance of the response as given."""
    distribution, inputs = model.distribution, points.inputs(model, slice(None))
    formulas = {**distribution.values, "mean": distribution.mean, "variance": distribution.variance}
    found = dict(zip(formulas, evaluate(list(formulas.values()), inputs), strict=True))
    low, high = model.support.written_range(inputs)
    span = high - low
    found |= {"mean": low + span * found["mean"], "variance": span**2 * found["variance"]}
    return found | {
        n: np.broadcast_to(inputs[n], found["mean"].shape) for n in model.support.inputs
    }


def _own_statistics(statistics: Any) -> list[_Statistic]:
    if statistics is None:
        return []
    if not isinstance(statistics, Mapping) or not all(map(callable, statistics.values())):
        raise InputError("statistics must map names to functions, such as {'median': np.median}.")
    if taken := [name for name in statistics if name in _BUILT_IN]:
        raise InputError(
            f"Every check has a statistic named {taken[0]!r}. Give yours another name."
        )
    return [_Statistic(name, f, _takes_parameters(name, f)) for name, f in statistics.items()]


def _takes_parameters(name: str, function: Callable[..., Any]) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some built-in functions, such as max, have none.
        return False
    for arguments in (1, 2):
        try:
            signature.bind(*range(arguments))
        except TypeError:
            continue
        return arguments == 2
    raise InputError(f"The statistic {name!r} must take the response, or it and the parameters.")
