"""(terms | group): each level of a grouping has effects of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from boundreg.arrays import Ints
from boundreg.design.columns import Values
from boundreg.design.groups import Grouping, learn_grouping
from boundreg.design.structures.base import Structure
from boundreg.records import saved_as


@saved_as("independent groups")
@dataclass(frozen=True, eq=False)
class Grouped(Structure):
    grouping: Grouping

    @classmethod
    def learn(
        cls, names: tuple[str, ...], columns: Mapping[str, Values], *, correlated: bool
    ) -> tuple[Self, Ints]:
        """The structure of the training rows, and each row's level."""
        grouping, codes = learn_grouping(names, columns)
        return cls(grouping, correlated=correlated), codes

    @property
    def label(self) -> str:
        return self.grouping.label

    @property
    def levels(self) -> tuple[str, ...]:
        return self.grouping.levels

    def locate(self, columns: Mapping[str, Values]) -> tuple[Self, Ints | None]:
        """The structure with the levels of new rows added, and each row's level."""
        return self, self.grouping.codes(columns)
