"""Hands a model to the method that it asks for."""

from typing import assert_never

from boundreg import memory
from boundreg.errors import InputError
from boundreg.estimates import Estimation
from boundreg.model.controls import require_asymptotes
from boundreg.model.methods import Method
from boundreg.model.model import Model
from boundreg.numerics.threads import one_blas_thread
from boundreg.progress import Report, silent


def estimate(model: Model, report: Report = silent) -> Estimation:
    """Estimate without warning: the outcome carries what there is to say."""
    if model.specification.p_values == "likelihood_ratio" and not _trusts_likelihood(model):
        raise InputError(
            "p_values='likelihood_ratio' trusts the likelihood, so it needs method='ml' without "
            "sampling weights, clusters or a sandwich covariance. Leave p_values out."
        )
    require_asymptotes(model)
    _require_memory(model)
    with one_blas_thread:
        return _by_method(model, report)


def _require_memory(model: Model) -> None:
    """Working copies of the design at each method's peak, as measured."""
    given = model.specification
    if given.method == "bayes":
        copies = 9 if model.has_blocks else 4
    else:
        copies = 4 if given.method == "ml" and given.covariance != "expected" else 6
    columns = sum(len(predictor.names) for predictor in model.design.predictors.values())
    memory.require_design(model.rows, columns, copies)


def _trusts_likelihood(model: Model) -> bool:
    from boundreg.fitting.covariance import covariance_kind

    return model.specification.method == "ml" and covariance_kind(model) in ("observed", "expected")


def _by_method(model: Model, report: Report) -> Estimation:
    """Each method is imported when used, so that a script loads only the kernels that it needs."""
    if not model.has_parameters:
        from boundreg.fitting.determined import determined_estimation

        return determined_estimation(model)
    match method := model.specification.method:
        case Method.BAYES:
            from boundreg.fitting.bayes import sample_posterior

            return sample_posterior(model, report)
        case Method.ML:
            return _by_likelihood(model, report)
        case Method.MDPDE | Method.LMDPDE:
            from boundreg.fitting.divergence import minimise_divergence

            return minimise_divergence(model)
    assert_never(method)


def _by_likelihood(model: Model, report: Report) -> Estimation:
    if not model.family.has_distribution:
        from boundreg.fitting.quasi_likelihood import maximise_quasi_likelihood

        return maximise_quasi_likelihood(model)
    if model.has_blocks:
        from boundreg.fitting.mixed import maximise_marginal_likelihood

        return maximise_marginal_likelihood(model, report)
    from boundreg.fitting.likelihood import maximise_likelihood

    return maximise_likelihood(model)
