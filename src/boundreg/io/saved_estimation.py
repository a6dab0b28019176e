"""Estimates as a record, and back. Its keys are the file format: every release must read them."""

import numpy as np

from boundreg.errors import whole_number
from boundreg.estimates import STEP, Estimation, PointEstimate, Posterior
from boundreg.inference.convergence import Convergence
from boundreg.io.saved_frame import Record, cell_to_record
from boundreg.io.saved_model import sentences, shaped
from boundreg.model.model import Model
from boundreg.model.points import Points


def estimation_to_record(estimation: Estimation) -> Record:
    estimate = estimation.estimate
    kind = _posterior(estimate) if isinstance(estimate, Posterior) else _point(estimate)
    return {
        "estimate": kind | {"points": _points(estimate.points)},
        "warnings": estimation.warnings,
        "notes": estimation.notes,
        "unconverged": estimation.unconverged,
    }


def estimation_from_record(record: Record, model: Model) -> Estimation:
    saved, bayesian = record["estimate"], model.specification.method == "bayes"
    points = _read_points(saved["points"], model)
    return Estimation(
        _read_posterior(saved, points, model) if bayesian else _read_point(saved, points),
        warnings=sentences(record["warnings"]),
        notes=sentences(record["notes"]),
        unconverged=sentences(record["unconverged"]),
    )


def _points(points: Points) -> Record:
    return {
        "count": len(points),
        "coefficients": points.coefficients,
        "blocks": [
            {
                "component": key[0],
                "number": key[1],
                "effects": effects,
                "factor": points.factors[key],
            }
            for key, effects in points.effects.items()
        ],
        "hyperparameters": [
            {"component": component, "name": name, "values": values}
            for (component, name), values in points.hyperparameters.items()
        ],
    }


def _read_points(record: Record, model: Model) -> Points:
    count = whole_number("The number of points", record["count"], 1)
    coefficients = {
        name: shaped(record["coefficients"][name], (len(predictor.names), count))
        for name, predictor in model.design.predictors.items()
    }
    saved = {(block["component"], block["number"]): block for block in record["blocks"]}
    effects, factors = {}, {}
    for key, block in model.blocks():
        columns = len(block.columns)
        effects[key] = shaped(saved[key]["effects"], (len(block.levels), columns, count))
        factors[key] = shaped(saved[key]["factor"], (columns, columns, count))
    hyperparameters = {
        (str(entry["component"]), str(entry["name"])): shaped(entry["values"], (count,))
        for entry in record["hyperparameters"]
    }
    return Points(coefficients, effects, factors, hyperparameters)


def _posterior(posterior: Posterior) -> Record:
    return {
        "chains": posterior.chains,
        "sampler": posterior.sampler,
        "means_only": posterior.means_only,
        # Arrays, unlike JSON, can hold NaN and infinity.
        "statistics": {name: np.array(value) for name, value in posterior.statistics.items()},
        "rhat": posterior.convergence.rhat,
        "bulk_ess": posterior.convergence.bulk_ess,
        "tail_ess": posterior.convergence.tail_ess,
    }


def _read_posterior(record: Record, points: Points, model: Model) -> Posterior:
    chains = whole_number("The number of chains", record["chains"], 1, len(points) // 4)
    watched = len(record["rhat"])
    if len(points) % chains or watched < len(points.labelled_coefficients(model)):
        raise ValueError("its draws do not match their description")
    figures = (shaped(record[name], (watched,)) for name in ("rhat", "bulk_ess", "tail_ess"))
    statistics = {name: value.item() for name, value in record["statistics"].items()}
    sampler, means_only = str(record["sampler"]), bool(record.get("means_only", True))
    return Posterior(points, chains, sampler, statistics, Convergence(*figures), means_only)


def _point(estimate: PointEstimate) -> Record:
    return {
        "axes": int(estimate.axes),
        "step": STEP,
        "log_likelihood": cell_to_record(estimate.log_likelihood),
        "parameters": int(estimate.parameters),
        "covariance": estimate.covariance,
        "tuning": cell_to_record(estimate.tuning),
        "integration": estimate.integration,
    }


def _read_point(record: Record, points: Points) -> PointEstimate:
    if record["step"] != STEP:
        raise ValueError("its standard errors are stored with another step")
    log_likelihood, tuning = (
        None if record[name] is None else float(record[name])
        for name in ("log_likelihood", "tuning")
    )
    return PointEstimate.from_steps(
        points,
        axes=whole_number("The number of axes", record["axes"], 0, (len(points) - 1) // 2),
        log_likelihood=log_likelihood,
        parameters=whole_number("The number of parameters", record["parameters"], 0),
        covariance=str(record["covariance"]),
        tuning=tuning,
        integration=None if record.get("integration") is None else str(record["integration"]),
    )
