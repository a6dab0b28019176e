"""A fit on one page: the model, its tables and what to know about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from boundreg.model.model import Model
from boundreg.report.cells import Table
from boundreg.report.description import Fact, model_facts, prior_facts, title
from boundreg.report.findings import Findings, find
from boundreg.report.rendering import as_html, as_text

if TYPE_CHECKING:
    from boundreg.result import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Text when printed, and HTML in a notebook. Its fields hold plain, unescaped text."""

    title: str
    facts: tuple[Fact, ...]
    priors: tuple[Fact, ...]
    tables: tuple[Table, ...]
    level: float
    findings: Findings

    def remarks(self) -> list[tuple[str, tuple[str, ...]]]:
        """The headings and sentences that follow the tables."""
        sections = {
            "Warnings": self.findings.warnings,
            "Convergence": (self.findings.convergence,),
            "Outliers": (self.findings.outliers,),
            "Notes": self.findings.notes,
        }
        return [(heading, lines) for heading, lines in sections.items() if any(lines)]

    def __str__(self) -> str:
        return as_text(self)

    __repr__ = __str__

    def __contains__(self, text: str) -> bool:
        """Whether the text says this, wherever its lines break."""
        return " ".join(text.split()) in " ".join(str(self).split())

    def _repr_html_(self) -> str:
        return as_html(self)


def summarise(fit: "Fit", level: float = 0.95) -> Summary:
    model, parameters = fit.model, fit.parameters(level)
    return Summary(
        title=title(model),
        facts=model_facts(model, fit.estimate),
        priors=prior_facts(model),
        tables=tuple(_tables(model, fit.coefficients(level), parameters)),
        level=level,
        findings=find(model, fit.estimation, parameters),
    )


def _tables(model: Model, coefficients: pd.DataFrame, parameters: pd.DataFrame) -> Iterator[Table]:
    components = coefficients.index.get_level_values("component")
    for name in components.unique():
        # A constant share is easier to read on its own scale, in the last table.
        if name == "mean" or name not in parameters.index:
            yield Table(_heading(model, name), coefficients[components == name].droplevel(0))
    if len(parameters):
        shown = parameters.drop(columns="p_value", errors="ignore")
        yield Table("Constants, on their natural scale", shown)


def _heading(model: Model, name: str) -> str:
    link = model.links[name].name
    if name == "dispersion":
        return f"Dispersion: {'-phi' if link == 'identity' else f'-{link}(phi)'}"
    if name == "mean":
        name += " of the regular rows" * model.distribution.has_errors
        if model.distribution.masses:
            name += " without the extra zeros" if model.family.counts else " between the bounds"
    if len(model.distribution.masses) == 2 and any(
        part.name == name for part in model.distribution.masses.values()
    ):
        return f"{name.capitalize()}: log odds against a value between the bounds"
    return f"{name.capitalize()}: {link} scale"
