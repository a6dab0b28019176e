"""The value of a predictor at which the mean reaches a target: an ED50 or a benchmark dose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.analysis.categories import by_category
from boundreg.analysis.pieces import Estimate
from boundreg.analysis.pooling import described
from boundreg.analysis.prediction.averages import (
    cohorts,
    factor_levels,
    level_numbers,
    require_predictor,
)
from boundreg.analysis.prediction.dose_curves import RISKS, DoseCurve, target_share
from boundreg.analysis.prediction.dose_limits import profile_limits
from boundreg.arrays import Floats
from boundreg.errors import InputError, fraction, one_of, warn
from boundreg.estimates import (
    POSITIVE,
    IntervalEstimate,
    PointEstimate,
    Posterior,
    Scale,
    median_and_spread,
)
from boundreg.families.asymptotes import asymptotes_of
from boundreg.fitting.fitted import Fitted
from boundreg.fitting.plateaus import falls_short
from boundreg.fitting.profile import FittedLikelihood, has_profile
from boundreg.model.model import Model
from boundreg.model.points import Points

_LIMITS = {
    "posterior": "Estimates are posterior medians, with equal-tailed intervals.",
    "wald": "Limits are by the delta method.",
    "profile": "Limits are by profile likelihood.",
}
_DRAWS_IN_A_LOOK = 200


def effective_dose(
    fit: Fitted,
    variable: str,
    target: float,
    by: str | None,
    risk: str,
    contrast: str | None,
    interval: str | None,
    level: float,
) -> pd.DataFrame:
    kind, level = _interval(fit.model, fit.estimate, interval), fraction("level", level)
    summary = _Summary(fit.model, fit.estimate, kind, level)

    def of_response(model: Model) -> pd.DataFrame:
        _check(model, variable, by, contrast)
        found = dict(_doses(model, summary, variable, target_share(model, target, risk), by, risk))
        if contrast is None:
            rows = {group: summary.of([dose], dose.curve.scale) for group, dose in found.items()}
        else:
            pairs = _pairs(model, str(by), found, summary)
            rows = {f"{b} / {a}": summary.of([found[b], found[a]], POSITIVE) for a, b in pairs}
        names = ["variable", "target", *([] if by is None else ["contrast" if contrast else by])]
        labels = [(variable, float(target), key)[: len(names)] for key in rows]
        index = pd.MultiIndex.from_tuples(labels, names=names)
        return pd.DataFrame(list(rows.values()), index, list(IntervalEstimate._fields))

    table = by_category(fit.model, of_response)
    described(table, fit, "doses", RISKS[risk], _LIMITS[kind], level=level)
    return table


def _doses(
    model: Model, summary: "_Summary", variable: str, share: float, by: str | None, risk: str
) -> Iterator[tuple[Any, "_Dose"]]:
    """Each level of `by`, with its dose."""
    estimate = summary.estimate
    points = _without_groups(model, estimate.points)
    look = _without_groups(model, estimate.draws).thinned(_DRAWS_IN_A_LOOK)
    for levels, sample in cohorts(model, None, [] if by is None else [by], [variable]):
        group, curve = next(iter(levels), None), DoseCurve.of(sample, variable, risk, share, look)
        where = "" if by is None else f" where {by} is {group!r}"
        values = curve.doses(points)
        _judge(curve, summary.centre(values), where)
        if risk == "relative":
            _judge_plateau(curve, estimate, points, _last_doses(model, variable, by, group), where)
        yield group, _Dose(curve, values)


def _check(model: Model, variable: str, by: str | None, contrast: str | None) -> None:
    require_predictor(model, variable)
    if factor_levels(model, variable, model.distribution.regular_mean.inputs):
        raise InputError(f"{variable!r} is a factor, and a dose is a number. Use effects().")
    if by == variable:
        raise InputError(f"by must name another column than the dose {variable!r}.")
    if contrast is not None and one_of("contrast", contrast, ["ratio"]) and by is None:
        raise InputError("contrast='ratio' compares the levels of a column: name it with by=.")


def _interval(model: Model, estimate: Estimate, asked: str | None) -> str:
    """With an asymptote the likelihood is far from quadratic, so its profile is the default."""
    if isinstance(estimate, Posterior):
        if asked is not None:
            raise InputError("A Bayesian fit's limits are posterior quantiles: leave interval out.")
        return "posterior"
    smooth = any(not block.has_groups for _, block in model.blocks())
    if asked is None:
        wanted = asymptotes_of(model.family) and model.specification.p_values != "wald"
        return "profile" if wanted and has_profile(model, estimate) and not smooth else "wald"
    if one_of("interval", asked, ("wald", "profile")) == "profile" and smooth:
        raise InputError(
            "A smooth is integrated out of the likelihood, so a dose has no profile. Leave "
            "interval out, or bend the curve with a spline such as bs()."
        )
    return asked


def _without_groups(model: Model, points: Points) -> Points:
    """The search copies points again and again, and single groups' effects play no part in it."""
    smooths = [key for key, block in model.blocks() if not block.has_groups]
    return replace(points, effects={key: points.effects[key] for key in smooths})


@dataclass(frozen=True)
class _Dose:
    curve: DoseCurve
    # At each of the estimate's points.
    values: Floats


@dataclass(frozen=True, eq=False)
class _Summary:
    model: Model
    estimate: Estimate
    interval: str
    level: float

    def centre(self, values: Floats) -> float:
        if isinstance(self.estimate, PointEstimate):
            return float(values[0])
        return float(np.quantile(values, 0.5, method="inverted_cdf"))

    def of(self, doses: Sequence[_Dose], scale: Scale) -> Floats:
        """The estimate, standard error and limits of one dose, or of the ratio of two."""
        with np.errstate(divide="ignore", invalid="ignore"):
            values = doses[0].values / (doses[1].values if doses[1:] else 1)
        if isinstance(estimate := self.estimate, Posterior):
            return self._of_draws(values)
        row = np.concatenate(estimate.summarise(values[None], self.level, scale))
        # Curves that share their coefficients have a ratio of 1 whatever the data.
        if self.interval == "profile" and np.ptp(values) > 1e-10 * abs(row[0]):
            reach = self._likelihood.critical_root(values, self.level)
            curves, centres = [dose.curve for dose in doses], [dose.values[0] for dose in doses]
            spread = row[1] / (row[0] if scale is POSITIVE else 1)
            row[2:] = profile_limits(self._likelihood, curves, centres, scale, reach, spread)
        return row

    def _of_draws(self, values: Floats) -> Floats:
        """A dose is a ratio, whose posterior need not have a mean or an SD."""
        if (unknown := np.isnan(values)).all():
            return np.full(4, np.nan)
        # Where neither of two curves reaches its target, their ratio could be anything.
        known = np.sort(values[~unknown])
        lower, upper = (
            np.quantile(np.where(unknown, end, values), tail, method="inverted_cdf")
            for end, tail in ((0, (1 - self.level) / 2), (np.inf, (1 + self.level) / 2))
        )
        return np.array([self.centre(known), median_and_spread(known[None])[1][0], lower, upper])

    @cached_property
    def _likelihood(self) -> FittedLikelihood:
        assert isinstance(self.estimate, PointEstimate)
        return FittedLikelihood(self.model, self.estimate)


def _pairs(
    model: Model, by: str, found: dict[Any, _Dose], summary: _Summary
) -> list[tuple[Any, Any]]:
    """Of the levels of `by`, the reference first."""
    if len(found) < 2:
        raise InputError(f"contrast='ratio' needs two or more levels of {by!r}.")
    count = len(found) * (len(found) - 1) // 2
    limits.enforce("ratios", count, 5 * limits.FACTOR_LEVELS, "Fit fewer levels at a time.")
    if any(summary.centre(dose.values) <= 0 for dose in found.values()):
        raise InputError(
            "A ratio needs doses above 0. If the column holds logarithms, fit log() of the dose "
            "itself."
        )
    first = [level for level in model.design.factors.get(by, ()) if level in found]
    return list(combinations(dict.fromkeys([*first, *found]), 2))


def _judge(curve: DoseCurve, dose: float, where: str) -> None:
    variable, low, high = curve.variable, curve.seen.min(), curve.seen.max()
    span = f"{low:g} to {high:g}" + ", and controls" * (len(curve.seen) < curve.sample.model.rows)
    if np.isinf(dose) or (dose == 0 and curve.scale is POSITIVE):
        raise InputError(
            f"The mean does not reach the target{where}, within the values of {variable!r} in the "
            f"data ({span}) or far beyond, or is past it at all of them. See the means that it "
            "takes with predict()."
        )
    if dose < low or dose > high:
        warn(
            f"The target is reached{where} at {variable} = {dose:.4g}, outside the data ({span}), "
            "so the result rests on the formula's shape alone."
        )
    if curve.risk == "relative" and low < 0:
        warn(
            f"risk='relative' starts from the mean where {variable!r} is 0, and some values are "
            "below 0. If they are logarithms, fit log() of the dose itself."
        )


def _last_doses(model: Model, variable: str, by: str | None, group: Any) -> Floats:
    """A level's two highest, the highest first."""
    doses = model.design.frame[variable].to_numpy(np.float64)
    if by is not None:
        codes, levels = level_numbers(model.design.column(by))
        doses = doses[codes == levels.index(group)]
    return np.unique(doses)[::-1][:2]


def _judge_plateau(
    curve: DoseCurve, estimate: Estimate, points: Points, last: Floats, where: str
) -> None:
    end = "floor" if curve.falls else "ceiling"
    if end not in asymptotes_of(curve.sample.model.family):
        return
    control, means = curve.mean(0.0, points), np.array([curve.mean(d, points) for d in last])
    with np.errstate(divide="ignore", invalid="ignore"):
        way = np.nan_to_num((means - control) / (curve.plateau(points, control) - control))
    if short := falls_short(estimate, way):
        warn(
            f"The data do not reach a plateau{where}: {short} to its {end}. A relative dose "
            f"depends on that {end}, so it is an extrapolation. Test higher doses, or use "
            "risk='extra' or 'added', which need no plateau."
        )
