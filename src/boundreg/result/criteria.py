"""How well a fit predicts."""

from typing import TYPE_CHECKING

import pandas as pd
from numpy.typing import ArrayLike

from boundreg.analysis import tables
from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    from boundreg.analysis.comparison.criteria import Criterion


@explaining_shortages
class FitCriteria(Fitted):
    def pointwise_log_likelihood(self) -> pd.Series:
        """Each row's share of the log-likelihood; for a Bayesian fit, its posterior mean.

        Returns:
            A value for each row used, its weight included.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta",
            ...              method="ml")
            >>> print(abs(fit.pointwise_log_likelihood().sum() - fit.log_likelihood) < 1e-8)
            True
        """
        from boundreg.analysis.comparison.criteria import pointwise_log_likelihood

        return pointwise_log_likelihood(self.model, self.estimate)

    def waic(self) -> "Criterion":
        """A Bayesian fit's widely applicable information criterion.

        Returns:
            Its `value` on the deviance scale, where smaller is better, with its `se`, `elpd`,
            `effective_parameters` and `pointwise` shares.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta", seed=1)
            >>> print(fit.waic().effective_parameters < 3)
            True
        """
        from boundreg.analysis.comparison.criteria import waic

        return waic(self.model, self.estimate)

    def loo(self, *, max_refits: int = 10) -> "Criterion":
        """A Bayesian fit's leave-one-out cross-validation, by Pareto-smoothed importance sampling.

        Args:
            max_refits: How many rows, of those for which importance sampling is unreliable, to
                leave out by fitting again.

        Returns:
            What `waic` does, with each row's `pareto_k`, and the rows `refitted` and `unreliable`.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta", seed=1)
            >>> fit.loo().unreliable
            ()
        """
        from boundreg.analysis.comparison.loo import loo

        tables.require_distribution(self.model, "loo()")
        return loo(self.model, self.estimate, max_refits)

    def kfold(
        self, folds: int = 10, *, group: str | ArrayLike | None = None, seed: int | None = None
    ) -> "Criterion":
        """K-fold cross-validation, for any method.

        Args:
            folds: How many.
            group: A column's name, or a value for each row. A group's rows are held out together.
            seed: Decides the folds. By default, the fit's.

        Returns:
            What `waic` does.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta",
            ...              method="ml")
            >>> fit.kfold(4, seed=1).name
            '4-fold'
        """
        from boundreg.analysis.comparison.kfold import kfold

        return kfold(self.model, self.estimate, folds, group, seed)
