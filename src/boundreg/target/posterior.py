"""The log posterior over an unconstrained vector, as samplers see it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from boundreg.arrays import Floats
from boundreg.numerics.machine import workspace
from boundreg.numerics.precision_root import PrecisionRoot
from boundreg.target import centring
from boundreg.target.effects import Effects, Room, Target, expand_draws, first_order
from boundreg.target.objective import Density


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """Over the coefficients and hyperparameters (`shared`), then the standardised effects."""

    density: Density
    # The same without any effects, over the shared coordinates: where the search starts.
    without_effects: Density
    effects: Effects
    # For each block, where its levels depend on each other.
    roots: tuple[PrecisionRoot | None, ...]
    # What multiplies the direct evidence of `effects`, if they have any.
    sharpness: PrecisionRoot | None

    @property
    def size(self) -> int:
        return self.density.size

    @property
    def shared(self) -> int:
        return self.without_effects.size

    def target(self, order: int) -> Target:
        """What the kernels need. Each thread needs its own."""
        return Target(self.density.terms(order), self.effects, self._room())

    def expand(self, draws: Floats) -> Floats:
        """Turn each row of draws into the model's parameters, in place. Returns the factors."""
        return self._expand(draws)[0]

    def values(self, points: Floats) -> Floats:
        """At each row of `points`."""
        priors = self._expand(parameters := points.copy())[1]
        return np.nan_to_num(priors + self.density.values(parameters), nan=-np.inf, neginf=-np.inf)

    def gradient(self, x: Floats) -> tuple[float, Floats]:
        """With the value, first."""
        gradient = np.empty(x.size)
        return first_order(self.target(1), x, gradient), gradient

    def _expand(self, draws: Floats) -> tuple[Floats, Floats]:
        room = self._room()
        factors, priors = np.empty((len(draws), room.factors.shape[1])), np.zeros(len(draws))
        if factors.size:
            expand_draws(self.effects, draws, room, factors, priors)
        return factors, priors

    def starts(
        self, x: Floats, covariance: Floats, chains: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Each chain's start, and a covariance of the shared coordinates, from `without_effects`.

        There the data say nothing of the effects' SDs, which start small and are soon found.
        """
        blocks, starts = self.effects.blocks, np.zeros((chains, self.size))
        starts[:, : self.shared] = x
        for block, root in zip(blocks, self.roots, strict=True):
            guess = [*([] if root is None else root.guesses[0]), *[np.log(0.5)] * block["sds"]]
            noise, first = rng.standard_normal((chains, len(guess))), block["dependence_at"]
            starts[:, first : first + len(guess)] = guess + 0.3 * noise
        first = blocks["dependence_at"][0]
        rough = np.eye(self.shared) / max(blocks["levels"].max(), 4)
        rough[:first, :first] = covariance[:first, :first]
        return starts, rough

    def recentred(self, draws: Floats) -> "LogPosterior":
        """The same posterior, with its effects standardised as suits these draws."""
        parameters = draws.copy()
        factors = np.median(np.abs(self.expand(parameters)), axis=0)
        variances = np.concatenate(
            [
                np.tile(np.diag(factor_of(block, factors)) ** 2, block["levels"])
                for block in self.effects.blocks
            ]
        )
        likelihood, variances = self.density.likelihood, np.clip(variances, 1e-6, 1e4)
        root = self._whole_root(np.median(draws[:, : self.shared], axis=0))
        sharpness = 1.0
        if self.sharpness is not None:
            dispersions = draws[:, self.effects.roots.positions[-1:]]
            sharpness = float(np.mean([self.sharpness.entries(x)[0, 0] for x in dispersions]))
        effects = centring.recentred(
            self.effects, likelihood, parameters, variances, root, sharpness
        )
        return replace(self, effects=effects)

    def _whole_root(self, x: Floats) -> Any:
        """The blocks' precision roots along the diagonal of a matrix over all the coordinates."""
        from scipy import sparse

        parts = [sparse.eye_array(self.shared)]
        for block, root in zip(self.effects.blocks, self.roots, strict=True):
            own = sparse.eye_array(block["levels"])
            if root is not None:
                own = root.matrix(x[dependence_of(block)])
            parts.append(sparse.kron(own, sparse.eye_array(block["columns"]), format="csr"))
        return sparse.block_diag(parts, format="csr")

    def _room(self) -> Room:
        entries, roots = (self.effects.blocks["columns"] ** 2).sum(), self.effects.roots
        work, factors = np.zeros((6, self.size)), np.zeros((2, entries))
        return Room(work, factors, workspace(roots.program), roots.room())


def dependence_of(block: np.void) -> slice:
    """Where the parameters of a block's root sit."""
    return slice(block["dependence_at"], block["log_sds_at"])


def factor_of(block: np.void, factors: Floats) -> Floats:
    """A block's factor, from all the factors along a first axis."""
    at, columns = block["factor_at"], block["columns"]
    return factors[at : at + columns**2].reshape(columns, columns, *factors.shape[1:])
