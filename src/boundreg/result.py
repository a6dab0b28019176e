"""The result of a fit. It only delegates."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from boundreg.analysis import tables
from boundreg.estimates import Outcome, PointEstimate, Posterior
from boundreg.memory import explaining_shortages
from boundreg.model.model import Model

if TYPE_CHECKING:
    from boundreg.analysis.criteria import Criterion
    from boundreg.plots import Plots
    from boundreg.report.summary import Summary


@explaining_shortages
@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. Get one from `boundreg.fit` or `boundreg.load`.

    Modules are imported by the method that needs them, to keep short scripts quick to start.
    """

    model: Model
    outcome: Outcome

    # What was fitted

    @cached_property
    def estimate(self) -> Posterior | PointEstimate:
        if isinstance(found := self.outcome.estimate, Posterior):
            return found
        from boundreg.fitting.small_sample.correction import corrected

        return corrected(self.model, found)

    @property
    def formula(self) -> str:
        return self.model.specification.formula

    @property
    def family(self) -> str:
        return self.model.family.name

    @property
    def method(self) -> str:
        return self.model.specification.method

    @property
    def rows(self) -> int:
        """The number of rows used."""
        return self.model.rows

    @property
    def converged(self) -> bool:
        return not self.outcome.unconverged

    @property
    def warnings(self) -> tuple[str, ...]:
        """Every warning that fitting gave."""
        data = (*self.model.design.warnings, *self.model.observed.warnings)
        return (*self.outcome.unconverged, *data, *self.outcome.warnings)

    def __repr__(self) -> str:
        return f"<Fit {self.formula!r}: {self.family}, {self.method}, {self.rows:,} rows>"

    # Estimates

    def summary(self, level: float = 0.95) -> "Summary":
        """The model, its tables and what to know about them: text, and HTML in a notebook."""
        from boundreg.report.summary import summarise

        return summarise(self, level)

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

    # Rows

    def outliers(self) -> pd.DataFrame:
        """Each row's `probability` of being an outlier."""
        from boundreg.analysis.membership import outliers

        return outliers(self.model, self.estimate)

    def membership(self) -> pd.DataFrame:
        """Each row's probability of coming from each part of the family."""
        from boundreg.analysis.membership import membership

        return membership(self.model, self.estimate)

    def weights(self) -> pd.DataFrame:
        """Each row's `weight` in a divergence estimator; the largest is 1."""
        from boundreg.analysis.membership import divergence_weights

        return divergence_weights(self.model, self.estimate)

    def group_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's random effects, with intervals."""
        from boundreg.analysis.groups import group_effects

        return group_effects(self.model, self.estimate, level)

    # Predictions and effects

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
        from boundreg.analysis.predictions import predict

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
        from boundreg.analysis.simulation import simulate

        return simulate(self.model, self.estimate, data, draws, prior, groups, seed)

    def effects(
        self,
        variable: str,
        by: str | None = None,
        *,
        contrast: str = "reference",
        scale: str = "response",
        data: Any = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """A number's average slope, or a factor's contrasts, in the outcome's units.

        `contrast` may be `"pairwise"`, and `scale` may be `"odds_ratio"`.
        """
        from boundreg.analysis.effects import effects

        return effects(self.model, self.estimate, variable, by, contrast, scale, data, level)

    def effective_dose(
        self,
        variable: str,
        target: float,
        by: str | None = None,
        *,
        risk: str = "absolute",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The value of `variable` at which the mean reaches `target`: an ED50 or benchmark dose.

        With `risk="added"` or `"extra"`, the target is measured from the mean at a dose of 0.
        """
        from boundreg.analysis.doses import effective_dose

        return effective_dose(self.model, self.estimate, variable, target, by, risk, level)

    def r_squared(self, level: float = 0.95) -> pd.DataFrame:
        """Efron's R² and the Bayesian R²."""
        from boundreg.analysis.explained import r_squared

        return r_squared(self.model, self.estimate, level)

    # Criteria and checks

    def pointwise_log_likelihood(self) -> pd.Series:
        """Each row's share of the log-likelihood; for a Bayesian fit, its posterior mean."""
        from boundreg.analysis.criteria import pointwise_log_likelihood

        return pointwise_log_likelihood(self.model, self.estimate)

    def waic(self) -> "Criterion":
        """The widely applicable information criterion, on the deviance scale."""
        from boundreg.analysis.criteria import waic

        return waic(self.model, self.estimate)

    def loo(self, *, max_refits: int = 10) -> "Criterion":
        """Leave-one-out cross-validation by PSIS, refitting up to `max_refits` doubtful rows."""
        from boundreg.analysis.loo import loo

        tables.require_distribution(self.model, "loo()")
        return loo(self.model, self.estimate, max_refits)

    def kfold(self, folds: int = 10, *, group: Any = None, seed: int | None = None) -> "Criterion":
        """K-fold cross-validation. `group`, a column's name or values, keeps its rows together."""
        from boundreg.analysis.kfold import kfold

        return kfold(self.model, self.estimate, folds, group, seed)

    def check(
        self, statistics: Any = None, *, level: float = 0.95, seed: int | None = None
    ) -> pd.DataFrame:
        """Predictive checks: each statistic's `observed` value and `p_value`.

        `statistics` adds your own, as `{name: function}`. A function takes the response, or the
        response and a mapping of each row's parameters.
        """
        from boundreg.analysis.checks import check

        return check(self.model, self.estimate, statistics, seed, level)

    def residuals(self, kind: str = "quantile", *, seed: int | None = None) -> pd.Series:
        """Randomised `"quantile"`, `"pearson"` or `"response"` residuals of the rows used."""
        from boundreg.analysis.residuals import residuals

        return residuals(self.model, self.estimate, kind, seed)

    def influence(self, *, max_refits: int = 10) -> pd.DataFrame:
        """Each row's pull on the coefficients."""
        from boundreg.analysis.influence import influence

        return influence(self.model, self.estimate, max_refits)

    def diagnostics(self) -> pd.DataFrame:
        """R-hat, effective sample sizes, Monte Carlo errors, Geweke's z and autocorrelations."""
        from boundreg.analysis.diagnostics import diagnostics

        return diagnostics(self.model, self.estimate)

    def sensitivity(self, priors: Any = None, **grid: Any) -> pd.DataFrame:
        """Coefficients under other priors: `{name: priors}`, or lists of `tau` and `nu_upper`."""
        from boundreg.analysis.sensitivity import sensitivity

        return sensitivity(self.model, self.estimate, priors, **grid)

    # Plots, reports and files

    @property
    def plot(self) -> "Plots":
        """`fit.plot.curve()`, `.residuals()`, `.check()`, ...: each takes and returns axes."""
        from boundreg.plots import Plots

        return Plots(self)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one self-contained HTML file: findings in plain words, then tables and plots."""
        from boundreg.report.page import write_report

        return write_report(self, path)

    def to_arviz(self, *, log_likelihood: bool = True) -> Any:
        """The draws for ArviZ, which needs the `arviz` extra."""
        from boundreg.io.arviz import to_arviz

        return to_arviz(self, log_likelihood=log_likelihood)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the whole fit, with the rows that it used, to one file for `boundreg.load`."""
        from boundreg.io.saved import save

        return save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies go through the saved form, as families hold functions."""
        from boundreg.io.saved import from_bytes, to_bytes

        return from_bytes, (to_bytes(self),)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
