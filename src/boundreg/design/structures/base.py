"""What every covariance structure answers.

A term's effects form a table, levels × columns, with Cov(b[g, i], b[h, j]) = R[g, h] (F Fᵀ)[i, j].
The factor F ties a level's columns together, and R ties the levels together.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar, Self

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.design.columns import Values
from boundreg.design.groups import ONE_GROUP, Grouping, learn_grouping
from boundreg.design.rows import Rows
from boundreg.errors import InputError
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

    def written(self, label: str, columns: tuple[str, ...]) -> str:
        """The term, as a formula has it."""
        parts = ["1" if column == "Intercept" else column for column in columns]
        parts = parts if "1" in parts else ["0", *parts]
        bar = "|" if self.correlated or len(columns) == 1 else "||"
        return f"({' + '.join(parts)} {bar} {label})"

    def sd_names(self, label: str, columns: tuple[str, ...]) -> list[str]:
        return [f"sd({column} | {label})" for column in columns]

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
        yield from zip(self.sd_names(label, columns), sds, strict=False)
        for i, j in combinations(range(len(sds)), 2) if self.correlated else ():
            with np.errstate(invalid="ignore"):
                correlation = (factor[i] * factor[j]).sum(axis=0) / (sds[i] * sds[j])
            yield f"corr({columns[i]}, {columns[j]} | {label})", np.clip(correlation, -1, 1)
