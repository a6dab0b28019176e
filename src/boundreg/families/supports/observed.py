"""Responses and weights in the form that densities read."""

from dataclasses import dataclass, replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.families.supports.rounding import Rounding
from boundreg.records import saved_as


@saved_as("observed")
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
