"""Plots of fits and distributions. Each takes `ax=` and returns matplotlib axes.

Those of one fit are methods of `fit.plot`. Those of several fits are the functions here.
"""

from boundreg.plots.densities import distribution
from boundreg.plots.intervals import coefficients
from boundreg.plots.of_fit import Plots
from boundreg.plots.overlays import curves

__all__ = ["Plots", "coefficients", "curves", "distribution"]
