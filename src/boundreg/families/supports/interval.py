"""Shares between two bounds: exact, rounded, or known only to lie in an interval."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.errors import InputError, plural, some
from boundreg.families.supports.base import Columns, Demands, Fault, Responses, Support
from boundreg.families.supports.observed import Observed
from boundreg.families.supports.rounding import as_intervals
from boundreg.families.supports.ties import find_grid, find_ties

# Nearer to a bound than this, a float keeps fewer than four digits of its distance from it.
ROUNDING_ZONE = 1e-12
UNDERFLOW_ZONE = 1e-300


@dataclass(frozen=True)
class Interval(Support):
    """A response is on a bound only where the family has a mass there, or by rounding."""

    scale: tuple[float, float] | None = None
    squeeze: bool = False
    resolution: float | None = None

    event = "share"
    likelihood_words = "densities of proportions"
    inside_words = "between the bounds"
    placeholders: ClassVar[Mapping[str, float]] = {"response": 0.5}

    def declared(
        self,
        family: Demands,
        *,
        has_trials: bool,
        bounds: tuple[float, float] | None,
        squeeze: bool,
        resolution: float | None,
    ) -> Self:
        if has_trials:
            raise InputError(
                f"The family {family.name!r} is for proportions, and takes no trials. For counts "
                "out of n, choose one such as 'binomial', 'beta_binomial' or "
                "'flexible_beta_binomial'."
            )
        if squeeze and resolution:
            raise InputError("With resolution, a value on a bound needs no squeeze: leave it out.")
        if squeeze and not self._refused_bounds(family):
            raise InputError(f"The family {family.name!r} models both bounds: leave out squeeze.")
        low, high = bounds or (0, 1)
        if resolution and resolution > (high - low) / 2:
            raise InputError(
                f"resolution={resolution:g} is over half of the scale, {low:g} to {high:g}. "
                "Give the step in the response's own units, and the scale with bounds=."
            )
        return replace(self, scale=bounds, squeeze=squeeze, resolution=resolution)

    def faults(self, responses: Responses, family: Demands) -> Iterator[Fault]:
        yield from self._range_faults(responses)
        if self.squeeze and len(responses.values) == 2:
            raise InputError("Intervals may touch the bounds as they are: leave out squeeze.")
        ends = self._ends(responses)
        inside = responses.present & (ends[-1] > 0) & (ends[0] < 1)
        # Yes-or-no outcomes need other advice than a few values on a bound.
        yield Fault(
            "on a bound" if self._refused_bounds(family) and not self.resolution else "no spread",
            ~inside.any(axis=-1),
            lambda: (
                f"All {plural(len(inside), 'value')} of {responses.names[0]!r} are on a bound. "
                "For yes-or-no outcomes use family='binomial'."
            ),
        )
        if not self.resolution and not inside.all():
            yield self._bound_fault(responses, family, ends)
        yield Fault(
            "no spread",
            _are_alike(ends, inside),
            lambda: (
                f"{responses.names[0]!r} has only one value between its bounds, in "
                f"{plural(int(inside.sum()), 'row')}, so its spread cannot be estimated. Check "
                "the column, or add data."
            ),
        )

    def columns(self, responses: Responses) -> dict[str, Floats]:
        return dict(zip(("response", "upper"), self._ends(responses), strict=False))

    def observe(self, responses: Responses, family: Demands) -> Observed:
        observed = self._censored_near_bounds(super().observe(responses, family), responses)
        if self.squeeze:
            rows = responses.frequencies.sum()
            note = f"The response was squeezed, as asked: (y × {rows - 1:.0f} + 0.5) / {rows:.0f}."
            observed = replace(observed, notes=(note,))
        if family.has_errors:  # Such values are no surprise among outliers.
            observed = replace(observed, notes=observed.notes + observed.warnings, warnings=())
        if not (self.resolution or (self.may_be_rounded and family.is_mixture)):
            return observed
        ends, rounding = as_intervals(
            observed.ends(),
            observed.frequencies,
            family.masses,
            self.bounds,
            self.resolution,
            heaps=family.is_mixture,
        )
        return observed if rounding is None else observed.rounded(ends, rounding)

    def contains(self, columns: Columns, masses: Sequence[float]) -> Flags:
        return self.is_inside(columns) | np.isin(columns["response"], masses)

    def examples(self, rng: np.random.Generator, rows: int) -> dict[str, Floats]:
        return {"response": rng.uniform(0.05, 0.95, rows)}

    @property
    def bounds(self) -> tuple[float, float]:
        return self.scale or (0.0, 1.0)

    def as_written(self, responses: Floats) -> Floats:
        """A value between the bounds stays between them, however it is rounded."""
        low, high = self.bounds
        written = low + (high - low) * responses
        inside = np.clip(written, np.nextafter(low, high), np.nextafter(high, low))
        return np.where(responses <= 0, low, np.where(responses >= 1, high, inside))

    def unsqueezed(self, responses: Floats, rows: float) -> Floats:
        return (responses * rows - 0.5) / (rows - 1) if self.squeeze else responses

    @property
    def may_be_rounded(self) -> bool:
        return self.resolution is None

    def has_probability(self, columns: Columns) -> Flags:
        return (columns["response"] == 0) | (columns["response"] == 1)

    def is_inside(self, columns: Columns) -> Flags:
        return (columns.get("upper", columns["response"]) > 0) & (columns["response"] < 1)

    def may_be_censored(self, columns: Columns) -> Flags:
        y = columns["response"]
        exact = (y == columns.get("upper", y)) & (y > 0) & (y < 1)
        return exact & ((y < self._nearest_to_zero) | (y > 1 - ROUNDING_ZONE))

    @property
    def _nearest_to_zero(self) -> float:
        return ROUNDING_ZONE if self.bounds[0] else UNDERFLOW_ZONE

    def _refused_bounds(self, family: Demands) -> list[float]:
        return [bound for bound in (0.0, 1.0) if bound not in family.masses]

    def _written(self, responses: Responses) -> Floats:
        values = responses.values
        return responses.onto_bounds(values, self.scale) if self.scale else values

    def _ends(self, responses: Responses) -> Floats:
        ends, (low, high) = self._written(responses), self.bounds
        if self.scale:
            ends = (ends - low) / (high - low)
        if self.squeeze:
            rows = (responses.frequencies * responses.present).sum(axis=-1, keepdims=True)
            ends = (ends * (rows - 1) + 0.5) / rows
        return ends if responses.present.all() else np.where(responses.present, ends, 0.5)

    def _range_faults(self, responses: Responses) -> Iterator[Fault]:
        ends, (low, high) = self._written(responses), self.bounds
        for name, values in zip(responses.names, ends, strict=True):
            if not (excess := max(low - values.min(), values.max() - high)) > 0:
                continue
            if excess < 1e-6 * (high - low):
                fix = "That looks like rounding error: round the column, or clip it to its bounds."
            elif self.scale:
                fix = "Correct those rows, or the bounds."
            else:
                fix = (
                    "Declare the scale with bounds=, such as bounds=(0, 100) for percentages; give "
                    "counts with trials= or as cbind(successes, failures); or correct those rows."
                )
            outside = responses.present & ((values < low) | (values > high))
            what = f"outside the bounds {low:g} and {high:g}"
            yield responses.fault("outside bounds", name, outside, values, what, fix)
        if len(ends) == 2:
            first, what = responses.names[0], f"above the upper end in {responses.names[1]!r}"
            fix = "Write interval(lower, upper), and correct those rows."
            yield responses.fault("outside bounds", first, ends[0] > ends[1], ends[0], what, fix)

    def _bound_fault(self, responses: Responses, family: Demands, ends: Floats) -> Fault:
        on = {0.0: ends[-1] == 0, 1.0: ends[0] == 1}
        refused = [bound for bound in self._refused_bounds(family) if on[bound].any()]
        bad = np.logical_or.reduce([np.zeros(ends.shape[1:], bool), *(on[at] for at in refused)])

        def explain() -> str:
            met = "_".join(name for name, at in (("zero", 0.0), ("one", 1.0)) if on[at].any())
            inner = family.name.removeprefix("zero_inflated_").removeprefix("one_inflated_")
            what = f"of exactly {' or '.join(f'{self.bounds[int(at)]:g}' for at in refused)}"
            fix = (
                f"The family {family.name!r} cannot produce them. Choose by how they arose. If "
                "something of its own decides whether a row is on the bound at all, use family="
                f"'{met}_inflated_{inner}'. If they are the far end of the same process as the "
                "other values, as on a slider or where cover runs out, use family='ordered_beta'. "
                "If they are only rounded, give the step with resolution="
                f"{self._step_example(ends[0])}. If they are counts out of n, give the counts with "
                "trials=. For the mean alone, whatever the cause, use family='fractional'."
            )
            name, values = responses.names[0], responses.values[0]
            return responses.fault("on a bound", name, bad, values, what, fix).explain()

        return Fault("on a bound", bad.any(axis=-1), explain)

    def _step_example(self, y: Floats) -> str:
        """The grid's step, if ties between the bounds show one."""
        inside = y[(y > 0) & (y < 1)]
        tally = find_ties(inside, np.ones(inside.size))
        grid = tally and find_grid(tally)
        return f"{(self.bounds[1] - self.bounds[0]) * grid.step:.4g}" if grid else ""

    def _censored_near_bounds(self, observed: Observed, responses: Responses) -> Observed:
        """Values at the limit of floating point say only that the response is beyond that limit."""
        low, floor = observed.columns["response"], self._nearest_to_zero
        if floor <= low.min() and low.max() <= 1 - ROUNDING_ZONE:
            return observed
        if not (near := self.may_be_censored(observed.columns)).any():
            return observed
        sides = [near & (low < floor), near]
        columns = {
            "response": np.select(sides, [0, 1 - ROUNDING_ZONE], low),
            "upper": np.select(sides, [floor, 1], observed.ends()[1]),
        }
        warning = (
            f"{responses.names[0]!r} has {plural(int(near.sum()), 'value')} so near a bound that "
            f"floating point has rounded away the distance (at index {some(responses.index[near])}"
            "). Such values count as censored: known only to be that near."
        )
        return replace(observed, columns=columns, warnings=(warning,))


class ClosedInterval(Interval):
    """For a model of the mean alone, in which a value on or near a bound is like any other."""

    def faults(self, responses: Responses, family: Demands) -> Iterator[Fault]:
        yield from self._range_faults(responses)
        if len(responses.values) == 2:
            raise InputError(
                f"The family {family.name!r} models only the mean, so it has no distribution or "
                "likelihood for interval(). Give one value for each row, or fit a family such as "
                "'ordered_beta'."
            )
        yield Fault(
            "no spread",
            _are_alike(responses.values, responses.present),
            lambda: (
                f"{responses.names[0]!r} has only one value, so it has no standard errors. "
                "Check the column, or add data."
            ),
        )

    def observe(self, responses: Responses, family: Demands) -> Observed:
        return Support.observe(self, responses, family)

    @property
    def may_be_rounded(self) -> bool:
        return False

    def may_be_censored(self, columns: Columns) -> Flags:
        return Support.may_be_censored(self, columns)

    def _refused_bounds(self, family: Demands) -> list[float]:
        return []


def _are_alike(ends: Floats, among: Flags) -> Flags:
    """For each response, whether these of its rows all have the same ends."""
    among = np.broadcast_to(among, ends.shape[1:])
    first = np.take_along_axis(ends, among.argmax(axis=-1)[None, ..., None], axis=-1)
    return np.asarray(~(among & (ends != first).any(axis=0)).any(axis=-1))
