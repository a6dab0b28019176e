"""Opens a file of format 1, which held a formula and rows and left the design to be built again.

This is the one place that knows how that release's rules and defaults differed from today's.
"""

from dataclasses import replace
from itertools import chain, takewhile
from typing import Any

import numpy as np

from boundreg import priors
from boundreg.design import Design, split_formula
from boundreg.design.expressions import parse_expression
from boundreg.design.responses import added_columns, as_ratio
from boundreg.design.rows import DECIMALS, LABELS_BY_VALUE
from boundreg.design.tokens import CLOSING, OPENING, Token, tokenize
from boundreg.errors import whole_number
from boundreg.estimates import Estimation, PointEstimate, Posterior, differences
from boundreg.families import FAMILIES, Family
from boundreg.fitting.fitted import Fitted
from boundreg.inference.convergence import Convergence
from boundreg.io.saved_fit import (
    DesignMismatch,
    checked,
    require_fingerprint,
    require_shape,
    vectors_of,
)
from boundreg.io.saved_frame import Record, cell_from_record, frame_from_record
from boundreg.model.model import Model, build_model
from boundreg.model.points import Points
from boundreg.model.prior_choice import choose_priors
from boundreg.model.specification import Specification, specify

_STEP = 1e-3


class _OldRules(dict[str, Any]):
    """Booleans were numbers, and splines' options went as written."""

    def __missing__(self, key: str) -> Any:
        answers = {"truth values": False, "knots": {}}
        self[key] = answers[key.partition(" of ")[0]]
        return self[key]


def fit_of_format_1(record: Record) -> Fitted:
    model = _model(record["model"])
    return Fitted(model, checked(_estimation(record["outcome"], model), model))


def _model(record: Record) -> Model:
    data, response = record["data"], record["response"]
    specification = _specification(record["specification"], response["tie_guard"])
    frame = frame_from_record(data["frame"])
    model = build_model(specification, frame, _OldRules({DECIMALS: False, LABELS_BY_VALUE: False}))
    require_shape(data["positions"], (model.rows,))
    design = replace(
        _with_every_column(model.design),
        positions=data["positions"].astype(np.int64, casting="equiv"),
        rows_given=int(data["rows_given"]),
        warnings=_sentences(data["warnings"]),
    )
    remarks: dict[str, Any] = {name: _sentences(response[name]) for name in ("notes", "warnings")}
    model = Model(specification, design, replace(model.observed, **remarks))
    _verify(model, record["design"])
    choose_priors(model)  # refuses priors of terms that the model does not have
    return model


def _with_every_column(design: Design) -> Design:
    """Those of empty cells had coefficients too."""
    encoders = {n: replace(e, aliasing=None, warnings=()) for n, e in design._components.items()}
    return replace(design, _components=encoders).encoded()


def _verify(model: Model, record: Record) -> None:
    names = [
        {
            "component": name,
            "link": model.links[name].name,
            "terms": list(predictor.names),
            "blocks": [
                {
                    "label": block.label,
                    "structure": block.structure.name,
                    "columns": list(block.columns),
                    "levels": list(block.levels),
                }
                for block in predictor.blocks
            ],
        }
        for name, predictor in model.design.predictors.items()
    ]
    if names != record["names"]:
        raise DesignMismatch("its terms, links or levels differ")
    columns = model.observed.columns
    responses = [columns[name] for name in ("response", "upper", "trials") if name in columns]
    vectors = chain(responses, [model.observed.weights], vectors_of(model.design))
    require_fingerprint(vectors, model.rows, record["fingerprint"])


def _sentences(texts: Any) -> tuple[str, ...]:
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError("its notes are not text")
    return tuple(texts)


def _specification(saved: Record, guards: dict[str, float]) -> Specification:
    """Its responses were exact, its masses constant, and its intervals Wald's."""
    family = FAMILIES[saved["family"].replace("robust_beta", "beta_uniform")]
    given = saved | {"family": family.name, "formula": _with_outer_terms(saved["formula"])}
    if saved["trials"] is not None:
        given["formula"] = _with_computed_counts(given["formula"])
    constants = {c.name: "1" for c in family.components if c.follows_mean}
    sides = {name: _with_outer_terms(side) for name, side in saved["submodels"].items()}
    given["submodels"] = constants | sides
    if family.is_mixture and family.support.may_be_rounded:
        given["resolution"] = 0
    if saved["method"] == "bayes":
        given["priors"] = _classic_priors(_priors(saved["priors"]), family, guards)
    else:
        given["p_values"] = "wald"
    return specify(**given)


def _priors(record: Any) -> Any:
    if isinstance(record, list):
        return {cell_from_record(entry["for"]): _priors(entry["use"]) for entry in record}
    return priors.from_record(record) if isinstance(record, dict) else record


def _classic_priors(given: Any, family: Family, guards: dict[str, float]) -> Any:
    """The default ones were per SD of every column, and ties held a mixture's share down."""
    if given == "vague" or (given == "hierarchical_t" and not guards):
        return given
    own = given if isinstance(given, dict) else {"others": given or "default"}
    if isinstance(given, priors.Prior):
        own = {name: given for name in ("mean", "dispersion") if name in family.names}
    if own.get("others", "default") == "default":
        own["others"] = "classic"
    for name, b in guards.items():
        if own["others"] != "vague":
            own.setdefault(name, priors.Beta(1.0, b))
    return own["others"] if len(own) == 1 else own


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


def _estimation(record: Record, model: Model) -> Estimation:
    saved = record["estimate"]
    points = _points(saved["points"])
    estimate = _posterior(saved, points, model) if "chains" in saved else _point(saved, points)
    remarks = (_sentences(record[name]) for name in ("warnings", "notes", "unconverged"))
    return Estimation(estimate, *remarks)


def _points(record: Record) -> Points:
    blocks = {(block["component"], block["number"]): block for block in record["blocks"]}
    shared = {(str(h["component"]), str(h["name"])): h["values"] for h in record["hyperparameters"]}
    for values in shared.values():
        require_shape(values, (record["count"],))
    return Points(
        record["coefficients"],
        {key: block["effects"] for key, block in blocks.items()},
        {key: block["factor"] for key, block in blocks.items()},
        shared,
    ).map(lambda array: array.astype(np.float64, casting="equiv"))


def _posterior(record: Record, points: Points, model: Model) -> Posterior:
    """It reported the mean and SD of every quantity, however heavy its tails."""
    chains = whole_number("The number of chains", record["chains"], 1, len(points) // 4)
    figures = [record[name] for name in ("rhat", "bulk_ess", "tail_ess")]
    for values in figures:
        require_shape(values, (len(record["rhat"]),))
    if len(points) % chains or len(record["rhat"]) < len(points.labelled_coefficients(model)):
        raise ValueError("its draws do not match their description")
    statistics = {name: value.item() for name, value in record["statistics"].items()}
    convergence = Convergence(*figures)
    return Posterior(points, chains, str(record["sampler"]), statistics, convergence, True)


def _point(record: Record, points: Points) -> PointEstimate:
    """Its covariance was stored as small steps from the estimate."""
    axes = whole_number("The number of axes", record["axes"], 0, (len(points) - 1) // 2)
    log_likelihood, tuning = (
        None if record[name] is None else float(record[name])
        for name in ("log_likelihood", "tuning")
    )
    parameters = whole_number("The number of parameters", record["parameters"], 0)
    parts = differences(points, axes, _STEP)
    return PointEstimate(*parts, log_likelihood, parameters, str(record["covariance"]), tuning)
