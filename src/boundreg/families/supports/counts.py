"""Whole numbers from 0 to each row's trials."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.errors import InputError, plural
from boundreg.families.supports.base import WHOLE, Columns, Demands, Fault, Responses, Support
from boundreg.numerics.expression import variable

TRIALS = variable("trials")
MOST_TRIALS = 10**9


class Counts(Support):
    event = "count"
    likelihood_words = "probabilities of counts"
    inside_words = "without the extra zeros"
    inputs = ("trials",)
    placeholders: ClassVar[Mapping[str, float]] = {"response": 0.0, "trials": 1.0}
    observations: ClassVar[Mapping[str, bool]] = {"observation": True, "count": False}
    is_discrete = True
    dtype = np.int64
    sampling = 1 / TRIALS

    def declared(
        self,
        family: Demands,
        *,
        has_trials: bool,
        bounds: tuple[float, float] | None,
        squeeze: bool,
        resolution: float | None,
    ) -> Self:
        if bounds or squeeze:
            raise InputError("Counts run from 0 to their trials: leave out bounds and squeeze.")
        if resolution:
            raise InputError("Counts are exact, and resolution is for proportions: leave it out.")
        return self

    def faults(self, responses: Responses, family: Demands) -> Iterator[Fault]:
        (name,), (given,), trials = responses.names, responses.values, responses.trials
        assert trials is not None
        if responses.trials_name is None:
            fix = (
                f"The family {family.name!r} is for counts out of n. Give n with trials= or as "
                "cbind(successes, failures), or choose a family for proportions, such as 'beta'."
            )
            other = (given != 0) & (given != 1)
            yield responses.fault("not counts", name, other, given, "other than 0 or 1", fix)
        fix = "With trials, give counts, or shares that are a whole number divided by the trials."
        yield from responses.not_whole(name, given, fix)
        what, fix = f"above the trials, {responses.trials_name}", "Check for swapped columns."
        above = (np.rint(given) > trials + WHOLE) & (trials >= 0)
        yield responses.fault("above trials", name, above, given, what, fix)
        yield from trials_faults(responses, family)

    def columns(self, responses: Responses) -> dict[str, Floats]:
        assert responses.trials is not None
        return {"response": np.rint(responses.values[0]), "trials": np.rint(responses.trials)}

    def contains(self, columns: Columns, masses: Sequence[float]) -> Flags:
        y = columns["response"]
        return (y >= 0) & (y <= columns["trials"]) & (y == np.floor(y))

    def valid_means(self, shares: Floats) -> tuple[Flags, str]:
        return (shares >= 0) & (shares <= 1), "from 0 to 1"

    def examples(self, rng: np.random.Generator, rows: int) -> dict[str, Floats]:
        return {"response": np.arange(float(rows)), "trials": np.full(rows, rows - 1.0)}

    def share_words(self, names: Sequence[str], trials: str | None) -> str:
        if trials is None or trials == "1":
            return names[0]
        if trials.count(" + ") > 1:
            return f"share of {names[0]}"
        return f"{names[0]} / ({trials})" if " + " in trials else f"{names[0]} / {trials}"

    def response_words(self, names: Sequence[str], trials: str | None) -> str:
        return f"{names[0]} out of {trials}"

    def top(self, columns: Columns) -> Floats:
        return columns["trials"]

    def around(self, shares: Floats, columns: Columns) -> list[Floats]:
        counts = np.rint(shares * columns["trials"])
        return [counts, counts - 1]

    def may_be_certain(self, columns: Columns) -> Flags:
        return (columns["response"] == 0) | (columns["response"] == columns["trials"])

    def shrunk(self, shares: Floats, columns: Columns) -> tuple[Floats, Floats]:
        trials = columns["trials"]
        return (shares * trials + 0.5) / (trials + 1), 1 / trials


def trials_faults(
    responses: Responses, family: Demands, simplest: str = "binomial"
) -> Iterator[Fault]:
    name, trials = responses.trials_name or "trials", responses.trials
    assert trials is not None
    yield from responses.not_whole(name, trials, "Trials are the n of 'y out of n'.")
    fix = "With so many, model the proportion itself with a family such as 'beta'."
    many = trials > MOST_TRIALS
    yield responses.fault("not counts", name, many, trials, f"above {MOST_TRIALS:,}", fix)
    only_means = all(own.startswith(("mean", "floor", "ceiling")) for own in family.names)
    yield Fault(
        "single trials",
        np.asarray(~(trials > 1 + WHOLE).any(axis=-1) & (not only_means)),
        lambda: (
            f"All {plural(len(trials), 'row')} have one trial, so dispersion is not "
            f"identified, nor is any other part of {family.name!r} but its mean. "
            f"Use family={simplest!r}, or add up the trials of each unit and fit those sums."
        ),
    )
