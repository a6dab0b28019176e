"""What to know about a fit, as sentences that the summary and the report share."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boundreg.analysis.checking.membership import (
    NO_SMALL_PART,
)
from boundreg.analysis.checking.unusual import unusual_rows
from boundreg.errors import plural, some
from boundreg.estimates import Estimation, PointEstimate, Posterior
from boundreg.families.asymptotes import asymptotes_of
from boundreg.fitting.fitted import Fitted
from boundreg.fitting.subgroup import is_subgroup_warning
from boundreg.inference.convergence import GOOD_RHAT
from boundreg.model.model import Model

# By a row's score: what is said where no row stands out, and of those that do.
_VERDICTS = {
    "probability": (
        "No row is more likely than not to be an outlier.",
        "flagged, with a probability above 0.5 of being an outlier",
    ),
    "weight": (
        "No row has less than half of the largest weight.",
        "given less than half of the largest weight",
    ),
}
_LISTS = {"probability": "outliers()", "weight": "weights()"}


@dataclass(frozen=True)
class Findings:
    # What must be read before any number.
    alerts: tuple[str, ...]
    convergence: str
    # Empty where the family and the method single out no rows.
    outliers: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...]


def find(fit: Fitted, parameters: pd.DataFrame) -> Findings:
    """`parameters` is the table of `Fit.parameters()`."""
    model, estimation = fit.model, fit.estimation
    alerts = [message for message in fit.warnings if is_subgroup_warning(message)]
    warnings = [m for m in fit.warnings if m not in (*alerts, *estimation.unconverged)]
    if estimation.unconverged:
        alerts.insert(0, " ".join(["NOT CONVERGED.", *estimation.unconverged]))
    return Findings(
        alerts=tuple(alerts),
        convergence=_convergence(estimation)
        if model.has_parameters
        else "There is nothing to estimate.",
        outliers=_outliers(fit) if model.design.has_rows else "",
        warnings=tuple(warnings),
        notes=(
            *model.design.notes,
            *model.observed.notes,
            *_rounding(model),
            *estimation.notes,
            *(_skewed_posteriors(parameters) if isinstance(fit.estimate, Posterior) else ()),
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


def _outliers(fit: Fitted) -> str:
    flags, scores, score_name, is_rough = unusual_rows(fit)
    if scores is None:
        return NO_SMALL_PART if fit.model.family.is_mixture else ""
    nothing, verdict = _VERDICTS[score_name]
    if not flags.any():
        return nothing
    frequencies = fit.model.observed.frequencies
    count, rows = int(frequencies @ flags), int(frequencies.sum())
    labels = fit.model.design.frame.index[np.flatnonzero(flags)[:11]]
    return (
        f"{'About ' if is_rough else ''}{count:,} of {rows:,} rows ({count / rows:.1%}) "
        f"{'is' if count == 1 else 'are'} {verdict}: {'rows' if len(labels) > 1 else 'row'} "
        f"{some(labels, 10)}. {_LISTS[score_name]} gives every row's {score_name}."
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
    if asymptotes_of(model.family):
        yield (
            "The mean's coefficients place it between its asymptotes, so they are not log odds "
            "ratios of the response: use effects() or effective_dose()."
        )
    if any(component.kind == "log_ratio" for component in model.family.components):
        yield (
            "A coefficient of the mean compares a category with the reference, so its sign need "
            "not be that of the effect on the category's own share."
        )
    if "dispersion" in model.family.names:
        yield (
            "A positive dispersion coefficient means more spread. betareg and glmmTMB model the "
            "precision phi, so their signs are the opposite."
        )
