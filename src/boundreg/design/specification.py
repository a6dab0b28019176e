"""All of a model's formulas, parsed, and how each column of the table is to be read for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

from boundreg.design.columns import Reading
from boundreg.design.expressions import Expression
from boundreg.design.terms import RightSide, parse_response, parse_right_side
from boundreg.design.tokens import require_text
from boundreg.errors import InputError


@dataclass(frozen=True)
class Specification:
    response: tuple[Expression, ...]
    sides: dict[str, RightSide]
    numbers: Mapping[str, str]
    groups: Mapping[str, str]

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(chain(*(s.grouping_columns for s in self.sides.values()))))

    def readings(self) -> dict[str, Reading]:
        """Every column used. Where uses differ, the stricter reading wins."""
        readings: dict[str, Reading] = dict.fromkeys(
            [*self.grouping_columns, *self.groups.values()], "labels"
        )
        for expression in chain(self.response, *(s.expressions() for s in self.sides.values())):
            for name, as_labels in expression.uses:
                readings[name] = readings.get(name, "labels") if as_labels else "either"
        outcomes = [name for part in self.response for name, labels in part.uses if not labels]
        readings.update(dict.fromkeys([*outcomes, *self.numbers.values()], "numbers"))
        return readings


def specify(
    response: str | None,
    formulas: Mapping[str, str],
    numbers: Mapping[str, str],
    groups: Mapping[str, str],
    columns: list[str],
) -> Specification:
    for role, name in {**numbers, **groups}.items():
        if not isinstance(name, str):
            raise InputError(f"{role} must name a column of the table, not be {name!r:.60}.")
    outcome = () if response is None else parse_response(require_text(response))
    if not all(part.uses for part in outcome):
        raise InputError(f"The response {response!r} must name a column of the table.")
    sides = {name: parse_right_side(require_text(text)) for name, text in formulas.items()}
    taken = {name for part in outcome for name, _ in part.uses}
    taken.update(numbers.values(), groups.values(), *(s.grouping_columns for s in sides.values()))
    others = tuple(column for column in columns if column not in taken)
    sides |= {
        name: parse_right_side(text, others) for name, text in formulas.items() if "." in text
    }
    return Specification(outcome, sides, numbers, groups)
