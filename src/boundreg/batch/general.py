"""One feature at a time, by the route that `fit` takes, for every family and method."""

from dataclasses import replace

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.batch import statuses
from boundreg.batch.job import Hypothesis, Job
from boundreg.batch.replication import Replication, replication
from boundreg.batch.results import Results
from boundreg.batch.screening import Cells
from boundreg.batch.significance import Evidence, judge
from boundreg.design import Design, RandomBlock
from boundreg.errors import InputError
from boundreg.estimates import Outcome, PointEstimate
from boundreg.fitting.methods import estimate
from boundreg.model.layout import lay_out
from boundreg.model.model import Model
from boundreg.model.response import observe


def fit_one(job: Job, number: int, response: Floats, trials: Floats | None, used: Flags) -> Results:
    """`number` is the feature's place among all, which decides its seed."""
    try:
        model = _model_of(job, number, response, trials, used)
        return _results(job, model, estimate(model))
    except (InputError, ArithmeticError, np.linalg.LinAlgError) as error:
        results = Results.blank(1, len(job.lines))
        results.fail(slice(1), f"not fitted: {error}")
        return results


def _model_of(job: Job, number: int, response: Floats, trials: Floats | None, used: Flags) -> Model:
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
    return Model(given, job.family, design, observe(given, job.family, design))


def _on_rows(design: Design, rows: np.ndarray) -> Design:
    """Without the groups, and the columns of factor levels, that these rows lack."""
    predictors = {name: predictor.take(rows) for name, predictor in design.predictors.items()}
    predictors = {
        name: replace(predictor, blocks=tuple(map(_with_own_levels, predictor.blocks)))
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


def _with_own_levels(block: RandomBlock) -> RandomBlock:
    assert block.codes is not None
    kept, codes = np.unique(block.codes, return_inverse=True)
    return replace(block, levels=tuple(block.levels[k] for k in kept), codes=codes)


def _own_hypothesis(job: Job, model: Model, shared: Hypothesis) -> Hypothesis:
    """The same coefficients, among those that this feature has."""
    all_names = job.design.predictors[shared.component].names
    names = {all_names[j] for j in shared.columns}
    own = model.design.predictors[shared.component].names
    return Hypothesis(shared.component, tuple(j for j, name in enumerate(own) if name in names))


def _results(job: Job, model: Model, outcome: Outcome) -> Results:
    found = outcome.estimate
    nulls = [_own_hypothesis(job, model, line.hypothesis) for line in job.lines]
    values = np.full((len(nulls), len(found.points)), np.nan)
    for j, (line, null) in enumerate(zip(job.lines, nulls, strict=True)):
        if len(line.hypothesis.columns) == len(null.columns) == 1:
            values[j] = found.points.coefficients[null.component][null.columns[0]]
    summary = found.summarise(values)
    if not isinstance(found, PointEstimate):
        return _posterior_results(values, summary.estimate, summary.se, outcome)
    refitted = {null for null, line in zip(nulls, job.lines, strict=True) if line.refitted}
    ratios = {null: _ratio(model, found, null) for null in refitted if null.columns}
    of_rows = _replication_of_rows(model, found)
    evidence = Evidence(
        estimate=summary.estimate[None],
        se=summary.se[None],
        ratio=np.array([[ratios.get(null, np.nan) for null in nulls]]),
        removed=np.array([[float(len(null.columns)) for null in nulls]]),
        replication=[_replication_of_groups(model, null) or of_rows for null in nulls],
    )
    return judge(job, evidence)


def _posterior_results(draws: Floats, means: Floats, sds: Floats, outcome: Outcome) -> Results:
    results = Results.blank(1, len(draws))
    beyond = np.minimum((draws > 0).sum(axis=1), (draws < 0).sum(axis=1))
    # Counting one more draw keeps a finite sample from claiming a probability of 0.
    tails = np.minimum(2 * (beyond + 1) / (draws.shape[1] + 1), 1)
    results.estimate[0], results.se[0] = means, sds
    results.p_value[0] = np.where(np.isnan(means), np.nan, tails)
    if outcome.unconverged:
        results.mark(slice(1), statuses.UNCONVERGED)
    results.mark(np.isnan(results.estimate), statuses.NOT_ESTIMABLE)
    return results


def _ratio(model: Model, found: PointEstimate, null: Hypothesis) -> float:
    try:
        held = estimate(replace(model, design=null.imposed_on(model.design))).estimate
    except InputError:
        return np.nan
    assert isinstance(held, PointEstimate)
    assert found.log_likelihood is not None
    assert held.log_likelihood is not None
    return 2 * (found.log_likelihood - held.log_likelihood)


def _replication_of_rows(model: Model, found: PointEstimate) -> Replication:
    observed, layout = model.observed, lay_out(model.design, model.observed.weights)
    columns = {name: values[None] for name, values in observed.columns.items()}
    if observed.censored:
        columns["response"] = observed.shares[None]
    cells = Cells(columns, np.ones((1, model.rows), bool))
    design = layout.linear.design[layout.places["mean"]]
    if model.has_blocks:
        return Replication.plain(cells.inside.sum(axis=1) * 1.0, np.array([len(design)], float))
    x = layout.from_user({name: values[:, 0] for name, values in found.points.coefficients.items()})
    return replication(model, design, cells, layout.linear.predictors(x, model.rows))


def _replication_of_groups(model: Model, null: Hypothesis) -> Replication | None:
    """What varies only from group to group is replicated by the groups, not by their rows."""
    mean, options = model.design.predictors["mean"], []
    for block in mean.blocks if null.component == "mean" else ():
        if block.structure != "smooth" and block.codes is not None:
            first = np.unique(block.codes, return_index=True)[1]
            between = (mean.matrix == mean.matrix[:, first][:, block.codes]).all(axis=1)
            between |= np.isin(mean.names, block.columns)
            if between[list(null.columns)].all():
                options.append((len(first), between.sum()))
    return Replication.plain(*np.array(min(options), float)[:, None]) if options else None
