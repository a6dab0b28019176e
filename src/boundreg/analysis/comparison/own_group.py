"""A row's density given the rest of its group, with the group's effect integrated out.

Leaving a row out of a small group moves that group's effect too far for importance sampling. But
1 / p(yᵢ | y₋ᵢ) is also the posterior mean of 1 / p(yᵢ | y₋ᵢ, all but that effect), whose weights
are tame. The effect is summed over a lattice through each draw's own value. That is conditioning on
its place between two nodes, so the identity is exact at any spacing.
"""

from dataclasses import dataclass

import numpy as np

from boundreg.analysis.pieces import PIECE
from boundreg.arrays import Floats, Ints
from boundreg.families.distribution import evaluate_rows
from boundreg.model.model import BlockKey, Model
from boundreg.model.points import Points
from boundreg.numerics.threads import slices

# The nodes' spacing, in posterior SDs of the row's linear predictor.
_SPACING = 1.5
# A side of the lattice ends where a node adds less than e to this power to its sums.
_NEGLIGIBLE, _MOST_NODES = -9.0, 200


@dataclass(frozen=True)
class OwnGroup:
    """A row, and the smallest of the groups that it is in."""

    model: Model
    row: int
    key: BlockKey
    members: Ints

    @staticmethod
    def of(model: Model, row: int) -> "OwnGroup | None":
        """None unless it has group effects. A time in a series counts as a group."""
        found = [
            OwnGroup(model, row, key, np.flatnonzero(block.codes == block.codes[row]))
            for key, block in model.blocks()
            if block.has_groups and block.codes is not None and block.values[:, row].any()
        ]
        return min(found, key=lambda group: len(group.members), default=None)

    def log_densities(self, draws: Points) -> Floats:
        """At each draw."""
        eta = draws.inputs(self.model, np.array([self.row]))[self.key[0]]
        pieces = slices(len(draws), PIECE // len(self.members))
        return np.hstack([self._at(draws.take(own), _SPACING * eta.std()) for own in pieces])

    def _at(self, draws: Points, spacing: float) -> Floats:
        lattice = _Lattice.of(self, draws)
        sums = lattice.terms(0.0)
        for side in (-spacing, spacing):
            # Draws leave as their sums settle: a few with a wide prior need most of the nodes.
            rest, open_ = lattice, np.arange(len(draws))
            for node in range(1, _MOST_NODES):
                terms = rest.terms(node * side)
                sums[:, open_] = np.logaddexp(sums[:, open_], terms)
                if not (going := (terms > sums[:, open_] + _NEGLIGIBLE).any(axis=0)).any():
                    break
                rest, open_ = rest.take(np.flatnonzero(going)), open_[going]
        return sums[0] - sums[1]


@dataclass(frozen=True)
class _Lattice:
    """The group's effects, moved along the line that their prior ties to the row's predictor."""

    group: OwnGroup
    inputs: dict[str, Floats]
    # What the effects add to the row beyond what other levels foretell, its prior variance, and
    # each member's share in a move.
    effect: Floats
    variance: Floats
    shares: Floats

    @staticmethod
    def of(group: OwnGroup, draws: Points) -> "_Lattice":
        block = dict(group.model.blocks())[group.key]
        level = int(np.asarray(block.codes)[group.row])
        departures, factor = draws.given_other_levels(group.key, block, level)
        loadings = np.tensordot(block.values[:, group.members].T, factor, 1)
        own = np.tensordot(block.values[:, group.row], factor, 1)
        variance = np.maximum(np.square(own).sum(axis=0), 1e-200)
        effect = block.values[:, group.row] @ departures
        inputs = draws.inputs(group.model, group.members)
        return _Lattice(group, inputs, effect, variance, (loadings * own).sum(axis=1) / variance)

    def take(self, draws: Ints) -> "_Lattice":
        inputs = {name: v[:, draws] if v.shape[1] > 1 else v for name, v in self.inputs.items()}
        return _Lattice(
            self.group, inputs, self.effect[draws], self.variance[draws], self.shares[:, draws]
        )

    def terms(self, move: float) -> Floats:
        """The log of prior times likelihood, with the row and without one copy of it."""
        model, (name, _), members = self.group.model, self.group.key, self.group.members
        moved = self.inputs | {name: self.inputs[name] + move * self.shares}
        (rows,) = evaluate_rows([model.log_density], moved)
        # A node at which a response is impossible adds nothing.
        rows, copies = np.fmax(rows, -1e200), model.observed.weights[members]
        weights = np.array([copies, copies - (members == self.group.row)])
        return weights @ rows - move * (self.effect + move / 2) / self.variance
