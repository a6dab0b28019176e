"""A fit as a record of format 2, and back. Nothing is learnt or estimated again."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

import boundreg.families.supports.simplex
import boundreg.fitting.small_sample.correction  # noqa: F401 (they mark classes that files hold)
from boundreg.arrays import Floats
from boundreg.design import Design
from boundreg.estimates import Estimation, PointEstimate
from boundreg.families.custom import CustomFamily, Definition
from boundreg.fitting.fitted import Fitted
from boundreg.io.saved_frame import Record
from boundreg.io.saved_values import from_record, to_record
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.model.specification import Specification, specify

# Spline bases come from linear algebra whose last digits differ between machines.
_TOLERANCE = 1e-7


class DesignMismatch(ValueError):
    """The saved rows no longer give the arrays that the estimates belong to."""


def fit_to_record(fit: Fitted) -> Record:
    design = fit.model.design
    return {
        "specification": {n: to_record(v) for n, v in _arguments(fit.model.specification).items()},
        "design": to_record(replace(design, predictors={}, _table=None)),
        "fingerprint": fingerprint(vectors_of(design), fit.rows) if design.has_rows else None,
        "observed": to_record(fit.model.observed),
        "estimation": to_record(fit.estimation),
    }


def fit_from_record(record: Record) -> Fitted:
    given = {name: from_record(value) for name, value in record["specification"].items()}
    if isinstance(given["family"], Definition):
        given["family"] = given["family"].family()
    design, observed = from_record(record["design"]), from_record(record["observed"])
    # Compiled code reads these, and does not check their lengths.
    for array in _arrays((observed, design.response, design.numbers, design.groups)):
        require_shape(array, (*array.shape[:-1], len(design.frame)))
    model = Model(specify(**given), design.encoded(), observed)
    if design.has_rows:
        require_fingerprint(vectors_of(model.design), model.rows, record["fingerprint"])
    return Fitted(model, checked(from_record(record["estimation"]), model))


def _arguments(given: Specification) -> dict[str, Any]:
    """Those of `fit`, from which `specify` derives the rest."""
    family = given.family.source or given.family
    return {f.name: getattr(given, f.name) for f in fields(given) if f.name != "support"} | {
        "family": family.definition if isinstance(family, CustomFamily) else family.name,
        "method": given.method.value,
    }


def _arrays(value: Any) -> Iterator[np.ndarray]:
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays(item)


def checked(estimation: Estimation, model: Model) -> Estimation:
    """The same, if its arrays fit the model."""
    found = estimation.estimate
    every: Iterable[Points] = [found.points]
    if isinstance(found, PointEstimate):
        every = found.centre, found.root, found.flat
    for points in every:
        for name, predictor in model.design.predictors.items():
            require_shape(points.coefficients[name], (len(predictor.names), len(points)))
        for key, block in model.blocks():
            columns = len(block.columns)
            require_shape(points.effects[key], (len(block.levels), columns, len(points)))
            require_shape(points.factors[key], (columns, columns, len(points)))
    return estimation


def require_shape(array: np.ndarray, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"an array has the shape {array.shape}, in place of {shape}")


def vectors_of(design: Design) -> Iterator[np.ndarray]:
    """Every array over the rows that the predictors hold, in a fixed order."""
    for predictor in design.predictors.values():
        yield from predictor.matrix
        if predictor.offset is not None:
            yield predictor.offset
        for block in predictor.blocks:
            yield from block.values
            yield np.asarray(block.codes)


def fingerprint(vectors: Iterable[np.ndarray], rows: int) -> Floats:
    """For each vector: its largest size, and its product with a probe, relative to both sizes."""
    # Integer arithmetic that wraps around gives the same irregular probe everywhere.
    place = np.arange(1, rows + 1, dtype=np.uint64)
    probe = (place * place * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) / 2.0**53 - 0.5
    probe /= np.linalg.norm(probe)
    found = []
    for vector in vectors:
        size = float(np.abs(vector).max()) or 1.0
        found.append((size, (vector / size) @ probe))
    return np.reshape(found, (-1, 2))


def require_fingerprint(vectors: Iterable[np.ndarray], rows: int, saved: Floats) -> None:
    found = fingerprint(vectors, rows)
    if not (
        found.shape == saved.shape
        and np.allclose(found[:, 0], saved[:, 0], rtol=_TOLERANCE, atol=0)
        and np.allclose(found[:, 1], saved[:, 1], rtol=0, atol=_TOLERANCE)
    ):
        raise DesignMismatch("the values of its columns differ")
