"""Hands a model to the method that it asks for."""

from boundreg.estimates import Outcome
from boundreg.model.model import Model
from boundreg.numerics.threads import one_blas_thread
from boundreg.progress import Report, silent


def estimate(model: Model, report: Report = silent) -> Outcome:
    """Estimate without warning: the outcome carries what there is to say."""
    with one_blas_thread:
        return _by_method(model, report)


def _by_method(model: Model, report: Report) -> Outcome:
    """Each method is imported when used, so that a script loads only the kernels that it needs."""
    method = model.specification.method
    if not model.has_parameters:
        from boundreg.fitting.determined import determined_outcome

        return determined_outcome(model)
    if method == "bayes":
        from boundreg.fitting.bayes import sample_posterior

        return sample_posterior(model, report)
    if method != "ml":
        from boundreg.fitting.divergence import minimise_divergence

        return minimise_divergence(model)
    if not model.family.has_distribution:
        from boundreg.fitting.quasi_likelihood import maximise_quasi_likelihood

        return maximise_quasi_likelihood(model)
    if model.has_blocks:
        from boundreg.fitting.mixed import maximise_marginal_likelihood

        return maximise_marginal_likelihood(model, report)
    from boundreg.fitting.likelihood import maximise_likelihood

    return maximise_likelihood(model)
