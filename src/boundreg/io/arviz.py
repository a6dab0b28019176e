"""A Bayesian fit in ArviZ's own container, for ArviZ 0.2x and 1.x."""

from typing import Any

import numpy as np
import pandas as pd

from boundreg.analysis.pieces import over_rows, require_posterior
from boundreg.analysis.tables import natural_parameters
from boundreg.arrays import Floats, Ints
from boundreg.errors import InputError, warn
from boundreg.estimates import Posterior
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model
from boundreg.model.points import parameter_name
from boundreg.numerics.evaluate import evaluate

# Rows × draws: 400 MB.
LOG_LIKELIHOOD_VALUES = 50_000_000

# By name: the values, and the labels along each named dimension that is not a chain or a draw.
Variables = dict[str, tuple[Floats, dict[str, Any]]]


def to_arviz(fit: Fitted, *, log_likelihood: bool = True) -> Any:
    """An `InferenceData` or, from ArviZ 1.0, a `DataTree`."""
    model = fit.model
    posterior = require_posterior(fit.estimate, "to_arviz()", "This fit has covariance().")
    try:
        import arviz
    except ImportError:
        raise InputError("to_arviz() needs ArviZ: pip install 'boundreg[arviz]'.") from None
    groups = {"posterior": _posterior(model, posterior)}
    if log_likelihood and _fits_in_memory(model, posterior):
        groups["log_likelihood"] = _log_likelihood(model, posterior)
    groups["observed_data"] = _observed(model, repeated="log_likelihood" in groups)
    arrays: dict[str, Any] = {group: {} for group in groups}
    coords: dict[str, Any] = {}
    dims = {}
    for group, variables in groups.items():
        for name, (values, labels) in variables.items():
            arrays[group][_allowed(name)] = values
            dims[_allowed(name)] = [_allowed(dimension) for dimension in labels]
            coords |= {_allowed(dimension): along for dimension, along in labels.items()}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**arrays, coords=coords, dims=dims)
    return arviz.from_dict(arrays, coords=coords, dims=dims)


def _allowed(name: str) -> str:
    """In a tree of data sets, and in a netCDF file, a slash separates groups."""
    return name.replace("/", "÷")


def _by_chain(values: Floats, posterior: Posterior) -> Floats:
    """From (..., points) to (chain, draw, ...). A copy, so that edits cannot reach the fit."""
    shape = (posterior.chains, values.shape[-1] // posterior.chains, *values.shape[:-1])
    return np.moveaxis(values, -1, 0).reshape(shape).copy()


def _posterior(model: Model, posterior: Posterior) -> Variables:
    points = posterior.points
    found: Variables = {
        f"coef_{c.name}": (
            points.coefficients[c.name],
            {f"{c.name}_term": list(model.design.predictors[c.name].names)},
        )
        for c in model.family.components
        if c.kind != "cutpoint" and model.design.predictors[c.name].names
    }
    found |= {name: (values, {}) for name, values, _ in natural_parameters(model, points)}
    for key, block in model.blocks():
        if not block.has_groups:
            name = parameter_name((key[0], block.label))
            found[name] = points.effects[key][0], {f"{name} basis": list(block.columns)}
            continue
        for j, column in enumerate(block.columns):
            name = parameter_name((key[0], f"({column} | {block.label})"))
            found[name] = points.effects[key][:, j], {f"{block.label} level": list(block.levels)}
    return {name: (_by_chain(v, posterior), labels) for name, (v, labels) in found.items()}


def _fits_in_memory(model: Model, posterior: Posterior) -> bool:
    size = int(model.observed.frequencies.sum()) * len(posterior.points)
    if size > LOG_LIKELIHOOD_VALUES:
        warn(
            f"The log-likelihood is left out: it has {size:,} values (rows × draws), and the limit "
            f"is {LOG_LIKELIHOOD_VALUES:,}. Use fit.loo() and fit.waic(), which have no limit, and "
            "pass log_likelihood=False here."
        )
    return size <= LOG_LIKELIHOOD_VALUES


def _rows(model: Model, *, repeated: bool) -> tuple[Ints, dict[str, Any]]:
    """The rows, each as often as its frequency if `repeated`, and labels for them."""
    counts = model.observed.frequencies.astype(np.int64) if repeated else 1
    rows = np.repeat(np.arange(model.rows), counts)
    labels = model.design.frame.index[rows]
    return rows, {"row": _coordinates(labels)}


def _coordinates(labels: pd.Index) -> np.ndarray:
    """In a type that netCDF has: numbers, times without a zone, or text. Failing that, 0, 1, ..."""
    if isinstance(labels, pd.DatetimeIndex) and labels.tz is not None:
        labels = labels.tz_convert(None)  # UTC, in which no hour comes twice
    values = labels.to_numpy()
    if values.dtype.kind not in "biufMm":
        values = np.array([str(label) for label in values], object)
    usable = pd.Index(values).is_unique and not isinstance(labels, pd.MultiIndex)
    return values if usable else np.arange(len(values))


def _log_likelihood(model: Model, posterior: Posterior) -> Variables:
    (rows, labels), points = _rows(model, repeated=True), posterior.points
    values = np.empty((len(points), len(rows)))

    def fill(piece: slice) -> None:
        values[:, piece] = evaluate([model.log_density], points.inputs(model, rows[piece]))[0].T

    over_rows(len(rows), len(points), fill)
    name = "composition" if model.margins else _response_name(model)
    return {name: (values.reshape(posterior.chains, -1, len(rows)), labels)}


def _response_name(model: Model) -> str:
    name = model.design.response_names[0]
    # Dimensions are looked up by a variable's name, whichever group it is in.
    taken = name in ("row", "chain", "draw") or name in model.distribution.values
    return f"{name}_observed" if taken else name


def _observed(model: Model, *, repeated: bool) -> Variables:
    (rows, labels), design = _rows(model, repeated=repeated), model.design
    names = (_response_name(model), *design.response_names[1:])
    columns = dict(zip(names, design.response, strict=True))
    for name in model.support.inputs:
        columns.setdefault(name, model.observed.columns[name])
    if not repeated and model.specification.frequency_weights:
        columns.setdefault("frequency", model.observed.frequencies)
    return {name: (values[rows], labels) for name, values in columns.items()}
