"""Tables of comparisons, with p-values and intervals that allow for how many there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import Estimate, NotApplicable, over_rows
from boundreg.arrays import Flags, Floats, Ints
from boundreg.errors import one_of
from boundreg.estimates import LINEAR, RATIO, PointEstimate, Posterior
from boundreg.inference.simultaneous import LargestT, credible_box, holm

Adjustment = Literal["tukey", "dunnett", "holm", "bh", "none"]

_JOINT = {
    "tukey": "from their joint distribution (Tukey)",
    "dunnett": "from their joint distribution (Dunnett)",
}
_STEPWISE = {
    "holm": "by Holm's method",
    "bh": "by Benjamini and Hochberg's false discovery rate",
}


@dataclass(frozen=True)
class Families:
    """Which comparisons are judged together, and how."""

    adjust: str
    # The columns whose levels are each a family. Without any, the whole table is one.
    within: Sequence[str]
    # Their place among the index's levels, whose names may repeat.
    first: int

    @staticmethod
    def of(estimate: Estimate, adjust: str | None, within: Sequence[str], first: int) -> "Families":
        name = "none" if adjust is None else one_of("adjustment", adjust, get_args(Adjustment))
        if name in _STEPWISE and isinstance(estimate, Posterior):
            raise NotApplicable(
                f"{name!r} adjusts p-values, and a Bayesian fit has none. Use 'tukey' or 'dunnett' "
                "for credible intervals that hold all at once, or fit with method='ml'."
            )
        return Families(name, within, first)

    def members(self, index: pd.Index, usable: Flags) -> list[Ints]:
        """Each family's positions. What cannot be estimated is no comparison, and is left out."""
        sets = alike_in_levels(index, range(self.first, self.first + len(self.within)))
        found = (rows[usable[rows]] for rows in sets)
        return [rows for rows in found if len(rows) > 1 and self.adjust != "none"]

    def method(self, estimate: Estimate) -> str:
        """A phrase, such as "adjusted for all the comparisons by Holm's method"."""
        if self.adjust == "none":
            return "not adjusted for multiple comparisons"
        family = "all the comparisons"
        if self.within:
            family = f"the comparisons within each level of {' and '.join(self.within)}"
        if isinstance(estimate, Posterior):
            return f"adjusted for {family} from their joint posterior"
        return f"adjusted for {family} {(_JOINT | _STEPWISE)[self.adjust]}"

    def note(self, estimate: Estimate) -> str:
        what = "P-values and intervals"
        if isinstance(estimate, Posterior):
            what = "Intervals"
        elif self.adjust in _STEPWISE:
            what = "P-values, but not intervals,"
        return f"{what} are {self.method(estimate)}."


def alike_in_levels(index: pd.Index, levels: Sequence[int]) -> list[Ints]:
    """The positions of each combination of these levels of the index."""
    if not levels:
        return [np.arange(len(index))]
    keys = [index.get_level_values(level) for level in levels]
    return list(pd.Series(0, index).groupby(keys).indices.values())


def comparisons(
    estimate: Estimate,
    index: pd.Index,
    values: Floats,
    level: float,
    families: Families,
    *,
    logs: bool = False,
) -> pd.DataFrame:
    """Of values that are 0 where nothing differs. With `logs`, their exponentials are reported."""
    report = np.exp if logs else np.asarray

    def summarise(rows: slice) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            summary = estimate.summarise(report(values[rows]), level, RATIO if logs else LINEAR)
        return np.array(summary)

    centre, se, *_ = columns = np.hstack(over_rows(len(values), values.shape[1], summarise))
    ends, extra = columns[2:], {}
    if isinstance(estimate, Posterior):
        for rows in families.members(index, se > 0):
            with np.errstate(over="ignore"):
                ends[:, rows] = report(credible_box(values[rows], level))
    else:
        p_values = extra["p_value"] = estimate.p_values(values)
        for rows in families.members(index, (se > 0) & ~np.isnan(p_values)):
            if families.adjust in _STEPWISE:
                p_values[rows] = _stepwise(p_values[rows], families.adjust)
                continue
            joint = _largest_t(estimate, values[rows])
            p_values[rows] = joint.adjusted(p_values[rows])
            with np.errstate(over="ignore"):
                wider = estimate.summarise(values[rows], joint.level_of_each(level))
                ends[:, rows] = report([wider.lower, wider.upper])
    table = {"estimate": centre, "se": se, "lower": ends[0], "upper": ends[1]}
    return pd.DataFrame(table | extra, index)


def _stepwise(p_values: Floats, adjust: str) -> Floats:
    if adjust == "holm":
        return holm(p_values)
    from scipy.stats import false_discovery_control

    return false_discovery_control(p_values)


def _largest_t(estimate: PointEstimate, values: Floats) -> LargestT:
    """Each comparison keeps its own t distribution. A typical one says how they go together."""
    slopes, correction = estimate.slopes(values), estimate.correction
    freedom = np.inf if correction is None else np.median(correction.reference(slopes).freedom)
    return LargestT.of(slopes, float(freedom))
