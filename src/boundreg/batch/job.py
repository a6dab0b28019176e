"""What all features share: the checked arguments, the design and the hypotheses to test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from boundreg.batch.contrasts import read_contrasts
from boundreg.batch.groups import has_one_effect
from boundreg.design import Design, build_design
from boundreg.errors import InputError, one_of, unknown
from boundreg.families import Family, find_family
from boundreg.families.asymptotes import asymptotes_of
from boundreg.families.fractional import no_distribution
from boundreg.families.supports import Observed
from boundreg.families.supports.base import refuse
from boundreg.families.supports.counts import trials_faults
from boundreg.fitting.hypotheses import Hypothesis
from boundreg.fitting.likelihood import identified_layout
from boundreg.model.layout import lay_out
from boundreg.model.methods import Method
from boundreg.model.model import Model
from boundreg.model.points import Label
from boundreg.model.posterior import bayesian_model
from boundreg.model.response import responses_of
from boundreg.model.specification import P_VALUES, Specification, specify

TermName = str | tuple[str, str]


class Tested(NamedTuple):
    """A row that every fitted feature has in the result."""

    label: Label
    hypothesis: Hypothesis
    # Tested by fitting again under the hypothesis, rather than from the standard error.
    refitted: bool


@dataclass(frozen=True, eq=False)
class Job:
    specification: Specification
    design: Design
    lines: tuple[Tested, ...]

    @property
    def family(self) -> Family:
        return self.specification.family

    @property
    def labels(self) -> list[Label]:
        return [line.label for line in self.lines]

    @property
    def rows(self) -> int:
        return len(self.design.frame)

    @cached_property
    def refits(self) -> list[Hypothesis]:
        return list(dict.fromkeys(line.hypothesis for line in self.lines if line.refitted))

    @cached_property
    def model(self) -> Model:
        """With a placeholder for the response."""
        placeholders = self.specification.support.placeholders
        columns = {name: np.full(self.rows, value) for name, value in placeholders.items()}
        return Model(self.specification, self.design, Observed(columns, np.ones(self.rows)))

    @cached_property
    def is_compiled(self) -> bool:
        """Whether there is a search for many features at once."""
        model = self.model
        simple = not model.has_blocks or (not self.family.is_mixture and has_one_effect(model))
        exact = self.family.has_distribution and not self.specification.resolution
        simple &= not asymptotes_of(self.family) and not self.design.predictors["mean"].limits
        return simple and exact and self.specification.method is Method.ML


def prepare(
    formula: Any, data: Any, trials: Any, test: Any, contrasts: Any, p_values: Any, **given: Any
) -> Job:
    """Check all that does not depend on the responses."""
    family = find_family(given["family"], has_trials=trials is not None, plain=True)
    if family.for_categories:
        raise InputError(
            f"The family {family.name!r} fits the parts of a composition together, and fit_many "
            "fits each column on its own. Use fit, with 'cbind(a, b, c) ~ ...'. To test each "
            "category against the rest, leave family out, and give counts their totals as trials=."
        )
    column = trials if trials is None or isinstance(trials, str) else "trials"
    related = given.pop("related")
    given |= {"family": family, "method": given["method"] or Method.ML}
    specification = specify(formula, trials=column, **given)
    family, support = specification.family, specification.support
    # What all features share. An input that is left out is 1, as the trials of a yes or no are.
    numbers: dict[str, str | int] = dict.fromkeys(support.inputs if trials is None else (), 1)
    if numbers and len((family.source or family).components) > 1:
        raise InputError(f"The family {family.name!r} is for counts out of n. Give n with trials=.")
    if isinstance(trials, str):
        numbers["trials"] = trials
    one_of("p_values", p_values, P_VALUES)
    sides = specification.formulas(response=False)[1]
    design = build_design(
        data, None, sides, numbers=numbers, skip_zero=tuple(numbers), related=related
    )
    if isinstance(trials, str):
        refuse(trials_faults(responses_of(specification, design), family))
    has_likelihood = specification.method is Method.ML and family.has_distribution
    if not has_likelihood and (test is not None or p_values == "likelihood_ratio"):
        if not family.has_distribution:
            raise no_distribution("a likelihood-ratio test", "Leave out test and p_values.")
        raise InputError(
            f"A likelihood-ratio test needs method='ml', not {specification.method!r}. "
            "Change the method, or leave out test and p_values."
        )
    refit = has_likelihood and p_values != "wald"
    lines = {line.label: line for line in _coefficient_lines(family, design, refit)}
    if not lines:
        raise InputError("The formula has no coefficient to estimate or test. Add a term.")
    if test is not None:
        tests = [_test_line(design, name) for name in (test if isinstance(test, list) else [test])]
        lines |= {line.label: line for line in tests}
    for label, null in () if contrasts is None else read_contrasts(design, contrasts):
        lines[label] = Tested(label, null, refit)
    # What encodes new rows is of no use to a worker.
    design = replace(design, _components={}, _learnt={})
    if specification.method is not Method.BAYES:
        specification = replace(specification, p_values=p_values)
    job = Job(specification, design, tuple(lines.values()))
    if specification.method is Method.BAYES:
        bayesian_model(job.model, lay_out(design, job.model.observed.weights))
    else:
        identified_layout(job.model)
    return job


def _coefficient_lines(family: Family, design: Design, refit: bool) -> Iterator[Tested]:
    for component in family.components:
        name, predictor = component.name, design.predictors[component.name]
        places = {term: j for j, term in enumerate(predictor.names)}
        for term in () if component.kind == "cutpoint" else predictor.all_names:
            # An aliased coefficient has no column, and so is not estimable for any feature.
            null = Hypothesis(name, (places[term],) if term in places else ())
            yield Tested((name, term), null, refit and null.is_worth_a_refit(design))


def _test_line(design: Design, name: Any) -> Tested:
    predictors = design.predictors
    if isinstance(name, str):
        term = name
        component = next((c for c, p in predictors.items() if term in p.terms + p.names), "mean")
    elif isinstance(name, tuple) and len(name) == 2:
        component, term = one_of("component", name[0], predictors), name[1]
    else:
        raise InputError(
            "test must be a term such as 'group', a pair such as ('dispersion', 'group'), or a "
            f"list of those, not {name!r}."
        )
    predictor = predictors[component]
    if any(block.label.startswith(str(term)) for block in predictor.blocks if "(" in str(term)):
        raise InputError(
            f"{term!r} is penalised, so it has no likelihood-ratio test. Use a spline such as bs()."
        )
    pairs = enumerate(zip(predictor.terms, predictor.names, strict=True))
    if not (columns := tuple(j for j, pair in pairs if term in pair)):
        raise unknown(f"term of the {component} to test", term, dict.fromkeys(predictor.terms))
    return Tested((component, term), Hypothesis(component, columns), True)
