"""Keeps a constant ceiling above a constant floor in the coordinates of a sampler.

Their joint prior is the product of the two, where they are in order. A trajectory that ran into
that wall would diverge, so the ceiling's logit is a + softplus(u − a), with a the floor's, and the
sampler moves u. That is u itself wherever the two are well apart.
"""

from collections.abc import Sequence

from boundreg.families.asymptotes import asymptotes_of
from boundreg.model.layout import Layout
from boundreg.model.model import Model
from boundreg.model.prior_density import GIVEN, VALUE, PriorRow
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression, substitute, variable

_ABOVE = GIVEN + f.softplus(VALUE - GIVEN)


def in_order(
    model: Model, layout: Layout, rows: Sequence[PriorRow], warps: dict[str, Expression]
) -> tuple[list[PriorRow], dict[str, Expression]]:
    """The priors' rows and the warps, in those coordinates. Priors that narrow keep their own."""
    names, predictors = asymptotes_of(model.family), model.design.predictors
    if len(names) < 2 or any(name in warps or not predictors[name].is_constant for name in names):
        return list(rows), warps
    floor, ceiling = ({layout.places[name].start: 1.0} for name in names)
    (own,) = (row for row in rows if row.value == ceiling)
    if own.given:
        return list(rows), warps
    density = substitute(own.formula, {"value": _ABOVE}) + f.log_sigmoid(VALUE - GIVEN)
    moved = [PriorRow(density, ceiling, floor) if row is own else row for row in rows]
    return moved, warps | {"ceiling": substitute(_ABOVE, {"given": variable("floor")})}
