"""Keeps a mixture's likelihood bounded, so that its narrow part cannot collapse onto ties."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.inference.modes import find_peaks
from boundreg.model.layout import Layout, lay_out, row_objective
from boundreg.model.model import Model
from boundreg.model.objective import Density, Objective
from boundreg.model.starts import starting_points
from boundreg.model.ties import Ties, find_ties

# The density of logit(y) never exceeds this, which bounds φ μ (1 − μ) at about 6e8.
LARGEST_LOGIT_DENSITY = 1e4
# Heaped rows may get this many times the density that a fit without the mixture gives them.
_HEAP_ALLOWANCE = 1.25
_GUARD_PRIOR = 99.0


def guard_against_ties(model: Model) -> Model:
    """For a continuous mixture: add each row's density ceiling, and any tighter prior."""
    if model.family.counts or not model.family.is_mixture:
        return model
    observed, shares = model.observed, model.observed.shares
    inside = (shares > 0) & (shares < 1) & (shares == observed.columns["response"])
    safe = np.where(inside, shares, 0.5)
    log_ceiling = np.log(LARGEST_LOGIT_DENSITY) - np.log(safe) - np.log1p(-safe)
    notes, guard = observed.notes, {}
    if inside.any() and (ties := find_ties(shares, observed.frequencies, inside)) is not None:
        log_ceiling[ties.tied] = np.minimum(log_ceiling[ties.tied], -np.log(ties.gap))
        heap_cap = np.inf
        if ties.heaped.any():
            heap_cap = _HEAP_ALLOWANCE * np.exp(_plain_log_densities(model)[ties.heaped].max())
            log_ceiling[ties.heaped] = np.fmin(log_ceiling[ties.heaped], np.log(heap_cap))
        if ties.commonest:
            rare = [c for c in model.family.components if (c.beta_prior or (1, 1))[1] > 1]
            # A fixed prior would be swamped in a large sample.
            guard = {component.name: max(_GUARD_PRIOR, ties.commonest) for component in rare}
        notes += (" ".join(_explanation(model, ties, heap_cap, guard)),)
    columns = observed.columns | {"log_ceiling": log_ceiling}
    return replace(model, observed=replace(observed, columns=columns, notes=notes), tie_guard=guard)


def sharpness(model: Model, layout: Layout, x: Floats) -> Floats:
    """Each row's φ μ (1 − μ), which is about one over the variance of logit(y)."""
    law = model.law
    formula = law.values["phi"] * law.mean * (1 - law.mean)
    return row_objective(model, layout.linear, formula).by_row(x, 0)[0]


def ceiling_faults(model: Model, layout: Layout, x: Floats) -> Iterator[str]:
    """Where the ceiling binds on ordinary rows, it sets their spread in the data's place."""
    if "log_ceiling" not in model.observed.columns:
        return
    if np.median(sharpness(model, layout, x)) > 2 * np.pi * LARGEST_LOGIT_DENSITY**2:
        assert model.family.plain is not None
        yield (
            "The formula fits the responses almost exactly: they stray from it by less than 4e-5 "
            f"on the logit scale, which is finer than {model.family.name!r} can resolve. Do not "
            "report the dispersion or the intervals. Check that no predictor is a copy of the "
            f"response and that the bounds are right, or use family={model.family.plain.name!r}."
        )


def _explanation(
    model: Model, ties: Ties, heap_cap: float, guard: dict[str, float]
) -> Iterator[str]:
    frequencies = model.observed.frequencies
    yield (
        f"{frequencies[ties.tied].sum():,.0f} rows have tied responses. To keep the fit from "
        f"collapsing onto them, their density is capped at {1 / ties.gap:.3g}: one over the "
        "smallest gap between responses. Where the cap binds, the fit is a little more spread out "
        "than one without it."
    )
    if heap_cap < 1 / ties.gap:
        yield (
            f"For the {frequencies[ties.heaped].sum():,.0f} heaped on a very common value the cap "
            f"is {heap_cap:.3g}, just over the most that a fit without the mixture gives them."
        )
    bayesian = model.specification.method == "bayes"
    for name, b in guard.items():
        yield (
            f"One value holds over 10% of the rows, so {name!r} is held down by a Beta(1, {b:g}) "
            + ("prior, unless you set another." if bayesian else "penalty.")
        )


def _plain_log_densities(model: Model) -> Floats:
    """Each row's log density between the bounds, under the plain family with the fixed terms."""
    assert model.family.plain is not None
    plain = model.with_family(model.family.plain)
    layout = lay_out(plain.design, plain.observed.weights)
    objective = row_objective(plain, layout.linear)
    density = Density(layout.coefficients, objective.compacted(), Objective.nothing())
    starts = starting_points(plain, layout, resistant=False)
    peaks = find_peaks(density, starts, rough=True)
    if not peaks:
        return np.full(model.rows, np.inf)
    (part,) = plain.law.spread_parts
    between = row_objective(plain, layout.linear, plain.log_density - part.log_weight)
    return between.by_row(peaks[0].x, 0)[0]
