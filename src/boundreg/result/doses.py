"""The doses at which a fit's mean reaches a target."""

from typing import Literal

import pandas as pd

from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages


@explaining_shortages
class FitDoses(Fitted):
    def effective_dose(
        self,
        variable: str,
        target: float,
        by: str | None = None,
        *,
        risk: Literal["absolute", "added", "extra", "relative"] = "absolute",
        contrast: Literal["ratio"] | None = None,
        interval: Literal["wald", "profile"] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The value of `variable` at which the mean reaches a target: an ED50 or a benchmark dose.

        The mean is averaged over the rows' other predictors and the population of groups.

        Args:
            variable: The dose: a numeric predictor, by its column's name.
            target: What the mean must reach, as `risk` reads it.
            by: A column, such as the compound, each of whose levels gets its own dose.
            risk: `"absolute"`: the target is a value of the mean. The others start from the mean
                at a dose of 0, and follow the curve up or down. `"added"`: it is a change in the
                mean. `"extra"`: a share of the way to the bound of the scale, as for a benchmark
                dose. `"relative"`: a share of the way to the other asymptote, as for an ED50.
            contrast: `"ratio"` gives the ratio of the doses for each pair of levels of `by`.
            interval: For fits that are not Bayesian: `"profile"` likelihood, or `"wald"` for the
                delta method. By default the profile, where the fit has a floor or a ceiling.
            level: Of the two-sided interval. At 0.9, `lower` is the usual one-sided 95% BMDL.

        Returns:
            `estimate`, `se`, `lower` and `upper`, by `variable`, `target`, and the level of `by`
            or the `contrast`. A Bayesian estimate is a median. A limit is 0 or infinite where the
            data allow a curve that never reaches the target.

        Raises:
            InputError: The fitted mean never reaches the target.

        Examples:
            >>> fit = br.fit("number ~ log(dose)", br.datasets.load("earthworms"), trials="total",
            ...              family="binomial", submodels={"ceiling": "1"}, method="ml")
            >>> fit.effective_dose("dose", 0.5, risk="relative").iloc[0].round(2).tolist()
            [0.29, 0.08, 0.15, 0.51]
        """
        from boundreg.analysis.prediction.doses import effective_dose

        return effective_dose(self, variable, target, by, risk, contrast, interval, level)
