"""What to know about a fit, as sentences that the summary and the report share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boundreg.analysis.checking.membership import (
    NO_SMALL_PART,
    divergence_weights,
    outlier_probabilities,
)
from boundreg.analysis.pieces import Estimate
from boundreg.analysis.streams import within_budget
from boundreg.arrays import Flags
from boundreg.errors import plural, some
from boundreg.estimates import Estimation, PointEstimate
from boundreg.fitting.subgroup import may_be_subgroup
from boundreg.inference.convergence import GOOD_RHAT
from boundreg.model.model import Model

# Rows × draws that a summary evaluates. With many rows the posterior is narrow, so few draws do.
_EVALUATIONS = 1_000_000
_FEWEST_DRAWS = 16


@dataclass(frozen=True)
class Findings:
    # What must be read before any number.
    alerts: tuple[str, ...]
    convergence: str
    # Empty where the family and the method single out no rows.
    outliers: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


def find(model: Model, estimation: Estimation, parameters: pd.DataFrame) -> Findings:
    """`parameters` is the table of `Fit.parameters()`."""
    estimate = estimation.estimate
    outliers, subgroup = _outliers(model, estimate)
    unconverged = ["NOT CONVERGED.", *estimation.unconverged] * bool(estimation.unconverged)
    return Findings(
        alerts=tuple(filter(None, (" ".join(unconverged), subgroup))),
        convergence=_convergence(estimation)
        if model.has_parameters
        else "There is nothing to estimate.",
        outliers=outliers,
        warnings=(*model.design.warnings, *model.observed.warnings, *estimation.warnings),
        notes=(
            *model.design.notes,
            *model.observed.notes,
            *_rounding(model),
            *estimation.notes,
            *_skewed_posteriors(parameters),
            *_conventions(model),
        ),
    )


def _convergence(estimation: Estimation) -> str:
    estimate = estimation.estimate
    if isinstance(estimate, PointEstimate):
        if estimation.unconverged:
            return "The search has not converged: see the top."
        if len(estimate.points) > 1 + 2 * estimate.axes:
            return (
                "The search converged, but the data do not pin down every parameter: those have "
                "no standard error."
            )
        return "The search converged to an optimum."
    figures = (
        f"R-hat is at most {estimate.convergence.rhat.max():.3f} (below {GOOD_RHAT} is good), and "
        f"every parameter has {estimate.convergence.least_ess:,.0f} effective draws or more."
    )
    if (divergences := estimate.statistics.get("divergences")) is not None:
        figures += f" {plural(int(divergences), 'transition') if divergences else 'None'} diverged."
    if estimation.unconverged:
        return f"The fit has not converged: see the top. {figures}"
    return f"Sampling converged: {figures}"


def _outliers(model: Model, estimate: Estimate) -> tuple[str, str]:
    """The finding, and the alert if so many are flagged that they may be a subgroup."""
    if getattr(estimate, "tuning", None) is not None:
        return _low_weights(model, estimate), ""
    if not model.family.is_mixture:
        return "", ""
    few = within_budget(estimate, model.rows, _EVALUATIONS, _FEWEST_DRAWS)
    probabilities = outlier_probabilities(model, few)
    if probabilities is None:
        return NO_SMALL_PART, ""
    flagged = probabilities > 0.5
    if not flagged.any():
        return "No row is more likely than not to be an outlier.", ""
    unsure = few is not estimate and bool(
        (np.abs(probabilities - 0.5) < 1.5 / np.sqrt(len(few.draws))).any()
    )
    count = f"{'About ' * unsure}{_count(model, flagged)}"
    finding = (
        f"{count} flagged, with a probability above 0.5 of being an outlier: "
        f"{_labels(model, flagged)}. outliers() gives every row's probability."
    )
    frequencies = model.observed.frequencies
    if not (
        model.distribution.has_errors
        and may_be_subgroup(frequencies[flagged].sum(), frequencies.sum())
    ):
        return finding, ""
    return finding, (
        f"{count} set aside as outliers, and left out of the mean. So many may be a subgroup that "
        "the formula misses: look for what they have in common."
    )


def _count(model: Model, chosen: Flags) -> str:
    count, rows = int(model.observed.frequencies @ chosen), int(model.observed.frequencies.sum())
    return f"{count:,} of {rows:,} rows ({count / rows:.1%}) {'is' if count == 1 else 'are'}"


def _labels(model: Model, chosen: Flags) -> str:
    labels = model.design.frame.index[np.flatnonzero(chosen)[:11]]
    return f"row{'s' * (len(labels) > 1)} {some(labels, 10)}"


def _low_weights(model: Model, estimate: Estimate) -> str:
    low = divergence_weights(model, estimate)["weight"].to_numpy() < 0.5
    if not low.any():
        return "No row has less than half of the largest weight."
    return (
        f"{_count(model, low)} given less than half of the largest weight: "
        f"{_labels(model, low)}. weights() gives every row's weight."
    )


def _skewed_posteriors(parameters: pd.DataFrame) -> Iterator[str]:
    mean, lower, upper = (parameters[name].to_numpy() for name in ("estimate", "lower", "upper"))
    for name in parameters.index[(mean > upper) | (mean < lower)]:
        advice = "Read the interval instead."
        if name == "phi":
            advice = "That happens where there is little overdispersion: read rho, or the interval."
        yield (
            f"The estimate of {name} lies outside its own interval, as a few extreme draws set "
            f"its mean. {advice}"
        )


def _rounding(model: Model) -> Iterator[str]:
    if (rounding := model.observed.rounding) is not None:
        yield f"{rounding.note} resolution= sets the step, and 0 takes the values as exact."


def _conventions(model: Model) -> Iterator[str]:
    if model.distribution.has_errors:
        yield (
            "The mean is that of the regular rows, here and in predictions and effects: outliers "
            "count as errors."
        )
    if "dispersion" in model.family.names:
        yield (
            "A positive dispersion coefficient means more spread. betareg and glmmTMB model the "
            "precision phi, so their signs are the opposite."
        )
