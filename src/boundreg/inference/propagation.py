"""The marginal likelihood by expectation propagation, which measures and corrects Laplace's error.

Laplace replaces each row's log density l by the parabola that touches it at the mode. Here the
parabola p is the one that gives the row's predictors the same conditional mean and covariance as
l would, with every other row still a parabola. With r = l − p, and q the normal that results,

    log L ≈ log ∫ prior × Π exp(p) + Σ log E_q[exp(r)].

That is stationary in the parabolas, so its gradient may hold them fixed.
"""

from itertools import product

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.laplace import LaplaceApproximation
from boundreg.inference.marginal import Marginal, RowDerivatives, ascending
from boundreg.inference.rules import hermite
from boundreg.numerics.threads import in_parallel, slices

# Nodes along each axis, by the number of predictors with effects. Three give the leading terms.
_NODES, _FEWEST_NODES = {1: 16, 2: 7}, 3
# The mean square of the rows' mismatches, in conditional SDs, at which the parabolas are settled.
_SETTLED = 1e-13
_MOST_SWEEPS = 200
_PIECE = 25_000


class Propagation(Marginal):
    """It starts from the mode of `laplace`. A `rough` one only tells how far off that is."""

    def __init__(self, laplace: LaplaceApproximation, *, rough: bool = False) -> None:
        super().__init__(laplace.objective, laplace.blocks)
        self._laplace, self._system, self._rough = laplace, laplace.system, rough
        self._owners = self._system.owners
        count = _FEWEST_NODES if rough else _NODES.get(len(self._owners), _FEWEST_NODES)
        self._nodes, self._node_weights = hermite(count, len(self._owners))
        # p(η) = slopes · η + ½ ηᵀ curvatures η, with rows along the last axis.
        self._parabolas: tuple[Floats, Floats] | None = None

    def conditional_axes(self) -> Floats:
        return self._system.conditional_axes()

    def _evaluate(self, x: Floats) -> tuple[float, Floats]:
        # Parabolas from another point are the quicker start, and Laplace's the safer one.
        found = self._settle(x, self._parabolas) if self._parabolas else None
        if found is None and (start := self._touching_parabolas(x)):
            found = self._settle(x, start)
        return found or (-np.inf, np.zeros(x.size))

    def _touching_parabolas(self, x: Floats) -> tuple[Floats, Floats] | None:
        self._laplace(x)
        if self._laplace.at_mode is None:
            return None
        (predictors, rows), names = self._laplace.at_mode, self.objective.linear.names
        weights = np.where(self.objective.weights > 0, self.objective.weights, np.inf)
        slopes, curvatures = (part / weights for part in self._stacked(rows))
        modes = np.array([predictors[names[k]] for k in self._owners])
        return slopes - _times(curvatures, modes), curvatures

    def _settle(self, x: Floats, start: tuple[Floats, Floats]) -> tuple[float, Floats] | None:
        """Update every parabola at once, by shorter steps if that overshoots."""
        self._laplace.forget()
        self._system.move_to(x)
        fixed = self.objective.linear.predictors(x, self.objective.rows)
        parabolas, step, length, previous = start, None, 1.0, np.inf
        for sweep in range(_MOST_SWEEPS):
            trial = parabolas
            if step is not None:
                trial = parabolas[0] + length * step[0], parabolas[1] + length * step[1]
            if (found := self._sweep(fixed, *trial)) is None:
                if step is None or (length := length / 2) < 0.01:
                    return None
                continue
            parabolas, (value, gradient, mismatch, step) = trial, found
            if mismatch < _SETTLED or (self._rough and sweep):
                self._parabolas = parabolas
                return value, gradient
            length = min(1.0, 1.2 * length) if mismatch < previous else max(length / 2, 0.1)
            previous = mismatch
        return None

    def _sweep(
        self, fixed: dict[str, Floats], slopes: Floats, curvatures: Floats
    ) -> tuple[float, Floats, float, tuple[Floats, Floats]] | None:
        """The value and gradient, the mismatch, and the changes that would remove it."""
        system, weights, names = self._system, self.objective.weights, self.objective.linear.names
        places = list(product(enumerate(self._owners), repeat=2))
        if not system.factorise({(j, k): weights * curvatures[a, b] for (a, j), (b, k) in places}):
            return None
        means = np.array([fixed[names[k]] for k in self._owners])
        pulls = weights * (slopes + _times(curvatures, means))
        self.effects = system.matrix.solve(
            system.gathered(dict(zip(self._owners, pulls, strict=True)))
        )
        shifts = system.shifts(self.effects)
        means += [shifts[k] for k in self._owners]
        doubled, by_factor = system.conditional_variances()
        covariances = np.array(
            [doubled[ascending(j, k)] / (1 + (j != k)) for (_, j), (_, k) in places]
        ).reshape(curvatures.shape)
        tangents = slopes + _times(curvatures, means)

        @np.errstate(invalid="ignore", over="ignore")
        def piece(rows: slice) -> tuple[Floats, ...]:
            own = {name: v if v.size == 1 else v[rows] for name, v in fixed.items()}
            parts = means, covariances, tangents, curvatures
            return self._tilted(own, rows, *(part[..., rows] for part in parts))

        pieces = in_parallel(piece, slices(weights.size, _PIECE // self._node_weights.size))
        values, scores, pull, bend = (
            np.where(weights > 0, np.concatenate(parts, axis=-1), 0.0)
            for parts in zip(*pieces, strict=True)
        )
        value = weights @ values - (self.effects @ self.effects + system.matrix.log_determinant) / 2
        # The true mean is off by V pull and the covariance by V bend V, which these steps undo.
        widening = np.einsum("abr,bcr->acr", bend, covariances)
        mismatch = (pull * _times(covariances, pull)).sum(axis=0)
        mismatch += np.einsum("abr,bar->r", widening, widening)
        if not (np.isfinite(value) and np.isfinite(mismatch).all()):
            return None
        damper = _inverse(np.eye(len(means))[:, :, None] + widening)
        bending = np.einsum("abr,bcr->acr", damper, bend)
        step = _times(damper, pull) - _times(bending, means), bending
        scores[self._owners] = tangents
        scores *= weights
        for block in self.blocks:
            by_level = block.from_rows(scores[block.owner])
            by_factor[block] += by_level.T @ block.by_level(self.effects)
        gradient = self._gradient(list(scores), list(by_factor.values()))
        return float(value), gradient, float(mismatch.mean()), step

    def _tilted(
        self,
        inputs: dict[str, Floats],
        piece: slice,
        means: Floats,
        covariances: Floats,
        tangents: Floats,
        curvatures: Floats,
    ) -> tuple[Floats, ...]:
        """p(mean) + log E_q[exp(r)]; and under q exp(r): E[∇l], E[∇r], and E[∇²r] + Cov[∇r]."""
        names = self.objective.linear.names
        moves = np.einsum("abr,bn->anr", _root(covariances), self._nodes)
        inputs = inputs | {names[k]: means[a] + moves[a] for a, k in enumerate(self._owners)}
        first = [(m,) for m in range(len(names))]
        rows = self._derivatives(inputs, [(), *first, *self._system.owner_pairs], piece)
        bent = np.einsum("abr,bnr->anr", curvatures, moves)
        rests = rows[()] - (moves * (tangents[:, None] + bent / 2)).sum(axis=0)
        if not np.isfinite(sum(values.sum() for values in rows.values())):
            rows = {key: np.where(np.isfinite(v), v, 0.0) for key, v in rows.items()}
        tops = np.fmax.reduce(rests, axis=0)
        shares = np.fmax(np.exp(rests - tops), 0) * self._node_weights[:, None]
        shares /= (totals := shares.sum(axis=0))
        slopes, seconds = self._stacked(rows)
        slopes -= tangents[:, None] + bent
        pull = np.einsum("anr,nr->ar", slopes, shares)
        slopes -= pull[:, None]
        bend = np.einsum("abnr,nr->abr", seconds + slopes[:, None] * slopes, shares) - curvatures
        scores = np.array([np.einsum("nr,nr->r", rows[key], shares) for key in first])
        return tops + np.log(totals), scores, pull, bend

    def _stacked(self, rows: RowDerivatives) -> tuple[Floats, Floats]:
        """First and second derivatives along the predictors that have effects."""
        seconds = [[rows[ascending(j, k)] for k in self._owners] for j in self._owners]
        return np.array([rows[k,] for k in self._owners]), np.array(seconds)


# A small matrix for each row, with rows along the last axis. LAPACK is slow for 1 × 1 ones.


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("abr,br->ar", matrices, vectors)


def _inverse(matrices: Floats) -> Floats:
    return 1 / matrices if len(matrices) == 1 else np.asarray(np.linalg.inv(matrices.T).T, float)


def _root(covariances: Floats) -> Floats:
    """Cholesky's factor, which may be singular."""
    root = np.zeros(covariances.shape)
    for j in range(len(root)):
        rest = covariances[j:, j] - np.einsum("akr,kr->ar", root[j:, :j], root[j, :j])
        root[j:, j] = rest / np.sqrt(np.where(rest[0] > 1e-12 * covariances[j, j], rest[0], np.inf))
    return root
