"""The kinds of response. Each owns its validation, its units, its shape and its starts."""

from boundreg.families.supports.base import Fault, Responses, Support
from boundreg.families.supports.counts import Counts
from boundreg.families.supports.interval import ClosedInterval, Interval
from boundreg.families.supports.observed import Observed

__all__ = ["ClosedInterval", "Counts", "Fault", "Interval", "Observed", "Responses", "Support"]
