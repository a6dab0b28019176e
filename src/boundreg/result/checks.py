"""A fit's checks, and its account of single rows."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    pass


@explaining_shortages
class FitChecks(Fitted):
    def check(
        self, statistics: Any = None, *, level: float = 0.95, seed: int | None = None
    ) -> pd.DataFrame:
        """Predictive checks: each statistic's `observed` value and `p_value`.

        `statistics` adds your own, as `{name: function}`. A function takes the response, or the
        response and a mapping of each row's parameters.
        """
        from boundreg.analysis.checking.checks import check

        return check(self.model, self.estimate, statistics, seed, level)

    def residuals(self, kind: str = "quantile", *, seed: int | None = None) -> pd.Series:
        """Randomised `"quantile"`, `"pearson"` or `"response"` residuals of the rows used."""
        from boundreg.analysis.checking.residuals import residuals

        return residuals(self.model, self.estimate, kind, seed)

    def influence(self, *, max_refits: int = 10) -> pd.DataFrame:
        """Each row's pull on the coefficients."""
        from boundreg.analysis.checking.influence import influence

        return influence(self.model, self.estimate, max_refits)

    def diagnostics(self) -> pd.DataFrame:
        """R-hat, effective sample sizes, Monte Carlo errors, Geweke's z and autocorrelations."""
        from boundreg.analysis.checking.diagnostics import diagnostics

        return diagnostics(self.model, self.estimate)

    def sensitivity(self, priors: Any = None, **grid: Any) -> pd.DataFrame:
        """Coefficients under other priors: `{name: priors}`, or lists of `tau` and `nu_upper`."""
        from boundreg.analysis.checking.sensitivity import sensitivity

        return sensitivity(self.model, self.estimate, priors, **grid)

    def outliers(self) -> pd.DataFrame:
        """Each row's `probability` of being an outlier."""
        from boundreg.analysis.checking.membership import outliers

        return outliers(self.model, self.estimate)

    def membership(self) -> pd.DataFrame:
        """Each row's probability of coming from each part of the family."""
        from boundreg.analysis.checking.membership import membership

        return membership(self.model, self.estimate)

    def weights(self) -> pd.DataFrame:
        """Each row's `weight` in a divergence estimator; the largest is 1."""
        from boundreg.analysis.checking.membership import divergence_weights

        return divergence_weights(self.model, self.estimate)

    def r_squared(self, level: float = 0.95) -> pd.DataFrame:
        """Efron's R² and the Bayesian R²."""
        from boundreg.analysis.checking.explained import r_squared

        return r_squared(self.model, self.estimate, level)
