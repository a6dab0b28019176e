"""A fit's summary, plots, report and files."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    from boundreg.plots import Plots
    from boundreg.report.rendering import Summary


@explaining_shortages
class FitPresentation(Fitted):
    def summary(self, level: float = 0.95) -> "Summary":
        """The model, its tables and what to know about them: text, and HTML in a notebook."""
        from boundreg.report.summary import summarise

        return summarise(self, level)

    @property
    def plot(self) -> "Plots":
        """`fit.plot.curve()`, `.residuals()`, `.check()`, ...: each takes and returns axes."""
        from boundreg.plots import Plots

        return Plots(self)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write one self-contained HTML file: findings in plain words, then tables and plots."""
        from boundreg.report.page import write_report

        return write_report(self, path)

    def to_arviz(self, *, log_likelihood: bool = True) -> Any:
        """The draws for ArviZ, which needs the `arviz` extra."""
        from boundreg.io.arviz import to_arviz

        return to_arviz(self, log_likelihood=log_likelihood)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the whole fit, with the rows that it used, to one file for `boundreg.load`."""
        from boundreg.io.saved import save

        return save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies go through the saved form, as families hold functions."""
        from boundreg.io.saved import from_bytes, to_bytes

        return from_bytes, (to_bytes(self),)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
