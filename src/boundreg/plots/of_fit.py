"""What `fit.plot` returns. It only delegates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from boundreg.analysis.checking.influence import influence
from boundreg.analysis.prediction.settings import At
from boundreg.fitting.fitted import Fitted
from boundreg.plots import checking, densities, intervals, lines, replicates


@dataclass(frozen=True, eq=False)
class Plots:
    """Each method draws on `ax`, or on a new figure, and returns the axes.

    Predictors that a plot does not vary are averaged over the rows, as in `effects`, unless `at`
    gives a value, as in `at={"sex": "male"}`.
    """

    fit: Fitted

    def curve(
        self,
        variable: str | None = None,
        by: str | None = None,
        *,
        kind: str = "mean",
        at: At = None,
        level: float = 0.95,
        predictive: bool = False,
        data: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """The fitted mean and its band over the data, with outliers ringed.

        `variable` is the first predictor by default. `by` gives a curve for each level of a factor
        or grouping, or for a low, middle and high value of a number. `predictive` adds the band
        for new responses. `kind` may be another kind of prediction, such as `"phi"` or `"zero"`.
        """
        return lines.curve(self.fit, variable, by, kind, at, level, predictive, data, ax)

    def means(
        self,
        variable: str | None = None,
        *,
        at: At = None,
        level: float = 0.95,
        data: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """A flexible family's overall mean μ, and the means λ₁ and λ₂ of its two parts."""
        return lines.means(self.fit, variable, at, level, data, ax)

    def icc(
        self,
        variable: str | None = None,
        by: str | None = None,
        *,
        at: At = None,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """The intraclass correlation against a predictor."""
        return self.curve(variable, by, kind="icc", at=at, level=level, ax=ax)

    def density(self, row: Any = None, *, at: At = None, ax: Axes | None = None) -> Axes:
        """The response's fitted distribution, over all rows or at the row with this label."""
        return densities.density(self.fit, row, at, ax)

    def coefficients(
        self,
        terms: Sequence[str] | str | None = None,
        *,
        intercepts: bool = False,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """Coefficients and their intervals: all but the intercepts, or the `terms` named."""
        return intervals.coefficients(self.fit, terms, intercepts=intercepts, level=level, ax=ax)

    def groups(
        self,
        group: str | None = None,
        term: str | None = None,
        *,
        component: str | None = None,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """One random effect for every level, in order of size: by default the model's first."""
        return intervals.groups(self.fit, group, term, component, level, ax)

    def check(
        self,
        statistic: Any = None,
        *,
        level: float = 0.95,
        seed: int | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The response's histogram beside those of simulated data, or one statistic of them.

        `statistic` is a name in `fit.check()`, a function, or `{name: function}`.
        """
        if statistic is None:
            return replicates.histogram(self.fit, level, seed, ax)
        return replicates.statistic(self.fit, statistic, seed, ax)

    def residuals(
        self,
        against: str = "fitted",
        *,
        kind: str | None = None,
        seed: int | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Residuals against the `"fitted"` mean, a predictor, or `"normal"` quantiles (QQ).

        `kind` is `"quantile"` by default, or `"pearson"` for a family without a distribution.
        """
        return checking.residuals(self.fit, against, kind, seed, ax)

    def influence(self, *, max_refits: int = 10, ax: Axes | None = None) -> Axes:
        """Each row's Cook's distance, with the three largest named."""
        return checking.influence(
            self.fit, influence(self.fit.model, self.fit.estimate, max_refits), ax
        )

    def trace(
        self, parameters: Sequence[str] | str | None = None, *, ax: Axes | None = None
    ) -> Axes:
        """The chains of the parameters named, or of up to eight with the highest R-hat."""
        return checking.trace(self.fit, parameters, ax)
