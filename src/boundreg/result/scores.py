"""What a fit says of new rows: the chance of each range, and how well it predicts them."""

from collections.abc import Iterable
from typing import Literal

import pandas as pd

from boundreg.arrays import TableLike
from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages
from boundreg.result.predictions import Groups


@explaining_shortages
class FitScores(Fitted):
    def score(
        self, data: TableLike, *, level: float = 0.95, groups: Groups | None = None
    ) -> pd.Series:
        """How well the fit predicts rows that it has not seen.

        Args:
            data: New rows, with their responses. The fit's weight columns count if it has them.
            level: Of the predictive intervals.
            groups: As in `predict`. Groups that are not known are averaged over.

        Returns:
            `log_density`, the mean for a row, with the response on the unit interval; the `rmse`,
            `mae` and `r_squared` of the predicted mean, in its units; and `coverage`, the share
            of responses inside their predictive interval.

        Examples:
            >>> litters = br.datasets.load("litters")
            >>> fit = br.fit("R ~ hb", litters[::2], trials="N", family="beta_binomial",
            ...              method="ml")
            >>> fit.score(litters[1::2])[["rmse", "coverage"]].round(2).tolist()
            [0.25, 1.0]
        """
        from boundreg.analysis.checking.scores import score

        return score(self, data, level=level, groups=groups)

    def calibration(
        self,
        data: TableLike | None = None,
        kind: Literal["mean", "quantile"] = "mean",
        *,
        bins: int = 10,
        level: float = 0.95,
        groups: Groups | None = None,
    ) -> pd.DataFrame:
        """What was predicted beside what was observed: the numbers of `plot.calibration`.

        Args:
            data: New rows, with their responses. By default, the rows used.
            kind: `"mean"` bins the rows by their predicted mean, and averages their responses.
                `"quantile"` gives the share of responses below each predictive quantile.
            bins: How many. Rows with the same prediction stay in one, so there may be fewer.
            level: Of the intervals.
            groups: As in `predict`.

        Returns:
            By `bin`: `predicted`, `observed`, its interval `lower` to `upper`, which takes the
            rows as independent, and the number of `rows`.

        Examples:
            >>> litters = br.datasets.load("litters")
            >>> fit = br.fit("R ~ hb", litters[::2], trials="N", family="beta_binomial",
            ...              method="ml")
            >>> fit.calibration(litters[1::2], bins=2)["observed"].round(1).tolist()
            [0.1, 0.7]
        """
        from boundreg.analysis.checking.scores import calibration

        return calibration(self, data, kind, bins=bins, level=level, groups=groups)

    def probabilities(
        self,
        data: TableLike | None,
        breaks: float | Iterable[float],
        *,
        level: float = 0.95,
        groups: Groups | None = None,
    ) -> pd.DataFrame:
        """The probability that a new response falls in each range, such as a class of cover.

        Args:
            data: The rows to predict, or None for the rows used.
            breaks: Where the ranges meet, in the response's units; for counts, as shares. A range
                holds its upper end. A bound that is given twice, as in `[0, 0, 5]`, gets a class
                of its own.
            level: Of the intervals, which say how well each probability is known.
            groups: As in `predict`. Groups that are not known are averaged over.

        Returns:
            By the index of the data, `range` and a composition's `category`: `estimate`, `lower`
            and `upper`.

        Examples:
            >>> fit = br.fit("Bfat ~ LBM", br.datasets.load("rowers"), bounds=(0, 100),
            ...              family="beta", method="ml")
            >>> fit.probabilities({"LBM": [65]}, [10, 20]).loc[0, "estimate"].round(2).to_dict()
            {'[0, 10]': 0.05, '(10, 20]': 0.83, '(20, 100]': 0.13}
        """
        from boundreg.analysis.prediction.ranges import probabilities

        return probabilities(self, data, breaks, level=level, groups=groups)
