"""A scikit-learn regressor. It needs the `sklearn` extra."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from boundreg.families import Family
from boundreg.priors import Priors

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, check_random_state
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError("boundreg.sklearn needs: pip install 'boundreg[sklearn]'") from error

from boundreg.arrays import Floats
from boundreg.design import as_frame
from boundreg.design.precision import widen
from boundreg.design.tables import find_column, respelt
from boundreg.errors import InputError
from boundreg.regression import fit

# Single precision stays, until it is read as the decimals that it stands for.
_FLOATS = [np.float64, np.float32]


class BoundedRegressor(RegressorMixin, BaseEstimator):
    """Regression for a bounded target, which predicts its mean.

    Args:
        formula: A right-hand side such as `"x0 + s(x1) | x0"`. By default every column, as it is.
            An array's columns are `x0`, `x1`, ...
        family: By default `"robust_beta"` or, with trials, `"flexible_beta_binomial"`.
        method: `"bayes"` by default. The family `"fractional"` has no posterior, and takes `"ml"`.
        bounds: The target's scale, by default `(0, 1)`. It is never taken from the data.
        trials: The column of X that holds each row's n, or one n for all. The column is not a
            predictor, and y is then the share of successes. Trials can also be passed to `fit`.
        squeeze, resolution, submodels, links, priors: As in `boundreg.fit`.
        sampler, chains, draws, tuning, integration, p_values: Likewise.
        random_state: The seed of a Bayesian fit.

    Attributes:
        fit_: The `boundreg.Fit`, for summaries, intervals and effects.
        coef_, intercept_: The mean's coefficients, on the scale of its link.

    Examples:
        >>> from boundreg.sklearn import BoundedRegressor
        >>> gasoline = br.datasets.load("gasoline")
        >>> X, y = gasoline[["temp"]], gasoline["share"]
        >>> model = BoundedRegressor(family="beta", method="ml")
        >>> round(model.fit(X, y).score(X, y), 1)
        0.5
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str | Family | None = None,
        bounds: tuple[float, float] | None = None,
        trials: str | int | None = None,
        method: str = "bayes",
        squeeze: bool = False,
        resolution: float | None = None,
        submodels: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        priors: Priors | None = None,
        sampler: str | None = None,
        chains: int | None = None,
        draws: int | None = None,
        tuning: float | None = None,
        integration: str | None = None,
        p_values: str | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.bounds = bounds
        self.trials = trials
        self.method = method
        self.squeeze = squeeze
        self.resolution = resolution
        self.submodels = submodels
        self.links = links
        self.priors = priors
        self.sampler = sampler
        self.chains = chains
        self.draws = draws
        self.tuning = tuning
        self.integration = integration
        self.p_values = p_values
        self.random_state = random_state

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A regressor that an earlier release pickled lacks the parameters added since."""
        super().__setstate__(vars(type(self)()) | state)

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: Any = None, trials: ArrayLike | None = None
    ) -> Self:
        """Fit the model.

        Args:
            X: A frame, whose text and categories are factors, or an array.
            y: The target. With trials it is successes ÷ trials, on the scale of the predictions.
            sample_weight: Whole numbers count repeated rows. Other weights are sampling weights,
                which need a method other than `"bayes"`.
            trials: Each row's n, where it is not a column of X.

        Returns:
            The regressor.

        Examples:
            >>> from boundreg.sklearn import BoundedRegressor
            >>> gasoline = br.datasets.load("gasoline")
            >>> X, y = gasoline[["temp"]], gasoline["share"]
            >>> model = BoundedRegressor(family="beta", method="ml")
            >>> model.fit(X, y).coef_.shape
            (1,)
        """
        table = self._table(X, reset=True)
        if y is None:
            raise InputError("BoundedRegressor requires y to be passed, but the target y is None.")
        target = _vector(y, "y", table)
        arguments = self.get_params(deep=False) | {"method": self._method()}
        del arguments["formula"], arguments["random_state"]
        added = {}
        if (totals := self._trials(table, trials)) is not None:
            target = _successes(target, totals)
            if trials is not None:
                added[_unused("trials", table)] = totals
                arguments["trials"] = _unused("trials", table)
        if sample_weight is not None:
            weights = _vector(sample_weight, "sample_weight", table)
            added[_unused("sample_weight", table)] = weights
            arguments[self._role_of(weights)] = _unused("sample_weight", table)
        added[response := _unused("y", table)] = target
        formula = f"{response} ~ {self._right_side()}"
        self.fit_ = fit(formula, table.assign(**added), seed=self._seed(), **arguments)
        estimates = self.fit_.coefficients()["estimate"]
        mean = estimates[estimates.index.isin(["mean"], level=0)].droplevel(0)
        self.intercept_ = float(mean.get("Intercept", 0.0))
        self.coef_ = mean.drop("Intercept", errors="ignore").to_numpy()
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the mean.

        Args:
            X: With the columns that `fit` had.

        Returns:
            On the scale of `bounds`; with trials, the expected share.

        Examples:
            >>> from boundreg.sklearn import BoundedRegressor
            >>> gasoline = br.datasets.load("gasoline")
            >>> X, y = gasoline[["temp"]], gasoline["share"]
            >>> model = BoundedRegressor(family="beta", method="ml")
            >>> model.fit(X, y).predict(X).shape
            (32,)
        """
        check_is_fitted(self, "fit_")
        return self.fit_.predict(self._table(X, reset=False))["estimate"].to_numpy(copy=True)

    def predict_interval(self, X: Any, level: float = 0.95, kind: str = "mean") -> Floats:
        """Predict intervals.

        Args:
            X: With the columns that `fit` had.
            level: Of the intervals.
            kind: `"mean"`, or `"observation"` for a new target.

        Returns:
            A lower and an upper column.

        Examples:
            >>> from boundreg.sklearn import BoundedRegressor
            >>> gasoline = br.datasets.load("gasoline")
            >>> X, y = gasoline[["temp"]], gasoline["share"]
            >>> model = BoundedRegressor(family="beta", method="ml")
            >>> model.fit(X, y).predict_interval(X).shape
            (32, 2)
        """
        check_is_fitted(self, "fit_")
        found = self.fit_.predict(self._table(X, reset=False), kind, level=level)
        return found[["lower", "upper"]].to_numpy(copy=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.bounds is None or self.bounds[0] >= 0
        return tags

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """A frame keeps its text and categories. Missing values are refused, as is usual here."""
        if hasattr(X, "columns") and len(X.columns) and len(X):
            table = as_frame(X)
            validate_data(self, X, reset=reset, skip_check_array=True)
            if self.formula is None and table.isna().any(axis=None):
                raise InputError("X contains NaN. Fill or drop those rows, as with SimpleImputer.")
        else:
            fewest = 2 if reset else 1
            values = validate_data(self, X, reset=reset, dtype=_FLOATS, ensure_min_samples=fewest)
            table = pd.DataFrame(values)
        numbered = [f"x{number}" for number in range(self.n_features_in_)]
        return table.set_axis(getattr(self, "feature_names_in_", numbered), axis="columns")

    def _trials(self, table: pd.DataFrame, given: ArrayLike | None) -> Floats | None:
        if given is not None and self.trials is not None:
            raise InputError("Give the trials once: as a column of X, or to fit.")
        if isinstance(self.trials, str):
            given = find_column(respelt(table, [self.trials]), self.trials)
        elif self.trials is not None:
            given = self.trials
        return None if given is None else _vector(given, "trials", table)

    def _method(self) -> str:
        return "ml" if (self.family, self.method) == ("fractional", "bayes") else self.method

    def _role_of(self, weights: Floats) -> str:
        if not weights.any():
            raise InputError("sample_weight is zero in every row, which leaves no data.")
        if (weights == np.rint(weights)).all():
            return "frequency_weights"
        if self._method() == "bayes":
            raise InputError(
                "A Bayesian fit needs whole numbers in sample_weight, which count repeated rows. "
                "For other weights use method='ml'."
            )
        return "sampling_weights"

    def _right_side(self) -> str:
        if self.formula is None:
            return "."
        left, tilde, right = str(self.formula).partition("~")
        if tilde and left.strip():
            raise InputError(
                f"The target is y, so the formula has no left side: {right.strip()!r}."
            )
        return right if tilde else left

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


def _vector(values: Any, name: str, table: pd.DataFrame) -> Floats:
    if isinstance(values, Real):
        values = np.full(len(table), values)
    checked = check_array(values, ensure_2d=False, dtype=_FLOATS, input_name=name)
    check_consistent_length(table, checked)
    return widen(column_or_1d(checked, warn=True))


def _successes(shares: Floats, trials: Floats) -> Floats:
    counts = shares * trials
    # The margin allows for shares that were stored in single precision.
    if (shares > 1).any() or not np.allclose(counts, np.rint(counts), rtol=1e-6, atol=1e-6):
        raise InputError(
            "With trials, y is the share of successes, successes / trials, without rounding. "
            "Divide the counts by the trials."
        )
    return np.rint(counts)


def _unused(name: str, table: pd.DataFrame) -> str:
    return _unused(f"{name}_", table) if name in table.columns else name
