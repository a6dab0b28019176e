"""Keeps a mixture's likelihood bounded, so that its narrow part cannot collapse onto ties."""

from dataclasses import replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import plural
from boundreg.inference.modes import find_peaks
from boundreg.model.layout import lay_out, row_objective
from boundreg.model.model import Model
from boundreg.model.objective import Density, Objective
from boundreg.model.starts import starting_points
from boundreg.model.ties import find_ties

# The density of logit(y) never exceeds this, which bounds φ at about 6e8 / (μ (1 − μ)).
LARGEST_LOGIT_DENSITY = 1e4
_GUARD_PRIOR = 99


def guard_against_ties(model: Model) -> Model:
    """For a continuous mixture: add each row's density ceiling, and any tighter prior."""
    if model.family.counts or not model.family.is_mixture:
        return model
    observed, shares = model.observed, model.observed.shares
    inside = (shares > 0) & (shares < 1) & (shares == observed.columns["response"])
    safe = np.where(inside, shares, 0.5)
    log_ceiling = np.log(LARGEST_LOGIT_DENSITY) - np.log(safe) - np.log1p(-safe)
    notes, guard = [], {}
    ties = find_ties(shares, observed.frequencies, inside) if inside.any() else None
    if ties is not None:
        log_ceiling[ties.tied] = np.minimum(log_ceiling[ties.tied], -np.log(ties.gap))
        notes.append(
            f"{plural(int(observed.frequencies[ties.tied].sum()), 'row')} have tied responses. To "
            f"keep the fit from collapsing onto them, their density is capped at {1 / ties.gap:.3g}"
            ": one over the smallest gap between responses."
        )
        if ties.heaped.any():
            plain = float(_plain_log_densities(model)[ties.heaped].max())
            if plain < -np.log(ties.gap):
                log_ceiling[ties.heaped] = plain
                notes.append(
                    f"For the {observed.frequencies[ties.heaped].sum():,.0f} heaped on a very common "
                    f"value the cap is {np.exp(plain):.3g}, the most that a fit without the mixture gives them."
                )
        if ties.commonest:
            rare = [c for c in model.family.components if (c.beta_prior or (1, 1))[1] > 1]
            guard = {component.name: float(_GUARD_PRIOR) for component in rare}
            notes += [
                f"One value holds over 10% of the rows, so {name!r} is held down by a Beta(1, {b:g}) "
                f"{'prior, unless you set its prior' if model.specification.method == 'bayes' else 'penalty'}."
                for name, b in guard.items()
            ]
    columns = observed.columns | {"log_ceiling": log_ceiling}
    observed = replace(
        observed, columns=columns, notes=(*observed.notes, *[" ".join(notes)] * bool(notes))
    )
    return replace(model, observed=observed, tie_guard=guard)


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
