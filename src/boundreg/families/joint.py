"""Families of compositions: shares or counts in several categories.

Each category alone has one of the single-response distributions, its margin. Whatever concerns one
category at a time, such as a prediction or a residual, is computed from that.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundreg.arrays import Floats
from boundreg.families.base import Component, Family
from boundreg.families.distribution import Distribution, Part
from boundreg.families.elementary import Elementary
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.expression import ONE, ZERO, Expression, total, variable
from boundreg.numerics.links import IDENTITY, Share
from boundreg.numerics.pooling import softmax

Categories = tuple[str, ...]
_EXAMPLE = ("a", "b", "c")


@dataclass(frozen=True, eq=False, kw_only=True)
class JointDistribution(Distribution):
    """Its density reads `support.responses`, and its draws have the categories as a first axis.

    A subclass gives `support` and the methods that raise here. Its parts only have names and
    weights.
    """

    parts: tuple[Part, ...] = (Part("regular", ZERO, Elementary()),)
    categories: Categories
    means: Sequence[Share]

    def margin(self, category: int) -> Distribution:
        raise NotImplementedError

    def log_density(self, *, censored: bool = False) -> Expression:
        return self._density

    def membership(self, *, censored: bool = False) -> list[Expression]:
        return [ONE]

    def covariance(self, first: int, second: int) -> Expression:
        """Of two categories' shares, as observed: for counts, with what sampling adds."""
        between = self._share_covariance(first, second)
        return between + (self._largest_covariance(first, second) - between) * self.support.sampling

    def draw(self, rng: np.random.Generator, inputs: Mapping[str, ArrayLike]) -> Floats:
        values = evaluate(self._parameters, inputs)
        known = ~np.isnan(values).any(axis=0)
        drawn = np.full((len(self.categories), *known.shape), np.nan)
        drawn[:, known] = self._draw(rng, values[:, known])
        return drawn

    @cached_property
    def _density(self) -> Expression:
        return self._log_density()

    def _log_density(self) -> Expression:
        raise NotImplementedError

    def _share_covariance(self, first: int, second: int) -> Expression:
        """Of the shares from which any counts are drawn."""
        raise NotImplementedError

    def _largest_covariance(self, first: int, second: int) -> Expression:
        """That of a single trial."""
        own = self.means[first]
        return own.value * (own.rest if first == second else -self.means[second].value)

    @property
    def _parameters(self) -> list[Expression]:
        raise NotImplementedError

    def _draw(self, rng: np.random.Generator, values: Floats) -> Floats:
        """Responses, (categories, draws), from the `_parameters`, (parameters, draws)."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class Margin(Distribution):
    """One with several parts, whose mean is known without adding them up."""

    share: Share

    @property
    def mean(self) -> Expression:
        return self.share.value


def of_category(role: str, category: str) -> str:
    """The name of a component or a value that belongs to one category."""
    return f"{role}[{category}]"


def log_ratios(
    role: str, categories: Categories, beta_prior: tuple[float, float] | None = None
) -> tuple[Component, ...]:
    """A predictor for each category but the first: the log of its share over the first's."""
    links = {"multinomial logit": replace(IDENTITY, name="multinomial logit")}
    names = (of_category(role, category) for category in categories[1:])
    return tuple(Component(name, "log_ratio", links, beta_prior) for name in names)


def shares(role: str, categories: Categories, values: Mapping[str, Any]) -> list[Share]:
    """From the components' values. The first category has one only `with_reference`."""
    return softmax([values.get(of_category(role, category), ZERO) for category in categories])


@lru_cache(maxsize=16)
def with_reference(family: Family) -> Family:
    """With a predictor for the first category too, which holds only its group effects and curves.

    Every category then has its own, so that their prior is the same in any order.
    """
    joint, count = family.distribution(), len(family.means)
    assert isinstance(joint, JointDistribution)
    own = replace(family.components[0], name=of_category("mean", joint.categories[0]))
    components = (*family.components[:count], own, *family.components[count:])
    return replace(
        family, components=components, plain=family.plain and with_reference(family.plain)
    )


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
    whole = lru_cache(maxsize=4)(family.build)
    return {name: _margin(family, whole, joint, k) for k, name in enumerate(joint.categories)}


def _margin(
    family: Family, build_joint: Callable[..., Distribution], joint: JointDistribution, k: int
) -> Family:
    own = of_category("mean", joint.categories[k])
    rising: Mapping[str, float] = {own: 1.0}
    if k == 0:
        rising = {of_category("mean", other): -1.0 for other in joint.categories[1:]}
    log_ratio = variable(own) if k else ZERO
    if (reference := of_category("mean", joint.categories[0])) in family.names:
        log_ratio = total([variable(own), -variable(reference)])

    def build(**values: Any) -> Distribution:
        whole = build_joint(**values)
        assert isinstance(whole, JointDistribution)
        margin = whole.margin(k)
        named = {**whole.values, "mu": margin.mean, **margin.values}
        return replace(margin, values=named, linear_predictor=log_ratio, rising=rising)

    return replace(family, build=build, plain=None, source=None, for_categories=None)
