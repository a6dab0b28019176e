"""A model with its estimate: all that analysis, plots, reports and files need of a fit."""

from dataclasses import dataclass
from functools import cached_property

from boundreg.estimates import Estimation, PointEstimate, Posterior
from boundreg.fitting.repeats import merged
from boundreg.model.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    model: Model
    estimation: Estimation

    @cached_property
    def estimate(self) -> Posterior | PointEstimate:
        if isinstance(found := self.estimation.estimate, Posterior):
            return found
        from boundreg.fitting.small_sample.correction import corrected

        return corrected(self.model, found)

    @property
    def formula(self) -> str:
        """As it was given."""
        return self.model.specification.formula

    @property
    def family(self) -> str:
        """The family's name."""
        return self.model.family.name

    @property
    def method(self) -> str:
        """`"bayes"`, `"ml"`, `"mdpde"` or `"lmdpde"`."""
        return self.model.specification.method.value

    @property
    def rows(self) -> int:
        """The number of rows used."""
        return self.model.rows

    @property
    def converged(self) -> bool:
        """Whether the draws can be trusted. Other methods raise an error rather than fail."""
        return not self.estimation.unconverged

    @property
    def warnings(self) -> tuple[str, ...]:
        """Every warning that fitting gave."""
        data = (*self.model.design.warnings, *self.model.observed.warnings)
        cautions = merged((*data, *self.estimation.warnings), self.model.family.names)
        return (*self.estimation.unconverged, *cautions)
