"""Checks the response, trials and weights, and puts them in the form that densities read."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from boundreg.arrays import Flags, Floats
from boundreg.design import Design
from boundreg.design.choices import DECIMALS
from boundreg.design.columns import name_rows
from boundreg.design.precision import onto_bounds
from boundreg.errors import InputError, plural, some
from boundreg.families import Family
from boundreg.families.fractional import no_distribution
from boundreg.model.rounding import Rounding, as_intervals
from boundreg.model.specification import Specification
from boundreg.model.ties import find_grid, find_ties

# Nearer to a bound than this, a float keeps fewer than four digits of its distance from it.
ROUNDING_ZONE = 1e-12
UNDERFLOW_ZONE = 1e-300
# Whole numbers that arithmetic has left this far off, such as 0.07 * 100, are still whole.
WHOLE = 1e-9
MOST_TRIALS = 10**9


@dataclass(frozen=True)
class Observed:
    # By input name: "response" (a count, or on the unit interval) and, where they apply, "upper"
    # and "trials".
    columns: dict[str, Floats]
    # How many rows each row stands for, and its sampling weight, scaled to average one.
    frequencies: Floats
    sampling_weights: Floats | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # Where the intervals in `columns` stand for rounded or tied values.
    rounding: Rounding | None = None

    @property
    def weights(self) -> Floats:
        if self.sampling_weights is None:
            return self.frequencies
        return self.frequencies * self.sampling_weights

    @property
    def censored(self) -> bool:
        return "upper" in self.columns

    @property
    def shares(self) -> Floats:
        """One number from 0 to 1 for each row: a censored row's is the middle of its interval."""
        if self.rounding is not None:
            return self.rounding.written.mean(axis=0)
        response = self.columns["response"]
        if self.censored:
            return (response + self.columns["upper"]) / 2
        return response / self.columns["trials"] if "trials" in self.columns else response

    def ends(self, rows: slice = slice(None)) -> Floats:
        """Each row's interval, (2, rows). An exact value is both of its ends."""
        response = self.columns["response"]
        return np.array([response[rows], self.columns.get("upper", response)[rows]])

    @property
    def written_ends(self) -> Floats:
        """The same, before rounded values became intervals."""
        return self.ends() if self.rounding is None else self.rounding.written

    def rounded(self, ends: Floats, rounding: Rounding | None) -> "Observed":
        return replace(self, columns={"response": ends[0], "upper": ends[1]}, rounding=rounding)


def observe(specification: Specification, family: Family, design: Design) -> Observed:
    frequencies, sampling_weights = _weights(specification, design)
    if family.counts:
        return Observed(_counts(specification, family, design), frequencies, sampling_weights)
    ends = _on_unit_interval(specification, design)
    if not family.has_distribution:
        return Observed(_fractions(design, ends), frequencies, sampling_weights)
    notes: tuple[str, ...] = ()
    if specification.squeeze:
        if len(ends) == 2:
            raise InputError("Intervals may touch the bounds as they are: leave out squeeze.")
        rows = frequencies.sum()
        ends = (ends * (rows - 1) + 0.5) / rows
        notes = (f"The response was squeezed, as asked: (y × {rows - 1:.0f} + 0.5) / {rows:.0f}.",)
    resolution, bounds = specification.resolution, specification.bounds or (0.0, 1.0)
    if not resolution:
        _check_bounds_are_allowed(specification, family, design, ends)
    columns, warnings = _censor_rounded(specification, design, ends)
    _check_variation(design, ends)
    if family.distribution().has_errors:  # Such values are no surprise among outliers.
        notes, warnings = notes + warnings, ()
    observed = Observed(columns, frequencies, sampling_weights, notes, warnings)
    if resolution or (resolution is None and family.is_mixture):
        ends, rounding = as_intervals(
            observed.ends(), frequencies, family, bounds, resolution, heaps=family.is_mixture
        )
        return observed if rounding is None else observed.rounded(ends, rounding)
    return observed


def _refuse(design: Design, column: str, bad: Flags, values: Floats, fault: str, fix: str) -> None:
    if bad.any():
        rows = np.flatnonzero(bad)[:6]
        shown = some(f"row {design.frame.index[row]}: {values[row]:.12g}" for row in rows)
        count = plural(int(bad.sum()), "value")
        if bad[-1] and any("row of totals" in warning for warning in design.warnings):
            fix = f"The last row seems to hold totals: if so, remove it. {fix}"
        raise InputError(f"{column!r} has {count} {fault} ({shown}). {fix}")


def _whole(design: Design, column: str, values: Floats, fix: str) -> Floats:
    rounded = np.rint(values)
    _refuse(design, column, values < 0, values, "below 0", "Correct or remove those rows.")
    fractional = np.abs(values - rounded) > WHOLE
    _refuse(design, column, fractional, values, "with a fraction, not a whole number", fix)
    return rounded


def _weights(specification: Specification, design: Design) -> tuple[Floats, Floats | None]:
    frequencies = np.ones(len(design.frame))
    if (name := specification.frequency_weights) is not None:
        fix = "Frequency weights count repeated rows; for survey weights use sampling_weights."
        frequencies = _whole(design, name, design.numbers["frequency_weights"], fix)
    if (name := specification.sampling_weights) is None:
        return frequencies, None
    weights = design.numbers["sampling_weights"]
    _refuse(design, name, weights < 0, weights, "below 0", "Weights must be 0 or more.")
    return frequencies, weights / np.average(weights, weights=frequencies)


def checked_trials(specification: Specification, family: Family, design: Design) -> Floats:
    name = _trials_label(design)
    trials = _whole(design, name, design.numbers["trials"], "Trials are the n of 'y out of n'.")
    fix = "With so many, model the proportion itself with a family such as 'beta'."
    _refuse(design, name, trials > MOST_TRIALS, trials, f"above {MOST_TRIALS:,}", fix)
    if trials.max() == 1 and len(family.components) > 1:
        raise InputError(
            f"All {plural(len(trials), 'row')} have one trial, so dispersion is not "
            f"identified, nor is any other part of {family.name!r} but its mean. "
            "Use family='binomial', or add up the trials of each unit and give them with trials=."
        )
    return trials


def trials_of(design: Design, table: pd.DataFrame) -> Floats:
    """The trials of new rows, with NaN where a row lacks them."""
    trials = design.encode_trials(table)
    whole = np.rint(np.clip(trials, 0, MOST_TRIALS))
    if (bad := np.abs(trials - whole) > WHOLE).any():
        raise InputError(
            f"{_trials_label(design)!r} must hold whole numbers of trials from 0 to "
            f"{MOST_TRIALS:,}, and does not in {name_rows(table.index, bad)}. Correct those rows."
        )
    return whole


def _trials_label(design: Design) -> str:
    return "trials" if design.trials is None else design.trials.label


def _counts(specification: Specification, family: Family, design: Design) -> dict[str, Floats]:
    name, given, trials = design.response_names[0], design.response[0], design.numbers["trials"]
    if specification.trials is None and _trials_label(design) == "1":
        fix = (
            f"The family {family.name!r} is for counts out of n. Give n with trials= or as "
            "cbind(successes, failures), or choose a family for proportions, such as 'beta'."
        )
        _refuse(design, name, (given != 0) & (given != 1), given, "other than 0 or 1", fix)
    fix = "With trials, give counts, or shares that are a whole number divided by the trials."
    counts = _whole(design, name, given, fix)
    fault, fix = f"above the trials, {_trials_label(design)}", "Check for swapped columns."
    _refuse(design, name, (counts > trials + WHOLE) & (trials >= 0), counts, fault, fix)
    return {"response": counts, "trials": checked_trials(specification, family, design)}


def _on_unit_interval(specification: Specification, design: Design) -> Floats:
    low, high = specification.bounds or (0.0, 1.0)
    ends = design.response
    if specification.bounds and DECIMALS in design.choices:
        ends = onto_bounds(ends, (low, high))
    for name, values in zip(design.response_names, ends, strict=True):
        if (excess := max(low - values.min(), values.max() - high)) <= 0:
            continue
        if excess < 1e-6 * (high - low):
            fix = "That looks like rounding error: round the column, or clip it to its bounds."
        elif specification.bounds:
            fix = "Correct those rows, or the bounds."
        else:
            fix = (
                "Declare the scale with bounds=, such as bounds=(0, 100) for percentages; give "
                "counts with trials= or as cbind(successes, failures); or correct those rows."
            )
        outside = (values < low) | (values > high)
        _refuse(design, name, outside, values, f"outside the bounds {low:g} and {high:g}", fix)
    if len(ends) == 2:
        fault = f"above the upper end in {design.response_names[1]!r}"
        fix = "Write interval(lower, upper), and correct those rows."
        _refuse(design, design.response_names[0], ends[0] > ends[1], ends[0], fault, fix)
    return ends if specification.bounds is None else (ends - low) / (high - low)


def _fractions(design: Design, ends: Floats) -> dict[str, Floats]:
    """For a model of the mean alone, in which a value on or near a bound is like any other."""
    if len(ends) == 2:
        raise no_distribution("interval()", "Give one value for each row.")
    if ends.min() == ends.max():
        raise InputError(
            f"{design.response_names[0]!r} has only one value, so it has no standard errors. "
            "Check the column, or add data."
        )
    return {"response": ends[0]}


def _check_bounds_are_allowed(
    specification: Specification, family: Family, design: Design, ends: Floats
) -> None:
    at = {"zero": ends[-1] == 0, "one": ends[0] == 1}
    met = [name for name, rows in at.items() if rows.any()]
    refused = [name for name in met if not family.allows(float(name == "one"))]
    if not refused:
        return
    if np.logical_or(*at.values()).all():
        _check_variation(design, ends)  # Yes-or-no outcomes need other advice.
    bounds = dict(zip(at, specification.bounds or (0, 1), strict=True))
    step = _step_example(specification, ends[0])
    inner = family.name.removeprefix("zero_inflated_").removeprefix("one_inflated_")
    _refuse(
        design,
        design.response_names[0],
        np.logical_or.reduce([at[name] for name in refused]),
        design.response[0],
        f"of exactly {' or '.join(f'{bounds[name]:g}' for name in refused)}",
        f"The family {family.name!r} cannot produce them. Choose by how they arose. If something "
        "of its own decides whether a row is on the bound at all, use family="
        f"'{'_'.join(met)}_inflated_{inner}'. If they are the far end of the same process as the "
        "other values, as on a slider or where cover runs out, use family='ordered_beta'. "
        f"If they are only rounded, give the step with resolution={step}. If they are "
        "counts out of n, give the counts with trials=. For the mean alone, whatever the cause, "
        "use family='fractional'.",
    )


def _step_example(specification: Specification, y: Floats) -> str:
    """The grid's step, if ties between the bounds show one."""
    low, high = specification.bounds or (0, 1)
    inside = y[(y > 0) & (y < 1)]
    tally = find_ties(inside, np.ones(inside.size))
    grid = tally and find_grid(tally)
    return f"{(high - low) * grid.step:.4g}" if grid else ""


def _censor_rounded(
    specification: Specification, design: Design, ends: Floats
) -> tuple[dict[str, Floats], tuple[str, ...]]:
    """Values at the limit of floating point say only that the response is beyond that limit."""
    floor = ROUNDING_ZONE if (specification.bounds or (0,))[0] else UNDERFLOW_ZONE
    low, high = ends[0], ends[-1]
    columns = {"response": low} | ({"upper": high} if len(ends) == 2 else {})
    if floor <= low.min() and high.max() <= 1 - ROUNDING_ZONE:
        return columns, ()
    near_zero = (low == high) & (low > 0) & (low < floor)
    near_one = (low == high) & (high < 1) & (high > 1 - ROUNDING_ZONE)
    if not (count := int(near_zero.sum() + near_one.sum())):
        return columns, ()
    columns = {
        "response": np.select([near_zero, near_one], [0, 1 - ROUNDING_ZONE], low),
        "upper": np.select([near_zero, near_one], [floor, 1], high),
    }
    rows = some(design.frame.index[near_zero | near_one])
    return columns, (
        f"{design.response_names[0]!r} has {plural(count, 'value')} so near a bound that floating "
        f"point has rounded away the distance (at index {rows}). Such values count as censored: "
        "known only to be that near.",
    )


def _check_variation(design: Design, ends: Floats) -> None:
    inside = (ends[-1] > 0) & (ends[0] < 1)
    name = design.response_names[0]
    if not inside.any():
        raise InputError(
            f"All {plural(len(inside), 'value')} of {name!r} are on a bound. For yes-or-no "
            "outcomes use family='binomial'."
        )
    first = ends[:, inside.argmax(), None]
    if not (inside & (ends != first).any(axis=0)).any():
        raise InputError(
            f"{name!r} has only one value between its bounds, in {plural(int(inside.sum()), 'row')}"
            ", so its spread cannot be estimated. Check the column, or add data."
        )
