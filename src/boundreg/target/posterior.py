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

    def recentred(self, draws: Floats) -> "LogPosterior":
        """The same posterior, with its effects standardised as suits these draws."""
        parameters = draws.copy()
        factors = np.median(np.abs(self.expand(parameters)), axis=0)
        variances = np.concatenate(
            [
                np.tile(factors[at : at + columns**2 : columns + 1] ** 2, levels)
                for _, levels, columns, _, _, _, at in self.effects.blocks
            ]
        )
        likelihood, variances = self.density.likelihood, np.clip(variances, 1e-6, 1e4)
        return replace(
            self, effects=centring.recentred(self.effects, likelihood, parameters, variances)
        )

    def _room(self) -> tuple[Floats, Floats]:
        return np.zeros((4, self.size)), np.zeros((2, (self.effects.blocks[:, 2] ** 2).sum()))
