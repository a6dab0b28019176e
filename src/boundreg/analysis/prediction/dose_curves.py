"""The mean along a dose, averaged over some rows, and the height that a target sets on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from numbers import Real

import numpy as np

from boundreg.analysis.prediction.averages import Cohort
from boundreg.analysis.prediction.crossings import first_crossings
from boundreg.analysis.prediction.quadrature import Inputs, expected
from boundreg.analysis.prediction.scenarios import Scenario
from boundreg.arrays import Floats, Ints
from boundreg.errors import InputError, one_of
from boundreg.estimates import LINEAR, POSITIVE, Scale
from boundreg.model.model import Model
from boundreg.model.points import Points

RISKS = {
    "absolute": "The target is a value of the mean.",
    "added": "The target is a change in the mean from a dose of 0.",
    "extra": "The target is a share of the way from the mean at a dose of 0 to the bound.",
    "relative": "The target is a share of the way from the mean at a dose of 0 to the plateau.",
}
# The doses seen are searched in this many cells, and then cells that double in width, outward.
_CELLS, _OUTER_CELLS = 16, 14
_LARGEST_LOG = 200.0
# A linear predictor that saturates every link.
_FAR = 1e12


def target_share(model: Model, target: float, risk: str) -> float:
    """The target on the unit interval or, from the mean at a dose of 0, the change."""
    low, high = model.bounds
    origin, unit, least, most = {
        "absolute": (low, high - low, low, high),
        "added": (0, high - low, low - high, high - low),
    }.get(one_of("risk", risk, RISKS), (0, 1, 0, 1))
    if not isinstance(target, Real) or not least < float(target) < most:
        raise InputError(
            f"With risk={risk!r} the target must be a number between {least:g} and {most:g}, "
            f"not {target!r}."
        )
    return (float(target) - origin) / unit


class _Encoded(Cohort):
    """Builds its design once, for a search that asks at many points."""

    @cached_property
    def _scenario(self) -> Scenario:
        return super().scenario()

    def scenario(self) -> Scenario:
        return self._scenario


@dataclass(frozen=True, eq=False)
class DoseCurve:
    sample: Cohort
    variable: str
    risk: str
    share: float
    falls: bool = False

    @staticmethod
    def of(sample: Cohort, variable: str, risk: str, share: float, draws: Points) -> "DoseCurve":
        curve = DoseCurve(sample, variable, risk, share)
        if risk == "absolute":
            return curve
        if not curve.is_defined(0.0):
            raise InputError(
                f"risk={risk!r} starts from the mean where {variable!r} is 0, and the formula is "
                f"undefined there. Use risk='absolute', or a term such as log1p({variable})."
            )
        if risk == "relative" and variable not in sample.model.design.variables.get("mean", ()):
            raise InputError(
                f"risk='relative' needs a single response whose mean runs with {variable!r} to an "
                "asymptote. Use risk='extra' or 'added'."
            )
        # It runs the way of its largest departure from a dose of 0.
        doses = np.unique(np.quantile(curve.seen, np.linspace(0, 1, 9), method="nearest"))
        control = curve.mean(0.0, draws)
        moves = [np.sign(dose) * np.median(curve.mean(dose, draws) - control) for dose in doses]
        return replace(curve, falls=bool(max(moves, key=abs) < 0))

    @cached_property
    def seen(self) -> Floats:
        """The doses of the rows used, without the controls of a logarithm."""
        doses = self.sample.model.design.frame[self.variable].to_numpy(np.float64)
        return doses[doses > 0] if self._is_logged else doses

    @cached_property
    def scale(self) -> Scale:
        """On which its limits are built."""
        positive = self.seen.min() >= 0 and not self.is_defined(-1 - 1e4 * self.seen.max())
        return POSITIVE if positive else LINEAR

    def is_defined(self, dose: float) -> bool:
        try:
            for part in self._at(dose).parts():
                part.scenario()
        except InputError:
            return False
        return True

    def mean(self, dose: float, points: Points) -> Floats:
        return self._at(dose).average(self._mean, points)

    def plateau(self, points: Points, control: Floats) -> Floats:
        """The asymptote away from the `control`, with other components at the highest dose."""
        highest = self.seen.max()
        far = np.where(self.mean(highest, points) >= control, _FAR, -_FAR)[None]
        return self._at(highest).average(lambda at: self._mean(at.adding(mean=far)), points)

    def goal(self, points: Points) -> Floats:
        """The mean that the target stands for, at each point."""
        if self.risk == "absolute":
            return np.full(len(points), self.share)
        control = self.mean(0.0, points)
        if self.risk == "added":
            return control + (-abs(self.share) if self.falls else self.share)
        end = self.plateau(points, control) if self.risk == "relative" else float(not self.falls)
        return control + self.share * (end - control)

    def doses(self, points: Points) -> Floats:
        """At each point, where the mean first reaches its goal. Without a crossing, the end of the
        scale that comes nearer."""
        goals, along = self.goal(points), POSITIVE if self._is_logged else LINEAR

        def heights(place: float, chosen: Ints) -> Floats:
            return (
                self.mean(along.back(np.array(place)).item(), points.take(chosen)) - goals[chosen]
            )

        doses = along.back(first_crossings(heights, self._runs(), len(points)))
        return np.maximum(doses, 0) if self.scale is POSITIVE else doses

    def _runs(self) -> list[Iterable[float]]:
        seen = np.log(self.seen) if self._is_logged else self.seen
        low, high = seen.min(), seen.max()
        outward = ((high - low) or 1.0) * 2.0 ** np.arange(-2, _OUTER_CELLS - 2)
        middle = np.linspace(low, high, _CELLS + 1)
        if self._is_logged:
            outward = np.append(0, outward[outward < _LARGEST_LOG])
            return [middle, high + outward, low - outward]
        down = low * 0.25 ** np.arange(1, _OUTER_CELLS) if self.scale is POSITIVE else low - outward
        return [
            middle,
            chain([high], filter(self.is_defined, high + outward)),
            chain([low], filter(self.is_defined, down[down < low])),
        ]

    @property
    def _is_logged(self) -> bool:
        return self.variable in self.sample.model.design.logged_doses

    def _mean(self, inputs: Inputs) -> Floats:
        return expected([self.sample.model.distribution.regular_mean], inputs)[0]

    @cached_property
    def _at(self) -> Callable[[float], Cohort]:
        rows = _Encoded(**vars(self.sample))
        return lru_cache(8)(lambda dose: rows.setting({self.variable: dose}))
