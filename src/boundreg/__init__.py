"""Regression for bounded outcomes that stays right under outliers, zeros and overdispersion."""

from importlib import import_module
from typing import Any

from boundreg.errors import ConvergenceError, ConvergenceWarning, FitWarning, InputError

__version__ = "0.1.0"

# Imported on first use, so that `boundreg --help` does not load the numerical stack.
_HOMES = {
    "Fit": "boundreg.result",
    "fit": "boundreg.regression",
    "compare": "boundreg.analysis.comparison.ranking",
    "likelihood_ratio_test": "boundreg.analysis.comparison.ratio_test",
    "fit_many": "boundreg.batch",
    "load": "boundreg.loading",
    "read_table": "boundreg.io.tables",
}
_PRIORS = "Beta Cauchy HierarchicalT InverseGamma Laplace Logistic Normal StudentT Uniform"
_HOMES |= dict.fromkeys(_PRIORS.split(), "boundreg.priors")
_SUBMODULES = ("datasets", "distributions", "plots", "priors")

__all__ = ["ConvergenceError", "ConvergenceWarning", "FitWarning", "InputError"]
__all__ += [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"boundreg.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'boundreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
