"""Parameter vectors in the user's units: posterior draws, or points around an estimate."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.design import Predictor, RandomBlock
from boundreg.model.model import BlockKey, Model
from boundreg.records import saved_as

# A column of `Fit.draws()`: a component and a term.
Label = tuple[str, str]


@saved_as("points")
@dataclass(frozen=True)
class Points:
    """The last axis of every array runs over the points."""

    # By component: (coefficients, points).
    coefficients: dict[str, Floats]
    # By block: its effects, (levels, columns, points), and a matrix F whose F Fᵀ is their
    # covariance, (columns, columns, points).
    effects: dict[BlockKey, Floats] = field(default_factory=dict)
    factors: dict[BlockKey, Floats] = field(default_factory=dict)
    # Parameters of the priors, such as ν.
    hyperparameters: dict[Label, Floats] = field(default_factory=dict)
    # By block, where its structure has any: the unconstrained parameters that tie its levels
    # together, (parameters, points).
    dependence: dict[BlockKey, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return next(iter(self.coefficients.values())).shape[-1]

    def map(self, change: Callable[[Floats], Floats]) -> "Points":
        return Points(
            *({key: change(a) for key, a in part.items()} for part in vars(self).values())
        )

    def take(self, points: Ints | slice) -> "Points":
        return self.map(lambda array: array[..., points])

    def thinned(self, most: int) -> "Points":
        """At most so many, evenly spread over the chains."""
        return self.take(slice(None, None, -(-len(self) // most))).map(np.ascontiguousarray)

    def fixed_part(self, name: str, predictor: Predictor) -> Floats:
        """A linear predictor without its blocks: (rows, points), or (1, points) if constant."""
        if predictor.is_constant:
            return self.coefficients[name]
        eta = predictor.matrix.T @ self.coefficients[name]
        if predictor.limits:
            eta += predictor.limit_matrix.T @ self.coefficients[name]
        return eta if predictor.offset is None else eta + predictor.offset[:, None]

    def block_part(self, key: BlockKey, block: RandomBlock) -> Floats:
        """What a block adds to rows whose levels the fit has seen: (rows, points)."""
        effects = self.effects[key]
        if not block.has_groups:
            return block.values.T @ effects[0]
        return np.einsum("jr,rjp->rp", block.values, effects[block.codes])

    def given_other_levels(
        self, key: BlockKey, block: RandomBlock, g: int
    ) -> tuple[Floats, Floats]:
        """A level's effects less their prior mean given the other levels', (columns, points), and a
        factor of their covariance about it."""
        effects, factor = self.effects[key], self.factors[key]
        if (root := block.structure.root) is None:
            return effects[g], factor
        parameters = self.dependence.get(key, np.empty((0, len(self))))
        departures, precision = root.given_others(g, parameters, effects)
        return departures, factor / np.sqrt(precision)

    def inputs(self, model: Model, rows: Ints | slice) -> dict[str, Floats]:
        """What the model's expressions read for some of its rows, shaped as rows × points."""
        found = {name: values[rows, None] for name, values in model.observed.columns.items()}
        for name, whole in model.design.predictors.items():
            predictor = whole.take(rows)
            found[name] = self.fixed_part(name, predictor)
            for number, block in enumerate(predictor.blocks):
                found[name] = found[name] + self.block_part((name, number), block)
        return found

    def labelled_coefficients(self, model: Model) -> dict[Label, Floats]:
        """The rows of `Fit.coefficients()`."""
        return {
            (c.name, term): values
            for c in model.family.components
            if c.kind != "cutpoint"
            for term, values in zip(
                model.design.predictors[c.name].names, self.coefficients[c.name], strict=True
            )
        }

    def stacked(self, labelled: Mapping[Label, Floats]) -> Floats:
        """As (quantities, points), even where there are none."""
        return np.reshape(list(labelled.values()), (len(labelled), len(self)))

    def labelled(self, model: Model) -> dict[Label, Floats]:
        """The columns of `Fit.draws()`: every parameter but the effects of single groups."""
        cutpoints = {
            ("cutpoint", c.name): self.coefficients[c.name][0]
            for c in model.family.components
            if c.kind == "cutpoint"
        }
        spreads = dict(self.spreads(model))
        return self.labelled_coefficients(model) | cutpoints | spreads | self.hyperparameters

    def spreads(self, model: Model) -> Iterator[tuple[Label, Floats]]:
        """The blocks' SDs and correlations."""
        for key, block in model.blocks():
            parameters = self.factors[key], self.dependence.get(key)
            for name, values in block.structure.spreads(block.label, block.columns, *parameters):
                yield (key[0], name), values


def parameter_name(label: Label) -> str:
    """A row of `Fit.parameters()`. Names belong to the mean unless they say otherwise."""
    component, name = label
    return name if component in ("mean", "prior") else f"{component}: {name}"
