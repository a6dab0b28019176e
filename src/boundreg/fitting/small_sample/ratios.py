"""The likelihood-ratio test that holds in small samples."""

from collections.abc import Mapping

import numpy as np

from boundreg.arrays import Floats
from boundreg.estimates import PointEstimate
from boundreg.fitting.hypotheses import Hypothesis
from boundreg.fitting.small_sample import asymptotes
from boundreg.fitting.small_sample.correction import WorkingModel, is_wanted
from boundreg.fitting.small_sample.rows import WorkingRows
from boundreg.fitting.small_sample.variances import Variances
from boundreg.inference.reference import Reference, of_least_squares, plain_p_value
from boundreg.model.model import Model

# Where the rows are worth less than this share of their number, so much of the ratio stands.
_LEAST_SHARE = 0.5


def reference_of(
    variances: Variances, component: str, contrasts: Floats, rank: Floats | int
) -> Reference | None:
    """For the hypothesis that these contrasts of a component's working coefficients are 0."""
    if component.partition("[")[0] == "mean":
        return variances.joint_reference(contrasts, rank)
    if component != "dispersion" or not variances.typical.any():
        return None
    # The ratio of two dispersions does not depend on how regular the counts are.
    scale, freedom, scatter = variances.reference(variances.typical)
    return Reference(scale / scatter, freedom, np.ones_like(scale))


def at_least_as_sure(
    p_values: Floats,
    ratio: Floats,
    removed: Floats,
    rows: WorkingRows,
    repeats: np.ndarray,
    size: int,
) -> Floats:
    """Counts that are all but certain leave no degrees of freedom, as where every count is at a
    bound. They still tell groups apart, so a cautious test on all the rows stands in."""
    count = repeats.sum(axis=-1)
    few = (rows.worth * repeats).sum(axis=-1) < _LEAST_SHARE * count
    if not few.any():
        return p_values
    plain = of_least_squares(count, size)
    return np.where(
        few, np.fmin(p_values, plain.ratio_test(_LEAST_SHARE * ratio, removed)), p_values
    )


def ratio_test(
    working: WorkingModel, contrasts: Mapping[str, Floats], ratio: float, removed: int
) -> tuple[float, float] | None:
    """The p-value and its denominator's degrees of freedom; None where χ² needs no correction.

    `contrasts` are, by component, those of its working coefficients that the hypothesis sets to 0.
    """
    if (reference := joint_reference(working, contrasts, removed)) is None:
        return None
    model, given = working.model, (np.array(ratio), np.array(float(removed)))
    found = reference.ratio_test(*given)
    if working.estimates_dispersion and model.support.may_be_certain(working.inputs).any():
        size = len(working.design("mean"))
        found = at_least_as_sure(found, *given, working.rows, model.observed.frequencies, size)
    return float(found), float(reference.freedom)


def ratio_test_of(working: WorkingModel, null: Hypothesis, ratio: float, lost: int = 0) -> float:
    """The p-value, corrected unless the user asks otherwise. `lost` parameters go with it."""
    to_user, removed = working.layout.scalings[null.component].to_user, len(null.removed()) + lost
    contrasts = {null.component: null.contrasts(len(to_user)) @ to_user}
    if found := ratio_test(working, contrasts, ratio, removed):
        return found[0]
    return float(plain_p_value(ratio, removed))


def joint_reference(
    working: WorkingModel, contrasts: Mapping[str, Floats], removed: int
) -> Reference | None:
    """Components are averaged by their numbers of contrasts; any others count as χ²."""
    if not is_wanted(working.model) or (variances := working.variances) is None:
        return None
    total = np.zeros(3)
    for name, own in asymptotes.joined(working.model, contrasts).items():
        if len(own) and (part := reference_of(variances, name, own, len(own))):
            total += np.array([part.scale - 1, 1 / part.freedom, part.scatter - 1]) * len(own)
    scale, doubt, scatter = (np.array(value / removed) for value in total)
    return Reference(1 + scale, 1 / doubt, 1 + scatter) if doubt else None


def corrected_ratio_test(
    small: Model, large: Model, estimate: PointEstimate, ratio: float, removed: int
) -> tuple[float, str] | None:
    """The p-value of nested models and its source in words; None where χ² stands.

    `estimate` is the larger model's.
    """
    if not (is_wanted(small) and is_wanted(large)):
        return None
    working = WorkingModel(large, estimate)
    if working.variances is None:
        return None
    if (found := ratio_test(working, lost_contrasts(working, small), ratio, removed)) is None:
        return None
    return found[0], f"F({removed}, {found[1]:,.1f}), corrected for the small sample"


def lost_contrasts(working: WorkingModel, small: Model) -> dict[str, Floats]:
    """By component, the directions of a design that a smaller model's cannot follow."""
    inner, contrasts = WorkingModel(small, working.estimate), {}
    for name in small.family.names:
        outer, kept = working.design(name), inner.design(name)
        within = np.linalg.lstsq(outer.T, kept.T)[0]
        contrasts[name] = np.linalg.svd(within)[0][:, len(kept) :].T
    return contrasts
