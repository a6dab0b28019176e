"""A fit's tables of estimates."""

from typing import TYPE_CHECKING

import pandas as pd

from boundreg.analysis import tables
from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    pass


@explaining_shortages
class FitEstimates(Fitted):
    def coefficients(self, level: float = 0.95, *, interval: str | None = None) -> pd.DataFrame:
        """Coefficients by component and term, in the predictors' own units.

        `interval` is `"hdi"` for highest-density intervals, `"profile"` for profile likelihood, or
        `"wald"` for intervals and p-values without the small-sample correction.
        """
        return tables.coefficients(self.model, self.estimate, level, interval)

    def parameters(self, level: float = 0.95, *, interval: str | None = None) -> pd.DataFrame:
        """Constants on their natural scale: `phi`, `rho`, `outlier`, group SDs, ..."""
        return tables.parameters(self.model, self.estimate, level, interval)

    def draws(self) -> pd.DataFrame:
        """Posterior draws by chain and draw, with a column for each component and term."""
        return tables.draws(self.model, self.estimate)

    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients."""
        return tables.covariance(self.model, self.estimate)

    @property
    def log_likelihood(self) -> float:
        """The maximum, with all constants, and the response on the unit interval."""
        tables.require_distribution(self.model, "log_likelihood")
        return tables.log_likelihood(self.estimate)

    @property
    def aic(self) -> float:
        return tables.information_criterion(self.model, self.estimate, "aic")

    @property
    def bic(self) -> float:
        return tables.information_criterion(self.model, self.estimate, "bic")

    @property
    def tuning(self) -> float | None:
        """The α of a divergence estimator."""
        return getattr(self.estimate, "tuning", None)

    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's random effects, with intervals."""
        from boundreg.analysis.prediction.groups import group_effects

        return group_effects(self.model, self.estimate, level)
