"""A fit's predictions and simulations."""

from typing import Literal

import pandas as pd

from boundreg.analysis.categories import by_category
from boundreg.arrays import TableLike
from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

Groups = Literal["known", "new", "typical", "population"]


@explaining_shortages
class FitPredictions(Fitted):
    def predict(
        self,
        data: TableLike | None = None,
        kind: str = "mean",
        *,
        level: float = 0.95,
        quantile: float | None = None,
        groups: Groups | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Predictions with intervals, in the response's own units; for counts, as shares.

        Args:
            data: The rows to predict. By default, the rows used.
            kind: `"mean"`, a component's name, `"icc"`, `"variance"`, `"quantile"`, `"high_mean"`,
                `"low_mean"` or `"linear_predictor"`. The intervals of `"observation"`, and of
                `"count"` in counts, are predictive: for a new response.
            level: Of the intervals.
            quantile: With `kind="quantile"`, which one, such as 0.9.
            groups: What stands for a row's random effects: those of its `"known"` group, those of
                a `"new"` one, zero for a `"typical"` one, or the average over the `"population"`.
                By default, known where the data name a group, and otherwise the population.
            seed: For the effects of new groups. By default, the fit's.

        Returns:
            With the index of the data: `estimate`, `lower` and `upper`. A composition has a row
            for each `category` too. A row that lacks a predictor is NaN.

        Examples:
            >>> fit = br.fit("R ~ hb", br.datasets.load("litters"), trials="N",
            ...              family="beta_binomial", method="ml")
            >>> fit.predict({"hb": [5, 12]})["estimate"].round(2).tolist()
            [0.71, 0.08]
        """
        from boundreg.analysis.prediction.predictions import predict

        return by_category(
            self.model,
            lambda model: predict(model, self.estimate, data, kind, level, quantile, groups, seed),
        )

    def simulate(
        self,
        data: TableLike | None = None,
        *,
        draws: int = 1,
        prior: bool = False,
        groups: Groups | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """New responses, in the units of the data. A composition's shares add up to 1.

        Args:
            data: The rows to simulate. By default, the rows used.
            draws: The number of data sets. A Bayesian fit takes each from another draw.
            prior: Take the parameters from the prior instead.
            groups: As in `predict`.
            seed: The same seed gives the same responses.

        Returns:
            With the index of the data, and for a composition its `category`, a column for each
            data set.

        Examples:
            >>> fit = br.fit("R ~ hb", br.datasets.load("litters"), trials="N",
            ...              family="beta_binomial", method="ml")
            >>> fit.simulate(draws=3, seed=1).shape
            (58, 3)
        """
        from boundreg.analysis.prediction.simulation import simulate

        return simulate(self.model, self.estimate, data, draws, prior, groups, seed)

    def correlations(self, data: TableLike | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """The model's correlations between the categories of a composition.

        They are those among rows with the same predictors and groups, averaged over the rows.

        Args:
            data: The rows to average over. By default, the rows used.
            level: Of the intervals.

        Returns:
            For each pair, by `category` and `other`: `estimate`, `se`, `lower` and `upper`.

        Examples:
            >>> lake = br.datasets.load("arctic_lake")
            >>> fit = br.fit("cbind(sand, silt, clay) ~ depth", lake, family="dirichlet",
            ...              method="ml")
            >>> print(fit.correlations().loc[("silt", "clay"), "estimate"].round(1))
            -0.6
        """
        from boundreg.analysis.prediction.correlations import correlations

        return correlations(self.model, self.estimate, data, level)
