"""A fit on one page: the model, its tables and what to know about them."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from boundreg.analysis import tables
from boundreg.families.asymptotes import asymptotes_of
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.report.cells import Table
from boundreg.report.description import model_facts, title
from boundreg.report.findings import find
from boundreg.report.omissions import Omissions
from boundreg.report.prior_words import prior_facts
from boundreg.report.rendering import Summary

# Rows × draws that a composition's results in shares may cost.
_FOR_SHARES = 10_000_000


def summarise(fit: Fitted, level: float = 0.95, *, with_shares: bool = True) -> Summary:
    """`with_shares` opens tables of log ratios with the results in shares."""
    model, estimate, omissions = fit.model, fit.estimate, Omissions()
    parameters = tables.parameters(model, estimate, level, None)
    shown = list(_tables(model, tables.coefficients(model, estimate, level, None), parameters))
    if with_shares and any(c.kind == "log_ratio" for c in model.family.components):
        shown[:0] = omissions.attempt("the shares", lambda: _in_shares(fit, level, omissions)) or []
    findings = find(fit, parameters)
    return Summary(
        title=title(model),
        facts=model_facts(model, estimate),
        priors=prior_facts(model),
        tables=tuple(shown),
        level=level,
        findings=replace(findings, notes=(*findings.notes, *omissions.notes())),
    )


def _in_shares(fit: Fitted, level: float, omissions: Omissions) -> list[Table]:
    """Coefficients compare a category with the reference. These speak of each by itself."""
    from boundreg.report.comparisons import Comparisons

    found, comparisons = [], Comparisons(fit, omissions, _FOR_SHARES, level, by_level=False)
    if comparisons.overall is not None:
        found.append(
            Table("Mean shares, over the rows", comparisons.overall.droplevel(0), same_units=True)
        )
    if comparisons.effects:
        effects = pd.concat([effect.overall for effect in comparisons.effects])
        found.append(Table("Average effects on the shares", effects, len(comparisons.effects) == 1))
    return found


def _tables(model: Model, coefficients: pd.DataFrame, parameters: pd.DataFrame) -> Iterator[Table]:
    components = coefficients.index.get_level_values("component")
    for name in components.unique():
        # A constant share is easier to read on its own scale, in the last table.
        if name in model.family.means or name not in parameters.index:
            yield Table(
                component_heading(model, name), coefficients[components == name].droplevel(0)
            )
    if len(parameters):
        shown = parameters.drop(columns="p_value", errors="ignore")
        yield Table("Constants, on their natural scale", shown)


def component_heading(model: Model, name: str) -> str:
    link = model.links[name].name
    if name == "dispersion":
        return f"Dispersion: {'-phi' if link == 'identity' else f'-{link}(phi)'}"
    role, _, category = name.removesuffix("]").partition("[")
    if category and link == "multinomial logit":
        return (
            f"{role.capitalize()} of {category}: log of its ratio to {model.family.categories[0]}"
        )
    if name == "mean":
        if asymptotes_of(model.family):
            link = f"on its way between the asymptotes, {link}"
        if model.distribution.has_errors:
            name += " of the regular rows"
        if model.distribution.masses:
            name += f" {model.support.inside_words}"
    if len(model.distribution.masses) == 2 and any(
        part.name == name for part in model.distribution.masses.values()
    ):
        return f"{name.capitalize()}: log odds against a value between the bounds"
    return f"{name[0].upper()}{name[1:]}: {link} scale"
