"""A floor and a ceiling for the mean of any family: μ = floor + (ceiling − floor) g⁻¹(η)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from boundreg.errors import InputError
from boundreg.families.base import Component, Family
from boundreg.families.distribution import Distribution
from boundreg.numerics import functions as f
from boundreg.numerics.expression import ONE, ZERO
from boundreg.numerics.links import Share

FLOOR, CEILING = Component("floor", start=-2.0), Component("ceiling", start=2.0)


def with_asymptotes(family: Family, submodels: Any) -> Family:
    """The family with those of a floor and a ceiling that `submodels` gives a formula."""
    given = submodels if isinstance(submodels, Mapping) else {}
    added = tuple(c for c in (FLOOR, CEILING) if c.name in given and c.name not in family.names)
    if not added:
        return family
    if "mean" not in family.names:
        raise InputError(
            f"A {added[0].name} bounds the mean of a single response, and {family.name!r} has "
            "several means that add up to one. Fit one category against the rest."
        )
    return _limited(family, added, all(str(given[c.name]).strip() == "1" for c in added))


def asymptotes_of(family: Family) -> tuple[str, ...]:
    return tuple(c.name for c in family.components if c in (FLOOR, CEILING))


@lru_cache(maxsize=256)
def _limited(family: Family, added: tuple[Component, ...], constant: bool) -> Family:
    def distribution(**values: Any) -> Distribution:
        ends = {c.name: values.pop(c.name) for c in added}
        if len(ends) == 2:
            ends["ceiling"] = _above(ends["floor"], ends["ceiling"], strictly=constant)
        mean = _between(ends.get("floor"), ends.get("ceiling"), values["mean"])
        inner = family.build(**values | {"mean": mean})
        named = {name: end.value for name, end in ends.items()}
        return replace(inner, values={**inner.values, "mu": mean.value, **named})

    return replace(
        family,
        components=(*family.components, *added),
        build=distribution,
        plain=family.plain and _limited(family.plain, added, constant),
        source=family.source or family,
    )


def _above(floor: Share, ceiling: Share, *, strictly: bool) -> Share:
    """Constants out of order are NaN, which every engine reads as no density. Formulas may cross
    in a new row or an extreme group, whose curve is then flat at the floor."""
    in_order = f.greater(ceiling.log - ceiling.log_rest, floor.log - floor.log_rest)
    value, rest = (math.nan, math.nan) if strictly else (floor.value, floor.rest)
    return Share.of(f.where(in_order, ceiling.value, value), f.where(in_order, ceiling.rest, rest))


def _between(floor: Share | None, ceiling: Share | None, way: Share) -> Share:
    """As weighted averages of the ends, so that neither μ nor 1 − μ loses digits."""
    low, low_rest = (floor.value, floor.rest) if floor else (ZERO, ONE)
    high, high_rest = (ceiling.value, ceiling.rest) if ceiling else (ONE, ZERO)
    return Share.of(low * way.rest + high * way.value, low_rest * way.rest + high_rest * way.value)
