"""The left side of a formula, and the ways in which it can state counts and their trials."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.arrays import Flags, Floats
from boundreg.design.columns import TRUTHS, as_number
from boundreg.design.evaluation import evaluate_numbers
from boundreg.design.expressions import ColumnExpression, parse_expression
from boundreg.design.rows import Rows
from boundreg.design.tokens import spell, split_formula, tokenize
from boundreg.errors import InputError
from boundreg.records import saved_as

# A share that was written with six decimals, or kept in single precision, is this near its k / n.
_SHARE_ROUNDING = 1e-6


@dataclass(frozen=True)
class Response:
    # One, the two ends of an interval, or the categories of a composition.
    parts: tuple[ColumnExpression, ...] = ()
    trials: ColumnExpression | None = None


@saved_as("trials")
@dataclass(frozen=True)
class Trials:
    """The n of each row: a column, a constant, or the sum of successes and failures."""

    expression: ColumnExpression
    # Where new rows may give theirs, unless they are constant.
    column: str

    @property
    def label(self) -> str:
        return self.expression.label


@lru_cache(maxsize=256)
def states_trials(formula: str) -> bool:
    """Whether the left side has its own trials, as `cbind(k, f)` does."""
    left, tilde, _ = formula.partition("~")
    if not tilde or not left.strip():
        return False
    try:
        return _parse(str(split_formula(formula)[0])).trials is not None
    except InputError:
        return False  # The fault is told later, when the table's columns can help to explain it.


def parse_response(text: str | None, trials: ColumnExpression | None, *, event: str) -> Response:
    """`trials` are those given beside the formula. Counts that have none are yes-or-no outcomes."""
    if text is None:
        return Response((), trials)
    if event in ("shares", "counts"):
        if trials is not None:
            raise InputError("A composition's total is the sum of its parts. Leave out trials.")
        parts = _categories(text)
        return Response(parts, _sum(parts) if event == "counts" else None)
    response = _parse(text)
    if not all(part.uses for part in response.parts):
        raise InputError(f"The response {text!r} must name a column of the table.")
    if response.trials is not None:
        if trials not in (None, response.trials):
            raise InputError(
                f"{text} has its own trials, {response.trials.label}. Leave out trials."
            )
        return response
    if trials is None and event != "count":
        return response
    if len(response.parts) == 2:
        raise InputError("interval() is for proportions. Leave out trials, or give one count.")
    return _counts(response.parts[0], trials)


@lru_cache(maxsize=256)
def _parse(text: str) -> Response:
    whole = parse_expression(tokenize(text), text)
    match whole.tree:
        case ast.Call(ast.Name("interval"), [low, high], []):
            return Response((ColumnExpression.of(low), ColumnExpression.of(high)))
        case ast.Call(ast.Name("interval")):
            raise InputError(f"Write a censored response as interval(low, high), not {text!r}.")
        case ast.Call(ast.Name("cbind"), [successes, failures], []):
            return Response((ColumnExpression.of(successes),), _total(successes, failures))
        case ast.Call(ast.Name("cbind"), [_, _, *_], []):
            raise InputError(
                f"{text} is a composition, whose values do not say which family it needs. For "
                "counts use family='dirichlet_multinomial'; for shares family='dirichlet' or, "
                "with zeros, 'fractional_multinomial'. Two columns are cbind(successes, failures)."
            )
        case ast.Call(ast.Name("cbind")):
            raise InputError(f"Write counts as cbind(successes, failures), not {text!r}.")
        case ast.BoolOp(ast.Or(), [successes, ast.Call(ast.Name("trials"), [trials], [])]):
            return Response((ColumnExpression.of(successes),), ColumnExpression.of(trials))
    return Response((whole,))


def categories_of(formula: str, family: str) -> tuple[str, ...]:
    """The labels of a composition's parts."""
    left = str(split_formula(formula)[0])
    if len(parts := _categories(left)) < 2:
        raise InputError(
            f"The family {family!r} is for compositions. List two or more columns as the "
            f"response, as in cbind(sand, silt, clay), not {left!r}."
        )
    limits.enforce("categories", len(parts), limits.CATEGORIES, "Add up the rare ones.")
    labels = tuple(part.label for part in parts)
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"The response lists {repeated[0]!r} twice. List each category once.")
    if not all(part.uses for part in parts):
        raise InputError(f"Each part of the response {left!r} must name a column of the table.")
    return labels


@lru_cache(maxsize=256)
def _categories(text: str) -> tuple[ColumnExpression, ...]:
    match parse_expression(tokenize(text), text).tree:
        case ast.Call(ast.Name("cbind"), parts, []):
            return tuple(map(ColumnExpression.of, parts))
    return ()


def _sum(parts: tuple[ColumnExpression, ...]) -> ColumnExpression:
    """By halves, so that a hundred parts are not nested a hundred deep."""
    if len(parts) == 1:
        return parts[0]
    halves = _sum(parts[: len(parts) // 2]), _sum(parts[len(parts) // 2 :])
    return ColumnExpression.of(ast.BinOp(halves[0].tree, ast.Add(), halves[1].tree))


def _total(successes: ast.expr, failures: ast.expr) -> ColumnExpression:
    """For cbind(k, n - k) it is n, so that new rows need no k."""
    for one, other in ((successes, failures), (failures, successes)):
        match other:
            case ast.BinOp(total, ast.Sub(), part) if ColumnExpression.of(
                part
            ) == ColumnExpression.of(one):
                return ColumnExpression.of(total)
    return ColumnExpression.of(ast.BinOp(successes, ast.Add(), failures))


def _counts(stated: ColumnExpression, trials: ColumnExpression | None) -> Response:
    if addends := added_columns(stated):
        raise InputError(
            f"The response {stated.text} could mean successes and failures, or a sum of successes. "
            f"Write cbind({', '.join(addends)}) for the first, or I({stated.text}) for the second."
        )
    if ratio := as_ratio(stated):
        above, below = ratio
        if below == trials or (trials is None and above.uses and below.uses):
            return Response((above,), below)
    return Response((stated,), trials or ColumnExpression.of(ast.Constant(1)))


def added_columns(response: ColumnExpression) -> tuple[str, str] | None:
    """The sides of `dead + alive`, which some packages read as successes and failures."""
    match response.tree:
        case ast.BinOp(left, ast.Add(), right):
            a, b = ColumnExpression.of(left), ColumnExpression.of(right)
            return (a.text, b.text) if a.uses and b.uses else None
    return None


def as_ratio(response: ColumnExpression) -> tuple[ColumnExpression, ColumnExpression] | None:
    match response.tree:
        case ast.BinOp(above, ast.Div(), below) | ast.Call(
            ast.Name("I"), [ast.BinOp(above, ast.Div(), below)], []
        ):
            return ColumnExpression.of(above), ColumnExpression.of(below)
    return None


def refuse_worded_outcome(response: Response, columns: Mapping[str, pd.Series]) -> None:
    """Which of two words is the success is for the user to say."""
    name = response.parts[0].column if len(response.parts) == 1 else None
    if name is None or columns[name].dtype.kind in "biuf":
        return
    words = columns[name].dropna().astype(str).unique()
    if len(words) == 2 and all(w.lower() not in TRUTHS and np.isnan(as_number(w)) for w in words):
        raise InputError(
            f"The response {name!r} holds the words {words[0]!r} and {words[1]!r}. Say which is a "
            f"success, as in I({spell(name)} == {max(words)!r}), with family='binomial'."
        )


def evaluate_response(response: Response, rows: Rows) -> tuple[Floats, tuple[str, ...]]:
    """The values and their names. Shares of the trials come back as the counts that they are."""
    values = [evaluate_numbers(part, rows) for part in response.parts]
    names = tuple(part.label for part in response.parts)
    if response.trials is not None and len(values) == 1:
        (part,), trials = response.parts, evaluate_numbers(response.trials, rows)
        rule = partial(are_shares, values[0], trials, divided=as_ratio(part) is not None)
        if rows.recall("shares", "the response", lambda: bool(rule())):
            values = [np.rint(values[0] * trials)]
            names = (f"{part.label} × {response.trials.label}",)
    return np.array(values, np.float64).reshape(len(values), len(rows)), names


def are_shares(values: Floats, trials: Floats, *, divided: bool = False) -> Flags:
    """Whether values are all some k / n, along the last axis and apart from missing ones.

    Zeros and ones alone are counts, unless the formula shows that they were `divided`.
    """
    if (counts := np.asarray((values > 1).any(axis=-1))).all():
        return ~counts
    with np.errstate(invalid="ignore"):
        products = values * trials
        stray = (values < 0) | (np.abs(products - np.rint(products)) > _SHARE_ROUNDING * trials)
        fractions = np.abs(values - np.rint(values)) > 1e-9
    return ~counts & ~stray.any(axis=-1) & (divided | fractions.any(axis=-1))
