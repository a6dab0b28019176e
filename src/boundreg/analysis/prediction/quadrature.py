"""Integrates group effects out. In one row, those of a component add up to one normal variable."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from boundreg.analysis.pieces import PIECE
from boundreg.arrays import Floats, Ints
from boundreg.numerics.evaluate import evaluate
from boundreg.numerics.expression import Expression
from boundreg.numerics.threads import slices

# No node is further from the centre than this many SDs.
REACH = 6.5
# Rules come in tiers: tier t serves SDs up to 2^(t/2). Those for small SDs are Gauss-Hermite.
_HERMITE_NODES = {-4: 5, -3: 6, -2: 8, -1: 10, 0: 14}
_LAST_TIER = 12
_NEGLIGIBLE_WEIGHT = 1e-13
# The nodes of a scattered rule for SDs up to 0.7. They double with each tier, so many times.
_SCATTERED_NODES, _DOUBLINGS = 512, 4
# So many points are a posterior's draws. Their own error hides that of an eighth of the nodes.
_MANY_POINTS = 1_000

# From inputs of shape (cases, nodes or 1) and the nodes' weights, to (quantities, cases).
Integrand = Callable[[dict[str, Floats], Floats], Floats]


@dataclass(frozen=True)
class Inputs:
    """What formulas read for some rows at some points. Every array broadcasts to `shape`."""

    shape: tuple[int, int]
    centres: dict[str, Floats]
    # By component: the SD of the group effects that are to be integrated out.
    spreads: dict[str, Floats]

    def adding(self, **columns: Floats) -> "Inputs":
        return replace(self, centres=self.centres | columns)

    def only(self, names: Collection[str]) -> "Inputs":
        parts = self.centres, self.spreads
        return Inputs(self.shape, *({n: v for n, v in p.items() if n in names} for p in parts))

    def map(self, shape: tuple[int, int], change: Callable[[Floats], Floats]) -> "Inputs":
        """`change` gets each array in its full shape."""
        return Inputs(
            shape,
            *(
                {name: change(np.broadcast_to(values, self.shape)) for name, values in part.items()}
                for part in (self.centres, self.spreads)
            ),
        )

    def first_point(self) -> "Inputs":
        return self.map((self.shape[0], 1), lambda values: values[:, :1])


def node_name(component: str) -> str:
    """The input that holds a component's standard normal node."""
    return f"{component} node"


def expected(formulas: Sequence[Expression], inputs: Inputs) -> Floats:
    """Each formula's average over the groups: (formulas, rows, points)."""
    inputs = inputs.only(frozenset().union(*(formula.inputs for formula in formulas)))
    if not inputs.spreads:
        values = evaluate(formulas, {"": np.zeros((1, 1))} | inputs.centres)
        return np.broadcast_to(values, (len(formulas), *inputs.shape))
    return over_nodes(inputs, lambda at, weights: evaluate(formulas, at) @ weights)


def over_nodes(inputs: Inputs, integrand: Integrand, sharpness: Floats | float = 1.0) -> Floats:
    """The integrand's quantities at every row and point: (quantities, rows, points).

    `sharpness` says, for each row, how much faster than a link the integrand turns with the mean's
    predictor. A row's rule depends on that row alone, and is the same at all of its points.
    """
    count, points = inputs.shape
    # In the order of their names, categories get the same nodes however the user lists them.
    inputs = replace(inputs, spreads=dict(sorted(inputs.spreads.items())))
    means = [name.startswith("mean") for name in inputs.spreads]
    tiers = np.zeros((count, len(inputs.spreads)), np.int64)
    for column, sd in enumerate(inputs.spreads.values()):
        large = sd.mean(axis=1) + 2 * sd.std(axis=1)
        tiers[:, column] = _tier(large * (sharpness if means[column] else 1))
    if scattered := sum(means) > 2:
        tiers[:] = tiers.max(axis=1, keepdims=True)
    parts = []
    for tier in np.unique(tiers, axis=0) if inputs.spreads else tiers[:1]:
        rows = np.flatnonzero((tiers == tier).all(axis=1))
        own = tuple(tier.tolist())
        rule = _scattered_rule(own, points >= _MANY_POINTS) if scattered else _product_rule(own)
        parts.append((rows, _integrate(inputs, rows, *rule, integrand)))
    result = np.empty((len(parts[0][1]), count, points))
    for rows, values in parts:
        result[:, rows] = values.reshape(len(values), len(rows), points)
    return result


def _integrate(
    inputs: Inputs, rows: Ints, nodes: Floats, weights: Floats, integrand: Integrand
) -> Floats:
    cases = inputs.map((len(rows) * inputs.shape[1], 1), lambda v: v[rows].reshape(-1, 1))
    found = []
    for part in slices(cases.shape[0], PIECE // len(weights)):
        at = {name: values[part] for name, values in cases.centres.items()}
        for (name, sd), own in zip(cases.spreads.items(), nodes, strict=True):
            at[name], at[node_name(name)] = at[name] + sd[part] * own, own[None]
        found.append(integrand(at, weights))
    return np.concatenate(found, axis=1)


def _tier(sd: Floats) -> Ints:
    tier = np.ceil(2 * np.log2(np.fmax(sd, 1e-9)))
    return np.clip(tier, min(_HERMITE_NODES), _LAST_TIER).astype(np.int64)


def _rule(tier: int) -> tuple[Floats, Floats]:
    if tier in _HERMITE_NODES:
        return np.polynomial.hermite_e.hermegauss(_HERMITE_NODES[tier])
    # Gauss-Hermite needs nodes in proportion to the variance; even spacing, to the SD only.
    step = 0.75 / 2 ** (tier / 2)
    count = math.floor(REACH / step)
    nodes: Floats = step * np.arange(-count, count + 1, dtype=np.float64)
    return nodes, np.exp(-nodes * nodes / 2)


@lru_cache(maxsize=64)
def _product_rule(tiers: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Nodes, (components, nodes), and weights that add up to one."""
    nodes, weights = np.empty((0, 1)), np.ones(1)
    for own_nodes, own_weights in map(_rule, tiers):
        product = np.outer(weights, own_weights / own_weights.sum())
        earlier, own = np.nonzero(product > _NEGLIGIBLE_WEIGHT)
        nodes, weights = np.vstack([nodes[:, earlier], own_nodes[own]]), product[earlier, own]
    return nodes, weights / weights.sum()


@lru_cache(maxsize=64)
def _scattered_rule(tiers: tuple[int, ...], rough: bool) -> tuple[Floats, Floats]:
    """For the categories of a composition, where a product rule would grow exponentially: Sobol
    points and their mirror images, whitened so that they are exact for cubics."""
    from scipy.special import ndtri
    from scipy.stats.qmc import Sobol

    doublings = min(max(max(tiers) + 1, 0), _DOUBLINGS) - 3 * rough
    count = max(_SCATTERED_NODES * 2**doublings, 4 * len(tiers))
    half = ndtri(Sobol(len(tiers), seed=0).random_base2(math.ceil(math.log2(count / 2)))).T
    sizes, axes = np.linalg.eigh(half @ half.T / half.shape[1])
    half = (axes / np.sqrt(sizes)) @ axes.T @ half
    return np.hstack([half, -half]), np.full(2 * half.shape[1], 0.5 / half.shape[1])
