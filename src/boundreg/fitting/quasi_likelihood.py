"""The mean alone, from a quasi-likelihood, with sandwich standard errors."""

from dataclasses import replace

from boundreg.estimates import Estimation, PointEstimate
from boundreg.families.fractional import no_distribution
from boundreg.fitting.likelihood import maximise_likelihood
from boundreg.model.model import Model


def maximise_quasi_likelihood(model: Model) -> Estimation:
    if model.has_blocks:
        raise no_distribution(
            "random effects or smooths", "Name the groups with cluster=, and bend with bs()."
        )
    estimation = maximise_likelihood(model)
    assert isinstance(estimation.estimate, PointEstimate)
    return replace(estimation, estimate=replace(estimation.estimate, log_likelihood=None))
