"""The marginal likelihood by adaptive quadrature, for one grouping factor.

Each group has its own rule, as fine as it needs. With s the score and H the Hessian given the
effects, and averages over their conditional distribution, the gradient is Σ E[s] (Fisher's
identity) and the Hessian is Σ E[H] + Cov[s] (Louis's).
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from boundreg.arrays import Floats, Ints, summed
from boundreg.errors import ConvergenceError
from boundreg.inference.laplace import LaplaceApproximation
from boundreg.inference.marginal import Block, Marginal
from boundreg.inference.node_sums import NodeSums
from boundreg.inference.rules import Rule, ladder
from boundreg.numerics.threads import in_parallel
from boundreg.target.objective import Objective

# The error allowed in the log-likelihood, for up to 100 groups and for each further 100, with one
# effect and with more. Most of it is then measured, as the remainder.
ERROR, _ERROR_WITH_SLOPES = 1e-3, 4e-3
# A kink between two nodes blurs the value and the gradient, in proportion to their distance.
_ERROR_WITH_KINKS, _PRECISION_WITH_KINKS = 1e-2, 0.05
# Below this conditional SD, the two terms of Louis's identity cancel to within rounding.
_SHARP = 1e-3
_MOST_MOVES = 12
# Nodes times rows and parameters, in one piece of work.
_PIECE = 150_000

Result = TypeVar("Result")


class Quadrature(Marginal):
    """Rules sit at each group's mode or, where it may have `several_modes`, follow its mean."""

    name = "quadrature"

    def __init__(
        self, objective: Objective, blocks: Sequence[Block], *, several_modes: bool = False
    ) -> None:
        super().__init__(objective, blocks)
        self._parts = [NodeSums(part, rows, blocks) for part, rows in objective.choices]
        self._sizes = np.sum([part.sizes for part in self._parts], axis=0)
        self._kinked = objective.has_kinks
        self._modes = None if several_modes else LaplaceApproximation(objective, blocks)
        levels, dimensions = blocks[0].levels, sum(len(block.values) for block in blocks)
        # Where each group's effects sit among all the blocks' effects.
        self._places = np.hstack([block.by_level(np.arange(self.effects.size)) for block in blocks])
        self._rules = ladder(dimensions, several_modes=several_modes)
        self._rungs = np.zeros(levels, dtype=np.int64)
        self._centres = np.zeros((levels, dimensions))
        self._roots = np.tile(np.eye(dimensions), (levels, 1, 1))
        # Each group's log-likelihood and conditional moments, at the last point evaluated.
        self._values = np.zeros(levels)
        self._means, self._covariances = self._centres.copy(), self._roots.copy()
        # The means' slopes along the parameters: Cov[effects, s].
        self._following = np.zeros((levels, dimensions, self.size))

    @property
    def precision(self) -> float:
        return _PRECISION_WITH_KINKS if self._kinked else super().precision

    def _evaluate(self, x: Floats) -> tuple[float, Floats]:
        undefined = -np.inf, np.zeros(x.size)
        if self._modes is not None:
            if self._modes.find_mode(x) == -np.inf:
                return undefined
            self._centres = self._modes.effects[self._places]
            roots = np.linalg.cholesky(self._modes.system.level_covariances())
            # At a flat top the curvature suggests a spread far wider than the prior's.
            self._roots = roots / np.maximum(np.abs(roots).max(axis=(1, 2), keepdims=True), 1)
        for part in self._parts:
            part.move_to(x)
        scores, groups = np.empty((self._rungs.size, x.size)), np.arange(self._rungs.size)

        def integrate(groups: Ints, nodes: Floats, log_weights: Floats) -> None:
            self._values[groups], shares, slopes = self._conditional(groups, nodes, log_weights)
            self._means[groups] = means = np.einsum("gdn,gn->gd", nodes, shares)
            gaps = nodes - means[:, :, None]
            weighted = gaps * shares[:, None]
            self._covariances[groups] = np.einsum("gdn,gen->gde", weighted, gaps)
            self._following[groups] = np.einsum("gdn,gpn->gdp", weighted, slopes[:, : x.size])
            expected = np.einsum("gpn,gn->gp", slopes, shares)
            # The mean slope along an effect is zero but for the rule's error, which this cancels.
            errors = np.einsum("gdp,gd->gp", self._following[groups], expected[:, x.size :] - means)
            scores[groups] = expected[:, : x.size] + errors

        for _ in range(_MOST_MOVES):
            self._in_pieces(integrate, groups, self._rungs[groups])
            if not np.abs(self._values).max() < 1e200:
                return undefined
            if self._modes is not None or not (groups := self._follow(groups)).size:
                break
        self.effects = self._as_effects(self._means)
        return float(self._values.sum()), scores.sum(axis=0)

    def _follow(self, groups: Ints) -> Ints:
        """Move the rules to the groups' means and spreads. Returns those that were far off."""
        old, covariances = self._roots[groups], self._covariances[groups]
        roots = _root(covariances)
        widths, old_widths = (np.diagonal(r, axis1=1, axis2=2) for r in (roots, old))
        # A mode that falls between nodes looks like a point, so a rule narrows only by steps.
        sudden = (widths < 0.2 * old_widths).any(axis=1)
        roots[sudden] = _root((covariances + 0.04 * old @ old.transpose(0, 2, 1))[sudden])
        settled = np.abs(self._means[groups] - self._centres[groups]) < 0.3 * widths
        settled &= np.abs(np.log(widths / old_widths)) < 0.3
        self._centres[groups], self._roots[groups] = self._means[groups], roots
        return groups[~settled.all(axis=1)]

    def refine(self, x: Floats) -> bool:
        """Move groups to finer rules until the next finer ones leave the value where it is."""
        if self(x)[0] == -np.inf:
            return False
        levels, finest, before = self._rungs.size, len(self._rules) - 1, self._rungs.copy()
        allowed = ERROR if self._centres.shape[1] == 1 else _ERROR_WITH_SLOPES
        allowed = (_ERROR_WITH_KINKS if self._kinked else allowed) * max(1, levels / 100)
        values, gaps = self._values.copy(), np.zeros(levels)

        def measure(groups: Ints, nodes: Floats, log_weights: Floats) -> None:
            finer, _, _ = self._conditional(groups, nodes, log_weights, scores=False)
            gaps[groups] = finer - values[groups]

        groups = np.flatnonzero(self._rungs < finest)
        while groups.size:
            self._in_pieces(measure, groups, self._rungs[groups] + 1)
            if np.abs(gaps).sum() <= allowed:
                break
            # The finest rule only ever checks.
            groups = np.flatnonzero((np.abs(gaps) > allowed / levels) & (self._rungs < finest - 1))
            self._rungs[groups] += 1
            values[groups] += gaps[groups]
        if not np.abs(gaps).sum() <= 10 * allowed:
            raise ConvergenceError(
                "Quadrature cannot resolve these groups' effects. That happens where their spread "
                "grows without limit. Simplify the random effects, or use method='bayes'."
            )
        self.remainder = float(gaps.sum())
        if changed := bool((self._rungs != before).any()):
            self.forget()
        return changed

    def sharpen(self) -> None:
        """Move every group to a finer rule, to steady a gradient that kinks make rough."""
        self._rungs, self.remainder = self._finer_rungs, 0.0
        self.forget()

    @property
    def _finer_rungs(self) -> Ints:
        return np.minimum(self._rungs + 1, len(self._rules) - 1)

    def rough_hessian(self, x: Floats) -> Floats:
        self(x)
        return super().rough_hessian(x) if self._is_sharp else self._louis(x, self._rungs)

    def curvature(self, x: Floats, rough: Floats) -> tuple[Floats, Floats]:
        self(x)
        # Second derivatives at the nodes miss the curvature that a kink holds.
        if self._kinked or self._is_sharp:
            return super().curvature(x, rough)
        # Its two terms largely cancel, so the Hessian needs finer rules than the value.
        return self._louis(x, self._finer_rungs), self._as_effects(self._following)

    @property
    def _is_sharp(self) -> bool:
        return bool(np.diagonal(self._roots, axis1=1, axis2=2).min() < _SHARP)

    def _louis(self, x: Floats, rungs: Ints) -> Floats:
        if self(x)[0] == -np.inf:
            return np.full((x.size, x.size), np.nan)

        def hessian(groups: Ints, nodes: Floats, log_weights: Floats) -> Floats:
            _, shares, slopes = self._conditional(groups, nodes, log_weights)
            gaps = slopes[:, : x.size] - slopes[:, : x.size] @ shares[:, :, None]
            spread = np.tensordot(gaps, gaps * shares[:, None], ((0, 2), (0, 2)))
            # A node without weight may lie where the derivatives overflow.
            nodes = np.where(shares[:, None] > 0, nodes, self._centres[groups, :, None])
            return spread + summed(part.mean_hessian(groups, nodes, shares) for part in self._parts)

        return summed(self._in_pieces(hessian, np.arange(rungs.size), rungs))

    def conditional_axes(self) -> Floats:
        return self._as_effects(_root(self._covariances))

    def _as_effects(self, by_group: Floats) -> Floats:
        effects = np.empty((self._places.size, *by_group.shape[2:]))
        effects[self._places] = by_group
        return effects

    def _conditional(
        self, groups: Ints, nodes: Floats, log_weights: Floats, *, scores: bool = True
    ) -> tuple[Floats, Floats, Floats]:
        """Each group's log-likelihood, its nodes' shares of it, and their scores."""
        terms = 1 + self.size + nodes.shape[1] if scores else 1
        sums = np.zeros((groups.size, terms, nodes.shape[2]))
        for part in self._parts:
            part.add_to(sums, groups, nodes)
        log_weights += np.fmax(sums[:, 0], -1e300)
        tops = log_weights.max(axis=1, keepdims=True)
        shares = np.exp(log_weights - tops)
        totals = shares.sum(axis=1, keepdims=True)
        if not np.isfinite(sums.sum()):
            sums[~np.isfinite(sums)] = 0.0
        return (tops + np.log(totals))[:, 0], shares / totals, sums[:, 1:]

    def _in_pieces(
        self, work: Callable[[Ints, Floats, Floats], Result], groups: Ints, rungs: Ints
    ) -> list[Result]:
        """`work(groups, nodes, log weights)`, for a few groups with the same rule at a time."""
        pieces = []
        for rung in np.flatnonzero(np.bincount(rungs)):
            rule, own = self._rules[rung], groups[rungs == rung]
            costs = np.cumsum((self._sizes[own] + self.size) * rule.size) // _PIECE
            pieces += [(rule, part) for part in np.split(own, 1 + np.flatnonzero(np.diff(costs)))]

        @np.errstate(invalid="ignore", over="ignore")
        def placed(piece: tuple[Rule, Ints]) -> Result:
            rule, own = piece
            return work(own, *rule.place(self._centres[own], self._roots[own]))

        return in_parallel(placed, pieces)


def _root(covariances: Floats) -> Floats:
    return np.asarray(np.linalg.cholesky(covariances + 1e-12 * np.eye(covariances.shape[1])), float)
