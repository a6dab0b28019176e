"""A fit on one page: the model, its tables and what to know about them."""

from collections.abc import Iterator

import pandas as pd

from boundreg.analysis import tables
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.report.cells import Table
from boundreg.report.description import model_facts, prior_facts, title
from boundreg.report.findings import find
from boundreg.report.rendering import Summary


def summarise(fit: Fitted, level: float = 0.95) -> Summary:
    model, estimate = fit.model, fit.estimate
    parameters = tables.parameters(model, estimate, level, None)
    return Summary(
        title=title(model),
        facts=model_facts(model, estimate),
        priors=prior_facts(model),
        tables=tuple(_tables(model, tables.coefficients(model, estimate, level, None), parameters)),
        level=level,
        findings=find(fit, parameters),
    )


def _tables(model: Model, coefficients: pd.DataFrame, parameters: pd.DataFrame) -> Iterator[Table]:
    components = coefficients.index.get_level_values("component")
    for name in components.unique():
        # A constant share is easier to read on its own scale, in the last table.
        if name == "mean" or name not in parameters.index:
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
    if name == "mean":
        if model.distribution.has_errors:
            name += " of the regular rows"
        if model.distribution.masses:
            name += f" {model.support.inside_words}"
    if len(model.distribution.masses) == 2 and any(
        part.name == name for part in model.distribution.masses.values()
    ):
        return f"{name.capitalize()}: log odds against a value between the bounds"
    return f"{name.capitalize()}: {link} scale"
