"""A model's marginal likelihood, and the way between its working vector and the user's units."""

import numpy as np

from boundreg import limits
from boundreg.arrays import Floats
from boundreg.errors import InputError
from boundreg.estimates import PointEstimate
from boundreg.inference.corrected import CorrectedPropagation
from boundreg.inference.effect_system import axis_count, crossed_entries
from boundreg.inference.expanded import laplace_of
from boundreg.inference.marginal import Block, Marginal, in_sequence
from boundreg.inference.quadrature import Quadrature
from boundreg.memory import require_room
from boundreg.model.layout import BlockLayout, Layout, row_objective
from boundreg.model.model import Model
from boundreg.model.points import Points

INTEGRATION_NAMES = {
    "quadrature": "adaptive quadrature",
    "laplace": "the Laplace approximation",
    "propagation": "expectation propagation with quadrature for each grouping",
}
_MOST_QUADRATURE_EFFECTS = 2
# What a fit holds at its peak, for the sparse factor and for the effects at each point.
_NUMBERS_FOR_AN_ENTRY, _COPIES_OF_POINTS = 10, 4


def admits_quadrature(model: Model) -> bool:
    first, *others = blocks = [block for _, block in model.blocks()]
    return (
        all(block.has_groups and block.structure.root is None for block in blocks)
        and all(np.array_equal(block.codes, first.codes) for block in others)  # type: ignore[arg-type]
        and sum(len(block.columns) for block in blocks) <= _MOST_QUADRATURE_EFFECTS
    )


def first_integration(model: Model) -> str:
    """What the user asked for, or the most exact that the design allows."""
    return model.specification.integration or (
        "quadrature" if admits_quadrature(model) else "laplace"
    )


def integration_of(model: Model, estimate: PointEstimate) -> str:
    """Fits saved in format 1 do not say."""
    return estimate.integration or ("quadrature" if model.family.is_mixture else "laplace")


def marginal_likelihood(model: Model, layout: Layout, integration: str | None = None) -> Marginal:
    integration = integration or first_integration(model)
    _require_covered(model, integration)
    blocks = in_sequence([_block(model, layout, b) for b in layout.blocks], layout.coefficients)
    _require_room(blocks)
    objective = row_objective(model, layout.linear)
    if integration == "quadrature":
        return Quadrature(objective, blocks, several_modes=model.family.is_mixture)
    laplace = laplace_of(objective, blocks)
    return laplace if integration == "laplace" else CorrectedPropagation(laplace)


def _require_covered(model: Model, integration: str) -> None:
    covers = (
        f"quadrature covers one grouping factor with at most {_MOST_QUADRATURE_EFFECTS} effects "
        "and no smooth, ar1() or related levels"
    )
    if model.family.is_mixture:
        unreliable = (
            f"The Laplace approximation is unreliable for the mixture {model.family.name!r}"
        )
        if not admits_quadrature(model):
            raise InputError(f"{unreliable}, and {covers}. Use method='bayes'.")
        if integration != "quadrature":
            raise InputError(f"{unreliable}. Leave integration out, or choose a plain family.")
    elif integration == "quadrature" and not admits_quadrature(model):
        raise InputError(f"Leave integration out, or use method='bayes': {covers}.")


def _require_room(blocks: list[Block]) -> None:
    remedy = "Merge groups, drop a term, or fit a part of the data."
    entries, what = crossed_entries(blocks), "links between the levels of crossed groupings"
    limits.enforce(what, entries, limits.CROSSED_FACTOR_ENTRIES, remedy)
    require_room(what, entries, _NUMBERS_FOR_AN_ENTRY, remedy)
    points = 2 * (blocks[-1].parameters.stop + axis_count(blocks))
    require_room("group effects", blocks[-1].effects.stop, _COPIES_OF_POINTS * points, remedy)


def _block(model: Model, layout: Layout, entry: BlockLayout) -> Block:
    owner, codes = layout.linear.names.index(entry.key[0]), np.array(entry.block.codes, np.int64)
    structure, values = entry.block.structure, entry.values[:, : model.rows].copy()
    return Block(owner, entry.shape[0], codes, values, structure.basis(len(values)), structure.root)


def fitted_marginal(
    model: Model, layout: Layout, estimate: PointEstimate
) -> tuple[Marginal, Floats]:
    """The function that a fit maximised, and where."""
    marginal = marginal_likelihood(model, layout, integration_of(model, estimate))
    x = _working_vector(layout, marginal, estimate.points)
    if isinstance(marginal, CorrectedPropagation):
        marginal.add_nodes(x)
    marginal.refine(x)
    return marginal, x


def user_points(layout: Layout, marginal: Marginal, vectors: Floats) -> Points:
    """From columns that hold the parameters and then the standard effects."""
    effects, factors, dependence = {}, {}, {}
    for entry, block in zip(layout.blocks, marginal.blocks, strict=True):
        factor = np.einsum("mp,mij->ijp", vectors[block.parameters], entry.to_user @ block.basis)
        factors[entry.key] = factor
        if entry.dependence:
            dependence[entry.key] = vectors[block.dependence].copy()
        effects[entry.key] = np.einsum(
            "ijp,gjp->gip", factor, block.by_level(vectors[marginal.size :])
        )
    return Points(layout.to_user(vectors), effects, factors, dependence=dependence)


def _working_vector(layout: Layout, marginal: Marginal, points: Points) -> Floats:
    """The inverse of `user_points`, for the first point's coefficients and factors."""
    parts = [layout.from_user({name: c[:, 0] for name, c in points.coefficients.items()})]
    for entry, block in zip(layout.blocks, marginal.blocks, strict=True):
        if entry.dependence:
            parts.append(points.dependence[entry.key][:, 0])
        factor = np.linalg.solve(entry.to_user, points.factors[entry.key][..., 0])
        parts.append(np.tensordot(block.basis, factor, 2) / block.basis.sum(axis=(1, 2)))
    return np.concatenate(parts)
