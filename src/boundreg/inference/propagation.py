"""The marginal likelihood by expectation propagation, which measures and corrects Laplace's error.

Laplace replaces each row's log density l by the parabola that touches it at the mode. Here the
parabola p is the one that gives the row's predictors the same conditional mean and covariance as
l would, with every other row still a parabola. With r = l − p, and q the normal that results,

    log L ≈ log ∫ prior × Π exp(p) + Σ log E_q[exp(r)].

That is stationary in the parabolas, so its gradient may hold them fixed.
"""

from functools import lru_cache
from itertools import product

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import ConvergenceError
from boundreg.inference.laplace import LaplaceApproximation
from boundreg.inference.marginal import Marginal, RowDerivatives, RowFormulas, ascending
from boundreg.inference.sparse_rule import normal_rule
from boundreg.numerics import functions as f
from boundreg.numerics.expression import ONE, Expression, substitute, total, variable
from boundreg.numerics.threads import in_parallel, slices

# Nodes along each axis, by the number of predictors with effects. Three give the leading terms.
_NODES, _FEWEST_NODES = {1: 16, 2: 7}, 3
# Levels that depend on each other may have a row each, and so any spread. They climb a ladder of
# rules, until a finer one changes the value by this much for 100 rows, or ten times it for 10,000.
# That is for one predictor with effects, and grows with the square of their number.
_ERROR = 1e-3
_LADDERS = {1: (6, 9, 14, 24, 40, 64), 2: (5, 7, 11, 18, 28), 3: (3, 5, 7, 11), 4: (3, 4, 6, 8)}
# The mean square of the rows' mismatches, in conditional SDs, at which the parabolas are settled.
_SETTLED = 1e-13
# After a long move, so small a share of the first mismatch will do: it is as exact for its length.
_SHARE_LEFT = 1e-6
# Below this, a mismatch that no longer falls is rounding.
_STALLED = 1e-8
_MOST_SWEEPS = 200
_PIECE = 80_000


class Propagation(Marginal):
    """It starts from the mode of `laplace`. A `rough` one only tells how far off that is."""

    def __init__(self, laplace: LaplaceApproximation, *, rough: bool = False) -> None:
        super().__init__(laplace.objective, laplace.blocks)
        self._laplace, self._system, self._rough = laplace, laplace.system, rough
        self._owners = self._system.owners
        count = _FEWEST_NODES if rough else _NODES.get(len(self._owners), _FEWEST_NODES)
        self._ladder = [count]
        if not rough and any(block.root for block in self.blocks):
            self._ladder = [*_LADDERS.get(len(self._owners), [count])]
        self._nodes, self._node_weights = normal_rule(self._ladder[0], len(self._owners))
        # p(η) = slopes · η + ½ ηᵀ curvatures η, with rows along the last axis.
        self._parabolas: tuple[Floats, Floats] | None = None

    def conditional_axes(self) -> Floats:
        return self._laplace.conditional_axes()

    def add_nodes(self, x: Floats) -> bool:
        """Move up the ladder until the rule is accurate at `x`. True if it moved."""
        if len(self._ladder) == 1 or (value := self(x)[0]) == -np.inf:
            return False
        assert self._parabolas is not None
        fixed, rungs = self._move_to(x), len(self._ladder)
        allowed = (
            _ERROR * len(self._owners) ** 2 * np.sqrt(max(self.objective.weights.sum() / 100, 1))
        )
        while len(self._ladder) > 1:
            self._nodes, self._node_weights = normal_rule(self._ladder[1], len(self._owners))
            finer = (self._sweep(fixed, *self._parabolas) or [np.nan])[0]
            if abs(finer - value) <= allowed:
                self._nodes, self._node_weights = normal_rule(self._ladder[0], len(self._owners))
                if moved := len(self._ladder) < rungs:
                    self.forget()
                return moved
            self._ladder, value = self._ladder[1:], finer
        raise ConvergenceError("No rule resolves the rows' effects.")

    def _move_to(self, x: Floats) -> dict[str, Floats]:
        """Returns the linear predictors without the effects."""
        self._laplace.forget()
        self._system.move_to(x)
        return self.objective.linear.predictors(x, self.objective.rows)

    def _evaluate(self, x: Floats) -> tuple[float, Floats]:
        # Parabolas from another point are the quicker start, and Laplace's the safer one.
        found = self._settle(x, self._parabolas) if self._parabolas else None
        if found is None and (start := self._touching_parabolas(x)):
            found = self._settle(x, start)
        if found is None:
            return -np.inf, np.zeros(x.size)
        extra, slopes = self._laplace.rest(x)
        return found[0] + extra, found[1] + slopes

    def _touching_parabolas(self, x: Floats) -> tuple[Floats, Floats] | None:
        self._laplace.find_mode(x)
        if self._laplace.at_mode is None:
            return None
        (predictors, rows), names = self._laplace.at_mode, self.objective.linear.names
        weights = np.where(self.objective.weights > 0, self.objective.weights, np.inf)
        slopes, curvatures = (part / weights for part in self._stacked(rows))
        modes = np.array([predictors[names[k]] for k in self._owners])
        return slopes - _times(curvatures, modes), curvatures

    def _settle(self, x: Floats, start: tuple[Floats, Floats]) -> tuple[float, Floats] | None:
        """Update every parabola at once, by shorter steps if that overshoots."""
        fixed = self._move_to(x)
        parabolas, step, length, previous, settled = start, None, 1.0, np.inf, _SETTLED
        for sweep in range(_MOST_SWEEPS):
            trial = parabolas
            if step is not None:
                trial = parabolas[0] + length * step[0], parabolas[1] + length * step[1]
            if (found := self._sweep(fixed, *trial)) is None:
                if step is None or (length := length / 2) < 0.01:
                    return None
                continue
            parabolas, (value, gradient, mismatch, step) = trial, found
            settled = settled if sweep else max(_SETTLED, _SHARE_LEFT * mismatch)
            if mismatch < settled or previous <= mismatch < _STALLED or (self._rough and sweep):
                self._parabolas = parabolas
                self._system.add_prior_slopes(gradient, self.effects, np.zeros(self.effects.size))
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

        @np.errstate(all="ignore")
        def piece(rows: slice) -> tuple[Floats, ...]:
            own = {name: v if v.size == 1 else v[rows] for name, v in fixed.items()}
            parts = means, covariances, tangents, curvatures
            return self._tilted(own, rows, *(part[..., rows] for part in parts))

        pieces = in_parallel(piece, slices(weights.size, _PIECE // self._node_weights.size))
        values, expected, pull, bend = (
            np.where(weights > 0, np.concatenate(parts, axis=-1), 0.0)
            for parts in zip(*pieces, strict=True)
        )
        penalty = self.effects @ system.restoring(self.effects) + system.log_determinant
        value = weights @ values - penalty / 2
        # The true mean is off by V pull and the covariance by V bend V, which these steps undo.
        widening = np.einsum("abr,bcr->acr", bend, covariances)
        mismatch = (pull * _times(covariances, pull)).sum(axis=0)
        mismatch += np.einsum("abr,bar->r", widening, widening)
        if not (np.isfinite(value) and np.isfinite(mismatch).all()):
            return None
        damper = _inverse(np.eye(len(means))[:, :, None] + widening)
        bending = np.einsum("abr,bcr->acr", damper, bend)
        step = _times(damper, pull) - _times(bending, means), bending
        others, own = iter(expected), dict(zip(self._owners, tangents, strict=True))
        scores = [weights * (own[m] if m in own else next(others)) for m in range(len(names))]
        for block in self.blocks:
            by_level = block.from_rows(scores[block.owner])
            by_factor[block] += by_level.T @ block.by_level(self.effects)
        gradient = self._gradient(scores, list(by_factor.values()))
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
        """p(mean) + log E_q[exp(r)]; and under q exp(r): E[∇l] along the predictors without
        effects, E[∇r], and E[∇²r] + Cov[∇r]."""
        names, owners = self.objective.linear.names, tuple(self._owners)
        inputs = inputs | {names[k]: means[a] for a, k in enumerate(owners)}
        inputs["centre"] = centre = self._derivatives(inputs, [()], piece)[()]
        roots, size = _root(covariances), len(owners)
        for a in range(size):
            inputs |= {f"node {a}": self._nodes[a, :, None], f"tangent {a}": tangents[a]}
            for b in range(size):
                inputs |= {f"root {a} {b}": roots[a, b], f"curvature {a} {b}": curvatures[a, b]}

        def outputs(formulas: RowFormulas) -> list[Expression]:
            return _integrands(tuple(formulas.items()), names, owners)

        sums = self._node_weights @ self._by_row(outputs, 2, inputs, piece)
        scores, pull, squares = np.split(sums[1:] / sums[0], [len(names) - size, len(names)])
        bend = squares.reshape(curvatures.shape) - pull[:, None] * pull
        return centre + np.log(sums[0]), scores, pull, bend

    def _stacked(self, rows: RowDerivatives) -> tuple[Floats, Floats]:
        """First and second derivatives along the predictors that have effects."""
        seconds = [[rows[ascending(j, k)] for k in self._owners] for j in self._owners]
        return np.array([rows[k,] for k in self._owners]), np.array(seconds)


@lru_cache(maxsize=64)
def _integrands(
    derivatives: tuple[tuple[tuple[int, ...], Expression], ...],
    names: tuple[str, ...],
    owners: tuple[int, ...],
) -> list[Expression]:
    """At a node: exp(r) up to a constant, and that times each of ∇l, ∇r and ∇²r + ∇r ∇rᵀ."""
    axes = range(len(owners))
    moves = [total(variable(f"root {a} {b}") * variable(f"node {b}") for b in axes) for a in axes]
    moved = {names[k]: variable(names[k]) + moves[a] for a, k in enumerate(owners)}
    row = {key: substitute(formula, moved) for key, formula in derivatives}
    tangents = [variable(f"tangent {a}") for a in axes]
    bent = [total(variable(f"curvature {a} {b}") * moves[b] for b in axes) for a in axes]
    parabola = variable("centre") + total(moves[a] * (tangents[a] + bent[a] / 2) for a in axes)
    slopes = [row[k,] - tangents[a] - bent[a] for a, k in enumerate(owners)]
    seconds = [
        row[ascending(j, k)] - variable(f"curvature {a} {b}") + slopes[a] * slopes[b]
        for (a, j), (b, k) in product(enumerate(owners), repeat=2)
    ]
    tilt, scores = (
        f.exp(row[()] - parabola),
        [row[m,] for m in range(len(names)) if m not in owners],
    )
    # A node without weight may lie where the derivatives overflow.
    return [f.where(tilt, tilt * part, 0) for part in (ONE, *scores, *slopes, *seconds)]


# A small matrix for each row, with rows along the last axis. LAPACK is slow for 1 × 1 ones.


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("abr,br->ar", matrices, vectors)


def _inverse(matrices: Floats) -> Floats:
    return 1 / matrices if len(matrices) == 1 else np.asarray(np.linalg.inv(matrices.T).T, float)


def _root(covariances: Floats) -> Floats:
    """Cholesky's factor, which may be singular."""
    if len(covariances) == 1:
        return np.sqrt(np.maximum(covariances, 0))
    root = np.zeros(covariances.shape)
    for j in range(len(root)):
        rest = covariances[j:, j] - np.einsum("akr,kr->ar", root[j:, :j], root[j, :j])
        root[j:, j] = rest / np.sqrt(np.where(rest[0] > 1e-12 * covariances[j, j], rest[0], np.inf))
    return root
