"""All of a model's formulas, parsed, and how each column of the table is to be read for them."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from numbers import Real

from boundreg.design.columns import Reading
from boundreg.design.expressions import ColumnExpression
from boundreg.design.functions import BARE_NUMBERS
from boundreg.design.responses import Response, parse_response
from boundreg.design.terms import RightSide, parse_right_side
from boundreg.design.tokens import require_text
from boundreg.errors import InputError


@dataclass(frozen=True)
class ParsedFormulas:
    response: Response
    sides: dict[str, RightSide]
    # By role: the trials and the weights; the clusters.
    numbers: Mapping[str, ColumnExpression]
    groups: Mapping[str, str]
    # Names such as pi that stand for numbers here.
    constants: frozenset[str]

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(chain(*(s.grouping_columns for s in self.sides.values()))))

    def mentions(self) -> list[str]:
        """The columns used, and those subtracted to no effect."""
        return [*self.readings(), *chain(*(side.idle_removals for side in self.sides.values()))]

    def readings(self) -> dict[str, Reading]:
        """Every column used. Where uses differ, the stricter reading wins."""
        readings: dict[str, Reading] = dict.fromkeys(
            [*self.grouping_columns, *self.groups.values()], "labels"
        )
        amounts = (*self.response.parts, *self.numbers.values())
        for expression in chain(amounts, *(s.expressions() for s in self.sides.values())):
            for name, as_labels in expression.uses:
                readings[name] = readings.get(name, "labels") if as_labels else "either"
        numeric = [name for part in amounts for name, labels in part.uses if not labels]
        readings.update(dict.fromkeys(numeric, "numbers"))
        return {name: reading for name, reading in readings.items() if name not in self.constants}


def parse_formulas(
    response: str | None,
    formulas: Mapping[str, str | None],
    numbers: Mapping[str, str | int],
    groups: Mapping[str, str],
    columns: list[str],
    *,
    event: str,
) -> ParsedFormulas:
    amounts = {role: _amount(role, given) for role, given in numbers.items()}
    for role, name in groups.items():
        _require_name(role, name)
    text = None if response is None else require_text(response)
    outcome = parse_response(text, amounts.get("trials"), event=event)
    if outcome.trials is not None:
        amounts["trials"] = outcome.trials
    written = {name: require_text(text) for name, text in formulas.items() if text is not None}
    sides = {name: parse_right_side(text) for name, text in written.items()}
    taken = _columns_of([*outcome.parts, *amounts.values()])
    taken.update(groups.values(), *(s.grouping_columns for s in sides.values()))
    others = tuple(column for column in columns if column not in taken)
    sides |= {name: parse_right_side(text, others) for name, text in written.items() if "." in text}
    sides = {name: sides.get(name) or sides["mean"].fixed_only() for name in formulas}
    alone = {part.column for side in sides.values() for part in side.expressions()}
    alone |= {part.column for part in (*outcome.parts, *amounts.values())}
    alone.update(groups.values(), *(s.grouping_columns for s in sides.values()))
    constants = frozenset(BARE_NUMBERS.keys() - {*columns, *alone})
    return ParsedFormulas(outcome, sides, amounts, groups, constants)


def _columns_of(expressions: Iterable[ColumnExpression]) -> set[str]:
    return {name for expression in expressions for name, _ in expression.uses}


def _amount(role: str, given: str | int) -> ColumnExpression:
    if role == "trials" and isinstance(given, Real):
        return ColumnExpression.of(ast.Constant(int(given)))
    return ColumnExpression.of_column(_require_name(role, given))


def _require_name(role: str, name: object) -> str:
    if not isinstance(name, str):
        raise InputError(f"{role} must name a column of the table, not be {name!r:.60}.")
    return name
