"""What a test of no trend takes away from a curve with a floor or a ceiling."""

from boundreg.design import Design, Predictor
from boundreg.families.asymptotes import asymptotes_of
from boundreg.model.model import Model


def lost_asymptotes(model: Model, reduced: Design) -> int:
    """A mean without a slope could lie anywhere between them, so they go with the last slope.

    Counting them among a likelihood ratio's degrees of freedom keeps its test near its level.
    """
    if not (names := asymptotes_of(model.family)):
        return 0
    before, after = (_has_slope(design.predictors["mean"]) for design in (model.design, reduced))
    return len(names) if before and not after else 0


def _has_slope(mean: Predictor) -> bool:
    smooth = any(not block.has_groups for block in mean.blocks)
    return smooth or bool({*mean.names} - {"Intercept", *mean.indicators})
