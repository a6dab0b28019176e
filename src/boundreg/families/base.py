"""What a family is, and the components that several of them share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

from boundreg.arrays import Floats
from boundreg.families.distribution import Distribution
from boundreg.families.supports import Support
from boundreg.numerics.expression import Expression, variable
from boundreg.numerics.links import IDENTITY, LOGIT, PRECISION_LINKS, SHARE_LINKS, Link
from boundreg.priors import Prior

# Of the linear predictors, from their components' starts.
Shifts = Mapping[str, Floats | float]


@dataclass(frozen=True, eq=False)
class Component:
    """One parameter of a family, with its own linear predictor. The first link is the default."""

    name: str
    # A cutpoint is a plain number, and takes no formula.
    kind: Literal["share", "precision", "cutpoint", "log_ratio", "positive", "real"] = "share"
    links: Mapping[str, Link] = field(default_factory=lambda: {"logit": LOGIT})
    # The default Beta prior on the share (on ρ, for a precision) where the predictors are at their
    # means. None stands for a Student-t prior on its logit.
    beta_prior: tuple[float, float] | None = (1, 1)
    # For counts: a prior to use by default instead, from the average log of the rows' trials.
    prior_given_trials: Callable[[float], Prior] | None = None
    # The linear predictor from which the search for an optimum starts.
    start: float = 0.0
    # The bound whose observations are all that hold this component in place, if there is one.
    bound: float | None = None
    # Whether, without a formula of its own, it takes the mean's fixed terms or is a constant.
    follows_mean: bool = False
    # For a share that wanders freely where the data do not need its part: the multiples of other
    # predictors to add to its own, for a coordinate along the ridge on which it wanders.
    ridge: Mapping[str, float] | None = None

    @property
    def role(self) -> str:
        """The name without its category, by which formulas, links and priors are given."""
        return self.name.partition("[")[0]

    def named_values(self, value: Any) -> dict[str, Expression]:
        if self.kind == "log_ratio":
            return {}
        if self.kind == "precision":
            return {"phi": value, "rho": 1 / (1 + value)}
        if self.kind != "share":
            return {self.name: value}
        return {"mu" if self.name == "mean" else self.name: value.value}


MEAN = Component("mean", links=SHARE_LINKS, beta_prior=None)
DISPERSION = Component("dispersion", "precision", PRECISION_LINKS, beta_prior=None)
MIXING = Component("mixing", ridge={})
# A start at which a share is so near 0 that a search stays there: the family without that part.
ABSENT = -60.0


def cutpoint(name: str, start: float, bound: float) -> Component:
    return Component(name, "cutpoint", {"identity": IDENTITY}, None, start=start, bound=bound)


@dataclass(frozen=True, eq=False, repr=False)
class Family:
    """A distribution of responses, with its components. `define_family` makes one.

    Examples:
        >>> import numpy as np
        >>> br.define_family("power", lambda y, mu: np.log(mu / (1 - mu) * y ** (1 / (1 - mu) - 2)))
        <Family 'power'>
    """

    name: str
    components: tuple[Component, ...]
    # From each component's value, by keyword, to the distribution.
    build: Callable[..., Distribution]
    # Where to search for optima. After the first, each may depend on the data's mean and ρ.
    starts: tuple[Shifts, *tuple[Shifts | Callable[[Floats, Floats], Shifts], ...]] = ({},)
    # For a mixture, the family that is left without the mixing.
    plain: "Family | None" = None
    # False where only the mean is modelled, and the distribution's density is a quasi-likelihood.
    has_distribution: bool = True
    # The family that the user chose, where a formula or its submodels have made this one from it.
    source: "Family | None" = None
    # For compositions: the family with the components of these categories.
    for_categories: Callable[[tuple[str, ...]], "Family"] | None = None

    def __repr__(self) -> str:
        return f"<Family {self.name!r}>"

    def distribution(self, links: Mapping[str, str] | None = None) -> Distribution:
        """The distribution, given an input named after each component: its linear predictor."""
        return _distribution(self, tuple(link.name for link in self.links(links).values()))

    def shifts(self, mean: Floats, rho: Floats) -> list[Shifts]:
        return [start(mean, rho) if callable(start) else start for start in self.starts]

    def links(self, chosen: Mapping[str, str] | None = None) -> dict[str, Link]:
        return {
            c.name: c.links[(chosen or {}).get(c.role, next(iter(c.links)))]
            for c in self.components
        }

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(component.name for component in self.components)

    @cached_property
    def means(self) -> tuple[str, ...]:
        """The components that take the main formula: "mean", or one for each category."""
        return tuple(c.name for c in self.components if c.role == "mean")

    @cached_property
    def categories(self) -> tuple[str, ...]:
        """A composition's. A single response has none."""
        return getattr(self.distribution(), "categories", ())

    @cached_property
    def support(self) -> Support:
        return self.distribution().support

    @cached_property
    def masses(self) -> tuple[float, ...]:
        """The bounds at which a part puts all of its probability."""
        return tuple(self.distribution().masses)

    @cached_property
    def has_errors(self) -> bool:
        return self.distribution().has_errors

    @cached_property
    def is_mixture(self) -> bool:
        """Whether parts other than boundary masses compete for the same rows."""
        return len(self.distribution().spread_parts) > 1


@lru_cache(maxsize=256)
def _distribution(family: Family, links: tuple[str, ...]) -> Distribution:
    values, named = {}, {}
    for component, link in zip(family.components, links, strict=True):
        values[component.name] = component.links[link].inverse(variable(component.name))
        named.update(component.named_values(values[component.name]))
    distribution = family.build(**values)
    return replace(distribution, values={**named, **distribution.values})
