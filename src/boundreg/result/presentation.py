"""A fit's summary, plots and report."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from boundreg.fitting.fitted import Fitted
from boundreg.memory import explaining_shortages

if TYPE_CHECKING:
    from boundreg.plots import Plots
    from boundreg.report.rendering import Summary


@explaining_shortages
class FitPresentation(Fitted):
    def summary(self, level: float = 0.95) -> "Summary":
        """The model, its tables of estimates, and what to know about them, on one page.

        Args:
            level: The intervals' probability.

        Returns:
            An object that prints as text and shows as HTML in a notebook. `words in summary`
            tells whether it says them.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), method="ml")
            >>> summary = fit.summary()
            >>> summary.title
            'Robust beta regression'
            >>> "rows 15, 29" in summary
            True
        """
        from boundreg.report.summary import summarise

        return summarise(self, level)

    @property
    def plot(self) -> "Plots":
        """The plots: `fit.plot.curve()`, `.means()`, `.residuals()`, `.check()` and others.

        Returns:
            An object whose methods each take `ax=` and return matplotlib axes.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), method="ml")
            >>> fit.plot.curve("LBM").get_xlabel()
            'LBM'
        """
        from boundreg.plots import Plots

        return Plots(self)

    def report(self, path: str | PathLike[str]) -> Path:
        """Write findings in plain words, then tables, plots and a methods paragraph, as HTML.

        The file needs no network and no JavaScript. Its plots show the data, so share it as you
        would the data.

        Args:
            path: Where to write. A file that is there is replaced, once the report is whole.

        Returns:
            The path.

        Examples:
            >>> import tempfile
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), method="ml")
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     page = fit.report(f"{folder}/rowers.html").read_text(encoding="utf-8")
            >>> "Does the model fit?" in page
            True
        """
        from boundreg.report.page import write_report

        return write_report(self, path)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
