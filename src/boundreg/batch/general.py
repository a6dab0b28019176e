"""One feature at a time, by the route that `fit` takes, for every family and method."""

from dataclasses import replace

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.batch import statuses
from boundreg.batch.job import Job
from boundreg.batch.results import Results
from boundreg.batch.significance import Statistics, judge
from boundreg.design import Design, RandomBlock
from boundreg.errors import InputError
from boundreg.estimates import Estimation, PointEstimate
from boundreg.fitting.hypotheses import Hypothesis, likelihood_ratio
from boundreg.fitting.methods import estimate
from boundreg.fitting.small_sample.correction import WorkingModel, corrected
from boundreg.fitting.small_sample.ratios import ratio_test_of
from boundreg.fitting.subgroup import subgroup_warnings
from boundreg.model.model import Model
from boundreg.model.response import observe


def fit_one(job: Job, number: int, response: Floats, trials: Floats | None, used: Flags) -> Results:
    """`number` is the feature's place among all, which decides its seed."""
    try:
        model = model_of(job, number, response, trials, used)
        estimation = estimate(model)
        results = _results(job, model, estimation)
        if subgroup_warnings(model, estimation.estimate.draws, chosen=True):
            results.mark(results.status == results.texts[statuses.OK], statuses.SUBGROUP)
        return results
    except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:
        results = Results.blank(1, len(job.lines))
        results.fail(slice(1), f"not fitted: {error}")
        return results


def model_of(job: Job, number: int, response: Floats, trials: Floats | None, used: Flags) -> Model:
    rows, shared = np.flatnonzero(used), job.design
    design = replace(
        shared,
        response=response[None, rows],
        response_names=("response",),
        numbers={} if trials is None else {"trials": trials[rows]},
    )
    if not used.all():
        design = _on_rows(design, rows)
    given = replace(job.specification, seed=job.specification.seed + number)
    return Model(given, design, observe(given, design))


def _on_rows(design: Design, rows: np.ndarray) -> Design:
    """Without the groups, and the columns of factor levels, that these rows lack."""
    predictors = {name: predictor.take(rows) for name, predictor in design.predictors.items()}
    predictors = {
        name: replace(
            predictor, blocks=tuple(map(RandomBlock.without_empty_levels, predictor.blocks))
        )
        for name, predictor in predictors.items()
    }
    design = replace(
        design,
        predictors=predictors,
        frame=design.frame.iloc[rows],
        positions=design.positions[rows],
    )
    for name, predictor in predictors.items():
        if empty := tuple(np.flatnonzero(~predictor.matrix.any(axis=1)).tolist()):
            design = Hypothesis(name, empty).imposed_on(design)
    return design


def _own_hypothesis(job: Job, model: Model, shared: Hypothesis) -> Hypothesis:
    """The same coefficients, among those that this feature has."""
    all_names = job.design.predictors[shared.component].names
    own = model.design.predictors[shared.component].names
    columns = tuple(own.index(all_names[j]) for j in shared.columns if all_names[j] in own)
    if shared.weights and len(columns) < len(shared.columns):
        return Hypothesis(shared.component, ())
    return shared._replace(columns=columns)


def _results(job: Job, model: Model, estimation: Estimation) -> Results:
    found = estimation.estimate
    nulls = [_own_hypothesis(job, model, line.hypothesis) for line in job.lines]
    values = np.full((len(nulls), len(found.points)), np.nan)
    for j, (line, null) in enumerate(zip(job.lines, nulls, strict=True)):
        if len(line.hypothesis.removed()) == len(null.removed()) == 1:
            coefficients = found.points.coefficients[null.component]
            values[j] = null.contrasts(len(coefficients)) @ coefficients
    summary = found.summarise(values)
    if not isinstance(found, PointEstimate):
        return _posterior_results(values, summary.estimate, summary.se, estimation)
    working = WorkingModel(model, found)
    refitted = {null for null, line in zip(nulls, job.lines, strict=True) if line.refitted}
    tested = {
        null: ratio_test_of(working, null, likelihood_ratio(model, found, null), null.lost(model))
        for null in refitted
        if null.columns
    }
    p_values = corrected(model, found).p_values(values)
    for j, (line, null) in enumerate(zip(job.lines, nulls, strict=True)):
        if line.refitted:
            p_values[j] = tested.get(null, np.nan)
        elif null.component != "mean" and found.covariance == "observed":
            p_values[j] = found.p_values(values[j, None])[0]
    removed = np.array([float(len(null.removed())) for null in nulls])
    return judge(
        job, Statistics(summary.estimate[None], summary.se[None], p_values[None], removed[None])
    )


def _posterior_results(
    draws: Floats, means: Floats, sds: Floats, estimation: Estimation
) -> Results:
    results = Results.blank(1, len(draws))
    beyond = np.minimum((draws > 0).sum(axis=1), (draws < 0).sum(axis=1))
    # Counting one more draw keeps a finite sample from claiming a probability of 0.
    tails = np.minimum(2 * (beyond + 1) / (draws.shape[1] + 1), 1)
    results.estimate[0], results.se[0] = means, sds
    results.p_value[0] = np.where(np.isnan(means), np.nan, tails)
    if estimation.unconverged:
        results.mark(slice(1), statuses.UNCONVERGED)
    results.mark(np.isnan(results.estimate), statuses.NOT_ESTIMABLE)
    return results
