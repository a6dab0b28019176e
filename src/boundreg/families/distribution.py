"""A distribution as a list of weighted parts, and everything that follows from the list."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from boundreg.arrays import Floats
from boundreg.families.elementary import Elementary, Mass
from boundreg.families.supports import Support
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.expression import ZERO, Expression, Operand, lift, rewrite, total, variable

# The inputs that densities read, beside TRIALS and the linear predictors.
RESPONSE = variable("response")
UPPER = variable("upper")  # a censored response lies between RESPONSE and UPPER
_MEAN = variable("mean")
_IS_INTERVAL = f.greater(UPPER, RESPONSE)


@dataclass(frozen=True)
class Part:
    name: str
    log_weight: Expression
    elementary: Elementary
    # Its rows are outliers, provided that it is clearly the smaller part.
    unusual: bool = False
    # Its rows are errors: always outliers, and left out of the mean that is reported.
    errors: bool = False

    def scaled(self, log_weight: Expression) -> "Part":
        return replace(self, log_weight=self.log_weight + log_weight)


@dataclass(frozen=True, eq=False)
class Distribution:
    """Continuous responses are on the unit interval. Counts are counts, but moments are shares."""

    parts: tuple[Part, ...]
    # What users can ask for by name, on its natural scale: "phi", "mixing", "high_mean", ...
    values: Mapping[str, Expression] = field(default_factory=dict)
    # The mean's, and a move of the inputs that raises the mean.
    linear_predictor: Expression = _MEAN
    rising: Mapping[str, float] = field(default_factory=lambda: {"mean": 1.0})

    @staticmethod
    def single(elementary: Elementary) -> "Distribution":
        return Distribution((Part("regular", ZERO, elementary),))

    @property
    def support(self) -> Support:
        return self.spread_parts[0].elementary.support

    @property
    def masses(self) -> dict[float, Part]:
        return {
            part.elementary.at: part for part in self.parts if isinstance(part.elementary, Mass)
        }

    @property
    def spread_parts(self) -> list[Part]:
        return [part for part in self.parts if not isinstance(part.elementary, Mass)]

    def log_density(self, *, censored: bool = False) -> Expression:
        """The log density or probability of RESPONSE, which must be in the support.

        With `censored`, rows whose UPPER exceeds RESPONSE get the probability of that interval,
        boundary masses aside.
        """
        return _log_density(self, censored)

    def membership(self, *, censored: bool = False) -> list[Expression]:
        """The probability that RESPONSE came from each part."""
        return list(_membership(self, censored))

    def _log_exact(self, part: Part) -> Expression:
        if self.support.is_discrete:
            return part.log_weight + part.elementary.log_density(RESPONSE)
        # Rows that a formula does not apply to get harmless values, to keep derivatives finite.
        on_bound = f.equal(RESPONSE, 0) + f.equal(RESPONSE, 1)
        return part.log_weight + part.elementary.log_density(f.where(on_bound, 0.5, RESPONSE))

    @property
    def mean(self) -> Expression:
        """E[Y], with every part."""
        return total(_weight(part) * part.elementary.mean for part in self.parts)

    @property
    def has_errors(self) -> bool:
        return any(part.errors for part in self.parts)

    @cached_property
    def regular(self) -> "Distribution":
        """The distribution if the rows that are errors had been regular."""
        if not self.has_errors:
            return self
        (kept,) = (part for part in self.spread_parts if not part.errors)
        inside = f.log_sum_exp([p.log_weight for p in self.spread_parts]) if self.masses else ZERO
        return Distribution((replace(kept, log_weight=inside), *self.masses.values()), self.values)

    @property
    def regular_mean(self) -> Expression:
        """The mean that is reported."""
        return self.regular.mean

    @property
    def _share_variance(self) -> Expression:
        gaps = [part.elementary.mean - self.mean for part in self.parts]
        return total(
            _weight(part) * (part.elementary.variance + gap * gap)
            for part, gap in zip(self.parts, gaps, strict=True)
        )

    @property
    def variance(self) -> Expression:
        """Var[Y], with every part; for counts, Var[Y / TRIALS]."""
        spread = self.mean * (1 - self.mean) - self._share_variance
        return self._share_variance + spread * self.support.sampling

    @property
    def rho(self) -> Expression:
        """The same as `icc`, within the first part."""
        return self.spread_parts[0].elementary.rho

    @property
    def icc(self) -> Expression:
        """The correlation of two trials in one row: the share's variance over its largest."""
        return self._share_variance / f.at_least(self.mean * (1 - self.mean), 1e-300)

    def position(self, inputs: Mapping[str, Floats]) -> Floats:
        """The mean on the scale of its link, which `rising` raises by one."""
        if len(self.rising) == 1 and _MEAN.value in self.rising:
            return inputs[_MEAN.value]
        return evaluate([f.logit(self.values["mu"])], inputs)[0]

    def cdf(self, y: ArrayLike, inputs: Mapping[str, ArrayLike]) -> Floats:
        """P(Y ≤ y), in the broadcast shape of `y` and the inputs."""
        result = np.zeros(())
        for elementary, weight, values in self._evaluated({**inputs, RESPONSE.value: y}):
            result = result + weight * elementary.cdf(np.broadcast_to(y, weight.shape), *values)
        return np.minimum(result, 1)

    def draw(self, rng: np.random.Generator, inputs: Mapping[str, ArrayLike]) -> Floats:
        """One random response for each element of the broadcast inputs; NaN where one is NaN."""
        parts = list(self._evaluated(inputs))
        shape = parts[0][1].shape
        known = np.logical_and.reduce(
            [~np.isnan(x) for _, w, values in parts for x in (w, *values)]
        )
        place, result = rng.random(shape), np.full(shape, np.nan)
        for number, (elementary, weight, values) in enumerate(parts, 1):
            chosen = known & ((place < weight) | (number == len(parts)))
            result[chosen] = elementary.draw(rng, int(chosen.sum()), *(v[chosen] for v in values))
            known, place = known & ~chosen, place - weight
        return result

    def _evaluated(
        self, inputs: Mapping[str, ArrayLike]
    ) -> Iterator[tuple[Elementary, Floats, Floats]]:
        for part in self.parts:
            values = evaluate([_weight(part), *part.elementary.parameters], inputs)
            yield part.elementary, values[0], values[1:]


@lru_cache(maxsize=256)
def _log_density(distribution: Distribution, censored: bool) -> Expression:
    if censored:
        interval = f.log_sum_exp([_log_interval(part) for part in distribution.spread_parts])
        return f.where(_IS_INTERVAL, interval, _log_density(distribution, False))
    result = f.log_sum_exp([distribution._log_exact(part) for part in distribution.spread_parts])
    for at, part in distribution.masses.items():
        there = (
            f.log_add_exp(part.log_weight, result)
            if distribution.support.is_discrete
            else part.log_weight
        )
        result = f.where(f.equal(RESPONSE, at), there, result)
    return f.at_most(result, 0) if distribution.support.is_discrete else result


@lru_cache(maxsize=256)
def _membership(distribution: Distribution, censored: bool) -> tuple[Expression, ...]:
    whole = _log_density(distribution, censored)
    on_mass = (
        ZERO
        if distribution.support.is_discrete
        else total(_is_exactly(at, censored) for at in distribution.masses)
    )

    def share(part: Part) -> Expression:
        if isinstance(part.elementary, Mass):
            return f.where(
                _is_exactly(part.elementary.at, censored), f.exp(part.log_weight - whole), 0
            )
        exact = distribution._log_exact(part)
        joint = f.where(_IS_INTERVAL, _log_interval(part), exact) if censored else exact
        return f.where(on_mass, 0, f.exp(joint - whole))

    return tuple(map(share, distribution.parts))


def evaluate_rows(formulas: Sequence[Expression], inputs: Mapping[str, Floats]) -> Floats:
    """`evaluate` on rows × points or points × rows, where intervals cost other rows nothing."""
    if UPPER.value not in inputs:
        return evaluate(formulas, inputs)
    wide = inputs[UPPER.value] > inputs[RESPONSE.value]
    if wide.mean() > 0.5:
        return evaluate(formulas, inputs)
    found = evaluate(_without_intervals(tuple(formulas)), inputs)
    if (rows := np.flatnonzero(wide)).size:
        axis = int(np.argmax(wide.shape))
        own = {n: v.take(rows, axis) if v.shape[axis] > 1 else v for n, v in inputs.items()}
        found.swapaxes(1, 1 + axis)[:, rows] = evaluate(formulas, own).swapaxes(1, 1 + axis)
    return found


@lru_cache(maxsize=256)
def _without_intervals(formulas: tuple[Expression, ...]) -> list[Expression]:
    def exact(node: Expression) -> Expression:
        chooses = node.operation is f.where and node.arguments[0] is _IS_INTERVAL
        return node.arguments[2] if chooses else node

    return rewrite(formulas, exact)


def _log_interval(part: Part) -> Expression:
    ends = f.where(_IS_INTERVAL, RESPONSE, 0), f.where(_IS_INTERVAL, UPPER, 1)
    return part.log_weight + part.elementary.log_interval(*ends)


def _weight(part: Part) -> Expression:
    return lift(1) if part.log_weight is ZERO else f.exp(part.log_weight)


def _is_exactly(at: Operand, censored: bool) -> Expression:
    return f.equal(RESPONSE, at) * (f.equal(UPPER, at) if censored else 1)
