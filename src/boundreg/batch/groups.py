"""One random effect, integrated out for all features at once.

The rules, their placing and the identities for the derivatives are those of `inference.quadrature`,
whose groups all share one parameter vector. Here each feature has its own. Its last element is the
SD σ, and a group's effect is σ u.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.batch.maximising import Chunk, steps_up
from boundreg.batch.searches import TOLERANCE_OF_HEIGHT, TOLERANCE_ON_A_PARABOLA, Search
from boundreg.fitting.mixed import CLOSE, FIRST_SD, NO_LOSS, ROUGHLY
from boundreg.fitting.variances import unidentified_variances
from boundreg.inference.newton import Modes
from boundreg.inference.quadrature import ERROR
from boundreg.inference.rules import Hermite, Rule, ladder
from boundreg.model.layout import Layout, lay_out
from boundreg.model.model import Model
from boundreg.numerics.derivatives import index_tuples
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.threads import slices

# Sums over groups are products with dense matrices, which pay up to this size.
_MOST_GROUPS = 100
_CHEAP_RULE, _RULES = Hermite(4, 1), ladder(1, several_modes=False)[:5]
_MOST_STEPS, _MOST_MOVES = 60, 12
# Features × nodes × rows in one piece of work.
_PIECE = 50_000


def has_one_effect(model: Model) -> bool:
    """Whether the model's only random term is one effect in the mean, for independent groups."""
    (key, block), *others = model.blocks()
    if others or key[0] != "mean" or len(block.columns) > 1 or len(block.levels) > _MOST_GROUPS:
        return False
    if not block.has_groups or block.structure.root or model.specification.integration == "laplace":
        return False
    return not unidentified_variances(model, lay_out(model.design, model.observed.weights))


@dataclass(frozen=True)
class _Points(Modes):
    """With each group's conditional mean of u, and that mean's slopes along the parameters."""

    gradients: Floats
    means: Floats
    following: Floats
    by_group: Floats


class GroupSearch(Search):
    def __init__(self, model: Model, layout: Layout) -> None:
        super().__init__(model, layout)
        (entry,), linear = layout.blocks, layout.linear
        self.size, self._codes = layout.coefficients + 1, np.asarray(entry.block.codes)
        self._loading = entry.values[0, : model.rows]
        self._members = np.eye(entry.shape[0])[self._codes]
        # Z, as (groups, rows).
        self.effect_columns = self._members.T * self._loading
        # A channel is a predictor with its columns. The last is σ's, whose column u multiplies.
        self._mean = linear.names.index("mean")
        self._channels = [
            *(
                (k, linear.design[linear.rows_of(k), : model.rows])
                for k in range(len(linear.names))
            ),
            (self._mean, self._loading[None]),
        ]
        self._sums = [
            (columns.T[:, :, None] * self._members[:, None]).reshape(model.rows, -1)
            for _, columns in self._channels
        ]
        listed = index_tuples(len(linear.names), 2)
        self._formulas = dict(zip(listed, self.density.likelihood.row_formulas(2), strict=True))

    def top(self, chunk: Chunk) -> Modes:
        x, means = self._approached(chunk, np.arange(len(chunk)))
        found = self._maximised(chunk, x, means, np.full(len(x), CLOSE), order=2)
        # A variance at zero has no standard error, though it has a curvature.
        at_zero = np.abs(found.x[:, -1] ** 2 * found.hessians[:, -1, -1]) < NO_LOSS
        found.x[at_zero, -1] = found.hessians[at_zero, -1] = found.hessians[at_zero, :, -1] = 0
        found.remaining[(chunk.model.observed.weights @ self._members).max(axis=1) < 2] = np.inf
        return found

    def heights(self, chunk: Chunk, near: Floats, close: Flags) -> Floats:
        means = np.zeros((len(chunk), self._members.shape[1]))
        if (far := np.flatnonzero(~close)).size:
            near[far], means[far] = self._approached(chunk, far)
        tolerances = np.where(close, TOLERANCE_ON_A_PARABOLA, TOLERANCE_OF_HEIGHT)
        return self._maximised(chunk, near, means, tolerances, order=0).heights(tolerances)

    def effects(self, top: Modes) -> Floats:
        """What the groups' conditional means add to each row's predictor."""
        assert isinstance(top, _Points)
        return top.x[:, -1:] * top.means[:, self._codes] * self._loading

    def _approached(self, chunk: Chunk, features: Ints) -> tuple[Floats, Floats]:
        """From the plain start, by a cheap rule: the parameters, and the groups' means of u."""
        x = chunk.responses.take(features).plain_start(self.layout)
        x, means = np.insert(x, x.shape[1], FIRST_SD, 1), np.zeros((len(x), self._members.shape[1]))
        at = self._at(chunk, features, x, means, _CHEAP_RULE, 2)
        near = self._ascended(chunk, features, at, _CHEAP_RULE, np.full(len(x), ROUGHLY))
        return near.x, near.means

    def _maximised(
        self, chunk: Chunk, x: Floats, means: Floats, tolerances: Floats, order: int
    ) -> _Points:
        """By ever finer rules, until the next leaves the value as it is. That one gives the value
        and, for an `order` of 2, the Hessian."""
        open_, found = np.arange(len(x)), None
        for rule, finer in pairwise(_RULES):
            top = self._ascended(
                chunk, open_, self._at(chunk, open_, x, means, rule, 2), rule, tolerances[open_]
            )
            check = self._at(chunk, open_, top.x, top.means, finer, order)
            rough = ~(np.abs(check.by_group - top.by_group).sum(axis=1) <= ERROR)
            top.values[:], top.hessians[:] = check.values, check.hessians if order else top.hessians
            again = rough & (top.remaining < tolerances[open_])
            top.remaining[rough] = np.inf
            found = found or top
            found.put(open_, top)
            open_, x, means = open_[again], top.x[again], top.means[again]
            if not open_.size:
                break
        assert found is not None
        return found

    def _ascended(
        self, chunk: Chunk, features: Ints, at: _Points, rule: Rule, tolerances: Floats
    ) -> _Points:
        lengths = np.ones(len(features))
        for _ in range(_MOST_STEPS):
            steps, at.remaining[:] = steps_up(at.x, at.gradients, at.hessians)
            at.remaining[~np.isfinite(at.values)] = np.inf
            hopeful = (at.remaining < np.inf) & (lengths > 1e-4)
            if not (going := np.flatnonzero(hopeful & (at.remaining >= tolerances))).size:
                break
            moves, promised = lengths[going, None] * steps[going], at.remaining[going]
            means = at.means[going] + (at.following[going] @ moves[:, :, None])[:, :, 0]
            trial = self._at(chunk, features[going], at.x[going] + moves, means, rule, 2)
            # Near the top, a quadrature's value and gradient disagree a little. The gradient leads.
            needed = lengths[going] * (0.05 * promised - 0.02 * np.sqrt(promised))
            better = trial.values >= at.values[going] + needed
            at.put(going[better], trial.take(better))
            lengths[going] = np.where(better, 1.0, 0.4 * lengths[going])
        return at

    @np.errstate(invalid="ignore", over="ignore", divide="ignore")
    def _at(
        self, chunk: Chunk, features: Ints, x: Floats, means: Floats, rule: Rule, order: int
    ) -> _Points:
        """The marginal log-likelihood and, for an `order` of 2, its derivatives."""
        inputs = self.layout.linear.predictors(x, self.model.rows)
        inputs["mean"] = np.broadcast_to(inputs["mean"], (len(x), self.model.rows))
        inputs |= {name: v[features] for name, v in chunk.fixed_inputs(self.density).items()}
        weights, loadings = chunk.model.observed.weights[features], x[:, -1:] * self._loading
        centres, widths = self._modes(inputs, weights, loadings, means.copy())
        nodes, log_weights = (
            np.ascontiguousarray(part.reshape(*means.shape, -1)[..., : rule.size].mT)
            for part in rule.place(centres.reshape(-1, 1), widths.reshape(-1, 1, 1))
        )
        pieces = [
            self._integrated(
                {name: values[part] for name, values in inputs.items()},
                weights[part],
                loadings[part],
                nodes[part],
                log_weights[part],
                order,
            )
            for part in slices(len(x), _PIECE // nodes.shape[1] // self.model.rows)
        ]
        hessians, gradients, means, following, by_group = map(
            np.concatenate, zip(*pieces, strict=True)
        )
        values = np.nan_to_num(by_group.sum(axis=1), nan=-np.inf, neginf=-np.inf)
        return _Points(
            x, values, np.full(len(x), np.inf), hessians, gradients, means, following, by_group
        )

    def _modes(
        self, inputs: dict[str, Floats], weights: Floats, loadings: Floats, u: Floats
    ) -> tuple[Floats, Floats]:
        """Each group's conditional mode, by Newton's steps from `u`, and the spread about it."""
        formulas = [self._formulas[(self._mean,) * order] for order in (1, 2)]
        open_, widths = np.arange(len(u)), np.ones_like(u)
        for _ in range(_MOST_MOVES):
            own, by_u = {name: v[open_] for name, v in inputs.items()}, loadings[open_]
            own["mean"] = own["mean"] + by_u * u[open_][:, self._codes]
            slope, bend = evaluate(formulas, own) * (weights[open_] * by_u)
            pull, information = (np.stack([slope, -bend * by_u], axis=1) @ self._members).swapaxes(
                0, 1
            )
            widths[open_] = width = 1 / np.sqrt(1 + np.maximum(information, 0))
            reach = 1 / np.abs(by_u).max(axis=1, keepdims=True)
            step = np.clip((pull - u[open_]) * width**2, -reach, reach)
            u[open_] += step
            if not (open_ := open_[(np.abs(step) > 0.5 * width).any(axis=1)]).size:
                break
        return u, widths

    def _integrated(
        self,
        inputs: dict[str, Floats],
        weights: Floats,
        loadings: Floats,
        nodes: Floats,
        log_weights: Floats,
        order: int,
    ) -> tuple[Floats, ...]:
        """The fields of `_Points` from `hessians` on. `nodes` are (features, nodes, groups)."""
        (count, size, _), u = nodes.shape, nodes.take(self._codes, 2)
        own = {name: v if v.shape[1] == 1 else np.tile(v, size) for name, v in inputs.items()}
        own["mean"] = (inputs["mean"][:, None] + loadings[:, None] * u).reshape(count, -1)
        wanted = [key for key in self._formulas if len(key) <= order]
        found = evaluate([self._formulas[key] for key in wanted], own).reshape(-1, *u.shape)
        found *= weights[:, None]
        by_row = dict(zip(wanted, found, strict=True))
        log_weights = log_weights + by_row[()] @ self._members
        tops = log_weights.max(axis=1, keepdims=True)
        shares = np.exp(log_weights - tops)
        totals = shares.sum(axis=1, keepdims=True)
        shares /= totals
        by_group, means = (tops + np.log(totals))[:, 0], (shares * nodes).sum(axis=1)
        if not order:
            return (np.empty((count, 0)),) * 2 + (means, np.empty((count, 0)), by_group)
        # Scores are (features, parameters, nodes, groups).
        sums = [by_row[k,] @ own for (k, _), own in zip(self._channels, self._sums, strict=True)]
        scores = (
            np.concatenate(sums, axis=2).reshape(count, size, self.size, -1).swapaxes(1, 2).copy()
        )
        scores[:, -1] *= nodes
        expected = np.einsum("fpkg,fkg->fpg", scores, shares)
        gaps = scores - expected[:, :, None]
        weighted = gaps * shares[:, None]
        following = np.einsum("fpkg,fkg->fgp", weighted, nodes)
        hessians = weighted.reshape(count, self.size, -1) @ gaps.reshape(count, self.size, -1).mT
        hessians += self._mean_hessians(by_row, shares.take(self._codes, 2), u)
        return hessians, expected.sum(axis=2), means, following, by_group

    def _mean_hessians(
        self, by_row: dict[tuple[int, ...], Floats], shares: Floats, u: Floats
    ) -> Floats:
        """Given the effects, averaged over the nodes."""
        last, edges = len(self._channels) - 1, np.cumsum([0, *(len(c) for _, c in self._channels)])
        times_u, hessians = (
            [shares, shares * u, shares * u * u],
            np.empty((len(u), self.size, self.size)),
        )
        for (a, (j, left)), (b, (k, right)) in combinations_with_replacement(
            enumerate(self._channels), 2
        ):
            bends = by_row[min(j, k), max(j, k)], times_u[(a == last) + (b == last)]
            part = (left * np.einsum("fkr,fkr->fr", *bends)[:, None]) @ right.T
            down, across = slice(*edges[a : a + 2]), slice(*edges[b : b + 2])
            hessians[:, down, across], hessians[:, across, down] = part, part.mT
        return hessians
