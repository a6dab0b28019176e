"""A specification joined with its data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from boundreg.arrays import Floats
from boundreg.design import Design, RandomBlock, as_frame, build_design
from boundreg.families import Distribution, Family
from boundreg.families.joint import margins
from boundreg.families.supports import Observed, Support
from boundreg.model.response import observe
from boundreg.model.specification import COLUMN_ROLES, Specification
from boundreg.numerics.expression import Expression
from boundreg.numerics.links import Link

# A random-effect or smooth term: its component, and its place among that component's blocks.
BlockKey = tuple[str, int]


@dataclass(frozen=True, eq=False)
class Model:
    specification: Specification
    design: Design
    observed: Observed

    @property
    def family(self) -> Family:
        return self.specification.family

    @property
    def support(self) -> Support:
        return self.specification.support

    @cached_property
    def distribution(self) -> Distribution:
        return self.family.distribution(self.specification.links)

    @cached_property
    def links(self) -> dict[str, Link]:
        return self.family.links(self.specification.links)

    @property
    def rows(self) -> int:
        return len(self.design.frame)

    @property
    def total_frequency(self) -> float:
        """How many rows those stand for."""
        return self.design.aggregate("frequency", lambda: float(self.observed.frequencies.sum()))

    @property
    def bounds(self) -> tuple[float, float]:
        return self.support.bounds

    @property
    def log_density(self) -> Expression:
        """A row's log-likelihood, from the linear predictors and `observed.columns`."""
        return self.distribution.log_density(censored=self.observed.censored)

    @property
    def membership(self) -> list[Expression]:
        """A row's probability of each part of `distribution`, from the same inputs."""
        return self.distribution.membership(censored=self.observed.censored)

    @cached_property
    def margins(self) -> dict[str, "Model"]:
        """For a composition, each category as a single response, at the same parameters."""
        found = {}
        for k, (category, family) in enumerate(margins(self.family).items()):
            given = replace(self.specification, family=family, support=family.support)
            columns = self.support.margin_columns(self.observed.columns, k)
            response = columns["response"][None]
            design = replace(self.design, response=response, response_names=(category,))
            observed = Observed(columns, self.observed.frequencies, self.observed.sampling_weights)
            found[category] = Model(given, design, observed)
        return found

    @property
    def responses(self) -> list["Model"]:
        """The single responses that the model is of: its margins, or itself."""
        return list(self.margins.values()) or [self]

    def blocks(self) -> Iterator[tuple[BlockKey, RandomBlock]]:
        for name, predictor in self.design.predictors.items():
            for number, block in enumerate(predictor.blocks):
                yield (name, number), block

    @property
    def has_blocks(self) -> bool:
        return any(predictor.blocks for predictor in self.design.predictors.values())

    @property
    def has_parameters(self) -> bool:
        return any(p.names or p.blocks for p in self.design.predictors.values())

    def with_frequencies(self, frequencies: Floats) -> "Model":
        """The same design with rows counted differently. A row with 0 is held out."""
        return replace(self, observed=replace(self.observed, frequencies=frequencies))


def build_model(
    specification: Specification,
    data: Any,
    learnt: dict[str, Any] | None = None,
    related: Any = None,
) -> Model:
    """`learnt` is what the design is not to learn from the rows."""
    table = as_frame(data)
    design = build_design(
        table,
        *specification.formulas(),
        numbers=specification.columns(),
        groups={} if specification.cluster is None else {"cluster": specification.cluster},
        skip_zero=COLUMN_ROLES,
        repeats="frequency_weights",
        event=specification.support.event,
        learnt=learnt,
        related=related,
    )
    if learnt is None:
        design = design.with_table(table)
    return Model(specification, design, observe(specification, design))
