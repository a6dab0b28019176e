"""Rewrites the record of an earlier format as today's, so that it stands for the same model."""

from itertools import takewhile
from typing import Any

from boundreg.design import split_formula
from boundreg.design.expressions import parse_expression
from boundreg.design.responses import added_columns, as_ratio
from boundreg.design.tokens import CLOSING, OPENING, Token, tokenize
from boundreg.families import FAMILIES, Family
from boundreg.io.saved_frame import Record, cell_from_record, cell_to_record


def migrated(record: Record) -> Record:
    """Changes `record`, whose arrays are in place."""
    if record["format_version"] == 1:
        _specification_of_format_1(record["model"]["specification"])
        _design_of_format_1(record["model"])
        _family_of_format_1(record["model"])
    return record


def _specification_of_format_1(given: Record) -> None:
    """State what format 1 did by default, where today's default differs."""
    given |= {"resolution": None, "integration": None, "p_values": None}
    if given["method"] != "bayes":
        given["p_values"] = "wald"


def _design_of_format_1(model: Record) -> None:
    # It took booleans as numbers and splines' options as written, and kept every column.
    model["design"]["choices"] = {}
    given = model["specification"]
    given["formula"] = _with_outer_terms(given["formula"])
    given["submodels"] = {n: _with_outer_terms(side) for n, side in given["submodels"].items()}
    if given["trials"] is not None:
        given["formula"] = _with_computed_counts(given["formula"])


def _with_computed_counts(formula: str) -> str:
    """A sum or a ratio on the left was computed, and the result taken as the count."""
    left = str(split_formula(formula)[0])
    response = parse_expression(tokenize(left), left)
    if added_columns(response):
        return formula.replace(left, f"I({left})", 1)
    return formula.replace(left, f"I(1 * ({left}))", 1) if as_ratio(response) else formula


def _with_outer_terms(formula: str) -> str:
    """Among terms, `x %in% a` stood for `a / x`, and it bound as loosely as `*` does."""
    tokens = tokenize(formula)
    if (at := _first_nesting(tokens)) is None:
        return formula
    enders = ("+", "-", "|", "||", "~")
    inner = _operand(tokens[:at][::-1], tokens[at].depth, enders)[::-1]
    outer = _operand(tokens[at + 1 :], tokens[at].depth, (*enders, "*", "/", "%in%"))

    def whole(part: list[Token]) -> str:
        text = formula[part[0].start : part[-1].end]
        return text if len(part) == 1 else f"({text})"

    before, after = formula[: inner[0].start], formula[outer[-1].end :]
    return _with_outer_terms(f"{before}{whole(outer)} / {whole(inner)}{after}")


def _first_nesting(tokens: list[Token]) -> int | None:
    """In a function's brackets or in braces, and on the left side, `%in%` is a comparison."""
    start = next((at for at, t in enumerate(tokens) if t.text == "~" and not t.depth), 0)
    computing: list[bool] = []
    for at, token in enumerate(tokens[start:], start):
        if token.text in OPENING:
            called = at > 0 and tokens[at - 1].kind in ("name", "quoted")
            computing.append(called or token.text == "{")
        elif token.text in CLOSING:
            computing.pop()
        elif token.text == "%in%" and not any(computing):
            return at
    return None


def _operand(tokens: list[Token], depth: int, enders: tuple[str, ...]) -> list[Token]:
    return list(takewhile(lambda t: t.depth - (t.text in enders) >= depth, tokens))


def _family_of_format_1(model: Record) -> None:
    """Its responses were exact, its masses constant, and its priors per SD of every column."""
    given, response = model["specification"], model["response"]
    given["family"] = given["family"].replace("robust_beta", "beta_uniform")
    family = FAMILIES[given["family"]]
    if family.is_mixture and family.support.may_be_rounded:
        given["resolution"] = 0
    constants = {c.name: "1" for c in family.components if c.follows_mean}
    given["submodels"] = constants | given["submodels"]
    response["rounding"] = None
    if given["method"] == "bayes":
        given["priors"] = _priors_of_format_1(given["priors"], family, response["tie_guard"])


def _priors_of_format_1(priors: Any, family: Family, guards: dict[str, float]) -> Any:
    if priors == "vague" or (priors == "hierarchical_t" and not guards):
        return priors
    own = {"others": priors or "default"}
    if isinstance(priors, dict):
        own = {name: priors for name in ("mean", "dispersion") if name in family.names}
    elif isinstance(priors, list):
        own = {cell_from_record(entry["for"]): entry["use"] for entry in priors}
    if own.get("others", "default") == "default":
        own["others"] = "classic"
    for name, b in guards.items():
        if own["others"] != "vague":
            own.setdefault(name, {"prior": "Beta", "a": 1.0, "b": b})
    if len(own) == 1:
        return own["others"]
    return [{"for": cell_to_record(key), "use": use} for key, use in own.items()]
