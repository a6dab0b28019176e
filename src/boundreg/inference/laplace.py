"""The Laplace approximation to the marginal likelihood, with its exact gradient.

Row i has the log density lᵢ(ηᵢ), where η = X β + Z u. The standard effects u have the precision Q,
and Z holds the blocks' factors. With l′, l″ and l‴ the rows' derivatives along η,

    joint(u) = Σ l(η) − ½ uᵀ Q u,     ∇joint = Zᵀ l′ − Q u,     H = −∇²joint = Q − Zᵀ l″ Z,
    log L ≈ joint(û) − ½ log det H + ½ log det Q,     where ∇joint(û) = 0.
"""

from collections.abc import Sequence

import numpy as np

from boundreg.arrays import Floats, summed
from boundreg.inference.average_information import average_information
from boundreg.inference.effect_system import EffectSystem
from boundreg.inference.marginal import Block, Marginal, RowDerivatives, ascending
from boundreg.numerics.derivatives import index_tuples
from boundreg.target.objective import Objective

_MOST_STEPS = 100
_SETTLED = 1e-12
# With a billion trials in a row, rounding can hide so large a gain.
_ROUNDING = 1e-3
# The longest move of an independent standard effect in one step. Others must keep their shape.
_REACH = 1.0
# With fewer rows, differences of the gradient are cheap, and nearer the truth.
_MANY_ROWS = 2_000


class LaplaceApproximation(Marginal):
    name = "laplace"

    def __init__(self, objective: Objective, blocks: Sequence[Block]) -> None:
        super().__init__(objective, blocks)
        self.system = EffectSystem(blocks)
        self._reach = np.where(self.system.independent, _REACH, np.inf)
        # The linear predictors and the rows' weighted derivatives at the last mode, if any.
        self.at_mode: tuple[dict[str, Floats], RowDerivatives] | None = None

    def _evaluate(self, x: Floats) -> tuple[float, Floats]:
        value = self.find_mode(x)
        if value == -np.inf:
            return value, np.zeros(x.size)
        return value - self.system.log_determinant / 2, self._total_gradient()

    def rest(self, x: Floats) -> tuple[float, Floats]:
        """What its value and gradient have beyond those that its `system` gives."""
        return 0.0, np.zeros(x.size)

    def conditional_axes(self) -> Floats:
        return self.system.conditional_axes()

    @property
    def is_large(self) -> bool:
        """Whether it has many rows, and independent levels, for shortcuts to work on."""
        return self.objective.rows >= _MANY_ROWS and not any(block.root for block in self.blocks)

    def rough_hessian(self, x: Floats) -> Floats:
        if not self.is_large or self(x)[0] == -np.inf:
            return super().rough_hessian(x)
        rows = self._rows(self.effects, index_tuples(len(self.objective.linear.names), 2))
        return -average_information(self.objective, self.blocks, self.system, rows, x)

    def _predictors(self, effects: Floats) -> dict[str, Floats]:
        names, shifts = self.objective.linear.names, self.system.shifts(effects)
        return self._fixed | {
            names[k]: shift + self._fixed[names[k]] for k, shift in shifts.items()
        }

    def _predicted_mode(self) -> Floats:
        """The mode if each row's log density were the parabola that it was at the last one.

        Its slopes have become l′ + l″ (η − η before), and the step is H⁻¹ ∇joint.
        """
        if self.at_mode is None:
            return self.effects
        (before, rows), now = self.at_mode, self._predictors(self.effects)
        names = self.objective.linear.names
        moves = {k: now[names[k]] - before[names[k]] for k in self.system.owners}
        slopes = {
            k: rows[k,] + summed(rows[ascending(k, m)] * moves[m] for m in moves) for k in moves
        }
        gradient = self.system.gathered(slopes) - self.system.restoring(self.effects)
        step = self.system.matrix.solve(gradient)
        if gradient @ step > 1:
            step = self.system.matrix.solve(gradient) if self.system.factorise(rows) else 0 * step
        return self.effects + step

    def _rows(self, effects: Floats, wanted: Sequence[tuple[int, ...]]) -> RowDerivatives:
        rows = self._derivatives(self._predictors(effects), wanted)
        for values in rows.values():
            values *= self.objective.weights
        return rows

    def _joint(self, effects: Floats) -> tuple[float, RowDerivatives]:
        rows = self._rows(
            effects, [(), *((k,) for k in self.system.owners), *self.system.owner_pairs]
        )
        return float(rows[()].sum() - effects @ self.system.restoring(effects) / 2), rows

    @np.errstate(invalid="ignore", over="ignore")
    def find_mode(self, x: Floats) -> float:
        """joint(û), by Newton's steps H⁻¹ ∇joint. It leaves H at û factorised.

        `gradient @ step` is twice the gain that a step promises.
        """
        self.system.move_to(x)
        self._fixed = self.objective.linear.predictors(x, self.objective.rows)
        effects, warm, self.at_mode = self._predicted_mode(), self.at_mode is not None, None
        value, rows = self._joint(effects)
        if not np.isfinite(value):
            value, rows = self._joint(effects := np.zeros(effects.size))
        previous = 3 * effects.size if warm else 0.0
        for _ in range(_MOST_STEPS if np.isfinite(value) else 0):
            gradient = self.system.gathered({k: rows[k,] for k in self.system.owners})
            gradient -= self.system.restoring(effects)
            step = self.system.matrix.solve(gradient)
            # An earlier factorisation serves for as long as it closes in quickly.
            if not _SETTLED < gradient @ step < previous / 300:
                if not (concave := self.system.factorise(rows)) and not self.system.factorise(
                    self._concave_part(rows)
                ):
                    break
                step = self.system.matrix.solve(gradient)
                if concave and (
                    gradient @ step < _SETTLED or 0 < previous / 2 < gradient @ step < 1e-8
                ):
                    self.effects, self.at_mode = effects, (self._predictors(effects), rows)
                    return value
            # A few groups on level ground would leap, and the line search would slow all others.
            if gradient @ (shorter := np.clip(step, -self._reach, self._reach)) > 0:
                step = shorter
            remaining = float(gradient @ step)
            slack = 1e-13 * abs(value) + (_ROUNDING if remaining < _ROUNDING else 1e-8)
            for length in 0.4 ** np.arange(25):
                reached, rows = self._joint(effects + length * step)
                if reached >= value + 0.05 * length * remaining - slack:
                    break
            else:
                break
            effects, value, previous = effects + length * step, reached, remaining
        return -np.inf

    def _concave_part(self, rows: RowDerivatives) -> RowDerivatives:
        """Stands in for l″ where H is not positive definite, so that a step still ascends."""
        return {key: -np.abs(rows[key]) * (key[0] == key[1]) for key in self.system.owner_pairs}

    def _total_gradient(self) -> Floats:
        """The determinant depends on the parameters directly, and through the mode.

        With V = Z H⁻¹ Zᵀ for a row, −½ log det H changes with the row's predictor m at the rate

            tilt[m] = ½ Σ V[j, k] l‴[j, k, m].

        A parameter θ also moves the mode, by dû = H⁻¹ ∂(∇joint)/∂θ. That leaves joint as it is, and
        changes the determinant's term by tiltᵀ Z dû = driftᵀ ∂(∇joint)/∂θ, if drift = H⁻¹ Zᵀ tilt.
        So with slopes = l′ + tilt + l″ Z drift,

            d log L = slopesᵀ (X dβ + dZ û) + l′ᵀ dZ drift + tr(H⁻¹ Zᵀ l″ dZ) + the terms in dQ.
        """
        every = range(len(self.objective.linear.names))
        wanted = [(m,) for m in every] + [
            ascending(k, m) for k in self.system.owners for m in every
        ]
        wanted += [ascending(*pair, m) for pair in self.system.owner_pairs for m in every]
        rows = self._rows(self.effects, list(dict.fromkeys(wanted)))
        variances, by_factor = self.system.conditional_variances()
        tilts = [
            summed(rows[ascending(*pair, m)] * v for pair, v in variances.items()) / 2
            for m in every
        ]
        drift = self.system.matrix.solve(self.system.gathered(dict(enumerate(tilts))))
        shifts = self.system.shifts(drift)
        slopes = [
            rows[m,]
            + tilts[m]
            + summed(rows[ascending(k, m)] * shift for k, shift in shifts.items())
            for m in every
        ]
        for block in self.blocks:
            by_factor[block] += block.from_rows(slopes[block.owner]).T @ block.by_level(
                self.effects
            )
            by_factor[block] += block.from_rows(rows[block.owner,]).T @ block.by_level(drift)
        gradient = self._gradient(slopes, list(by_factor.values()))
        self.system.add_prior_slopes(gradient, self.effects, drift)
        return gradient
