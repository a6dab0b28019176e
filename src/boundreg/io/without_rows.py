"""A fit that predicts as before, and holds none of the rows."""

from dataclasses import replace

from boundreg.analysis.tables import coefficients
from boundreg.design.withheld import withheld
from boundreg.errors import plural
from boundreg.estimates import PointEstimate
from boundreg.families.supports import Observed
from boundreg.fitting.fitted import Fitted
from boundreg.fitting.small_sample.correction import with_pooled_clusters
from boundreg.model.model import Model
from boundreg.model.prior_choice import choose_priors

_ROUNDED = "The responses are rounded or tied, and each stands for an interval."


def without_rows(fit: Fitted) -> Fitted:
    if not fit.model.design.has_rows:
        return fit
    # Whatever is asked of this design's `aggregate` is kept.
    design = replace(fit.model.design, aggregates={})
    model, estimate = replace(fit.model, design=design), fit.estimate
    _ = model.total_frequency
    if isinstance(estimate, PointEstimate):
        coefficients(model, estimate, 0.95, None)
        estimate = with_pooled_clusters(estimate)
    else:
        choose_priors(model)
    bare = design.without_rows()
    quoting = len(design.warnings) - len(bare.warnings)
    observed = _without_responses(model.observed, quoting)
    return Fitted(
        Model(model.specification, bare, observed), replace(fit.estimation, estimate=estimate)
    )


def _without_responses(observed: Observed, warnings: int) -> Observed:
    """`warnings` counts those of the design that are left out."""
    note = "This fit was saved without its rows."
    if count := warnings + len(observed.warnings) + len(observed.notes):
        note += f" So it lacks {plural(count, 'remark')} on the data, which could quote them."
    rounding = observed.rounding and replace(observed.rounding, grid=None, note=_ROUNDED)
    return withheld(replace(observed, notes=(note,), warnings=(), rounding=rounding))
