"""What every covariance structure answers.

A term's effects form a table, levels × columns, with Cov(b[g, i], b[h, j]) = R[g, h] (F Fᵀ)[i, j].
The factor F ties a level's columns together, and R ties the levels together.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.design.columns import Values
from boundreg.design.groups import ONE_GROUP, Grouping, learn_grouping
from boundreg.design.rows import Rows
from boundreg.errors import InputError
from boundreg.numerics.precision_root import PrecisionRoot
from boundreg.records import saved_as


@saved_as("independent groups")
@dataclass(frozen=True, eq=False, kw_only=True)
class Structure:
    """(terms | group): independent levels, and an SD for each column. Others override that."""

    # Whether a prediction may ask about a known, a new or a typical level.
    has_groups: ClassVar[bool] = True
    # What an SD of zero means.
    without_variance: ClassVar[str] = "The groups differ no more than chance allows"

    grouping: Grouping = ONE_GROUP
    # Whether F has entries below its diagonal.
    correlated: bool = False
    # SDs in the same component, any one of which may carry this term's variation in its place.
    alternatives: tuple[str, ...] = ()

    @staticmethod
    def read_call(columns: list[str | None]) -> tuple[str, ...]:
        """For one written as name(terms | group): the columns that divide a group into levels.

        `columns` has each term's column, or None. A ValueError says what to write instead.
        """
        raise NotImplementedError

    @classmethod
    def learn(cls, names: tuple[str, ...], rows: Rows, *, correlated: bool) -> tuple[Self, Ints]:
        """The structure of the training rows by these columns, and each row's level."""
        grouping, codes = learn_grouping(names, rows.columns)
        if len(grouping.levels) < 2:
            raise InputError(
                f"The grouping {grouping.label!r} has only one level in the rows used "
                f"({grouping.levels[0]!r}), and a random effect needs two or more. Remove the term."
            )
        return cls(grouping=grouping, correlated=correlated), codes

    def locate(self, columns: Mapping[str, Values]) -> tuple[Self, Ints | None]:
        """The structure with any levels that new rows bring, and each row's level."""
        return self, self.grouping.codes(columns)

    def unknown_groups(self, codes: Ints) -> Ints:
        """For each level, a number for its group if the fit says nothing of that, or else -1."""
        return np.where(codes < len(self.levels), -1, codes)

    @property
    def label(self) -> str:
        return self.grouping.label

    @property
    def levels(self) -> tuple[str, ...]:
        return self.grouping.levels

    @property
    def name(self) -> str:
        return "correlated" if self.correlated else "independent"

    @property
    def words(self) -> str:
        """For a summary: how the levels are tied together."""
        return ""

    @property
    def dependence_prior(self) -> str:
        """For a summary: the prior of what `dependence_names` lists."""
        return ""

    def written(self, label: str, columns: tuple[str, ...]) -> str:
        """The term, as a formula has it."""
        parts = ["1" if column == "Intercept" else column for column in columns]
        parts = parts if "1" in parts else ["0", *parts]
        bar = "|" if self.correlated or len(columns) == 1 else "||"
        return f"({' + '.join(parts)} {bar} {label})"

    def sd_names(self, label: str, columns: tuple[str, ...]) -> list[str]:
        return [f"sd({column} | {label})" for column in columns]

    def dependence_names(self) -> list[str]:
        """The names in `spreads` of the parameters of `root`."""
        return []

    @property
    def unit(self) -> float:
        """The SD of a typical level's effect, where the SD that is reported is 1."""
        return 1.0

    def basis(self, size: int) -> Floats:
        """F is the sum of these matrices, each times a parameter."""
        rows, columns = np.tril_indices(size) if self.correlated else np.diag_indices(size)
        basis = np.zeros((len(rows), size, size))
        basis[np.arange(len(rows)), rows, columns] = 1
        return basis

    def spreads(
        self, label: str, columns: tuple[str, ...], factor: Floats, dependence: Floats | None
    ) -> Iterator[tuple[str, Floats]]:
        """The SDs and correlations by name, from F and R's parameters at each point."""
        sds = np.sqrt(np.square(factor).sum(axis=1))
        yield from zip(self.sd_names(label, columns), sds / self.unit, strict=False)
        for i, j in combinations(range(len(sds)), 2) if self.correlated else ():
            with np.errstate(invalid="ignore"):
                correlation = (factor[i] * factor[j]).sum(axis=0) / (sds[i] * sds[j])
            yield f"corr({columns[i]}, {columns[j]} | {label})", np.clip(correlation, -1, 1)

    def shortage(self, columns: tuple[str, ...]) -> str:
        """Why the effects cannot be told from the rows' own noise, and the remedy."""
        if len(columns) == 1:
            return f"each {self.label!r} has one row. Remove the term"
        return f"each {self.label!r} has too few rows for {len(columns)} effects. Remove a slope"

    def includes(self, other: "Structure") -> bool:
        """Whether another's R, on the same levels, is a case of this one's."""
        return other.root is None

    @property
    def root(self) -> PrecisionRoot | None:
        """The root of R⁻¹ among the fitted levels; None if they are independent."""
        return None

    def level_patterns(self) -> list[Any]:
        """With a `root`: R and its slopes along the parameters, in full or for near levels."""
        return []

    def forecast(
        self, codes: Ints, effects: Floats, dependence: Floats | None
    ) -> tuple[Floats, Floats]:
        """For new levels, given the fitted ones' `effects`: the means, (levels, columns, points),
        and the multiples of F Fᵀ that are their covariances, (levels, points or 1)."""
        return np.zeros((len(codes), 1, 1)), np.ones((len(codes), 1))

    def draw(
        self, codes: Ints, noise: Floats, effects: Floats | None, dependence: Floats | None
    ) -> Floats:
        """The effects of distinct levels, jointly, from independent `noise` of covariance F Fᵀ.

        They are new levels given the fitted ones' `effects` or, without those, any levels afresh.
        """
        return noise
