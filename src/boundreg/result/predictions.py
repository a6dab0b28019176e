"""A fit's predictions and simulations."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    pass


@explaining_shortages
class FitPredictions(Fitted):
    def predict(
        self,
        data: Any = None,
        kind: str = "mean",
        *,
        level: float = 0.95,
        quantile: float | None = None,
        groups: str | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """One row for each row of `data`, or for each row used: `estimate`, `lower`, `upper`.

        `kind` is `"mean"`, a component's name, `"icc"`, `"variance"`, `"quantile"`, `"high_mean"`,
        `"low_mean"` or `"linear_predictor"`. The intervals of `"observation"`, and of `"count"` in
        counts, are predictive: for a new response.
        `groups` is `"known"`, `"new"`, `"typical"` or `"population"`; by default, known where
        the data name a group, and otherwise the population.
        """
        from boundreg.analysis.prediction.predictions import predict

        return predict(self.model, self.estimate, data, kind, level, quantile, groups, seed)

    def simulate(
        self,
        data: Any = None,
        *,
        draws: int = 1,
        prior: bool = False,
        groups: str | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """New responses: a row for each row, and a column for each of `draws` data sets."""
        from boundreg.analysis.prediction.simulation import simulate

        return simulate(self.model, self.estimate, data, draws, prior, groups, seed)
