"""Puts fits of the same rows on one footing, so that their likelihoods can be compared."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from boundreg.analysis.comparison.nesting import require_same_data
from boundreg.analysis.refits import refit, respecified
from boundreg.errors import ConvergenceError, warn
from boundreg.estimates import PointEstimate
from boundreg.families.supports.rounding import as_intervals
from boundreg.fitting.fitted import Fitted
from boundreg.numerics.threads import one_blas_thread
from boundreg.progress import silent


def of_same_events(fits: Mapping[str, Fitted]) -> dict[str, Fitted]:
    """Where one fit takes rounded responses as intervals, the others are refitted on those."""
    require_same_data({name: fit.model for name, fit in fits.items()})
    rounded = [fit.model for fit in fits.values() if fit.model.observed.rounding]
    if not rounded:
        return dict(fits)
    step = max((model.specification.resolution or 0) / np.ptp(model.bounds) for model in rounded)
    heaps = any(model.family.is_mixture for model in rounded)

    def on_intervals(fit: Fitted) -> Fitted:
        model, observed = fit.model, fit.model.observed
        data = observed.written_ends, observed.frequencies, model.family.masses, model.bounds
        ends, rounding = as_intervals(*data, step * np.ptp(model.bounds), heaps=heaps)
        if not model.family.has_distribution or np.allclose(ends, observed.ends(), 1e-9, 0):
            return fit
        model = replace(model, observed=observed.rounded(ends, rounding))
        return Fitted(model, refit(model))

    return {name: on_intervals(fit) for name, fit in fits.items()}


def integrated_alike(fits: Mapping[str, Fitted]) -> Mapping[str, Fitted]:
    """The Laplace approximation's error cancels only against its own. Beside a likelihood that
    is integrated exactly, a fit that used it is done again without it."""
    mixed = {
        name: (fit.model, fit.estimate)
        for name, fit in fits.items()
        if fit.model.has_blocks and isinstance(fit.estimate, PointEstimate)
    }
    if len(mixed) < 2:
        return fits
    from boundreg.fitting.marginals import integration_of
    from boundreg.fitting.mixed import maximise_marginal_likelihood

    approximate = [name for name in mixed if integration_of(*mixed[name]) == "laplace"]
    alike = dict(fits)
    for name in approximate if len(approximate) < len(mixed) else ():
        model = respecified(fits[name].model, integration=None)
        try:
            with one_blas_thread:
                estimation = maximise_marginal_likelihood(model, silent, accept_laplace=False)
        except ConvergenceError as error:
            raise ConvergenceError(
                f"{name!r} used the Laplace approximation and another fit did not, so their "
                f"likelihoods cannot be compared, and fitting it again failed. {error}"
            ) from None
        alike[name] = Fitted(model, estimation)
        if fits[name].model.specification.integration:
            warn(
                f"{name!r} was fitted again without integration='laplace', which another fit does "
                "not use. To compare Laplace approximations, give it to every fit."
            )
    return alike


def parameter_count(fit: Fitted) -> int:
    assert isinstance(fit.estimate, PointEstimate)
    return fit.estimate.parameters
