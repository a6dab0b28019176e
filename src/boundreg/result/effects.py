"""The tables that a paper needs: means, effects and tests of terms."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

import pandas as pd

from boundreg.arrays import TableLike
from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    from boundreg.analysis.pooling import Pool

_Names = str | Sequence[str]
_Variables = _Names | Mapping[str, Iterable[Any] | None]
_Weights = Mapping[Any, float] | Sequence[float]
_Adjustment = Literal["tukey", "dunnett", "holm", "bh", "none"]


@explaining_shortages
class Comparisons:
    """Shared by a fit and by fits that are pooled."""

    @property
    def _source(self) -> "Fitted | Pool":
        return cast("Fitted | Pool", self)

    def means(
        self,
        variables: _Variables | None = None,
        by: _Names | None = None,
        *,
        weights: Literal["observed", "equal"] = "observed",
        letters: bool | _Adjustment = False,
        separately: bool = False,
        data: TableLike | None = None,
        level: float = 0.95,
        draws: bool = False,
    ) -> pd.DataFrame:
        """The mean response if every row had each level, so that its differences are `effects`.

        Means are in the response's units, and averaged over the population of any groups.

        Args:
            variables: A predictor, a list of them for every combination, or a mapping to the
                values wanted, such as `{"dose": [0, 5]}`. Without any, the overall mean.
            by: Columns whose levels are each averaged over their own rows.
            weights: `"observed"` averages over the rows as they are. `"equal"` gives every
                combination of the other factors the same weight, as least-squares means do.
            letters: Add compact letters: means of one level of `by` that share a letter are not
                shown to differ. True adjusts by `"tukey"`; or name an adjustment of `effects`.
            separately: Adjust the letters within each level of `by`, not over the whole table.
            data: The rows to average over. By default, the rows used.
            level: Of the intervals, and one minus that of the letters' tests.
            draws: Return a Bayesian fit's draws instead, with a column for each row of the table.

        Returns:
            By the variables, `by` and a composition's `category`: `estimate`, `se`, `lower`,
            `upper`, and `letters` if asked. A mean that needs an empty cell is NaN.

        Examples:
            >>> herds = br.datasets.load("cbpp")
            >>> fit = br.fit("incidence ~ period", herds, trials="size", family="beta_binomial",
            ...              method="ml")
            >>> fit.means("period")["estimate"].round(2).tolist()
            [0.21, 0.09, 0.07, 0.06]
        """
        from boundreg.analysis.prediction.means import means

        return means(
            self._source,
            variables,
            by,
            weights=weights,
            letters=letters,
            separately=separately,
            data=data,
            level=level,
            draws=draws,
        )

    def effects(
        self,
        variable: _Variables,
        by: _Names | None = None,
        *,
        contrast: Literal["reference", "pairwise"] | Mapping[str, _Weights] | None = None,
        reference: Any = None,
        scale: Literal["response", "ratio", "odds_ratio"] = "response",
        adjust: _Adjustment | None = None,
        separately: bool = False,
        weights: Literal["observed", "equal"] = "observed",
        data: TableLike | None = None,
        level: float = 0.95,
        draws: bool = False,
    ) -> pd.DataFrame:
        """A number's average slope, or contrasts of a factor's `means`, in the response's units.

        Args:
            variable: A predictor. A list gives interaction contrasts: differences of differences,
                or of slopes. A mapping names the values to compare, such as `{"dose": [0, 5]}`.
            by: Columns whose levels each get a result, averaged over their own rows.
            contrast: `"reference"`, `"pairwise"`, or your own by name, such as
                `{"late": {"p1": -1, "p3": 0.5, "p4": 0.5}}`. Weights may also be a list, in the
                order of `means`. By default `"reference"`, or `"pairwise"` under `"tukey"`.
            reference: The level that others are compared with, or a mapping from factors to them.
            scale: `"ratio"` divides the means, for a risk ratio. `"odds_ratio"` is the exponential
                of the average change in log odds. Your own weights then apply to logarithms.
            adjust: For multiplicity. `"tukey"` and `"dunnett"` take p-values and simultaneous
                intervals from the contrasts' joint distribution, or from a Bayesian fit's draws.
                `"holm"` and `"bh"` (the false discovery rate) adjust only the p-values.
            separately: Adjust within each level of `by`, not over the whole table.
            weights: As in `means`.
            data: The rows to average over. By default, the rows used.
            level: Of the intervals.
            draws: Return a Bayesian fit's draws instead, with a column for each row of the table.

        Returns:
            By `variable`, `contrast`, `by` and a composition's `category`: `estimate`, `se`,
            `lower`, `upper` and, unless the fit is Bayesian, `p_value`.

        Examples:
            >>> herds = br.datasets.load("cbpp")
            >>> fit = br.fit("incidence ~ period", herds, trials="size", family="beta_binomial",
            ...              method="ml")
            >>> fit.effects("period", adjust="dunnett")["estimate"].round(2).tolist()
            [-0.12, -0.14, -0.15]
        """
        from boundreg.analysis.prediction.effects import effects

        return effects(
            self._source,
            variable,
            by,
            contrast=contrast,
            reference=reference,
            scale=scale,
            adjust=adjust,
            separately=separately,
            weights=weights,
            data=data,
            level=level,
            draws=draws,
        )

    def anova(self, *, test: Literal["likelihood_ratio", "wald"] | None = None) -> pd.DataFrame:
        """A test of each term in each component, after all the terms that do not contain it.

        A Bayesian fit's p-value is the share of the posterior that lies further from its mean
        than no effect does. It is not the probability that the term has no effect.

        Args:
            test: By default the likelihood ratio, which fits smaller models. Where the likelihood
                is not trusted, as with a sandwich covariance, it is Wald's, which fits none.

        Returns:
            By `component` and `term`: `statistic`, `df` and `p_value`. The p-value is corrected
            for small samples, unless the fit's `p_values` says otherwise.

        Examples:
            >>> herds = br.datasets.load("cbpp")
            >>> fit = br.fit("incidence ~ period", herds, trials="size", family="beta_binomial",
            ...              method="ml")
            >>> fit.anova().loc["mean", "period"].round(2).tolist()
            [12.75, 3.0, 0.01]
        """
        from boundreg.analysis.comparison.terms import anova

        return anova(self._source, test=test)


class FitEffects(Comparisons, Fitted):
    """A fit's means, effects and tests of terms."""
