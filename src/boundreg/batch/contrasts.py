"""Weighted sums of coefficients, which `fit_many` estimates and tests as it does a coefficient."""

import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

from boundreg.design import Design
from boundreg.errors import InputError, one_of, some, unknown
from boundreg.fitting.hypotheses import Hypothesis
from boundreg.model.points import Label


def read_contrasts(design: Design, contrasts: Any) -> Iterator[tuple[Label, Hypothesis]]:
    """From `{name: {coefficient: weight}}`: each row's label, and that its sum is zero."""
    if not isinstance(contrasts, Mapping) or not all(
        isinstance(weights, Mapping) for weights in contrasts.values()
    ):
        raise InputError(
            "contrasts maps each name to weights of coefficients, such as "
            "{'c - b': {'group[T.c]': 1, 'group[T.b]': -1}}."
        )
    for name, weights in contrasts.items():
        if not all(isinstance(w, Real) and math.isfinite(w) for w in weights.values()):
            raise InputError(f"The weights of the contrast {name!r} must be finite numbers.")
        places = {_place(design, key): float(w) for key, w in weights.items() if w}
        if not places:
            raise InputError(f"The contrast {name!r} needs a weight other than 0.")
        component, *others = dict.fromkeys(own for own, _ in places)
        if others:
            raise InputError(
                f"The contrast {name!r} mixes the components {some([component, *others])}, whose "
                "scales differ. Keep to one."
            )
        predictor = design.predictors[component]
        if str(name) in (*predictor.all_names, *predictor.terms):
            raise InputError(f"{name!r} is the name of a term already. Rename the contrast.")
        columns = tuple(column for _, column in places)
        yield (component, str(name)), Hypothesis(component, columns, tuple(places.values()))


def _place(design: Design, key: Any) -> tuple[str, int]:
    """Of a coefficient of the mean, or of a (component, coefficient) pair."""
    component, term = key if isinstance(key, tuple) and len(key) == 2 else ("mean", key)
    predictor = design.predictors[one_of("component", component, design.predictors)]
    if term in predictor.aliased.values():
        raise InputError(f"The data cannot estimate {term!r}. Leave it out of the contrasts.")
    if term not in predictor.names:
        raise unknown(f"coefficient of the {component} in a contrast", term, predictor.names)
    return component, predictor.names.index(term)
