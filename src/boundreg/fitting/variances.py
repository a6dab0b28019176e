"""Names the random-effect terms whose variances cannot be estimated, or lie on a boundary."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import Any

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.errors import ConvergenceError, InputError, some
from boundreg.estimates import PointEstimate
from boundreg.model.layout import BlockLayout, Layout
from boundreg.model.model import Model
from boundreg.model.points import parameter_name
from boundreg.numerics.evaluate import evaluate_one

# A share of a squared length that only rounding leaves.
_NOTHING = 1e-9


@dataclass(frozen=True)
class Unidentified:
    message: str
    # Whether the coefficients scale with the variance, so that a prior on it would decide them.
    decides_coefficients: bool = False


@dataclass(frozen=True, eq=False)
class _Term:
    entry: BlockLayout
    codes: Ints
    values: Floats

    @property
    def name(self) -> str:
        block, component = self.entry.block, self.entry.key[0]
        term = block.structure.written(block.label, block.columns)
        return term if component == "mean" else f"{term} in the {component}"

    @property
    def patterns(self) -> Floats:
        """For each variance or covariance, where it sits in the effects' covariance matrix."""
        unit = np.eye(len(self.values))
        pairs = combinations_with_replacement(range(len(unit)), 2)
        kept = [np.outer(unit[a], unit[b]) for a, b in pairs if a == b or self.entry.correlations]
        return np.array([pattern + pattern.T for pattern in kept])

    @cached_property
    def between_levels(self) -> list[Any]:
        """Each of `patterns` goes with each of these matrices. None stands for the identity."""
        return self.entry.block.structure.level_patterns() or [None]

    @property
    def on_own_rows(self) -> Floats:
        """What each parameter adds to each row's own variance."""
        own = np.einsum("mab,ar,br->mr", self.patterns, self.values, self.values)
        scales = (1 if r is None else r.diagonal()[self.codes] for r in self.between_levels)
        return np.vstack([own * scale for scale in scales])


def unidentified_variances(model: Model, layout: Layout) -> Unidentified | None:
    """Why no amount of data with this design could tell a variance from the other parameters.

    Each variance or covariance adds a known matrix to the covariance of the rows' predictors. They
    can be told apart if those matrices are linearly independent, on the entries that data reveal.
    """
    for name in model.design.predictors:
        terms = [
            _Term(entry, np.asarray(entry.block.codes), entry.values[:, : model.rows])
            for entry in layout.blocks
            if entry.key[0] == name and entry.block.has_groups
        ]
        fixed = layout.linear.design[layout.places[name], : model.rows]
        for term in terms:
            if _is_absorbed(term, fixed):
                return Unidentified(
                    f"The variance of {term.name} cannot be estimated: the fixed terms already "
                    f"give each {term.entry.block.label!r} its own effect. Keep one or the other."
                )
        if terms and (fault := _aliasing(model, layout, name, terms)):
            return fault
    return None


def prior_only_warnings(model: Model, layout: Layout) -> list[str]:
    """A posterior exists all the same, but is refused if the prior would set the coefficients."""
    fault = unidentified_variances(model, layout)
    if fault and fault.decides_coefficients:
        raise InputError(fault.message)
    return [f"{fault.message} As it is, the priors alone decide."] if fault else []


def require_bounded_variances(model: Model) -> None:
    """Where no group has both outcomes, the likelihood rises for as long as the variance does."""
    if model.family.categories:
        return
    kept = model.observed.weights > 0
    shares = model.observed.shares[kept]
    if not np.array_equal(np.unique(shares), [0, 1]):
        return
    for block in model.design.predictors["mean"].blocks:
        codes = np.asarray(block.codes)[kept]
        varied = np.intersect1d(codes[shares == 0], codes[shares == 1])
        if "Intercept" in block.columns and block.structure.root is None and not varied.size:
            raise ConvergenceError(
                f"No {block.label!r} has both outcomes, so the estimate of sd(Intercept | "
                f"{block.label}) is infinite. Fit one row for each {block.label!r} without the "
                "term, or use method='bayes'."
            )


def _is_absorbed(term: _Term, fixed: Floats) -> bool:
    """Whether the fixed columns span one of the term's effects, for every level."""
    levels = term.entry.shape[0]
    for values in term.values:
        if 0 < np.count_nonzero(np.bincount(term.codes, values**2)) <= len(fixed):
            sums = np.array([np.bincount(term.codes, values * column, levels) for column in fixed])
            explained = np.vdot(sums, np.linalg.lstsq(fixed @ fixed.T, sums)[0])
            if explained > (1 - _NOTHING) * (values @ values):
                return True
    return False


def _aliasing(model: Model, layout: Layout, name: str, terms: list[_Term]) -> Unidentified | None:
    # A row that stands for several shows the covariance between its copies.
    single = model.observed.frequencies <= 1
    # A row's own variance does not show in a single yes or no, nor in which part the row is from.
    shown = single & (evaluate_one(model.support.sampling, model.observed.columns) < 1)
    role = name.partition("[")[0]
    shown &= role in ("mean", "dispersion")
    own = np.vstack([term.on_own_rows for term in terms])
    whole = _gram(terms)
    between, own = whole - own[:, single] @ own[:, single].T, own[:, shown]
    gram = between + own @ own.T
    if dispersed := role == "mean" and "dispersion" in layout.places and shown.any():
        spread = layout.linear.design[layout.places["dispersion"], : model.rows][:, shown]
        overlap = spread @ own.T
        gram -= overlap.T @ np.linalg.lstsq(spread @ spread.T, overlap)[0]
    lengths = np.sqrt(np.maximum(np.diag(whole), 1e-300))
    sizes, axes = np.linalg.eigh(gram / np.outer(lengths, lengths))
    if sizes[0] > _NOTHING:
        return None
    owners = np.repeat(np.arange(len(terms)), [len(term.on_own_rows) for term in terms])
    involved = [terms[k] for k in np.unique(owners[np.abs(axes[:, 0]) > 1e-3])]
    move = axes[:, 0] / lengths
    if move @ whole @ move < _NOTHING:
        return Unidentified(_repeated(involved))
    cause = "told from the family's dispersion" if dispersed else "estimated from single outcomes"
    return Unidentified(_too_few_rows(involved, cause), decides_coefficients=not dispersed)


def _gram(terms: list[_Term]) -> Floats:
    """Inner products of the matrices that the parameters add to the rows' covariance."""
    parts = {}
    for a, b in combinations_with_replacement(terms, 2):
        levels = b.entry.shape[0]
        keys, cells = np.arange(levels) * (levels + 1), a.codes
        if a is not b:
            keys, cells = np.unique(a.codes * levels + b.codes, return_inverse=True)
        sums = np.array(
            [[np.bincount(cells, u * v, keys.size) for v in b.values] for u in a.values]
        )
        found = []
        for left, right in product(a.between_levels, b.between_levels):
            spread = _between(
                left, sums, right, np.divmod(keys, levels), (a.entry.shape[0], levels)
            )
            products = np.tensordot(sums, spread, (2, 2))
            found.append(np.einsum("mij,nkl,ikjl->mn", a.patterns, b.patterns, products))
        width = len(b.between_levels)
        parts[a, b] = np.block([found[at : at + width] for at in range(0, len(found), width)])
        parts[b, a] = parts[a, b].T
    return np.block([[parts[a, b] for b in terms] for a in terms])


def _between(
    left: Any, sums: Floats, right: Any, cells: tuple[Ints, Ints], shape: tuple[int, int]
) -> Floats:
    """left @ S @ right at the cells, for each sparse S that has its `sums` there."""
    if left is None and right is None:
        return sums
    from scipy import sparse

    found = np.empty_like(sums)
    for place in np.ndindex(sums.shape[:2]):
        matrix = sparse.csr_array((sums[place], cells), shape)
        matrix = matrix if left is None else left @ matrix
        found[place] = (matrix if right is None else matrix @ right)[cells]
    return found


def _repeated(terms: list[_Term]) -> str:
    names = " and ".join(term.name for term in terms)
    if len(terms) > 1:
        return (
            f"The variances of {names} cannot be told apart: they make the same rows alike, as "
            "when each outer group holds one inner group. Keep one of the terms."
        )
    return (
        f"The variances and correlations of {names} cannot all be estimated: its columns do not "
        f"vary enough within each {terms[0].entry.block.label!r}. A slope needs groups that have "
        "more than one of its values. Keep the column as a fixed term only."
    )


def _too_few_rows(terms: list[_Term], cause: str) -> str:
    names, block = " and ".join(term.name for term in terms), terms[-1].entry.block
    return f"The variance of {names} cannot be {cause}: {block.structure.shortage(block.columns)}."


def singular_warnings(model: Model, estimate: PointEstimate) -> Iterator[str]:
    points = estimate.draws
    spreads = dict(points.spreads(model))
    for key, block in model.blocks():
        labels = [(key[0], name) for name in block.sd_names]
        at_zero = [parameter_name(label) for label in labels if spreads[label][0] == 0]
        cause = block.structure.without_variance
        replaced = any(spreads[key[0], name][0] for name in block.structure.alternatives)
        for name in () if replaced else at_zero:
            yield (
                f"{name} is at zero, its boundary, so it has no standard error. {cause}, and the "
                "fit is that without the term; method='bayes' gives an interval."
            )
        for j, name in enumerate([] if at_zero else block.structure.dependence_names()):
            if np.isnan(estimate.summarise(estimate.points.dependence[key][j, None]).se[0]):
                yield (
                    f"{parameter_name((key[0], name))} is at its boundary, "
                    f"{spreads[key[0], name][0]:.0f}, so it has no standard error. The other "
                    "estimates are those with it fixed there; method='bayes' gives an interval."
                )
        rank = int(points.factors[key][..., 0].any(axis=0).sum())
        if block.structure.correlated and rank < len(labels) - len(at_zero):
            extreme = [
                f"{parameter_name(label)} is at its boundary, {values[0]:.0f}"
                for label, values in spreads.items()
                if label[0] == key[0]
                and label[1].startswith("corr")
                and label[1].endswith(f" | {block.label})")
                and abs(values[0]) > 1 - 1e-9
            ]
            yield (
                f"The effects of {block.label!r} ({some(block.columns)}) have a singular "
                f"covariance, of rank {rank}{': ' if extreme else ''}{some(extreme)}. The data "
                "cannot support all of them: remove a slope, drop the correlations with ||, or use "
                "method='bayes'."
            )
