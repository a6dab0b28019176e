"""Where each parameter sits in the working vector, and the working design that reads it.

The vector holds the coefficients, then any hyperparameters, then the group and smooth effects.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from boundreg.arrays import Floats
from boundreg.design import Design, RandomBlock
from boundreg.errors import some
from boundreg.model.coded_scaling import scale_coded
from boundreg.model.model import BlockKey, Model
from boundreg.model.scaling import Scaling, scale_block, scale_predictor
from boundreg.numerics.expression import Expression, substitute, variable
from boundreg.numerics.machine import padded
from boundreg.target.objective import Linear, Objective, pad


@dataclass(frozen=True)
class BlockLayout:
    key: BlockKey
    block: RandomBlock
    # The working values, padded, and the matrix from working effects to the user's.
    values: Floats
    to_user: Floats

    @property
    def shape(self) -> tuple[int, int]:
        """Levels, and effects for each."""
        return len(self.block.levels), len(self.block.columns)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def sds(self) -> int:
        return len(self.block.sd_names)

    @property
    def correlations(self) -> int:
        return self.sds * (self.sds - 1) // 2 if self.block.structure.correlated else 0

    @property
    def dependence(self) -> int:
        """The number of parameters that tie the levels together."""
        return len(self.block.structure.dependence_names())


@dataclass(frozen=True, eq=False)
class Layout:
    # The coefficients' part of the linear predictors.
    linear: Linear
    places: dict[str, slice]
    scalings: dict[str, Scaling]
    # Fewest levels first.
    blocks: tuple[BlockLayout, ...]

    @property
    def coefficients(self) -> int:
        return self.linear.owners.size

    @property
    def collinearity(self) -> str:
        """A sentence that names the collinear columns; empty if there are none."""
        return " ".join(
            f"In the formula of the {name}, {some(scaling.collinear)}."
            for name, scaling in self.scalings.items()
            if scaling.collinear
        )

    def to_user(self, x: Floats) -> dict[str, Floats]:
        """Each component's coefficients, from working vectors along the first axis."""
        return {name: self.scalings[name].to_user @ x[at] for name, at in self.places.items()}

    def from_user(self, coefficients: dict[str, Floats]) -> Floats:
        solved = [np.linalg.solve(s.to_user, coefficients[n]) for n, s in self.scalings.items()]
        return np.concatenate(solved)

    def with_effects(self, first: int) -> Linear:
        """The whole linear predictors, with the blocks' effects from position `first` on."""
        fixed = self.linear
        dense = list(zip(fixed.owners, fixed.positions, fixed.design, strict=True))
        grouped = []
        for entry in self.blocks:
            owner, codes = fixed.names.index(entry.key[0]), entry.block.codes
            assert codes is not None
            for j, values in enumerate(entry.values):
                if entry.shape[0] == 1:
                    dense.append((owner, first + j, values))
                else:
                    grouped.append((values, owner, first + j + pad(codes) * entry.shape[1]))
            first += entry.size
        dense.sort(key=lambda row: row[0])
        owners, positions, rows = ([row[part] for row in dense] for part in range(3))
        design = np.reshape(rows, (len(dense), fixed.design.shape[1]))
        linear = Linear.dense(fixed.names, fixed.constant, design, owners, positions)
        linear = replace(linear, limits=fixed.limits)
        if not grouped:
            return linear
        values, whose, where = (np.array(part) for part in zip(*grouped, strict=True))
        return replace(linear, group_values=values, group_owners=whose, group_positions=where)


def lay_out(design: Design, weights: Floats) -> Layout:
    predictors, width = design.predictors, padded(len(weights))
    weights = np.require(weights, np.float64, ["C", "W"])
    sizes = [len(predictor.names) for predictor in predictors.values()]
    ends = np.cumsum(sizes).tolist()
    places = {
        name: slice(end - n, end) for name, n, end in zip(predictors, sizes, ends, strict=True)
    }
    if coded := scale_coded(predictors, weights):
        matrix, scalings = coded
    else:
        matrix = np.empty((ends[-1], width))
        scalings = {
            name: scale_predictor(own, weights, matrix[places[name]])
            for name, own in predictors.items()
        }
    constant = frozenset(
        name for name, p in predictors.items() if p.names == ("Intercept",) and not p.blocks
    )
    owners = np.repeat(np.arange(len(sizes)), sizes).tolist()
    blocks = []
    for name, predictor in predictors.items():
        for number, block in enumerate(predictor.blocks):
            values = np.empty((len(block.columns), width))
            to_user = scale_block(block, weights, values)
            blocks.append(BlockLayout((name, number), block, values, to_user))
    linear = Linear.dense(tuple(predictors), constant, matrix, owners, range(ends[-1]))
    if (mean := predictors.get("mean")) and mean.limits:
        linear = replace(linear, limits=pad(scalings["mean"].to_user.T @ mean.limit_matrix))
    return Layout(linear, places, scalings, tuple(sorted(blocks, key=lambda b: b.shape[0])))


def row_objective(model: Model, linear: Linear, formula: Expression | None = None) -> Objective:
    """The model's log-likelihood, or another formula of the same inputs, with offsets added."""
    offsets = {n: p.offset for n, p in model.design.predictors.items() if p.offset is not None}
    columns = model.observed.columns | {f"{name} offset": v for name, v in offsets.items()}
    shifted = with_offsets(formula or model.log_density, tuple(offsets))
    if (limits := linear.limits) is not None:
        design = linear.design.copy()
        design[: len(limits)] += limits
        linear = replace(linear, design=design, limits=None)
    return Objective(shifted, linear, columns, model.observed.weights)


@lru_cache(maxsize=256)
def with_offsets(formula: Expression, names: tuple[str, ...]) -> Expression:
    return substitute(
        formula, {name: variable(name) + variable(f"{name} offset") for name in names}
    )
