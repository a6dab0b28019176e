"""Several NUTS chains that warm up together and run on threads."""

from dataclasses import dataclass, field

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference import nuts
from boundreg.inference.adaptation import Metric, averaging_state, learnt_metric
from boundreg.inference.jumps import Jumps
from boundreg.inference.plan import Plane
from boundreg.inference.ridge import Ridge, find_ridge
from boundreg.numerics.threads import in_parallel, slices
from boundreg.progress import Report
from boundreg.target.posterior import LogPosterior

# Rows × draws in one compiled call, between which Ctrl-C gets through.
_PIECE = 400_000
_PILOT_DRAWS = (20, 30, 50)
_DRAWS_TO_CENTRE_ON, _GRIDS = 24, 4


@dataclass
class Ensemble:
    log_posterior: LogPosterior
    chains: list[nuts.Chain]
    metric: Metric
    jumps: Jumps
    report: Report
    step_size: float = 0.3
    # Random-walk moves after each trajectory: typical steps to mass far out, one in each row.
    leaps: Floats = field(default_factory=lambda: np.empty((0, 0)))
    # On a ridge, `metric` is that of its residuals, and the whole one is put by.
    _whole_metric: Metric | None = None

    @property
    def ridge(self) -> Ridge | None:
        return self.jumps.ridge

    @property
    def jumps_along_ridge(self) -> bool:
        return bool(self.ridge and self.jumps.tries)

    def centre_effects(self) -> None:
        """Short runs that learn how to standardise the effects, each from the one before."""
        shared = self.log_posterior.shared
        draws = np.array([chain.x for chain in self.chains])
        for length in (*_PILOT_DRAWS, 0):
            self.log_posterior = self.log_posterior.recentred(draws)
            for chain in self.chains:
                chain.x[shared:] = chain.rng.standard_normal(chain.x.size - shared)
            if length:
                later = self._adapt(length, 0.8)[:, length // 2 :]
                self.metric = self.metric._replace(factor=learnt_metric(self.metric, later).factor)
                draws = later.reshape(-1, later.shape[2])
                draws = draws[:: -(-len(draws) // _DRAWS_TO_CENTRE_ON)]

    def look_for_ridge(self, plane: Plane) -> Ridge | None:
        posterior = self.log_posterior
        if posterior.size == posterior.shared:
            self._adapt(_PILOT_DRAWS[0], 0.8)
        posterior.expand(draws := np.array([chain.x for chain in self.chains[:_GRIDS]]))
        return find_ridge(posterior.density, draws, plane)

    def follow(self, ridge: Ridge) -> None:
        """Leave its plane to shifts."""
        self.jumps, self._whole_metric = self.jumps.along(ridge.wary()), self.metric
        self.metric = ridge.narrowed(self.metric)

    def leaves_ridge(self, draws: Floats) -> bool:
        """Hand the plane back to NUTS, if shifts moved these draws too little."""
        if not (self.ridge and self._whole_metric and self.ridge.is_slow(draws)):
            return False
        self.jumps, self.metric = self.jumps.along(None), self._whole_metric
        return True

    def warm_up(self, acceptance: float, lengths: tuple[int, ...]) -> None:
        """Learn the metric over each window but the last, which only sets the step size."""
        draws = None
        for length in lengths[:-1]:
            self.learn_metric(draws := self._adapt(length, acceptance)[:, length // 5 :])
        last = self._adapt(lengths[-1], acceptance)
        if draws is not None:
            self.learn_jumps(np.hstack([draws, last]))

    def learn_metric(self, draws: Floats) -> None:
        moved = self.ridge.residuals(draws) if self.ridge else draws
        self.metric = learnt_metric(self.metric, moved)

    def learn_jumps(self, draws: Floats) -> None:
        self.jumps = self.jumps.learnt(draws, self.chains[0].rng)

    def sample(self, length: int) -> tuple[Floats, Floats]:
        """Draws (chains, draws, coordinates), and their records (chains, draws, 3)."""
        return self._run("Sampling", length, [np.array([self.step_size])] * len(self.chains))

    def _adapt(self, length: int, acceptance: float) -> Floats:
        states = [averaging_state(self.step_size, acceptance) for _ in self.chains]
        draws, _ = self._run("Warming up", length, states)
        self.step_size = float(np.exp(np.mean([np.log(state[1]) for state in states])))
        return draws

    def _run(self, stage: str, length: int, steps: list[Floats]) -> tuple[Floats, Floats]:
        count = len(self.chains)
        draws, records = (
            np.empty((count, length, self.log_posterior.size)),
            np.empty((count, length, 3)),
        )
        # Without moves between trajectories, the program for values alone need not be built.
        order = 0 if self.jumps.tries or self.ridge or self.leaps.size else 1
        target = self.log_posterior.target
        targets = [(target(order), target(1)) for _ in self.chains]
        rows = self.log_posterior.density.likelihood.rows
        for piece in slices(length, _PIECE // max(rows, 200)):

            def advance(c: int, piece: slice = piece) -> None:
                state = targets[c], self.metric, self.chains[c], steps[c]
                nuts.advance(*state, self.jumps, self.leaps, draws[c, piece], records[c, piece])

            in_parallel(advance, range(count))
            self.report(stage, piece.stop - piece.start, length)
        return draws, records
