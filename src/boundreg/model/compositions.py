"""A composition's family for the formulas as stated, such that no category is special."""

from collections.abc import Mapping
from typing import Any

from boundreg.design import split_formula
from boundreg.design.responses import categories_of
from boundreg.design.terms import RightSide, parse_right_side
from boundreg.errors import InputError
from boundreg.families import Family
from boundreg.families.joint import with_reference


def with_categories(family: Family, formula: str, submodels: Any) -> Family:
    """Any other family is left as it is."""
    if family.for_categories is None:
        return family
    categories = categories_of(formula, family.name)
    family = family.for_categories(categories)
    # Two categories have one log ratio, which only changes its sign with their order.
    if len(categories) == 2:
        return family
    mean = _parsed(split_formula(formula)[1])
    mixing = _parsed(submodels.get("mixing") if isinstance(submodels, Mapping) else None)
    unfair = f"would set the first category, {categories[0]!r}, apart from all the others"
    if mean.offsets or mixing.offsets:
        raise InputError(
            f"An offset {unfair}. Leave it out: a composition's shares already allow for its total."
        )
    if mixing.random or mixing.smooths:
        raise InputError(f"Groups or smooths in 'mixing' {unfair}. Keep them to the main formula.")
    return with_reference(family) if mean.random or mean.smooths else family


def _parsed(text: Any) -> RightSide:
    try:
        return parse_right_side(text.strip().removeprefix("~") if isinstance(text, str) else "1")
    except InputError:
        # The fault is told later, when the table's columns can help to explain it.
        return parse_right_side("1")
