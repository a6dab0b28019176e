"""Rough facts about how a predictor moves the mean: how far, and whether always one way."""

from dataclasses import replace

import numpy as np

from boundreg.analysis.comparison.model_terms import terms_of
from boundreg.analysis.margins import responses
from boundreg.analysis.prediction.averages import Cohort
from boundreg.analysis.prediction.curves import rough_curve
from boundreg.analysis.prediction.quantities import quantities
from boundreg.analysis.prediction.sweeps import Axis
from boundreg.analysis.streams import generator
from boundreg.arrays import Floats
from boundreg.fitting.fitted import Fitted

_PAIRS, _DRAWS = 1_000, 20


def sizes(fit: Fitted) -> dict[str, float]:
    """The predictors of the mean, the largest first, on a scale that numbers and factors share.

    A size is the root mean square change in a row's mean when the row takes another's value of the
    predictor. It counts curves and interactions, and does not depend on the predictor's units.
    """
    models = [own.model for own in responses(fit).values()]
    means = [quantities(model)["mean"] for model in models]
    whole, draws = Cohort.used(models[0], means[0].reads), fit.estimate.draws.thinned(_DRAWS)
    # The same pairs for any seed, so that the order is a property of the fit.
    chances = whole.weights / whole.weights.sum()
    rows, donors = generator(fit.model, 0, "sizes").choice(len(whole), (2, _PAIRS), p=chances)
    some, others = whole.take(rows), whole.take(donors).frame

    def predicted(cohort: Cohort) -> Floats:
        inputs = cohort.scenario().inputs(draws, ("new", "population"))
        return np.array([mean.at(inputs).mean(axis=1) for mean in means])

    found, before = {}, predicted(some)
    for name, column in others.items():
        frame = some.frame.copy()
        frame[name] = column.array
        # An empty cell has no mean.
        changes = np.nan_to_num(predicted(replace(some, frame=frame)) - before)
        found[str(name)] = float(np.sqrt(np.square(changes).mean()))
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def turns(fit: Fitted, variable: str) -> bool:
    """Whether a single response's curve both rises and falls, so that its slopes cancel."""
    mean = quantities(fit.model)["mean"]
    terms = [term for term in terms_of(fit.model) if variable in term.variables]
    if len(mean.reads) == 1 and {term.label for term in terms} == {variable}:
        # A straight line, through one link.
        return False
    _, values = Axis.of(fit.model, variable, mean.reads).grid()
    sample = Cohort.used(fit.model, mean.reads)
    if len(sample) > _PAIRS:
        sample = sample.take(generator(fit.model, 0, "turns").choice(len(sample), _PAIRS, False))
    steps = np.diff(rough_curve(sample, fit.estimate, variable, values[::3] + values[-1:], mean))
    rise, fall = steps[steps > 0].sum(), -steps[steps < 0].sum()
    return bool(min(rise, fall) > 0.1 * max(rise, fall))
