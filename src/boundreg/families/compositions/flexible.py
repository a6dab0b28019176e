"""Mixtures of Dirichlet distributions, with a part for each category in which it is enriched.

Part r has the shapes φ (b + tᵣ eᵣ), where eᵣ is 1 for category r and 0 for the others. The flexible
Dirichlet (Ongaro and Migliorati 2013) has one t for all parts, and the extended one has one for
each.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from boundreg import priors
from boundreg.arrays import Floats
from boundreg.families.base import Component, Family
from boundreg.families.compositions.dirichlet import DIRICHLET, DIRICHLET_MULTINOMIAL, Dirichlet
from boundreg.families.compositions.kernels import dirichlet_draws
from boundreg.families.distribution import Distribution, Part
from boundreg.families.elementary import Elementary
from boundreg.families.flexible import FLEXIBLE_BETA, FLEXIBLE_BETA_BINOMIAL
from boundreg.families.joint import (
    Categories,
    Margin,
    composition,
    log_ratios,
    of_category,
    shares,
)
from boundreg.numerics import functions as f
from boundreg.numerics import pooling
from boundreg.numerics.expression import ONE, ZERO, Expression, total
from boundreg.numerics.links import SMALLEST_SHARE, Share

# A part comes no nearer than this to its vertex, so that its shapes cannot overflow.
_NEAREST = 1e-8


class Sizes(NamedTuple):
    """A category's shapes over φ."""

    # b, in the other categories' parts, and t, which its own part adds.
    base: Expression
    rise: Expression
    # The sum over all categories in its own part.
    stretch: Expression


@dataclass(frozen=True, eq=False, kw_only=True)
class FlexibleDirichlet(Dirichlet):
    mixing: Sequence[Share]
    gaps: Sequence[Share]
    sizes: Sequence[Sizes]

    def margin(self, category: int) -> Distribution:
        own, others = self.sizes[category], self._other_bases[category]

        def part(name: str, log_weight: Expression, sizes: Sizes, *, high: bool) -> Part:
            mine, rest = (own.base + own.rise, others) if high else (own.base, others + sizes.rise)
            share = Share.of(mine / sizes.stretch, rest / sizes.stretch)
            return Part(name, log_weight, self.kernel.margin(share, self.precision * sizes.stretch))

        parts = [part("high", self.mixing[category].log, own, high=True)]
        if len({sizes.rise for sizes in self.sizes}) == 1:
            parts.append(part("low", self.mixing[category].log_rest, own, high=False))
        else:
            parts += [
                part(f"low[{name}]", self.mixing[r].log, self.sizes[r], high=False)
                for r, name in enumerate(self.categories)
                if r != category
            ]
        values = {
            "mixing": self.mixing[category].value,
            "gap": self.gaps[category].value,
            "high_mean": parts[0].elementary.mean,
        }
        return Margin(tuple(parts), values, share=self.means[category])

    def membership(self, *, censored: bool = False) -> list[Expression]:
        return [share.value for share in pooling.softmax(self._terms[1])]

    def _log_density(self) -> Expression:
        common, by_part = self._terms
        found = common + pooling.log_sum_exp(by_part)
        return self.kernel.completed(found, self.support.responses, self.precision)

    @cached_property
    def _terms(self) -> tuple[Expression, list[Expression]]:
        """What the parts' log densities have in common, and what each adds, with its weight."""
        kernel, phi, common, by_part = self.kernel, self.precision, ZERO, []
        for y, p, (base, rise, stretch) in zip(
            self.support.responses, self.mixing, self.sizes, strict=True
        ):
            low, high = (kernel.category(y, phi, x, f.log(x)) for x in (base, base + rise))
            common += low
            by_part.append(p.log + (high - low) + kernel.whole(phi, stretch))
        return common, by_part

    def _share_covariance(self, first: int, second: int) -> Expression:
        """E[Yⱼ Yₖ] = Σ wᵣ (b + tᵣ eᵣ)ⱼ (b + tᵣ eᵣ)ₖ, where wᵣ = pᵣ φ / (Sᵣ (1 + φ Sᵣ)) and Sᵣ is
        the stretch."""
        if first == second:
            return self.margin(first)._share_variance
        (weights, whole), j, k = self._moment_weights, self.sizes[first], self.sizes[second]
        product = whole * j.base * k.base
        product += weights[first] * j.rise * k.base + weights[second] * k.rise * j.base
        return product - self.means[first].value * self.means[second].value

    @cached_property
    def _moment_weights(self) -> tuple[list[Expression], Expression]:
        weights = [
            p.value * self.precision / (sizes.stretch * (1 + self.precision * sizes.stretch))
            for p, sizes in zip(self.mixing, self.sizes, strict=True)
        ]
        return weights, total(weights)

    @cached_property
    def _other_bases(self) -> list[Expression]:
        return pooling.all_but_each([sizes.base for sizes in self.sizes])

    @property
    def _parameters(self) -> list[Expression]:
        bases, rises, _ = zip(*self.sizes, strict=True)
        shapes = (self.precision * size for size in (*bases, *rises))
        return [*shapes, *(p.value for p in self.mixing), *self.kernel.inputs]

    def _draw(self, rng: Generator, values: Floats) -> Floats:
        count = len(self.categories)
        bases, rises, weights = np.split(values[: 3 * count], 3)
        part = (weights.cumsum(axis=0)[:-1] < rng.random(values.shape[1])).sum(axis=0)
        drawn = dirichlet_draws(rng, bases + rises * (np.arange(count)[:, None] == part))
        return self.kernel.observe(rng, drawn, *values[3 * count :])


def _with_one_gap(
    means: Sequence[Share], mixing: Sequence[Share], gaps: Sequence[Share]
) -> list[Sizes]:
    """Part r has the mean μ + d (eᵣ − p), where d = w min(μ / p)."""
    pairs, gap = list(zip(means, mixing, strict=True)), gaps[0]
    rise = gap.value * f.exp(pooling.least([mu.log - p.log for mu, p in pairs]))
    return [Sizes(_left(mu, p.value * rise, gap), rise, ONE) for mu, p in pairs]


def _with_own_gaps(
    means: Sequence[Share], mixing: Sequence[Share], gaps: Sequence[Share]
) -> list[Sizes]:
    """Part r has the mean (1 − dᵣ) b + dᵣ eᵣ, where dᵣ = wᵣ min(1, μᵣ / pᵣ)."""
    found = []
    for mu, p, gap in zip(means, mixing, gaps, strict=True):
        distance = gap.value * f.kink(ONE, mu.value * (1 / p.value))
        rise = distance / f.at_least(1 - distance, _NEAREST)
        found.append(Sizes(_left(mu, p.value * distance, gap), rise, 1 + rise))
    scale = 1 / pooling.pooled(sizes.base for sizes in found)
    return [sizes._replace(base=sizes.base * scale) for sizes in found]


def _left(mean: Share, taken: Expression, gap: Share) -> Expression:
    """At least 1 − gap of the mean is left, whatever the rounding."""
    return f.at_least(mean.value - taken, f.at_least(mean.value * gap.rest, SMALLEST_SHARE))


def _family(template: Family, twin: Family | None = None) -> Family:
    """With two categories, a flexible form is its `twin`. The extended forms have none."""
    prefix, sizing = ("flexible", _with_one_gap) if twin else ("extended_flexible", _with_own_gaps)

    def make(categories: Categories) -> Family:
        assert template.for_categories is not None
        plain = template.for_categories(categories)
        gap_names = ["gap" if twin else of_category("gap", name) for name in categories]

        def build(**values: Any) -> Distribution:
            single = plain.build(**values)
            assert isinstance(single, Dirichlet)
            mixing, gaps = shares("mixing", categories, values), [values[n] for n in gap_names]
            weights: Mapping[str, Share] = dict(zip(categories, mixing, strict=True))
            return FlexibleDirichlet(
                parts=tuple(Part(name, p.log, Elementary()) for name, p in weights.items()),
                values={of_category("mixing", name): p.value for name, p in weights.items()},
                categories=categories,
                means=single.means,
                kernel=single.kernel,
                precision=single.precision,
                mixing=mixing,
                gaps=gaps,
                sizes=sizing(single.means, mixing, gaps),
            )

        # Under a uniform p, the likeliest account of precise data is a distant part that no row
        # belongs to, which carries the mean away. So each part counts one row in advance.
        mixing = [
            replace(own, prior_given_trials=lambda _: priors.Beta(2, 2))
            for own in log_ratios("mixing", categories, beta_prior=(1, 1))
        ]
        components = (*plain.components, *mixing, *map(Component, dict.fromkeys(gap_names)))
        if twin is not None and len(categories) == 2:
            components = tuple(map(_with_priors_of, components, twin.components))
        return Family(f"{prefix}_{plain.name}", components, build, plain=plain)

    return composition(make)


def _with_priors_of(component: Component, other: Component) -> Component:
    return replace(
        component, beta_prior=other.beta_prior, prior_given_trials=other.prior_given_trials
    )


FLEXIBLE_COMPOSITIONS = (
    _family(DIRICHLET, FLEXIBLE_BETA),
    _family(DIRICHLET_MULTINOMIAL, FLEXIBLE_BETA_BINOMIAL),
    _family(DIRICHLET),
    _family(DIRICHLET_MULTINOMIAL),
)
