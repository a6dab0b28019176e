"""Puts into words why some estimates have no standard error."""

import numpy as np

from boundreg.errors import some
from boundreg.estimates import PointEstimate
from boundreg.families import Component
from boundreg.families.asymptotes import asymptotes_of
from boundreg.model.model import Model

# A logit beyond this has run off to a bound, rather than stopped on level ground.
_FAR = 7.0


def boundary_warnings(model: Model, estimate: PointEstimate) -> tuple[str, ...]:
    if len(estimate.points) == 1 + 2 * estimate.axes:
        return ()
    found = []
    for component in model.family.components:
        values = estimate.points.coefficients[component.name]
        lost = np.isnan(estimate.summarise(values).se)
        names = model.design.predictors[component.name].names
        if lost.any():
            terms = [repr(name) for name, gone in zip(names, lost, strict=True) if gone]
            found.append(_explanation(model, component, some(terms), float(values[0, 0])))
    return tuple(found)


def _explanation(model: Model, component: Component, terms: str, first: float) -> str:
    name, shares = component.name, model.observed.shares
    if name == "mean" and (ends := asymptotes_of(model.family)):
        return (
            f"The data do not fix the curve's steepness or place, so the estimates of {terms} have "
            f"no standard errors: too few doses lie where it climbs or falls, or the response is "
            f"flat, which needs no {' or '.join(ends)}. Profile limits from effective_dose() still "
            "hold, and method='bayes' gives finite estimates."
        )
    if component.role == "mean":
        return (
            f"Separation in the mean: some rows are all at a bound, so the estimates of {terms} "
            "run off to infinity and have no standard errors. A likelihood-ratio test is still "
            "valid, and method='bayes' gives finite estimates."
        )
    if component.bound is not None and not (shares == component.bound).any():
        return (
            f"No response is at its {'upper' if component.bound else 'lower'} bound, so "
            f"{name.replace('_', ' ')!r} is not estimable by maximum likelihood: it is at its "
            "boundary, with no standard error. The other estimates hold. With method='bayes' its "
            "prior keeps it finite."
        )
    if not model.design.predictors[name].is_constant:
        return (
            f"Separation in {name!r}: for some rows it is at its boundary, so the estimates of "
            f"{terms} have no standard errors. Simplify its formula, or use method='bayes'."
        )
    if component.kind == "log_ratio":
        return (
            f"There is no standard error for {name!r}: a part's weight is at its boundary, 0, or "
            "the data cannot tell the parts apart. Choose a simpler family, or use method='bayes'."
        )
    if abs(first) < _FAR:
        return (
            f"{name!r} is not identified: the likelihood is flat along it, so it has no standard "
            "error. The data do not need this part of the family: choose a simpler one."
        )
    if component.kind == "precision" and first < 0:
        return (
            "The dispersion is at its boundary: rho is 0, so it has no standard error. The "
            "data vary no more than the rest of the model allows, and its estimates hold."
        )
    label = "rho" if component.kind == "precision" else repr(name)
    return (
        f"{label} is at its boundary, {int(first > 0)}, so it has no standard error. "
        "The other estimates are those with it fixed there."
    )
