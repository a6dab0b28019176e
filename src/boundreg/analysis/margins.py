"""A fit's responses, one at a time: itself, or each category of a composition."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boundreg.analysis.pieces import Estimate
from boundreg.errors import InputError, one_of
from boundreg.fitting.fitted import Fitted


class Margin(Fitted):
    """A category as a single response. Its estimate is the composition's, corrected already."""

    @property
    def estimate(self) -> Estimate:
        return self.estimation.estimate


def responses(fit: Fitted) -> dict[str, Fitted]:
    """By category. A single response has the name ""."""
    model, estimation = fit.model, replace(fit.estimation, estimate=fit.estimate)
    found: dict[str, Fitted] = {
        name: Margin(own, estimation) for name, own in model.margins.items()
    }
    return found or {"": fit}


def chosen_responses(
    fit: Fitted, category: str | Sequence[str] | None, most: int
) -> dict[str, Fitted]:
    """The categories named or, by default, up to `most` with the largest shares, in their order."""
    found = responses(fit)
    if category is None:
        sizes = [-own.model.observed.shares.mean() for own in found.values()]
        kept = np.argsort(sizes, kind="stable")[:most]
        return {name: own for k, (name, own) in enumerate(found.items()) if k in kept}
    if not any(found):
        raise InputError("This fit has no categories. Leave category out.")
    names = [category] if np.ndim(category) == 0 else list(category)
    if not 0 < len(names) <= most:
        span = "one category" if most == 1 else f"1 to {most} categories"
        raise InputError(f"This plot shows {span}, not {len(names)}. Plot some of them at a time.")
    return {name: found[name] for name in (one_of("category", own, found) for own in names)}
