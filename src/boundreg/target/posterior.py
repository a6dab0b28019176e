"""The log posterior over an unconstrained vector, as samplers see it."""

from dataclasses import dataclass, replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.target import centring
from boundreg.target.effects import Effects, Target, expand_draws
from boundreg.target.objective import Density


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """Over the coefficients and hyperparameters (`shared`), then the standardised effects."""

    density: Density
    # The same without any effects, over the shared coordinates: where the search starts.
    without_effects: Density
    effects: Effects

    @property
    def size(self) -> int:
        return self.density.size

    @property
    def shared(self) -> int:
        return self.without_effects.size

    def target(self) -> Target:
        """What the kernels need. Each thread needs its own."""
        return Target(self.density.terms(1), self.effects, *self._room())

    def expand(self, draws: Floats) -> Floats:
        """Turn each row of draws into the model's parameters, in place. Returns the factors."""
        work, factors = self._room()
        out = np.empty((len(draws), factors.shape[1]))
        if out.size:
            expand_draws(self.effects, draws, work, factors, out)
        return out

    def starts(
        self, x: Floats, covariance: Floats, chains: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Each chain's start, and a covariance of the shared coordinates, from `without_effects`.

        There the data say nothing of the effects' SDs, which start small and are soon found.
        """
        blocks, starts = self.effects.blocks, np.zeros((chains, self.size))
        starts[:, : self.shared] = x
        for first, sds in blocks[["log_sds_at", "sds"]]:
            starts[:, first : first + sds] = np.log(0.5) + 0.3 * rng.standard_normal((chains, sds))
        first = blocks["log_sds_at"][0]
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
        return replace(
            self, effects=centring.recentred(self.effects, likelihood, parameters, variances)
        )

    def _room(self) -> tuple[Floats, Floats]:
        return np.zeros((4, self.size)), np.zeros((2, (self.effects.blocks["columns"] ** 2).sum()))


def factor_of(block: np.void, factors: Floats) -> Floats:
    """A block's factor, from all the factors along a first axis."""
    at, columns = block["factor_at"], block["columns"]
    return factors[at : at + columns**2].reshape(columns, columns, *factors.shape[1:])
