"""Hands a design's response, trials and weights to the support that checks them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from boundreg.arrays import Floats
from boundreg.design import Design
from boundreg.design.columns import name_rows
from boundreg.design.precision import onto_bounds
from boundreg.errors import InputError
from boundreg.families.supports import Observed, Responses
from boundreg.families.supports.base import WHOLE, refuse
from boundreg.families.supports.counts import MOST_TRIALS
from boundreg.model.specification import Specification


def observe(specification: Specification, design: Design) -> Observed:
    responses = responses_of(specification, design)
    sampling_weights = _sampling_weights(specification, design, responses)
    observed = specification.support.observe(responses, specification.family)
    return replace(observed, sampling_weights=sampling_weights)


def responses_of(specification: Specification, design: Design) -> Responses:
    label = _trials_label(design)
    responses = Responses(
        design.response,
        design.response_names,
        np.ones(len(design.frame)),
        design.numbers.get("trials"),
        None if specification.trials is None and label == "1" else label,
        design.frame.index,
        ends_with_totals=any("row of totals" in warning for warning in design.warnings),
    )
    if design.reads_decimals:
        responses = replace(responses, onto_bounds=onto_bounds)
    if (name := specification.frequency_weights) is None:
        return responses
    given = design.numbers["frequency_weights"]
    fix = "Frequency weights count repeated rows; for survey weights use sampling_weights."
    refuse(responses.not_whole(name, given, fix))
    return replace(responses, frequencies=np.rint(given))


def _sampling_weights(
    specification: Specification, design: Design, responses: Responses
) -> Floats | None:
    if (name := specification.sampling_weights) is None:
        return None
    given, fix = design.numbers["sampling_weights"], "Weights must be 0 or more."
    refuse([responses.fault("negative", name, given < 0, given, "below 0", fix)])
    return given / np.average(given, weights=responses.frequencies)


def trials_of(design: Design, table: pd.DataFrame) -> Floats:
    """The trials of new rows, with NaN where a row lacks them."""
    trials = design.encode_trials(table)
    whole = np.rint(np.clip(trials, 0, MOST_TRIALS))
    if (bad := np.abs(trials - whole) > WHOLE).any():
        raise InputError(
            f"{_trials_label(design)!r} must hold whole numbers of trials from 0 to "
            f"{MOST_TRIALS:,}, and does not in {name_rows(table.index, bad)}. Correct those rows."
        )
    return whole


def _trials_label(design: Design) -> str:
    return "trials" if design.trials is None else design.trials.label
