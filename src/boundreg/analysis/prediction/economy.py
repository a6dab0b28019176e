"""Tables of means and effects at a bounded cost, for a summary or a report.

A posterior's average over N rows costs N × draws. But the average over some of the rows differs
from it by nearly the same amount in every draw, so one draw on all the rows gives that amount.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from boundreg.analysis.streams import generator, within_budget
from boundreg.estimates import Posterior
from boundreg.fitting.fitted import Fitted

_ROWS, _FEWEST_DRAWS = 4_000, 500


@dataclass(frozen=True, eq=False)
class Economy:
    """`fit` may have fewer draws than the user's."""

    fit: Fitted
    takes_sample: bool

    @staticmethod
    def of(fit: Fitted, tables: int, evaluations: int) -> "Economy":
        """So many tables may cost so many rows × draws together."""
        estimate = fit.estimate
        if within_budget(estimate, fit.rows * tables, evaluations, _FEWEST_DRAWS) is estimate:
            return Economy(fit, takes_sample=False)
        few = within_budget(estimate, min(fit.rows, _ROWS) * tables, evaluations, _FEWEST_DRAWS)
        return Economy(Fitted(fit.model, replace(fit.estimation, estimate=few)), fit.rows > _ROWS)

    def table(
        self,
        work: Callable[..., pd.DataFrame],
        rows: pd.DataFrame | None = None,
        by: Sequence[str] = (),
    ) -> pd.DataFrame:
        """`work(fit, data=rows)`, whose lines are averages within the levels of `by`."""
        fit, posterior = self.fit, self.fit.estimate
        if not self.takes_sample:
            return work(fit, data=rows)
        assert isinstance(posterior, Posterior)
        whole = fit.model.design.frame if rows is None else rows
        shuffled = whole.iloc[generator(fit.model, 0, "economy").permutation(len(whole))]
        some = shuffled[:_ROWS]
        if by:
            levels = shuffled.groupby([shuffled[name].to_numpy() for name in by])
            some = levels.head(max(_ROWS // levels.ngroups, _ROWS // 10))
        # Twice the same draw, as a summary needs two.
        one = replace(posterior, points=posterior.points.take(np.zeros(2, np.int64)), chains=1)
        single = Fitted(fit.model, replace(fit.estimation, estimate=one))
        exact, rough, table = work(single, data=rows), work(single, data=some), work(fit, data=some)
        for column in ("estimate", "lower", "upper"):
            exact[column] += table[column] - rough[column]
        others = table.columns.difference(["estimate", "lower", "upper"])
        exact[others] = table[others]
        return exact
