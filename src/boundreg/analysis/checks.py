"""The address that the manual gives for the values behind `Fit.check`."""

from boundreg.analysis.checking.checks import replicate_statistics

__all__ = ["replicate_statistics"]
