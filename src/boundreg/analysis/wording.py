"""The names by which plots, reports and tables refer to a response and an interval."""

from typing import Any

from boundreg.estimates import Posterior
from boundreg.fitting.fitted import Fitted
from boundreg.model.model import Model


def percent(level: float) -> str:
    return f"{100 * level:.4g}%"


def interval_name(*fits: Fitted, level: float = 0.95) -> str:
    kinds = {"credible" if isinstance(fit.estimate, Posterior) else "confidence" for fit in fits}
    return f"{percent(level)} {' or '.join(sorted(kinds))} interval"


def response_name(model: Model, *, as_share: bool = True) -> str:
    names, trials = model.design.response_names, model.design.trials
    return model.support.share_words(names, trials.label if trials and as_share else None)


def shown(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
