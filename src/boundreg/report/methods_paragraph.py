"""A description of the analysis, for a researcher to adapt for a paper."""

from collections.abc import Iterator

from boundreg import __version__
from boundreg.errors import plural
from boundreg.estimates import Posterior
from boundreg.report.description import family_in_words, family_name
from boundreg.report.evidence import Evidence


def methods_paragraph(evidence: Evidence) -> str:
    return " ".join([*_model(evidence), *_estimation(evidence), *_analysis(evidence)])


def _model(evidence: Evidence) -> Iterator[str]:
    model, summary = evidence.fit.model, evidence.summary
    facts, given = dict(summary.facts), model.specification
    yield (
        f"We modelled the response, {facts['Response']}, by {family_name(model.family)} "
        f"regression, that is, as {family_in_words(model)}. The formula was {facts['Formula']}, "
        f"and the links were {facts['Links']}."
    )
    if "Mean" in facts:
        yield f"The mean was {facts['Mean']}."
    if doses := sorted(n for n in model.design.logged_doses if not model.design.frame[n].all()):
        yield f"Rows where {' or '.join(doses)} is 0 lay on the curve's asymptote."
    yield f"The analysis used {plural(model.rows, 'row')} of the {model.design.rows_given:,} given."
    if given.frequency_weights:
        yield f"Each row counted as often as {given.frequency_weights} says."
    if given.sampling_weights:
        yield f"Rows were weighted by the sampling weights in {given.sampling_weights}."
    if model.family.name.endswith("robust_beta"):
        yield (
            "Of the outliers, a quarter were uniform, and the rest Cauchy on the logit scale, "
            "centred on the regular mean with a scale of 6 / sqrt(phi mu (1 - mu))."
        )
    if model.observed.rounding:
        yield model.observed.rounding.note
    if given.squeeze:
        yield "Responses were first moved inward from the bounds, by (y(n − 1) + 0.5) / n."
    if "Groups" in facts:
        yield f"Random effects were normal, by {facts['Groups']}."
    if "Smooths" in facts:
        yield f"Smooth terms ({facts['Smooths']}) had their smoothness estimated from the data."


def _estimation(evidence: Evidence) -> Iterator[str]:
    fit, summary = evidence.fit, evidence.summary
    facts = dict(summary.facts)
    if isinstance(fit.estimate, Posterior):
        yield f"Estimation was {facts['Method']}."
        yield f"The priors were: {'; '.join(f'{p.label} ~ {p.text}' for p in summary.priors)}."
        yield summary.findings.convergence
        medians = " (medians where the tails are too heavy for a mean)"
        yield (
            f"We report posterior means{'' if fit.estimate.means_only else medians} and "
            "equal-tailed 95% credible intervals."
        )
        return
    yield f"Estimation was by {facts['Method']}."
    if not fit.converged:
        yield "The search did not converge."
    yield f"Standard errors are {facts['Std. errors']}."
    yield f"Tests and 95% confidence intervals are {facts['Intervals']}."


def _analysis(evidence: Evidence) -> Iterator[str]:
    fit = evidence.fit
    if evidence.tests is not None:
        order, statistic, *_ = evidence.tests.attrs["notes"]
        yield f"{order} {statistic}"
    if evidence.comparisons.effects:
        whose = ", for the mean of the regular rows" if fit.model.distribution.has_errors else ""
        yield f"Effects are average slopes and contrasts in the response's units{whose}."
    if evidence.comparisons.means:
        yield "Means were averaged over the rows, and compared in pairs with Tukey's adjustment."
    if evidence.checks is not None:
        source = "the posterior" if isinstance(fit.estimate, Posterior) else "the estimate"
        yield f"We checked the fit against data simulated from {source}."
    if evidence.residuals is not None:
        kind = "randomised quantile" if fit.model.family.has_distribution else "Pearson"
        yield f"Residuals are {kind} residuals."
    yield f"We used boundreg {__version__}, with seed {fit.model.specification.seed}."
