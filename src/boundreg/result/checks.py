"""A fit's checks, and its account of single rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import pandas as pd

from boundreg.analysis.categories import by_category
from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages
from boundreg.priors import Prior, Priors


@explaining_shortages
class FitChecks(Fitted):
    def check(
        self,
        statistics: Mapping[str, Callable[..., float]] | None = None,
        *,
        level: float = 0.95,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Predictive checks: statistics of the data, beside those of data simulated from the fit.

        Args:
            statistics: Your own, by name. A function takes the response, or the response and a
                mapping of each row's parameters. A composition's is one category at a time.
            level: Of the range of the simulated statistics.
            seed: For the simulations. By default, the fit's.

        Returns:
            By `statistic`, and for a composition by `category`: the `observed` value; `p_value`,
            the chance of one as large; `p_at_most`; the `replicated` mean with its `lower` and
            `upper` ends; and a `remedy` where a check of the residuals fails.

        Examples:
            >>> fit = br.fit("R ~ hb", br.datasets.load("litters"), trials="N", family="binomial",
            ...              method="ml")
            >>> print(fit.check().loc["dispersion", "p_value"] < 0.01)
            True
        """
        from boundreg.analysis.checking.dependence import check_with_categories

        return check_with_categories(self.model, self.estimate, statistics, seed, level)

    def residuals(
        self,
        kind: Literal["quantile", "pearson", "response"] = "quantile",
        *,
        seed: int | None = None,
    ) -> pd.Series:
        """Residuals of the rows used.

        Args:
            kind: Under a right model `"quantile"` residuals are standard normal, and `"pearson"`
                residuals have a variance of 1. `"response"` residuals are in the response's units.
            seed: Randomises the quantile residuals of counts, bounds and intervals.

        Returns:
            A value for each row used and, in a composition, for each `category`.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta",
            ...              method="ml")
            >>> print(fit.residuals().std().round(1))
            1.0
        """
        from boundreg.analysis.checking.residuals import residuals

        return by_category(self.model, lambda model: residuals(model, self.estimate, kind, seed))

    def influence(self, *, max_refits: int = 10) -> pd.DataFrame:
        """How far the coefficients move when each row is left out.

        Args:
            max_refits: How many rows, of those for which the quick estimate is unreliable, to
                leave out by fitting again.

        Returns:
            For each row used: its `leverage`, `cooks_distance`, the `shift(...)` of each
            coefficient, and whether it was `refitted`.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), family="beta", method="ml")
            >>> sorted(fit.influence()["cooks_distance"].nlargest(2).index)
            [15, 29]
        """
        from boundreg.analysis.checking.influence import influence

        return influence(self.model, self.estimate, max_refits)

    def diagnostics(self) -> pd.DataFrame:
        """Whether a Bayesian fit's draws can be trusted.

        Returns:
            For each column of `draws`: R-hat, effective sample sizes, Monte Carlo errors, Geweke's
            z and autocorrelations.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta", seed=1)
            >>> print(fit.diagnostics()["rhat"].max() < 1.01)
            True
        """
        from boundreg.analysis.checking.diagnostics import diagnostics

        return diagnostics(self.model, self.estimate)

    def sensitivity(
        self,
        priors: Mapping[str, Priors] | None = None,
        **grid: float | Prior | Sequence[float | Prior],
    ) -> pd.DataFrame:
        """A Bayesian fit's coefficients under other priors.

        Args:
            priors: By name, anything that `fit` takes as `priors`. By default, narrower, wider
                and vague ones.
            grid: Values of a `HierarchicalT`'s `tau`, `nu_lower` and `nu_upper`, to try in every
                combination.

        Returns:
            By set of priors, `component` and `term`: the estimates and intervals, and the `shift`
            from the fit's own, in its SDs.

        Examples:
            >>> fit = br.fit("share ~ temp", br.datasets.load("gasoline"), family="beta", seed=1)
            >>> print(fit.sensitivity({"vague": "vague"})["shift"].abs().max() < 0.5)
            True
        """
        from boundreg.analysis.checking.sensitivity import sensitivity

        return sensitivity(self.model, self.estimate, priors, **grid)

    def outliers(self) -> pd.DataFrame:
        """Which rows a mixture takes for outliers.

        Returns:
            For each row used, the `probability` that it is one.

        Examples:
            >>> fit = br.fit("Bfat ~ sex", br.datasets.load("rowers"), bounds=(0, 100), seed=1)
            >>> list(fit.outliers().columns)
            ['probability']
        """
        from boundreg.analysis.checking.membership import outliers

        return outliers(self.model, self.estimate)

    def membership(self) -> pd.DataFrame:
        """Which part of a mixture each row came from.

        Returns:
            For each row used, a column with the probability of each part.

        Examples:
            >>> fit = br.fit("Bfat ~ sex", br.datasets.load("rowers"), bounds=(0, 100), seed=1)
            >>> list(fit.membership().columns)
            ['regular', 'outlier']
        """
        from boundreg.analysis.checking.membership import membership

        return membership(self.model, self.estimate)

    def weights(self) -> pd.DataFrame:
        """How much a divergence estimator heeds each row.

        Returns:
            For each row used, its `weight`. The largest is 1.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), method="lmdpde")
            >>> sorted(fit.weights()["weight"].nsmallest(2).index)
            [15, 29]
        """
        from boundreg.analysis.checking.membership import divergence_weights

        return divergence_weights(self.model, self.estimate)

    def r_squared(self, level: float = 0.95) -> pd.DataFrame:
        """How much of the response's variation the model explains.

        Args:
            level: Of the Bayesian R²'s interval.

        Returns:
            For `"efron"` and `"bayesian"`, and a composition's each `category`: `estimate`,
            `lower` and `upper`.

        Examples:
            >>> gasoline = br.datasets.load("gasoline")
            >>> fit = br.fit("share ~ batch + temp", gasoline, family="beta", method="ml")
            >>> print(fit.r_squared().loc["efron", "estimate"].round(2))
            0.97
        """
        from boundreg.analysis.checking.explained import r_squared

        return by_category(self.model, lambda model: r_squared(model, self.estimate, level))
