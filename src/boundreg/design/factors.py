"""A fixed factor's levels, and the columns that code them."""

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.arrays import Floats, Ints
from boundreg.design.columns import factorize, name_rows, plain_level
from boundreg.design.evaluation import Labels, literal
from boundreg.design.expressions import ColumnExpression, function_name
from boundreg.design.labels import match_labels, match_typed, near_matches
from boundreg.design.rows import Rows
from boundreg.errors import InputError, one_of, some
from boundreg.records import saved_as

_PATSY_NAMES = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
_CONTRASTS = ("treatment", "sum", "helmert", "diff", "poly", "SAS", "custom")


@saved_as("factor")
@dataclass(frozen=True)
class Factor:
    name: str  # of the column, or else the expression
    levels: tuple[Any, ...]
    reference: int
    contrast_names: tuple[str, ...]
    contrasts: Floats  # one row for each contrast, one column for each level

    @property
    def reference_first(self) -> tuple[Any, ...]:
        others = self.levels[: self.reference] + self.levels[self.reference + 1 :]
        return (self.levels[self.reference], *others)

    def coding(self, *, full: bool) -> tuple[tuple[str, ...], Floats]:
        """A column for every level, or the contrasts that leave room for an intercept."""
        if full:
            return tuple(map(str, self.levels)), np.eye(len(self.levels))
        return self.contrast_names, self.contrasts

    def codes(self, labels: Labels, rows: Rows) -> Ints:
        given, found = pd.factorize(labels.values, sort=True)
        positions = match_labels(found.tolist(), self.levels, self.name)
        codes = positions[given]
        if unseen := [plain_level(level) for level in found[positions < 0].tolist()]:
            raise InputError(
                f"{self.name!r} has a level that the model does not know, in "
                f"{name_rows(rows.index, codes < 0)}: {some(map(repr, unseen))}."
                f"{near_matches(unseen, self.levels)} "
                f"Use one of: {some(map(repr, self.levels), 20)}."
            )
        return codes


def learn_factor(expression: ColumnExpression, labels: Labels) -> Factor:
    call = labels.call
    name = (ColumnExpression.of(call.args[0]) if call else expression).label
    options = _options(call) if call else {}
    levels = factorize(labels.values)[1]
    if "levels" in options:
        levels = _declared_levels(literal(options["levels"]), levels, expression)
    remedy = "Merge levels, or use it as a group, as in (1 | group)."
    limits.enforce(f"levels of {name!r}", len(levels), limits.FACTOR_LEVELS, remedy)
    if len(levels) < 2:
        raise InputError(
            f"{name!r} has only one level in the rows used ({some(map(repr, levels))}), "
            "so it has no effect to estimate. Remove it from the formula."
        )
    if "contrasts" in options:
        return Factor(name, tuple(levels), *_contrasts(options["contrasts"], levels, expression))
    names = tuple(f"T.{level}" for level in levels[1:])
    return Factor(name, tuple(levels), 0, names, np.eye(len(levels))[1:])


def _options(call: ast.Call) -> dict[str | None, ast.expr]:
    options = {option.arg: option.value for option in call.keywords}
    if len(call.args) > 2 or not set(options) <= {"contrasts", "levels"}:
        raise InputError(f"Cannot compute {ast.unparse(call)}: write C(x, contrasts, levels=...).")
    return {"contrasts": call.args[1], **options} if call.args[1:] else options


def _declared_levels(declared: Any, found: list[Any], expression: ColumnExpression) -> list[Any]:
    """The levels that occur, in the declared order."""
    listed = declared if isinstance(declared, list | tuple) else [declared]
    order = dict.fromkeys(match_typed(listed, found, expression.text).tolist())
    if absent := [repr(level) for position, level in enumerate(found) if position not in order]:
        raise InputError(f"{expression.text} leaves out levels in the data. Add: {some(absent)}.")
    return [found[position] for position in order if position >= 0]


def _contrasts(
    node: ast.expr, levels: list[Any], expression: ColumnExpression
) -> tuple[int, tuple[str, ...], Floats]:
    """The reference level, the contrasts' names and their matrix."""
    try:
        contrasts = _named_contrasts(node)
        if isinstance(base := getattr(contrasts, "base", None), str | int | float):
            (position,) = match_typed([base], levels, expression.text)
            contrasts.base = base if position < 0 else levels[position]
        names = contrasts.get_coding_column_names(levels, reduced_rank=True)
        with np.errstate(all="ignore"):
            coding = contrasts.get_coding_matrix(levels, reduced_rank=True)
        matrix = np.asarray(coding, np.float64).T
        template = contrasts.get_factor_format(levels, reduced_rank=True)
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise InputError(f"Cannot compute {expression.text}. {error}") from None
    if matrix.shape != (len(names), len(levels)) or not np.isfinite(matrix).all():
        raise InputError(f"{expression.text} needs a row of finite contrasts for every level.")
    reference = int(np.argmax(~matrix.any(axis=0)))
    return reference, tuple(template.format(name="", field=name)[1:-1] for name in names), matrix


def _named_contrasts(node: ast.expr) -> Any:
    from formulaic.transforms import TRANSFORMS, ContrastsRegistry

    if isinstance(node, ast.List):
        return ContrastsRegistry.custom(literal(node))
    name = function_name(node) or ast.unparse(node)
    one_of("contrasts", name, [*(f"contr.{kind}" for kind in _CONTRASTS), *_PATSY_NAMES])
    make: Any = TRANSFORMS.get(name) or getattr(ContrastsRegistry, name.removeprefix("contr."))
    if not isinstance(node, ast.Call):
        return make()
    options = {str(option.arg): literal(option.value) for option in node.keywords}
    return make(*map(literal, node.args), **options)
