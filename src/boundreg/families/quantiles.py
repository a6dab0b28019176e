"""Quantiles of a distribution, and of mixtures of it, by inverting the CDF."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.families.distribution import Distribution
from boundreg.numerics import functions as f
from boundreg.numerics.evaluate import evaluate, evaluate_one
from boundreg.numerics.expression import ZERO

# The logits of the floats nearest to the bounds.
_LOWEST, _HIGHEST = -708.0, 36.0
# Newton's error is about the square of its last step.
_LAST_STEP = 1e-7
_NEWTON_ROUNDS, _ROUNDS = 12, 100
# A CDF that reaches the level but for rounding has reached it.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Mixture:
    """For each case, an average over members. Inputs are (cases or 1, members or 1)."""

    distribution: Distribution
    inputs: dict[str, Floats]
    weights: Floats

    def take(self, cases: Ints) -> "Mixture":
        inputs = {name: v[cases] if len(v) > 1 else v for name, v in self.inputs.items()}
        return Mixture(self.distribution, inputs, self.weights)

    def cdf(self, y: Floats) -> Floats:
        return self._average(self.distribution.cdf(y[:, None], self.inputs))

    def density(self, y: Floats) -> Floats:
        formula = f.exp(self.distribution.log_density())
        return self._average(evaluate_one(formula, self.inputs | {"response": y[:, None]}))

    def quantile(self, levels: Floats) -> Floats:
        """The least response whose CDF reaches each case's level, which is within (0, 1)."""
        from scipy.special import ndtri

        distribution, masses = self.distribution, self.distribution.masses
        formulas = [f.exp(masses[at].log_weight) if at in masses else ZERO for at in (0, 1)]
        formulas += [
            distribution.mean,
            distribution.variance + distribution.mean * distribution.mean,
        ]
        moments = self._average(evaluate(formulas, self.inputs | {"level": levels[:, None]}))
        at_zero, at_one, mean, square = moments
        with np.errstate(all="ignore"):
            reach = ndtri(levels) * np.sqrt(np.fmin(np.maximum(square - mean * mean, 0), 1))
            if distribution.support.is_discrete:
                return self._count_quantile(levels, mean + reach)
            start = _logit(mean) + np.clip(reach / (mean * (1 - mean)), -5, 5)
            return self._share_quantile(levels, start, at_zero, at_one)

    def _average(self, values: Floats) -> Floats:
        return values[..., 0] if values.shape[-1] == 1 else values @ self.weights

    def _share_quantile(self, levels: Floats, start: Floats, zero: Floats, one: Floats) -> Floats:
        """Between the bounds, the logit of the CDF is nearly a straight line in the logit of y."""
        inside = 1 - zero - one
        wanted = _logit((levels - zero) / inside)

        def step(t: Floats, cases: Ints) -> tuple[Flags, Floats]:
            own, y = self.take(cases), _expit(t)
            below = np.clip((own.cdf(y) - zero[cases]) / inside[cases], 0, 1)
            slope = own.density(y) * y * (1 - y) / (inside[cases] * below * (1 - below))
            gap = _logit(below) - wanted[cases]
            return gap >= 0, t - gap / slope

        ends = np.full(len(levels), _LOWEST), np.full(len(levels), _HIGHEST)
        start = np.where(np.isfinite(wanted), np.clip(start, -30, 30), np.nan)
        between = _expit(_search(step, start, *ends, whole=False))
        return np.where(levels <= zero, 0, np.where(levels >= 1 - one, 1, between))

    def _count_quantile(self, levels: Floats, share: Floats) -> Floats:
        trials = np.broadcast_to(self.inputs["trials"][:, 0], levels.shape)

        def step(count: Floats, cases: Ints) -> tuple[Flags, Floats]:
            own = self.take(cases)
            below = own.cdf(count)
            gap = (_logit(below) - _logit(levels[cases])) * below * (1 - below)
            reached = below >= levels[cases] * (1 - _ROUNDING)
            guess = np.ceil(count - gap / own.density(count))
            return reached, np.where(reached, np.minimum(guess, count - 1), guess)

        start = np.clip(np.rint(share * trials), 0, trials)
        return _search(step, start, np.full(len(levels), -1.0), trials.copy(), whole=True)


def _search(
    step: Callable[[Floats, Ints], tuple[Flags, Floats]],
    x: Floats,
    low: Floats,
    high: Floats,
    *,
    whole: bool,
) -> Floats:
    """Newton's method within a bracket, and bisection where it strays. NaN starts stay NaN.

    `step` says whether each value has reached its level, and proposes the next one.
    """
    cases = np.flatnonzero(~np.isnan(x))
    for number in range(_ROUNDS):
        if not cases.size:
            break
        here = x[cases]
        reached, guess = step(here, cases)
        high[cases[reached]], low[cases[~reached]] = here[reached], here[~reached]
        left, right = low[cases], high[cases]
        if whole:
            done, answer, middle = right - left <= 1, right, np.floor((left + right) / 2)
            guess = np.where(guess == right, right - 1, guess)
        else:
            middle = np.sinh((np.arcsinh(left) + np.arcsinh(right)) / 2)
            close = np.abs(guess - here) < _LAST_STEP
            done, answer = close | (right - left < 1e-13), np.where(close, guess, right)
        trusted = (left < guess) & (guess < right) & (number < _NEWTON_ROUNDS or number % 2 == 0)
        x[cases] = np.where(done, answer, np.where(trusted, guess, middle))
        cases = cases[~done]
    return x


def _logit(share: Floats) -> Floats:
    return np.log(share) - np.log1p(-share)


def _expit(t: Floats) -> Floats:
    return 1 / (1 + np.exp(-t))
