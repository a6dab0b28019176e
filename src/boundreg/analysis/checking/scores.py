"""How well a fit predicts rows that it has not seen: its scores, and its calibration."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from boundreg.analysis.categories import by_category
from boundreg.analysis.checking.held_out import HeldOut
from boundreg.analysis.pooling import described
from boundreg.analysis.prediction.predictions import observations
from boundreg.analysis.tables import require_distribution
from boundreg.arrays import Flags, Floats, TableLike
from boundreg.errors import fraction, one_of, whole_number
from boundreg.estimates import Posterior
from boundreg.fitting.fitted import Fitted
from boundreg.inference.reference import normal_reach
from boundreg.model.model import Model

CalibrationKind = Literal["mean", "quantile"]

_MOST_BINS = 1_000
_COLUMNS = ["predicted", "observed", "lower", "upper", "rows"]
# In the response's range: what rounding may leave between a response and an end that equals it.
_ROUNDING = 1e-12


def score(
    fit: Fitted, data: TableLike, *, level: float = 0.95, groups: str | None = None
) -> pd.Series:
    level, held = fraction("level", level), HeldOut.of(fit.model, fit.estimate, data, groups)

    def average(values: Floats | Flags) -> float:
        """Over the rows and a composition's categories."""
        return float(np.average(values, axis=-1, weights=held.weights).mean())

    responses = np.array([own.responses for own in held.margins])
    errors = responses - [own.means() for own in held.margins]
    spread = responses - np.average(responses, axis=1, weights=held.weights, keepdims=True)
    varies, square = np.ptp(responses, axis=1).any(), average(errors**2)
    found = {
        "log_density": np.nan,
        "rmse": np.sqrt(square),
        "mae": average(np.abs(errors)),
        "r_squared": 1 - square / average(spread**2) if varies else np.nan,
        "coverage": np.nan,
    }
    if fit.model.family.has_distribution:
        found["log_density"] = average(held.log_densities())
        found["coverage"] = average(np.array([_covered(own, level) for own in held.margins]))
    table = pd.Series(found, name="score")
    described(table, fit, "score", f"On {held.frequencies.sum():,.0f} rows.", level=level)
    return table


def _covered(held: HeldOut, level: float) -> Flags:
    """Which responses reach into the interval that `predict` gives for an observation."""
    if isinstance(held.estimate, Posterior):
        # One pass over the draws, where the interval's ends would need a search.
        below, up_to = held.probability_spans()
        return (up_to >= (1 - level) / 2) & (below < (1 + level) / 2)
    model, observed = held.model, held.model.observed
    interval = observations(held.scenario, held.estimate, level, None, as_share=True)
    shares = observed.ends() / model.support.top(observed.columns)
    low, high = model.support.in_declared_units(shares[:, held.rows])
    slack = _ROUNDING * np.ptp(model.bounds)
    return ((interval["lower"] <= high + slack) & (low - slack <= interval["upper"])).to_numpy()


def calibration(
    fit: Fitted,
    data: TableLike | None = None,
    kind: CalibrationKind = "mean",
    *,
    bins: int = 10,
    level: float = 0.95,
    groups: str | None = None,
) -> pd.DataFrame:
    level, bins = fraction("level", level), whole_number("bins", bins, 1, _MOST_BINS)
    of_means = one_of("kind of calibration", kind, get_args(CalibrationKind)) == "mean"
    if not of_means:
        require_distribution(fit.model, "kind='quantile'", "Use kind='mean'.")
    held = HeldOut.of(fit.model, fit.estimate, data, groups)

    def of_margin(margin: Model) -> pd.DataFrame:
        columns = (_of_means if of_means else _of_quantiles)(held.of_margin(margin), bins, level)
        index = pd.RangeIndex(1, len(columns[0]) + 1, name="bin")
        return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)), index).astype({"rows": int})

    table = by_category(held.model, of_margin)
    described(table, fit, "calibration", level=level)
    return table


def _of_means(held: HeldOut, bins: int, level: float) -> list[Floats]:
    """Bins of equal weight, in which rows with the same prediction stay together."""
    low, width = held.model.bounds[0], np.ptp(held.model.bounds)
    predicted, observed = (held.means() - low) / width, (held.responses - low) / width
    weights, shares = held.weights, np.arange(1, bins) / bins
    cuts = np.quantile(predicted, shares, weights=weights, method="inverted_cdf")
    codes = np.unique(np.searchsorted(cuts, predicted), return_inverse=True)[1]
    totals = np.bincount(codes, weights)

    def in_bins(values: Floats) -> Floats:
        return np.bincount(codes, weights * values) / totals

    # Variances are over μ (1 − μ). A bin of few rows, or of zeros alone, borrows that of all.
    squares, most = in_bins((observed - predicted) ** 2), in_bins(predicted * (1 - predicted))
    means, centres = in_bins(observed), in_bins(predicted)
    own = (squares - (means - centres) ** 2) / np.maximum(most, 1e-300)
    dispersion = np.maximum(own, np.average(own, weights=totals))
    rows = np.bincount(codes, held.frequencies).astype(np.float64)
    units = totals / in_bins(weights / held.frequencies) * (1 - len(rows) / rows.sum())
    ends = _wilson(means, dispersion, units, level)
    return [*(low + width * values for values in (centres, means, *ends)), rows]


def _of_quantiles(held: HeldOut, bins: int, level: float) -> list[Floats]:
    """A count, a bound or an interval is spread evenly over the probabilities that it spans."""
    below, up_to = held.probability_spans()
    nominal, weights = (np.arange(bins) + 0.5) / bins, held.weights
    spans = np.maximum(up_to - below, 1e-300)
    observed = np.array(
        [np.average(np.clip((share - below) / spans, 0, 1), weights=weights) for share in nominal]
    )
    units = weights.sum() ** 2 / (weights**2 / held.frequencies).sum()
    ends = _wilson(observed, 1.0, units, level)
    return [nominal, observed, *ends, np.full(bins, held.frequencies.sum())]


def _wilson(means: Floats, dispersion: Floats | float, units: Floats, level: float) -> Floats:
    """The interval of an average of so many units, each of variance dispersion × μ (1 − μ)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        pull = normal_reach(level) ** 2 * dispersion / units
        half = np.sqrt(pull * means * (1 - means) + pull**2 / 4)
        return np.clip((means + pull / 2 + np.outer([-1, 1], half)) / (1 + pull), 0, 1)
