"""Families of compositions: shares or counts in several categories.

Each category alone has one of the single-response distributions, its margin. Whatever concerns one
category at a time, such as a prediction or a residual, is computed from that.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from boundreg.families.base import Component, Family
from boundreg.families.distribution import Distribution
from boundreg.numerics.expression import ZERO, Expression, total, variable
from boundreg.numerics.links import IDENTITY

Categories = tuple[str, ...]
_EXAMPLE = ("a", "b", "c")


@dataclass(frozen=True, eq=False, kw_only=True)
class JointDistribution(Distribution):
    """Its density reads `support.responses`, and its draws have the categories as a first axis.

    A subclass gives `support`, `log_density`, `membership`, `draw` and the two methods below.
    """

    categories: Categories

    def margin(self, category: int) -> Distribution:
        raise NotImplementedError

    def covariance(self, first: int, second: int) -> Expression:
        """Of two categories' shares, as observed: for counts, with what sampling adds."""
        raise NotImplementedError


def of_category(role: str, category: str) -> str:
    """The name of a component or a value that belongs to one category."""
    return f"{role}[{category}]"


def log_ratios(role: str, categories: Categories, **options: Any) -> tuple[Component, ...]:
    """A predictor for each category but the first: the log of its share over the first's."""
    links = {"multinomial logit": replace(IDENTITY, name="multinomial logit")}
    names = (of_category(role, category) for category in categories[1:])
    return tuple(Component(name, "log_ratio", links, None, **options) for name in names)


def composition(make: Callable[[Categories], Family]) -> Family:
    """The family to register. A formula's `cbind()` gives it its own categories."""

    @lru_cache(maxsize=16)
    def for_categories(categories: Categories) -> Family:
        return replace(make(categories), source=template)

    template = replace(make(_EXAMPLE), for_categories=for_categories)
    return template


@lru_cache(maxsize=16)
def margins(family: Family) -> dict[str, Family]:
    """By category, a single-response family with the same components. Others have no margins."""
    joint = family.distribution()
    if not isinstance(joint, JointDistribution):
        return {}
    return {name: _margin(family, joint, k) for k, name in enumerate(joint.categories)}


def _margin(family: Family, joint: JointDistribution, k: int) -> Family:
    own = of_category("mean", joint.categories[k])
    rising: Mapping[str, float] = {own: 1.0}
    if k == 0:
        rising = {of_category("mean", other): -1.0 for other in joint.categories[1:]}
    log_ratio = variable(own) if k else ZERO
    if (reference := of_category("mean", joint.categories[0])) in family.names:
        log_ratio = total([variable(own), -variable(reference)])

    @lru_cache(maxsize=8)
    def build(**values: Any) -> Distribution:
        whole = family.build(**values)
        assert isinstance(whole, JointDistribution)
        margin = whole.margin(k)
        named = {**whole.values, "mu": margin.mean, **margin.values}
        return replace(margin, values=named, linear_predictor=log_ratio, rising=rising)

    return replace(family, build=build, plain=None, source=None, for_categories=None)
