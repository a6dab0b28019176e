"""How well a fit predicts."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from boundreg.analysis import tables
from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    from boundreg.analysis.comparison.criteria import Criterion


@explaining_shortages
class FitCriteria(Fitted):
    def pointwise_log_likelihood(self) -> pd.Series:
        """Each row's share of the log-likelihood; for a Bayesian fit, its posterior mean."""
        from boundreg.analysis.comparison.criteria import pointwise_log_likelihood

        return pointwise_log_likelihood(self.model, self.estimate)

    def waic(self) -> "Criterion":
        """The widely applicable information criterion, on the deviance scale."""
        from boundreg.analysis.comparison.criteria import waic

        return waic(self.model, self.estimate)

    def loo(self, *, max_refits: int = 10) -> "Criterion":
        """Leave-one-out cross-validation by PSIS, refitting up to `max_refits` doubtful rows."""
        from boundreg.analysis.comparison.loo import loo

        tables.require_distribution(self.model, "loo()")
        return loo(self.model, self.estimate, max_refits)

    def kfold(self, folds: int = 10, *, group: Any = None, seed: int | None = None) -> "Criterion":
        """K-fold cross-validation. `group`, a column's name or values, keeps its rows together."""
        from boundreg.analysis.comparison.kfold import kfold

        return kfold(self.model, self.estimate, folds, group, seed)
