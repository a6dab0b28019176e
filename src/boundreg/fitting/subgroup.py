"""Outliers are few. Many rows set aside may be a real subgroup, and the data cannot say which."""

from collections.abc import Mapping

import numpy as np

from boundreg.arrays import Flags, Floats
from boundreg.errors import InputError
from boundreg.model.model import Model
from boundreg.model.points import Points
from boundreg.model.row_averages import row_averages
from boundreg.numerics.evaluate import evaluate_one
from boundreg.numerics.expression import Expression, total

# With five rows or more: the share set aside that brings a warning, and that stops a default fit.
_LEAST_ROWS, _WARNING_SHARE, _STOPPING_SHARE = 5, 0.05, 0.15
# Rows × draws in a first look, and in a close one.
_GLANCE, _CLOSE_LOOK = 10_000, 200_000
_SET_ASIDE = "are set aside as outliers."


def subgroup_warnings(model: Model, draws: Points, *, chosen: bool) -> tuple[str, ...]:
    """Raises instead if the subgroup is large, unless the user has `chosen` the family."""
    if not model.distribution.has_errors:
        return ()
    frequencies, weights = model.observed.frequencies, model.observed.weights
    rows = frequencies.sum()
    erring = _erring(model)
    glance, close = (draws.thinned(max(n // model.rows, 4)) for n in (_GLANCE, _CLOSE_LOOK))
    if not _may_be_subgroup(frequencies @ (row_averages(model, glance, [erring])[0] > 0.25), rows):
        return ()
    chances, means = row_averages(model, close, [erring, model.distribution.regular_mean])
    if not _may_be_subgroup(set_aside := frequencies @ (chances > 0.5), rows):
        return ()
    (low, high), family = model.bounds, model.family
    regular, overall = (
        low + (high - low) * np.average(shares, weights=weights)
        for shares in (means, model.observed.shares)
    )
    assert family.plain is not None
    plain = family.plain.name
    count = f"{set_aside:,.0f} of {rows:,.0f} rows ({set_aside / rows:.1%})"
    stakes = (
        "So many may be a real subgroup, such as high responders, rather than errors, and effects "
        f"would then be wrong. Without them the mean is {regular:.4g}; with them it is "
        f"{overall:.4g}. To count them in the mean, use family={plain!r}; to model them as a "
        f"second group, family={plain.removesuffix('beta') + 'flexible_beta'!r}"
    )
    if not chosen and set_aside > _STOPPING_SHARE * rows:
        raise InputError(
            f"The default fit would set aside {count} as outliers. {stakes}; and if they are "
            f"errors, say so with family={family.name!r}."
        )
    return (f"{count} {_SET_ASIDE} {stakes}. outliers() lists them.",)


def have_subgroups(model: Model, inputs: Mapping[str, Floats]) -> Flags | bool:
    """Which of many responses, each at one estimate, would bring that warning."""
    if not model.distribution.has_errors:
        return False
    frequencies, set_aside = model.observed.frequencies, evaluate_one(_erring(model), inputs) > 0.5
    return _may_be_subgroup(np.vecdot(frequencies, set_aside), frequencies.sum(axis=-1))


def _erring(model: Model) -> Expression:
    pairs = zip(model.distribution.parts, model.membership, strict=True)
    return total(share for part, share in pairs if part.errors)


def is_subgroup_warning(message: str) -> bool:
    return f"%) {_SET_ASIDE}" in message


def _may_be_subgroup(set_aside: Floats, rows: Floats) -> Flags:
    return (set_aside >= _LEAST_ROWS) & (set_aside > _WARNING_SHARE * rows)
