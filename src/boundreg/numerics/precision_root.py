"""A sparse root of a precision matrix, whose entries are a formula of a few parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.numerics.derivatives import gradient
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.expression import ONE, Expression


@dataclass(frozen=True, eq=False)
class PrecisionRoot:
    """A lower-triangular T with the precision Q = Tᵀ T, so that T w is standard normal.

    Row g says that w[g], given those before it, has the mean −Σ T[g, h] w[h] / T[g, g] and the SD
    1 / T[g, g]. Entry k is `weights[k]` times `formula`, evaluated for the case `cases[k]`.
    """

    # Where each row's entries start, and their columns in ascending order.
    starts: Ints
    columns: Ints
    weights: Floats
    cases: Ints
    formula: Expression = ONE
    # The formula's inputs: a value for each case, and the parameters. Each parameter is the logit
    # of a place in a range, over which its prior is uniform.
    inputs: Mapping[str, Floats] = field(default_factory=dict)
    parameters: tuple[str, ...] = ()
    # Where a search may start, the likeliest first: (guesses, parameters).
    guesses: Floats = field(default_factory=lambda: np.empty((1, 0)))

    @property
    def size(self) -> int:
        return self.starts.size - 1

    @cached_property
    def rows(self) -> Ints:
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    @property
    def is_chain(self) -> bool:
        """Whether each element depends on none but the one before."""
        return bool((self.rows - self.columns <= 1).all())

    def among(self, kept: Flags) -> "PrecisionRoot":
        """Some rows and columns of T. That is their own root if they depend on no others."""
        entries = kept[self.rows] & kept[self.columns]
        counts = np.bincount(self.rows[entries], minlength=self.size)[kept]
        return replace(
            self,
            starts=np.append(0, counts.cumsum()),
            columns=(kept.cumsum() - 1)[self.columns[entries]],
            weights=self.weights[entries],
            cases=self.cases[entries],
        )

    @cached_property
    def _formulas(self) -> list[Expression]:
        return [self.formula, *gradient(self.formula, self.parameters)]

    def entries(self, parameters: Floats) -> Floats:
        """T's entries, and then their derivatives along each parameter."""
        inputs = {"cases": np.zeros(1), **self.inputs}
        inputs |= dict(zip(self.parameters, parameters, strict=True))
        values = evaluate(self._formulas, inputs)
        return self.weights * values.take(self.cases, axis=1)

    def given_others(self, g: int, parameters: Floats, w: Floats) -> tuple[Floats, Floats]:
        """How far w[g] is from its mean given the others, (Q w)[g] / Q[g, g]; and Q[g, g].

        `parameters` are (parameters, points), and `w` is (size, columns, points).
        """
        own = np.flatnonzero(self.columns == g)
        used = np.flatnonzero(np.isin(self.rows, self.rows[own]))
        inputs = {name: values[self.cases[used], None] for name, values in self.inputs.items()}
        inputs |= {"cases": np.zeros((1, 1))} | dict(zip(self.parameters, parameters, strict=True))
        entries = self.weights[used, None] * evaluate([self.formula], inputs)[0]
        partners = np.searchsorted(used, own[np.searchsorted(self.rows[own], self.rows[used])])
        near, places = np.unique(self.columns[used], return_inverse=True)
        row = np.zeros((near.size, entries.shape[1]))
        np.add.at(row, places, entries * entries[partners])
        diagonal = row[np.searchsorted(near, g)]
        return (row[:, None] * w[near]).sum(axis=0) / diagonal, diagonal

    def matrix(self, parameters: Floats, along: int | None = None) -> Any:
        """T as a sparse array, or its derivative along a parameter."""
        from scipy import sparse

        entries = self.entries(parameters)[0 if along is None else 1 + along]
        return sparse.csr_array((entries.copy(), self.columns, self.starts))
