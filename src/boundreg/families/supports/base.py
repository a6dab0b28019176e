"""What the rest of the package may ask of a kind of response.

`columns` are what densities read, by name, with rows along the last axis: a response from 0 to its
`top`, and the support's other `inputs`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.errors import InputError, plural, some
from boundreg.families.supports.observed import Observed
from boundreg.numerics.expression import ZERO, Expression

Columns = Mapping[str, Floats]
# Whole numbers that arithmetic has left this far off, such as 0.07 * 100, are still whole.
WHOLE = 1e-9


class Demands(Protocol):
    """What a support needs to know of the family."""

    @property
    def name(self) -> str: ...
    @property
    def names(self) -> tuple[str, ...]: ...
    @property
    def masses(self) -> tuple[float, ...]: ...
    @property
    def is_mixture(self) -> bool: ...
    @property
    def has_errors(self) -> bool: ...


class Fault(NamedTuple):
    """A rule that responses must keep, applied to one response or to many."""

    kind: str
    # For each response, whether it breaks the rule.
    found: Flags
    # The cause and the remedy, for a single response.
    explain: Callable[[], str]


@dataclass(frozen=True)
class Responses:
    """As the user gave them. Many responses have an axis before that of the rows."""

    # One for each name: a value, the two ends of an interval, or a composition's parts.
    values: Floats
    names: tuple[str, ...]
    frequencies: Floats
    trials: Floats | None = None
    # None where the user stated no trials.
    trials_name: str | None = "trials"
    index: Any = ()
    # Cells that are not present hold the support's placeholders.
    present: Flags = field(default_factory=lambda: np.ones((), bool))
    ends_with_totals: bool = False
    # The scale's bounds, in the precision in which the values were written.
    onto_bounds: Callable[[Floats, tuple[float, float]], Floats] = lambda values, _: values

    def fault(self, kind: str, name: str, bad: Flags, values: Floats, what: str, fix: str) -> Fault:
        """Of single cells, which the message lists."""

        def explain() -> str:
            shown = some(f"row {self.index[r]}: {values[r]:.12g}" for r in np.flatnonzero(bad)[:6])
            totals = ""
            if bad[-1] and self.ends_with_totals:
                totals = "The last row seems to hold totals: if so, remove it. "
            return f"{name!r} has {plural(int(bad.sum()), 'value')} {what} ({shown}). {totals}{fix}"

        return Fault(kind, np.asarray(bad.any(axis=-1)), explain)

    def not_whole(self, name: str, values: Floats, fix: str) -> Iterator[Fault]:
        remedy = "Correct or remove those rows."
        yield self.fault("not counts", name, values < 0, values, "below 0", remedy)
        broken = np.abs(values - np.rint(values)) > WHOLE
        what = "with a fraction, not a whole number"
        yield self.fault("not counts", name, broken, values, what, fix)


def refuse(faults: Iterable[Fault]) -> None:
    """Raise the first that a single response has."""
    for fault in faults:
        if fault.found:
            raise InputError(fault.explain())


@dataclass(frozen=True)
class Support:
    """A family has one, and a model has the same with its declared units."""

    # What the left side of a formula holds.
    event: ClassVar[Literal["share", "count", "shares", "counts"]]
    # What a log-likelihood is made of, and the responses that a mass at a bound leaves, in words.
    likelihood_words: ClassVar[str]
    inside_words: ClassVar[str] = ""
    # The kind of family to try where some rows lie far out.
    sturdier_words: ClassVar[str] = "robust"
    # What densities read of a row, beside its response and linear predictors.
    inputs: ClassVar[tuple[str, ...]] = ()
    # Valid cells, for rows that have no weight.
    placeholders: ClassVar[Mapping[str, float]] = {}
    # The kinds of prediction of a new response, and whether each is divided by `top`.
    observations: ClassVar[Mapping[str, bool]] = {"observation": True}
    is_discrete: ClassVar[bool] = False
    dtype: ClassVar[type] = np.float64
    # One over the number of trials: what sampling adds to a share's variance, over μ (1 − μ).
    sampling: ClassVar[Expression] = ZERO

    # Validation

    def declared(
        self,
        family: Demands,
        *,
        has_trials: bool,
        bounds: tuple[float, float] | None,
        squeeze: bool,
        resolution: float | None,
    ) -> Self:
        """With the arguments of `fit` that describe the response, if they suit it."""
        raise NotImplementedError

    def faults(self, responses: Responses, family: Demands) -> Iterator[Fault]:
        """In the order in which to tell them."""
        raise NotImplementedError

    def columns(self, responses: Responses) -> dict[str, Floats]:
        """Of responses without faults, each taken as written."""
        raise NotImplementedError

    def observe(self, responses: Responses, family: Demands) -> Observed:
        """A single response as it is fitted."""
        refuse(self.faults(responses, family))
        return Observed(self.columns(responses), responses.frequencies)

    def named(self, responses: Floats) -> dict[str, Floats]:
        """A family's draws, as the columns that its density reads."""
        return {"response": responses}

    def margin_columns(self, columns: Columns, category: int) -> dict[str, Floats]:
        """What the density of one category reads."""
        raise NotImplementedError

    def contains(self, columns: Columns, masses: Sequence[float]) -> Flags:
        """Which responses a family with these masses can produce."""
        raise NotImplementedError

    def valid_means(self, shares: Floats) -> tuple[Flags, str]:
        """Which means a distribution can have, and the rule in words."""
        return (shares > 0) & (shares < 1), "strictly between 0 and 1"

    def examples(self, rng: np.random.Generator, rows: int) -> dict[str, Floats]:
        """Ordinary columns, on which to compare densities."""
        raise NotImplementedError

    # Words, from the names in the formula

    def share_words(self, names: Sequence[str], trials: str | None) -> str:
        """What a mean is the mean of."""
        return " to ".join(names)

    def response_words(self, names: Sequence[str], trials: str | None) -> str:
        what = names[0] if len(names) == 1 else f"known to lie between {names[0]} and {names[1]}"
        return f"{what}, on a scale from {self.bounds[0]:g} to {self.bounds[1]:g}"

    # Units

    @property
    def bounds(self) -> tuple[float, float]:
        """What shares of 0 and 1 are reported as."""
        return 0.0, 1.0

    def top(self, columns: Columns) -> Floats | float:
        """The largest response that each row can have."""
        return 1.0

    def in_declared_units(self, shares: Floats) -> Floats:
        low, high = self.bounds
        # Rounding must not move a bound.
        return np.where(shares == 1, high, low + (high - low) * shares)

    def written_range(self, columns: Columns) -> tuple[float, Floats | float]:
        """The least and the largest response, as the user writes them."""
        return self.bounds[0], self.bounds[1] * self.top(columns)

    def as_written(self, responses: Floats) -> Floats:
        """From a density's units to those of the user's table."""
        return responses

    def around(self, shares: Floats, columns: Columns) -> list[Floats]:
        """Responses whose CDFs average to the middle of the jump at these shares."""
        return [np.minimum(shares, np.nextafter(1, 0))]

    def unsqueezed(self, responses: Floats, rows: float) -> Floats:
        return responses

    @property
    def may_be_rounded(self) -> bool:
        """Whether responses could have been rounded without the user saying so."""
        return False

    # What single rows say

    def has_probability(self, columns: Columns) -> Flags:
        """Which exact responses have a probability, rather than a density without limit."""
        return np.ones(np.shape(columns["response"]), bool)

    def is_inside(self, columns: Columns) -> Flags:
        """Which rows speak to the mean and the dispersion, rather than to a mass."""
        return np.ones(np.shape(columns["response"]), bool)

    def may_be_certain(self, columns: Columns) -> Flags:
        """Which rows an extreme mean alone could make certain."""
        return np.zeros(np.shape(columns["response"]), bool)

    def may_be_censored(self, columns: Columns) -> Flags:
        """Which responses floating point has all but rounded to a bound."""
        return np.zeros(np.shape(columns["response"]), bool)

    # Starts

    def shrunk(self, shares: Floats, columns: Columns) -> tuple[Floats, Floats]:
        """Shares on which a link can be taken, and the value of `sampling` for each."""
        return shares, np.zeros(shares.shape)
