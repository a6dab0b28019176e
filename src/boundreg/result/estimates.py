"""A fit's tables of estimates."""

from typing import Literal

import pandas as pd

from boundreg.analysis import tables
from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

IntervalKind = Literal["equal_tailed", "hdi", "wald", "profile"]


@explaining_shortages
class FitEstimates(Fitted):
    def coefficients(
        self, level: float = 0.95, *, interval: IntervalKind | None = None
    ) -> pd.DataFrame:
        """Coefficients on the scale of each link, in the predictors' own units.

        Args:
            level: Of the intervals.
            interval: For a Bayesian fit, `"hdi"` gives the shortest intervals. For others,
                `"profile"` gives the profile likelihood's, and `"wald"` gives intervals and
                p-values without the small-sample correction.

        Returns:
            By `component` and `term`: `estimate`, `se`, `lower` and `upper`; then `ess` and `rhat`
            for a Bayesian fit, or `p_value`. A coefficient that an empty cell hides is NaN.

        Examples:
            >>> gasoline = br.datasets.load("gasoline")
            >>> fit = br.fit("share ~ batch + temp", gasoline, family="beta", method="ml")
            >>> print(fit.coefficients().loc[("mean", "temp"), "estimate"].round(4))
            0.011
        """
        return tables.coefficients(self.model, self.estimate, level, interval)

    def parameters(
        self, level: float = 0.95, *, interval: IntervalKind | None = None
    ) -> pd.DataFrame:
        """Constants on their natural scale: `phi`, `rho`, `outlier`, group SDs and the like.

        Args:
            level: Of the intervals.
            interval: As in `coefficients`, but for `"profile"`.

        Returns:
            By `parameter`, the columns of `coefficients`. There are no p-values. A posterior whose
            tails are too heavy for a mean gets its median and a robust spread.

        Examples:
            >>> gasoline = br.datasets.load("gasoline")
            >>> fit = br.fit("share ~ batch + temp", gasoline, family="beta", method="ml")
            >>> print(fit.parameters().loc["phi", "estimate"].round())
            440.0
        """
        return tables.parameters(self.model, self.estimate, level, interval)

    def draws(self) -> pd.DataFrame:
        """A Bayesian fit's posterior draws.

        Returns:
            By `chain` and `draw`, a column for each coefficient, cutpoint, SD and correlation,
            named by its component and term.

        Examples:
            >>> fit = br.fit("R ~ hb", br.datasets.load("litters"), trials="N",
            ...              family="beta_binomial", seed=1)
            >>> print((fit.draws()["mean", "hb"] < 0).mean().round(2))
            1.0
        """
        return tables.draws(self.model, self.estimate)

    def covariance(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients.

        Returns:
            A square table, whose rows and columns are the rows of `coefficients`.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta",
            ...              method="ml")
            >>> fit.covariance().shape
            (3, 3)
        """
        return tables.covariance(self.model, self.estimate)

    @property
    def log_likelihood(self) -> float:
        """The maximum, with all constants, and the response on the unit interval."""
        tables.require_distribution(self.model, "log_likelihood")
        return tables.log_likelihood(self.estimate)

    @property
    def aic(self) -> float:
        """Akaike's criterion, for `method="ml"`: smaller is better."""
        return tables.information_criterion(self.model, self.estimate, "aic")

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, for `method="ml"`: smaller is better."""
        return tables.information_criterion(self.model, self.estimate, "bic")

    @property
    def tuning(self) -> float | None:
        """The α of a divergence estimator; None for other methods."""
        return getattr(self.estimate, "tuning", None)

    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's departure from the typical one, on the scale of the linear predictor.

        Args:
            level: Of the intervals.

        Returns:
            By `component`, `group`, `level` and `term`: `estimate`, `se`, `lower` and `upper`.

        Examples:
            >>> fit = br.fit("incidence ~ period + (1 | herd)", br.datasets.load("cbpp"),
            ...              trials="size", family="binomial", method="ml")
            >>> len(fit.group_effects())
            15
        """
        from boundreg.analysis.prediction.groups import group_effects

        return group_effects(self.model, self.estimate, level)
