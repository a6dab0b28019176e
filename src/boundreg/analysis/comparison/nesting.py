"""Whether one model is a special case of another, on the same data."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from boundreg.arrays import Floats
from boundreg.design import Predictor, RandomBlock
from boundreg.errors import InputError, some
from boundreg.families import Family
from boundreg.fitting.trends import lost_asymptotes
from boundreg.model.model import Model
from boundreg.numerics.evaluate import evaluate_one

# A linear predictor that puts a component at its limit, for every practical purpose.
_LIMIT = 30.0
_WEIGHTS = ("frequencies", "weights")


@dataclass(frozen=True)
class Nesting:
    # The larger model's variances and shares that the smaller one holds at an end of their range.
    on_boundary: int
    # False where, under the smaller model, some parameter of the larger has no effect at all.
    identified: bool


def require_same_data(models: dict[str, Model]) -> None:
    """Log-likelihoods can be compared only where they are of the same events."""
    (first_name, first), *others = models.items()
    for name, model in others:
        if fault := _difference(first, model):
            raise InputError(f"{first_name!r} and {name!r} cannot be compared: {fault}")


def _difference(a: Model, b: Model) -> str | None:
    if (kinds := (a.support.likelihood_words, b.support.likelihood_words))[0] != kinds[1]:
        return (
            f"one gives {kinds[0]}, and the other {kinds[1]}. Give both the same response, and "
            "fit both with trials=, or neither."
        )
    labels = a.design.frame.index, b.design.frame.index
    if not (labels[0].equals(labels[1]) or np.array_equal(a.design.positions, b.design.positions)):
        odd = labels[0].symmetric_difference(labels[1], sort=False)
        detail = f"only one has {some(odd)}" if len(odd) else "in another order"
        return (
            f"they use different rows ({a.rows:,} and {b.rows:,}; {detail}). Drop the rows with "
            "missing values first, and fit both to that table."
        )
    x, y = map(_written, (a, b))
    wide = [ends[1] > ends[0] for ends in (x, y)]
    if not np.array_equal(wide[0], wide[1]):
        return (
            "one gives probabilities of censored responses where the other gives densities of "
            "exact ones. Give both the same response."
        )
    if not all(map(_same, x, y)):
        return (
            "their responses differ. Give both the same rows in the same order, and the same "
            "response, trials, bounds and squeeze."
        )
    if not all(_same(getattr(a.observed, n), getattr(b.observed, n)) for n in _WEIGHTS):
        return "their rows have different weights. Give both the same weights."
    return None


def _written(model: Model) -> list[Floats]:
    """The responses' lower ends, upper ends and tops, whatever the order of any categories."""
    responses = sorted(model.responses, key=lambda own: own.design.response_names)
    ends = np.stack([own.observed.written_ends for own in responses], axis=1)
    return [*ends, np.asarray(model.support.top(model.observed.columns))]


def _same(a: Floats, b: Floats) -> bool:
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=0)


def nesting(small: Model, large: Model) -> Nesting:
    extra = [name for name in large.family.names if name not in small.family.names]
    limits = _limits(small.family, large.family, extra)
    if not limits:
        raise _not_nested(f"{small.family.name!r} is not a limit of {large.family.name!r}")
    if not _same(small.observed.ends(), large.observed.ends()):
        raise _not_nested("one takes a response on a bound as rounded, and the other as a mass")
    variances = 0
    for name, inner in small.design.predictors.items():
        outer = large.design.predictors[name]
        if small.links[name].name != large.links[name].name and not inner.is_constant:
            raise _not_nested(f"the links of {name!r} differ")
        if lacking := _outside(inner, outer):
            raise _not_nested(f"the larger one's {name!r} lacks {some(lacking)}")
        variances += _variances(outer) - _variances(inner)
    constant = all(large.design.predictors[name].is_constant for name in extra)
    constant &= not lost_asymptotes(large, small.design)
    return Nesting(variances + len(extra), identified=constant and len(limits) == 1)


def _not_nested(reason: str) -> InputError:
    return InputError(
        f"The first fit is not nested in the second: {reason}. Give the smaller model first, or "
        "use compare(), which needs no nesting."
    )


def _limits(small: Family, large: Family, extra: list[str]) -> list[tuple[float, ...]]:
    """The extremes of the extra components at which the families' densities agree."""
    if not set(small.names) <= set(large.names):
        return []
    rng = np.random.default_rng(0)
    inputs = {c.name: c.start + rng.uniform(-1, 1, 16) for c in small.components}
    inputs |= small.support.examples(rng, 16)
    wanted, formula = (
        evaluate_one(small.distribution().log_density(), inputs),
        large.distribution().log_density(),
    )

    def agrees(ends: tuple[float, ...]) -> bool:
        found = evaluate_one(formula, inputs | dict(zip(extra, ends, strict=True)))
        return np.allclose(found, wanted, rtol=0, atol=1e-6)

    return list(filter(agrees, product((-_LIMIT, _LIMIT), repeat=len(extra))))


def _variances(predictor: Predictor) -> int:
    return sum(len(block.sd_names) for block in predictor.blocks)


def _outside(inner: Predictor, outer: Predictor) -> list[str]:
    """What one linear predictor has and another cannot reproduce."""
    offsets = [
        np.zeros(p.matrix.shape[1]) if p.offset is None else p.offset for p in (inner, outer)
    ]
    spanned = _spanned(np.vstack([inner.matrix, offsets[0] - offsets[1]]), outer)
    names = [*map(repr, inner.names), "the same offset"]
    lacking = [name for name, found in zip(names, spanned, strict=True) if not found]
    return lacking + [
        f"the term of {block.label!r}" for block in inner.blocks if not _held(block, outer.blocks)
    ]


def _spanned(columns: Floats, outer: Predictor) -> list[bool]:
    basis = outer.matrix
    if outer.intercepts:
        # A large shift must not hide what a column adds.
        columns = np.where(np.ptp(columns, axis=1)[:, None] > 0, columns, 0.0)
        columns = columns - columns.mean(axis=1, keepdims=True)
        basis = basis - basis.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(basis, axis=1)
    basis = basis[lengths > 0] / lengths[lengths > 0, None]
    rest = columns - np.linalg.lstsq(basis.T, columns.T)[0].T @ basis
    return (np.linalg.norm(rest, axis=1) <= 1e-6 * np.linalg.norm(columns, axis=1)).tolist()


def _held(block: RandomBlock, others: tuple[RandomBlock, ...]) -> bool:
    """Whether other blocks on the same groups have all of a block's effects and correlations."""
    alike = [other for other in others if _same_groups(block, other)]
    alike = [other for other in alike if other.structure.includes(block.structure)]
    if not block.has_groups:
        return any(not o.has_groups and _same(o.values, block.values) for o in alike)
    if block.structure.correlated:
        return any(o.structure.correlated and {*block.columns} <= {*o.columns} for o in alike)
    return {*block.columns} <= {column for other in alike for column in other.columns}


def _same_groups(a: RandomBlock, b: RandomBlock) -> bool:
    assert a.codes is not None
    assert b.codes is not None
    return len(a.levels) == len(b.levels) == np.unique(a.codes * len(b.levels) + b.codes).size
