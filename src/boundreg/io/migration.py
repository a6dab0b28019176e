"""Rewrites the record of an earlier format as today's, so that it stands for the same model."""

from boundreg.design import split_formula
from boundreg.design.expressions import parse_expression
from boundreg.design.responses import added_columns, as_ratio
from boundreg.design.tokens import tokenize
from boundreg.io.saved_frame import Record


def migrated(record: Record) -> Record:
    """Changes `record`, whose arrays are in place."""
    if record["format_version"] == 1:
        _specification_of_format_1(record["model"]["specification"])
        _design_of_format_1(record["model"])
    return record


def _specification_of_format_1(given: Record) -> None:
    """State what format 1 did by default, where today's default differs."""
    given |= {"resolution": None, "integration": None, "p_values": None}


def _design_of_format_1(model: Record) -> None:
    # It took booleans as numbers and splines' options as written, and kept every column.
    model["design"]["choices"] = {}
    given = model["specification"]
    if given["trials"] is not None:
        given["formula"] = _with_computed_counts(given["formula"])


def _with_computed_counts(formula: str) -> str:
    """A sum or a ratio on the left was computed, and the result taken as the count."""
    left = str(split_formula(formula)[0])
    response = parse_expression(tokenize(left), left)
    if added_columns(response):
        return formula.replace(left, f"I({left})", 1)
    return formula.replace(left, f"I(1 * ({left}))", 1) if as_ratio(response) else formula
