"""A model's terms: which contain which, their coefficients, and the model without some of them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from boundreg.arrays import Floats
from boundreg.design import Predictor, RandomBlock
from boundreg.design.expressions import ColumnExpression
from boundreg.design.terms import term_label
from boundreg.fitting.hypotheses import Hypothesis
from boundreg.model.model import Model
from boundreg.model.points import Points


@dataclass(frozen=True)
class ModelTerm:
    # Without a category: a term of a composition's mean is in the component of each.
    component: str
    label: str
    names: tuple[str, ...]
    parts: tuple[ColumnExpression, ...]
    is_smooth: bool = False

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple({name: None for part in self.parts for name, _ in part.uses})

    def contains(self, other: "ModelTerm") -> bool:
        """As a:b contains a. A smooth is centred, so it neither contains nor is contained."""
        plain = not (self.is_smooth or other.is_smooth)
        return plain and self.component == other.component and set(other.parts) < set(self.parts)

    def columns(self, predictor: Predictor) -> list[int]:
        """Of a factor that stands in for the intercept, all but the first level's."""
        own = (j for j, label in enumerate(predictor.terms) if label == self.label)
        return [j for j in own if j not in predictor.intercepts[:1]]

    def owns(self, block: RandomBlock) -> bool:
        """Whether the block is this smooth's curve, or that of one of its levels."""
        named = block.label == self.label or block.label.startswith(f"{self.label}[")
        return self.is_smooth and not block.has_groups and named

    def size(self, model: Model) -> tuple[int, int]:
        """How many coefficients it has, and how many curves, each with a variance."""
        predictors = [model.design.predictors[name] for name in self.names]
        curves = sum(self.owns(block) for own in predictors for block in own.blocks)
        return sum(len(self.columns(own)) for own in predictors), curves

    def coefficients(self, model: Model, points: Points) -> Floats:
        """What is 0 without the term, apart from a smooth's wiggles: (coefficients, points)."""
        found = []
        for name in self.names:
            predictor, values = model.design.predictors[name], points.coefficients[name].copy()
            values[list(predictor.intercepts[1:])] -= values[list(predictor.intercepts[:1])]
            found.append(values[self.columns(predictor)])
        return np.vstack(found)

    def curve(self, model: Model, points: Points, basis: Model) -> Floats:
        """A smooth in coordinates whose sum of squares is that of its values in the rows used.

        Those are the rows and the axes of `basis`: the model itself, or one of another imputation.
        """
        found = []
        for name in self.names:
            predictor = basis.design.predictors[name]
            own = shared = self._curve_columns(predictor)
            if model is not basis:
                own = self._curve_columns(model.design.encode(basis.design.frame, [name])[name])
            weighted = shared * basis.observed.weights
            sizes, axes = np.linalg.eigh(weighted @ shared.T)
            kept = sizes > 1e-12 * sizes[-1]
            to_axes = (axes[:, kept] / np.sqrt(sizes[kept])).T @ (weighted @ own.T)
            blocks = [k for k, block in enumerate(predictor.blocks) if self.owns(block)]
            line = points.coefficients[name][self.columns(predictor)]
            found.append(to_axes @ np.vstack([line, *(points.effects[name, k][0] for k in blocks)]))
        return np.vstack(found)

    def _curve_columns(self, predictor: Predictor) -> Floats:
        wiggles = (block.values for block in predictor.blocks if self.owns(block))
        return np.vstack([predictor.matrix[self.columns(predictor)], *wiggles])


def terms_of(model: Model) -> list[ModelTerm]:
    """Every term but the intercepts, component by component. Random effects are not among them."""
    return list(_terms(model))


def _terms(model: Model) -> Iterator[ModelTerm]:
    components = model.family.components
    for role in dict.fromkeys(component.role for component in components):
        names = tuple(component.name for component in components if component.role == role)
        for term in filter(None, model.design.sides[names[0]].fixed):
            yield ModelTerm(role, term_label(term), names, term)
        for label, smooth in model.design.smooths_of(names[0]).items():
            parts = (*smooth.variables, *filter(None, [smooth.by]))
            yield ModelTerm(role, label, names, parts, is_smooth=True)


def without(model: Model, terms: Collection[ModelTerm]) -> Model:
    """On the same rows and columns. It keeps a constant that it had."""
    design = model.design
    for term in terms:
        for name in term.names:
            predictor = design.predictors[name]
            columns = term.columns(predictor)
            if set(columns) & set(predictor.intercepts):
                predictor = _with_intercept(predictor)
            blocks = tuple(block for block in predictor.blocks if not term.owns(block))
            predictors = design.predictors | {name: replace(predictor, blocks=blocks)}
            null = Hypothesis(name, tuple(columns))
            design = null.imposed_on(replace(design, predictors=predictors))
    return replace(model, design=design)


def _with_intercept(predictor: Predictor) -> Predictor:
    """The same span, with a constant in place of the first level of the factor that stood in."""
    first, matrix = predictor.intercepts[0], predictor.matrix.copy()
    matrix[first] = 1
    names, terms = (
        (*own[:first], "Intercept", *own[first + 1 :]) for own in (predictor.names, predictor.terms)
    )
    return replace(predictor, names=names, terms=terms, matrix=matrix, intercepts=(first,))
