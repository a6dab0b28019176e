"""The curved part of a smooth: a single level, whose columns share one SD."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from boundreg.arrays import Floats
from boundreg.design.structures.base import Structure
from boundreg.records import saved_as


@saved_as("penalised")
@dataclass(frozen=True, eq=False, kw_only=True)
class Penalised(Structure):
    has_groups = False
    without_variance = "The smooth has no curved part"

    @classmethod
    def together(cls, labels: list[str]) -> Self:
        """For the blocks that add up to one smooth."""
        return cls(alternatives=tuple(cls().sd_names(label, ())[0] for label in labels))

    @property
    def name(self) -> str:
        return "smooth"

    def sd_names(self, label: str, columns: tuple[str, ...]) -> list[str]:
        return [f"sd({label})"]

    def basis(self, size: int) -> Floats:
        return np.eye(size)[None]
