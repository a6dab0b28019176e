"""A model as a record, and back. Its keys are the file format: every release must read them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from boundreg import priors
from boundreg.arrays import Floats
from boundreg.families.supports import Observed
from boundreg.families.supports.rounding import Rounding
from boundreg.families.supports.ties import RoundingGrid
from boundreg.io.saved_frame import (
    Record,
    cell_from_record,
    cell_to_record,
    frame_from_record,
    frame_to_record,
)
from boundreg.model.model import Model, build_model
from boundreg.model.prior_choice import choose_priors
from boundreg.model.specification import Specification, specify

_PLAIN_ARGUMENTS = (
    *("formula", "family", "method", "seed", "trials", "bounds", "squeeze", "sampler", "chains"),
    *("draws", "frequency_weights", "sampling_weights", "covariance", "cluster", "tuning"),
    *("resolution", "integration", "p_values"),
)
# Spline bases come from linear algebra whose last digits differ between machines.
_TOLERANCE = 1e-7


class DesignMismatch(ValueError):
    """The saved formula and rows no longer give the arrays that the estimates belong to."""


def model_to_record(model: Model) -> Record:
    design, observed = model.design, model.observed
    return {
        "specification": _specification(model.specification),
        "data": {
            "frame": frame_to_record(design.frame),
            "positions": design.positions,
            "rows_given": design.rows_given,
            "warnings": design.warnings,
        },
        "response": {
            "rounding": _rounding(observed),
            "notes": observed.notes,
            "warnings": observed.warnings,
        },
        "design": {
            "choices": design.choices,
            "names": _names(model),
            "fingerprint": _fingerprint(model),
        },
    }


def model_from_record(record: Record) -> Model:
    data, response = record["data"], record["response"]
    specification = _read_specification(record["specification"])
    frame, choices = frame_from_record(data["frame"]), dict(record["design"]["choices"])
    model = build_model(specification, frame, choices)
    model = _with_saved_rounding(model, response["rounding"])
    _verify(model, record["design"])
    choose_priors(model)  # refuses priors of terms that the model does not have
    design = replace(
        model.design,
        positions=shaped(data["positions"], (model.rows,), np.int64),
        rows_given=int(data["rows_given"]),
        warnings=sentences(data["warnings"]),
    )
    observed = replace(
        model.observed, notes=sentences(response["notes"]), warnings=sentences(response["warnings"])
    )
    return replace(model, design=design, observed=observed)


def _rounding(observed: Observed) -> Record | None:
    if (rounding := observed.rounding) is None:
        return None
    return {
        "ends": observed.ends(),
        "grid": rounding.grid and vars(rounding.grid),
        "note": rounding.note,
    }


def _with_saved_rounding(model: Model, record: Record | None) -> Model:
    """The intervals that were fitted, whatever the rule for ties has become since."""
    written = model.observed.written_ends
    if record is None:
        if model.observed.rounding is None:
            return model
        raise DesignMismatch("its responses were taken as exact")
    grid = record["grid"] and RoundingGrid(
        float(record["grid"]["step"]), float(record["grid"]["origin"])
    )
    rounding = Rounding(written, grid, str(record["note"]))
    observed = model.observed.rounded(shaped(record["ends"], written.shape), rounding)
    return replace(model, observed=observed)


def shaped(array: np.ndarray, shape: tuple[int, ...], dtype: type = np.float64) -> Any:
    if array.shape != shape:
        raise ValueError(f"an array has the shape {array.shape}, in place of {shape}")
    return array.astype(dtype, casting="equiv", copy=False)


def sentences(texts: Any) -> tuple[str, ...]:
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise ValueError("its notes are not text")
    return tuple(texts)


def _specification(given: Specification) -> Record:
    record = {name: getattr(given, name) for name in _PLAIN_ARGUMENTS}
    mappings = {"submodels": dict(given.submodels), "links": dict(given.links)}
    names = {"family": (given.family.source or given.family).name, "method": given.method.value}
    return record | names | mappings | {"priors": _priors(given.priors)}


def _read_specification(record: Record) -> Specification:
    """Through the checks that the arguments of `fit` get."""
    given = {name: record[name] for name in (*_PLAIN_ARGUMENTS, "submodels", "links")}
    return specify(**given, priors=_read_priors(record["priors"]))


def _priors(given: Any) -> Any:
    if isinstance(given, Mapping):
        return [{"for": cell_to_record(key), "use": _priors(p)} for key, p in given.items()]
    return priors.to_record(given) if isinstance(given, priors.Prior) else given


def _read_priors(record: Any) -> Any:
    if isinstance(record, list):
        return {cell_from_record(entry["for"]): _read_priors(entry["use"]) for entry in record}
    return priors.from_record(record) if isinstance(record, dict) else record


def _names(model: Model) -> list[Record]:
    return [
        {
            "component": name,
            "link": model.links[name].name,
            "terms": list(predictor.names),
            "blocks": [
                {
                    "label": block.label,
                    "structure": block.structure.name,
                    "columns": list(block.columns),
                    "levels": list(block.levels),
                }
                for block in predictor.blocks
            ],
        }
        for name, predictor in model.design.predictors.items()
    ]


def _vectors(model: Model) -> Iterator[np.ndarray]:
    """Every array over the rows that the formula and the table give, in a fixed order."""
    observed = model.observed
    yield from (
        observed.columns[n] for n in ("response", "upper", "trials") if n in observed.columns
    )
    yield observed.weights
    for predictor in model.design.predictors.values():
        yield from predictor.matrix
        if predictor.offset is not None:
            yield predictor.offset
        for block in predictor.blocks:
            yield from block.values
            yield np.asarray(block.codes)


def _fingerprint(model: Model) -> Floats:
    """For each vector: its largest size, and its product with a probe, relative to both sizes."""
    # Integer arithmetic that wraps around gives the same irregular probe everywhere.
    place = np.arange(1, model.rows + 1, dtype=np.uint64)
    probe = (place * place * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) / 2.0**53 - 0.5
    probe /= np.linalg.norm(probe)
    found = []
    for vector in _vectors(model):
        size = float(np.abs(vector).max()) or 1.0
        found.append((size, (vector / size) @ probe))
    return np.array(found)


def _verify(model: Model, record: Record) -> None:
    if _names(model) != record["names"]:
        raise DesignMismatch("its terms, links or levels differ")
    found, saved = _fingerprint(model), record["fingerprint"]
    if not (
        found.shape == saved.shape
        and np.allclose(found[:, 0], saved[:, 0], rtol=_TOLERANCE, atol=0)
        and np.allclose(found[:, 1], saved[:, 1], rtol=0, atol=_TOLERANCE)
    ):
        raise DesignMismatch("the values of its columns differ")
