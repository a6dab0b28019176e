"""Distributions of which a user gives only the density. The rest comes from sums and integrals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.random import Generator

from boundreg.arrays import Floats
from boundreg.families.distribution import RESPONSE, Distribution
from boundreg.families.elementary import Elementary, strictly_inside
from boundreg.families.quantiles import Mixture
from boundreg.families.supports import Counts
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import ONE, ZERO, Expression, Operand, total, variable
from boundreg.numerics.tracing import Trace, replay

_NODES, _WEIGHTS = (part.tolist() for part in np.polynomial.legendre.leggauss(32))
# An integral runs this far to a bound, in the density's own widths, and at most in logits.
_WIDTHS, _LOGITS = 200.0, 100.0
# The logits of the floats nearest to the bounds.
_LOWEST, _HIGHEST = -700.0, 36.0
_STEP = 1e-3

# A response, and the log of the length of y that it stands for.
Node = tuple[Expression, Expression]


@dataclass(frozen=True)
class _Custom(Elementary):
    density: Trace
    # The density's arguments other than y, and their values.
    names: tuple[str, ...]
    values: tuple[Expression, ...]

    @property
    def parameters(self) -> tuple[Expression, ...]:
        return self.values

    @property
    def location(self) -> Expression:
        return self.values[self.names.index("mu")]

    def log_density(self, y: Expression) -> Expression:
        return self._replayed(self.density, y)

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        inputs = {name: own[:, None] for name, own in zip(self.names, values, strict=True)}
        if not size:
            return np.empty(0)
        mixture = Mixture(_of_named_inputs(self), inputs, np.ones(1))
        return mixture.quantile(strictly_inside(rng.random(size)))

    def _replayed(self, steps: Trace, y: Expression = ZERO) -> Expression:
        return replay(steps, {"y": y, **dict(zip(self.names, self.values, strict=True))})

    def _evaluated(
        self, formula: Callable[[Self], Expression], y: Floats, values: tuple[Floats, ...]
    ) -> Floats:
        (part,) = _of_named_inputs(self).parts
        inputs = dict(zip(self.names, values, strict=True)) | {RESPONSE.value: y}
        return evaluate_one(formula(part.elementary), inputs)  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _of_named_inputs(custom: _Custom) -> Distribution:
    return Distribution.single(replace(custom, values=tuple(map(variable, custom.names))))


@dataclass(frozen=True)
class CustomDistribution(_Custom):
    """Integrals are Gauss-Legendre's in u, on each side of the location's logit c, where
    logit y = c ± width × sinh u. So they follow a narrow peak and a long tail alike."""

    distribution_function: Trace | None = None
    location_is_mean: bool = False

    @cached_property
    def mean(self) -> Expression:
        return self.location if self.location_is_mean else self.expected(lambda y: y)

    @cached_property
    def variance(self) -> Expression:
        return self.expected(lambda y: (y - self.mean) * (y - self.mean))

    @cached_property
    def nodes(self) -> list[Node]:
        """For integrals over all of (0, 1)."""
        return self._nodes_between(ZERO, ONE)

    def expected(self, of: Callable[[Expression], Expression]) -> Expression:
        masses = [f.exp(self.log_density(y) + length) for y, length in self.nodes]
        weighted = (mass * of(y) for mass, (y, _) in zip(masses, self.nodes, strict=True))
        return total(weighted) / total(masses)

    def log_interval(self, low: Expression, high: Expression) -> Expression:
        if self.distribution_function:
            return f.log(f.at_least(self._given_cdf(high) - self._given_cdf(low), 1e-300))
        return self.log_integral(self.log_density, self._nodes_between(low, high))

    def log_power_integral(self, power: Expression, *, logit_scale: bool) -> Expression:
        def integrand(y: Expression) -> Expression:
            jacobian = (power - 1) * (f.log(y) + f.log1p(-y)) if logit_scale else ZERO
            return power * self.log_density(y) + jacobian

        return self.log_integral(integrand, self.nodes)

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        return np.clip(self._evaluated(lambda own: own._cdf, np.clip(y, 0, 1), values), 0, 1)

    def draw(self, rng: Generator, size: int, *values: Floats) -> Floats:
        return strictly_inside(super().draw(rng, size, *values))

    @staticmethod
    def log_integral(log: Callable[[Expression], Expression], nodes: list[Node]) -> Expression:
        return f.log_sum_exp([f.at_least(log(y) + length, -1e300) for y, length in nodes])

    @cached_property
    def _cdf(self) -> Expression:
        if self.distribution_function:
            return self._given_cdf(RESPONSE)
        start, upper = _logit(RESPONSE), f.greater(RESPONSE, self.location)
        side = 2 * upper - 1
        nodes = self._nodes_from(start, side, self._reach(start, side))
        tail = total(f.exp(self.log_density(y) + length) for y, length in nodes)
        return f.where(_on_a_bound(RESPONSE), RESPONSE, f.where(upper, 1 - tail, tail))

    def _given_cdf(self, y: Expression) -> Expression:
        assert self.distribution_function is not None
        inside = self._replayed(self.distribution_function, f.where(_on_a_bound(y), 0.5, y))
        return f.where(_on_a_bound(y), y, inside)

    @cached_property
    def _width(self) -> Expression:
        """From the curvature of the density of logit y. The integrals do not depend on it."""
        ys = [f.sigmoid(_logit(self.location) + step) for step in (-_STEP, 0, _STEP)]
        low, middle, high = (self.log_density(y) + f.log(y * (1 - y)) for y in ys)
        return f.held(1 / f.sqrt(f.maximum((2 * middle - low - high) / _STEP**2, 1)))

    def _nodes_between(self, low: Expression, high: Expression) -> list[Node]:
        start = f.held(f.minimum(f.maximum(_logit(self.location), _logit(low)), _logit(high)))
        return [
            node
            for side, end in ((-1, low), (1, high))
            for node in self._nodes_from(
                start,
                side,
                f.where(_on_a_bound(end), self._reach(start, side), side * (_logit(end) - start)),
            )
        ]

    def _reach(self, start: Expression, side: Operand) -> Expression:
        room = f.where(side, _HIGHEST - start, start - _LOWEST)
        return f.minimum(f.minimum(_WIDTHS * self._width, _LOGITS), room)

    def _nodes_from(self, start: Expression, side: Operand, logits: Expression) -> list[Node]:
        ratio = f.maximum(logits, 1e-12) / self._width
        half = f.log(ratio + f.sqrt(1 + ratio * ratio)) / 2
        nodes = []
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            grown = f.exp(half * (1 + node))
            logit = start + side * self._width * (grown - 1 / grown) / 2
            stretch = weight * half * self._width * (grown + 1 / grown) / 2
            length = f.log(stretch) + f.log_sigmoid(logit) - f.softplus(logit)
            nodes.append((f.held(f.sigmoid(logit)), f.held(length)))
        return nodes


@dataclass(frozen=True)
class CustomCountDistribution(_Custom):
    correlation: Trace

    support = Counts()

    @property
    def mean(self) -> Expression:
        return self.location

    @property
    def variance(self) -> Expression:
        return self._replayed(self.correlation) * self.mean * (1 - self.mean)

    def cdf(self, y: Floats, *values: Floats) -> Floats:
        trials = values[self.names.index("trials")]
        found, partial = np.zeros(np.shape(y)), y < trials
        for count in range(int(np.max(y, where=partial, initial=-1)) + 1):
            rows = partial & (count <= y)
            own = tuple(value[rows] for value in values)
            log = self._evaluated(lambda d: d.log_density(RESPONSE), np.array(count), own)
            found[rows] += np.exp(log)
        return np.where(partial, np.minimum(found, 1), 1.0)


def _on_a_bound(y: Expression) -> Expression:
    return f.equal(y, 0) + f.equal(y, 1)


def _logit(y: Expression) -> Expression:
    inside = f.logit(f.where(_on_a_bound(y), 0.5, y))
    ends = f.where(_on_a_bound(y), f.where(y, _HIGHEST, _LOWEST), inside)
    return f.held(f.minimum(f.maximum(ends, _LOWEST), _HIGHEST))
