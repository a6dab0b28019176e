"""A test of each term, after all the terms that do not contain it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import comb
from typing import Literal, get_args

import numpy as np
import pandas as pd

from boundreg.analysis.comparison.comparable import integrated_alike
from boundreg.analysis.comparison.joint_tests import JointTest, curve_test, wald_test
from boundreg.analysis.comparison.model_terms import ModelTerm, terms_of, without
from boundreg.analysis.pieces import Estimate, NotApplicable
from boundreg.analysis.pooling import Labelled, Pool, described, gather
from boundreg.errors import InputError, one_of, some, warn
from boundreg.estimates import PointEstimate, Posterior
from boundreg.fitting import methods
from boundreg.fitting.fitted import Fitted
from boundreg.fitting.small_sample.correction import WorkingModel, is_wanted
from boundreg.fitting.small_sample.ratios import lost_contrasts, ratio_test
from boundreg.fitting.trends import lost_asymptotes
from boundreg.inference.reference import plain_p_value
from boundreg.model.model import Model
from boundreg.numerics.threads import one_blas_thread
from boundreg.progress import counting

TermTest = Literal["likelihood_ratio", "wald"]

# A smaller model that fits better by more than this has found an optimum that the larger missed.
_ROUNDING = 0.02
_ORDER = "Each term is tested after all the terms that do not contain it."
_WORDS = {
    "likelihood_ratio": "The statistic is the likelihood ratio",
    "wald": "The statistic is Wald's χ²",
    "posterior": (
        "The statistic is the squared distance of no effect from the posterior mean, in posterior "
        "SDs, and the p-value is the share of the posterior that lies further out. It depends on "
        "the priors, and is not the probability that the term has no effect"
    ),
}


def anova(fit: Fitted | Pool, *, test: TermTest | None = None) -> pd.DataFrame:
    kind, terms = _kind_of_test(fit, test), terms_of(fit.model)
    found: dict[ModelTerm, JointTest | None] = dict.fromkeys(terms)
    notes = [_ORDER, f"{_WORDS[kind]}{_correction_words(fit)}."]
    if kind == "likelihood_ratio":
        assert isinstance(fit, Fitted)
        refits = _Refits(fit)
        with one_blas_thread, counting(refits.test, len(terms)) as tested:
            found = {term: tested(term, _containing(term, terms)) for term in terms}
        if failed := [f"{t.label} in the {t.component}" for t in terms if found[t] is None]:
            notes.append(
                f"No likelihood ratio was found for {some(failed)}, as a model with fewer terms "
                "had no optimum, or a better one than this fit. Wald's test stands in."
            )
            warn(notes[-1])
        if any(term.is_smooth for term in terms):
            notes.append("A smooth's test allows for its variance being 0 under the hypothesis.")
    rows = [found[term] or _without_refits(fit, term, _containing(term, terms)) for term in terms]
    labels = [(term.component, term.label) for term in terms]
    index = pd.MultiIndex.from_tuples(labels, names=["component", "term"])
    table = pd.DataFrame(np.reshape(rows, (-1, 3)), index, list(JointTest._fields))
    described(table, fit, "anova", *notes, test=kind)
    return table


def _kind_of_test(fit: Fitted | Pool, asked: str | None) -> str:
    estimate = fit.estimate
    if asked is not None:
        one_of("test", asked, get_args(TermTest))
    trusted = (
        isinstance(estimate, PointEstimate)
        and estimate.log_likelihood is not None
        and estimate.covariance in ("observed", "expected")
    )
    if asked == "likelihood_ratio" and not trusted:
        raise NotApplicable(
            "A likelihood-ratio test needs a single fit with method='ml', without sampling "
            "weights, clusters or a sandwich covariance. Leave test out."
        )
    if isinstance(estimate, Posterior):
        return "posterior"
    return asked or ("likelihood_ratio" if trusted else "wald")


def _correction_words(fit: Fitted | Pool) -> str:
    if isinstance(fit.estimate, Posterior):
        return ""
    if fit.estimate.correction is None:
        return ", and the p-value is from χ²"
    return ", and the p-value is from F, corrected for the sample's size"


def _containing(term: ModelTerm, terms: Sequence[ModelTerm]) -> list[ModelTerm]:
    return [other for other in terms if other.contains(term)]


def _without_refits(fit: Fitted | Pool, term: ModelTerm, larger: list[ModelTerm]) -> JointTest:
    def compute(model: Model, estimate: Estimate) -> Labelled:
        if term.is_smooth:
            values = term.curve(model, estimate.points, fit.model)
        else:
            values = np.vstack(
                [own.coefficients(model, estimate.points) for own in (term, *larger)]
            )
        return Labelled(pd.RangeIndex(len(values)), values)

    values = gather(fit, compute).values
    if term.is_smooth:
        return curve_test(fit, values)
    return wald_test(fit, *np.split(values, term.size(fit.model)[:1]))


@dataclass(frozen=True)
class _Refits:
    """The fit without some terms. Tests share these, so each is fitted once."""

    fit: Fitted
    done: dict[frozenset[ModelTerm], Fitted] = field(default_factory=dict)

    def lacking(self, terms: Collection[ModelTerm]) -> Fitted:
        if not terms:
            return self.fit
        if (key := frozenset(terms)) not in self.done:
            model = without(self.fit.model, terms)
            self.done[key] = Fitted(model, methods.estimate(model))
        return self.done[key]

    def test(self, term: ModelTerm, larger: list[ModelTerm]) -> JointTest | None:
        """None where there is no likelihood ratio to be had."""
        coefficients, curves = term.size(self.fit.model)
        if not coefficients + curves:
            return JointTest(np.nan, 0, np.nan)
        self.fit.model.design.require_rows()
        with suppress(InputError):
            pair = {"with": self.lacking(larger), "without": self.lacking([*larger, term])}
            large, small = integrated_alike(pair).values()
            coefficients += lost_asymptotes(large.model, small.model.design)
            ratio = 2 * (_log_likelihood(large) - _log_likelihood(small))
            if ratio > -_ROUNDING:
                p_value = _p_value(large, small.model, max(ratio, 0), coefficients, curves)
                return JointTest(max(ratio, 0), coefficients + curves, p_value)
        return None


def _log_likelihood(fit: Fitted) -> float:
    estimate = fit.estimation.estimate
    assert isinstance(estimate, PointEstimate)
    assert estimate.log_likelihood is not None
    return estimate.log_likelihood


def _p_value(large: Fitted, small: Model, ratio: float, coefficients: int, curves: int) -> float:
    """Each curve's variance is on its boundary, and adds a degree of freedom half of the time."""
    estimate = large.estimation.estimate
    assert isinstance(estimate, PointEstimate)
    working = WorkingModel(large.model, estimate)
    corrected = is_wanted(large.model) and working.variances is not None
    contrasts = lost_contrasts(working, small) if corrected else {}

    def on(df: int) -> float:
        if not df:
            return float(ratio <= _ROUNDING)
        found = ratio_test(working, contrasts, ratio, df)
        return float(plain_p_value(ratio, df)) if found is None else found[0]

    return sum(comb(curves, k) / 2**curves * on(coefficients + k) for k in range(curves + 1))
