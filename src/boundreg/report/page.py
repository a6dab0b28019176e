"""A fit as one self-contained HTML file: findings in plain words, then tables and plots."""

import warnings
from importlib.resources import files
from os import PathLike
from pathlib import Path

from boundreg import __version__
from boundreg.atomic import replacing
from boundreg.errors import FitWarning, warn
from boundreg.fitting.fitted import Fitted
from boundreg.io.suffixes import HTML, refuse_other_formats
from boundreg.report import figures, listings, verdicts
from boundreg.report.evidence import Evidence
from boundreg.report.methods_paragraph import methods_paragraph
from boundreg.report.summary import summarise


def write_report(fit: Fitted, path: str | PathLike[str]) -> Path:
    refuse_other_formats(path, HTML)
    # Opened first, so that a bad path is refused before any work is done.
    with replacing(path) as temporary:
        temporary.write_text(_render(fit), encoding="utf-8", errors="replace")
    return Path(path).expanduser()


def _render(fit: Fitted) -> str:
    from jinja2 import Environment, StrictUndefined

    evidence = Evidence(fit, summarise(fit, with_shares=False))
    # The page is the place for what its analyses have to say, and says each thing once.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        parts = {
            "answers": verdicts.answers(evidence),
            "tests": list(listings.tests(evidence)),
            "comparisons": listings.comparisons(evidence),
            "estimates": listings.estimates(evidence),
            "checks": listings.checks(evidence),
            "effect_figures": figures.of_effects(evidence),
            "estimate_figures": figures.of_estimates(evidence),
            "check_figures": figures.of_checks(evidence),
            "methods": methods_paragraph(evidence),
        }
    for warning in {str(warning.message): warning for warning in caught}.values():
        if issubclass(warning.category, FitWarning):
            evidence.omissions.remarks.append(str(warning.message))
        else:
            warn(str(warning.message), warning.category)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files("boundreg.report").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        version=__version__,
        formula=fit.formula,
        summary=evidence.summary,
        notes=[*evidence.summary.findings.notes, *evidence.omissions.notes()],
        **parts,
    )
