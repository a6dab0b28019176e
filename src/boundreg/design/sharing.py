"""The categories of a composition share one formula, which is learnt once."""

from typing import Any

from boundreg.design.components import Encoder, learn_component
from boundreg.design.matrices import Predictor
from boundreg.design.relationships import read_related
from boundreg.design.rows import Rows
from boundreg.design.specification import ParsedFormulas
from boundreg.records import saved_as


@saved_as("encoder of the reference category")
class _BlocksOnly(Encoder):
    """The reference has group effects and curves like any category, and no coefficients."""

    def encode(self, *arguments: Any) -> Predictor:
        return _without_columns(super().encode(*arguments))


def learn_components(
    formulas: ParsedFormulas, rows: Rows, related: Any
) -> tuple[dict[str, Encoder], dict[str, Predictor]]:
    """Each component's. Those of one role, such as `mean[b]` and `mean[c]`, are the same."""
    roles = {name: name.partition("[")[0] for name in formulas.sides}
    sides = {role: formulas.sides[name] for name, role in roles.items()}
    matrices = read_related(related, {n for side in sides.values() for n in side.plain_groupings})
    learnt = {role: learn_component(role, side, rows, matrices) for role, side in sides.items()}
    encoders = {name: learnt[role][0] for name, role in roles.items()}
    predictors = {name: learnt[role][1] for name, role in roles.items()}
    for first in formulas.response.parts[:1]:
        if (reference := f"mean[{first.label}]") in roles:
            encoders[reference] = _BlocksOnly(**vars(encoders[reference]))
            predictors[reference] = _without_columns(predictors[reference])
    return encoders, predictors


def _without_columns(predictor: Predictor) -> Predictor:
    return Predictor((), predictor.matrix[:0], (), (), blocks=predictor.blocks)
