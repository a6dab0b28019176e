"""One component's right-hand side, learnt from the training rows and then applied to any rows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from boundreg import memory
from boundreg.arrays import Flags, Floats, Ints
from boundreg.design.aliasing import Aliasing, explain, find_aliasing
from boundreg.design.columns import Values
from boundreg.design.controls import learn_controls, limits_of
from boundreg.design.evaluation import evaluate_numbers
from boundreg.design.factors import Factor
from boundreg.design.fixed import Evaluated, FixedTerms, evaluate_terms, learn_fixed
from boundreg.design.matrices import Predictor, RandomBlock
from boundreg.design.relationships import Relationships
from boundreg.design.rows import Rows, refuse_infinities
from boundreg.design.smooths import SmoothTerm, learn_smooth
from boundreg.design.structures.base import Structure
from boundreg.design.structures.registry import learn_structure
from boundreg.design.terms import RandomTerm, RightSide, term_label
from boundreg.errors import InputError
from boundreg.records import saved_as

# A random term's structure, with any levels that new rows bring, and each row's level.
_Located = tuple[Structure, Ints | None]


@saved_as("random term")
@dataclass(frozen=True)
class _RandomEffect:
    term: RandomTerm
    effects: FixedTerms
    structure: Structure

    def encode(self, rows: Rows, structure: Structure, codes: Ints | None) -> RandomBlock:
        names = self.effects.names
        values = np.empty((len(names), len(rows)))
        self.effects.fill(values, evaluate_terms(self.term.terms, rows), rows)
        return RandomBlock(structure.label, structure, names, structure.levels, values, codes)


@saved_as("encoder")
@dataclass(frozen=True)
class Encoder:
    side: RightSide
    fixed: FixedTerms
    smooths: tuple[SmoothTerm, ...]
    random: tuple[_RandomEffect, ...]
    aliasing: Aliasing | None = None
    warnings: tuple[str, ...] = ()
    takes_controls: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.fixed.names, *(name for smooth in self.smooths for name in smooth.names))

    def factors(self) -> Iterator[Factor]:
        yield from self.fixed.factors.values()
        yield from (smooth.factor for smooth in self.smooths if smooth.factor)
        for random in self.random:
            yield from random.effects.factors.values()

    def encode(self, rows: Rows, missing: Flags | None, groups: Mapping[str, Values]) -> Predictor:
        """The predictor of new rows, with NaN in the `missing` ones."""
        located = [random.structure.locate(groups) for random in self.random]
        positions = None if missing is None else np.flatnonzero(~missing)
        complete = rows if positions is None else rows.take(positions)
        refuse_infinities(complete)
        memory.require_design(len(rows), len(self.names), copies=2)
        predictor = self.assemble(complete, evaluate_terms(self.side.fixed, complete), located)
        if self.aliasing is not None:
            predictor = self.aliasing.reduce(predictor)
        return predictor if positions is None else _with_gaps(predictor, positions, len(rows))

    def assemble(self, rows: Rows, values: Evaluated, located: list[_Located]) -> Predictor:
        names = self.names
        rows.allow_columns(len(names))
        matrix = self.fixed.matrix(values, rows, spare=len(names) - len(self.fixed.names))
        terms = list(self.fixed.terms)
        blocks = [term.encode(rows, *own) for term, own in zip(self.random, located, strict=True)]
        for smooth in self.smooths:
            columns, curves = smooth.encode(rows)
            for column in columns:
                matrix[len(terms)] = column
                terms.append(smooth.label)
            blocks += curves
        fixed, offset = self.fixed, self._offset(rows)
        held = Predictor(
            names, matrix, tuple(terms), fixed.intercepts, offset, tuple(blocks), fixed.indicators
        )
        return replace(held, limits=limits_of(fixed, values, rows)) if self.takes_controls else held

    def _offset(self, rows: Rows) -> Floats | None:
        amounts = [evaluate_numbers(offset, rows) for offset in self.side.offsets]
        return np.sum(amounts, axis=0) if amounts else None


def learn_component(
    name: str, side: RightSide, rows: Rows, related: Mapping[str, Relationships]
) -> tuple[Encoder, Predictor]:
    if takes_controls := name == "mean":
        learn_controls(side.fixed, rows)
    values = evaluate_terms(side.fixed, rows)
    fixed = learn_fixed(side.fixed, values, rows)
    spanned = {frozenset(term) for term in side.fixed}
    # A smooth without `by` goes first, to have the first claim on the straight line.
    in_order = sorted(side.smooths, key=lambda smooth: smooth.by is not None)
    smooths = tuple(learn_smooth(smooth, spanned, rows) for smooth in in_order)
    random: list[_RandomEffect] = []
    located: list[_Located] = []
    for term in side.random:
        effects = learn_fixed(term.terms, evaluate_terms(term.terms, rows), rows)
        correlated = term.correlated and len(effects.names) > 1
        for columns in term.groupings:
            located.append(
                learn_structure(term.call, columns, rows, related, correlated=correlated)
            )
            random.append(_RandomEffect(term, effects, located[-1][0]))
    component = Encoder(side, fixed, smooths, tuple(random), takes_controls=takes_controls)
    _refuse_repeats(component)
    # A fit also holds the design scaled, weighted and factorised.
    memory.require_design(len(rows), len(component.names), copies=5)
    whole = component.assemble(rows, values, located)
    interactions = {term_label(term) for term in side.fixed if len(term) > 1}
    aliasing = find_aliasing(whole, interactions) if interactions else None
    if aliasing is None:
        return component, whole
    cause = explain(aliasing, whole, side.fixed, fixed, values, rows)
    warning = f"In the formula of the {name}, {cause}"
    return replace(component, aliasing=aliasing, warnings=(warning,)), aliasing.reduce(whole)


def _refuse_repeats(component: Encoder) -> None:
    parts = [f"a column named {name!r}" for name in component.names]
    parts += [f"the smooth {smooth.label}" for smooth in component.smooths]
    parts += [
        f"the term {random.structure.label}"
        if random.term.call
        else f"the random effect ({name} | {':'.join(sorted(random.structure.grouping.columns))})"
        for random in component.random
        for name in random.effects.names
    ]
    for part, count in Counter(parts).items():
        if count > 1:
            hint = " (x | g) has an intercept, and (0 + x | g) has none." * ("effect (" in part)
            raise InputError(f"The formula has {part} {count} times. Remove or rename one.{hint}")


def _with_gaps(predictor: Predictor, positions: Ints, size: int) -> Predictor:
    """Spread a predictor over `size` rows, with NaN in those that are not at `positions`."""

    def spread(values: Floats) -> Floats:
        result = np.full((*values.shape[:-1], size), np.nan)
        result[..., positions] = values
        return result

    def spread_block(block: RandomBlock) -> RandomBlock:
        # Groups are coded for every row from the start.
        codes = block.codes if block.has_groups else np.zeros(size, np.int64)
        return replace(block, values=spread(block.values), codes=codes)

    blocks = tuple(map(spread_block, predictor.blocks))
    offset = None if predictor.offset is None else spread(predictor.offset)
    matrix, limits = spread(predictor.matrix), {n: spread(c) for n, c in predictor.limits.items()}
    return replace(predictor, matrix=matrix, offset=offset, blocks=blocks, limits=limits)
