"""The arrays that a formula and a table come down to. Rows run along the last axis."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.design.structures.base import Structure


@dataclass(frozen=True)
class RandomBlock:
    """A random-effect or smooth term. Row i gains `effects[codes[i]] @ values[:, i]`.

    The effects are normal around zero, with the covariance that `structure` describes.
    """

    label: str
    structure: Structure
    columns: tuple[str, ...]
    levels: tuple[str, ...]
    values: Floats
    # Codes from len(levels) up stand for levels that the fit has not seen, one code for each.
    # None where the table has no grouping column.
    codes: Ints | None

    @property
    def has_groups(self) -> bool:
        """False for a smooth, which is one curve for all rows."""
        return self.structure.has_groups

    @property
    def follows_rows(self) -> bool:
        """Whether most rows have an effect to themselves, which only its neighbours hold in check.

        The data then say little of how the variation divides between the effects and the noise.
        """
        return self.structure.root is not None and 2 * len(self.levels) > self.values.shape[1]

    @property
    def sd_names(self) -> list[str]:
        return self.structure.sd_names(self.label, self.columns)

    def without_empty_levels(self) -> "RandomBlock":
        """Levels that depend on each other all stay, as the links between the others."""
        assert self.codes is not None
        if self.structure.root is not None:
            return self
        kept, codes = np.unique(self.codes, return_inverse=True)
        return replace(self, levels=tuple(self.levels[k] for k in kept), codes=codes)

    def take(self, rows: Ints | slice) -> "RandomBlock":
        codes = None if self.codes is None else self.codes[rows]
        return replace(self, values=self.values[:, rows], codes=codes)


@dataclass(frozen=True)
class Predictor:
    """One component's linear predictor: `coefficients @ matrix + offset`, plus its blocks."""

    names: tuple[str, ...]
    matrix: Floats
    # The term of the formula that each column comes from: "grp" for "grp[T.b]".
    terms: tuple[str, ...]
    # The 0/1 columns that add up to one in every row: the intercept, or a factor in its place.
    intercepts: tuple[int, ...]
    offset: Floats | None = None
    blocks: tuple[RandomBlock, ...] = ()
    # The names of the columns that code factors and nothing else.
    indicators: frozenset[str] = frozenset()
    # The formula's columns that the rows cannot estimate, by their place among all of its columns.
    aliased: Mapping[int, str] = field(default_factory=dict)
    # By column's name, what is added to `matrix` in the rows of controls: see controls.py.
    limits: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def limit_matrix(self) -> Floats:
        none = np.zeros(self.matrix.shape[1])
        return np.reshape([self.limits.get(name, none) for name in self.names], self.matrix.shape)

    @property
    def controls(self) -> Flags:
        """Which rows have a dose of 0 under a logarithm."""
        if not self.limits:
            return np.zeros(self.matrix.shape[1], bool)
        return np.asarray((np.abs(self.limit_matrix) > 0).any(axis=0))

    @property
    def all_names(self) -> tuple[str, ...]:
        """With the aliased columns, which `names` and `matrix` leave out."""
        names = list(self.names)
        for place, name in self.aliased.items():
            names.insert(place, name)
        return tuple(names)

    @property
    def is_constant(self) -> bool:
        return self.names == ("Intercept",) and self.offset is None and not self.blocks

    def take(self, rows: Ints | slice) -> "Predictor":
        return replace(
            self,
            matrix=self.matrix[:, rows],
            offset=None if self.offset is None else self.offset[rows],
            blocks=tuple(block.take(rows) for block in self.blocks),
            limits={name: column[rows] for name, column in self.limits.items()},
        )
