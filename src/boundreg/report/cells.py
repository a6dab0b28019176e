"""Tables of estimates as cells of text, with as many digits as their uncertainty supports."""

import math
from dataclasses import dataclass

import pandas as pd

_MISSING = "-"


@dataclass(frozen=True, eq=False)
class Table:
    """`frame` has the columns of `Fit.coefficients()`, and one level of row names."""

    title: str
    frame: pd.DataFrame

    def header(self, level: float) -> list[str]:
        ends = {"lower": f"{50 - 50 * level:.4g}%", "upper": f"{50 + 50 * level:.4g}%"}
        names = {"p_value": "p-value", "ess": "ESS", "rhat": "R-hat", "se": "SE", **ends}
        return [names.get(column, column) for column in self.frame.columns]

    def rows(self) -> list[list[str]]:
        """Each row's name, then its cells."""
        rows = []
        for name, values in zip(self.frame.index, self.frame.to_numpy(), strict=True):
            row = dict(zip(self.frame.columns, values, strict=True))
            decimals = supported_decimals(row)
            rows.append([str(name), *(cell_text(*item, decimals) for item in row.items())])
        return rows


def supported_decimals(row: dict[str, float]) -> int:
    """Enough for two or three digits of the standard error."""
    sizes = (min(row["se"], (row["upper"] - row["lower"]) / 2), abs(row["estimate"]), 1.0)
    size = next(size for size in sizes if 0 < size < math.inf)
    return max(0, 1 - math.floor(math.log10(size / 3)))


def cell_text(column: str, value: float, decimals: int) -> str:
    if math.isnan(value):
        return _MISSING
    if column == "ess":
        return f"{value:,.0f}"
    if column == "rhat":
        return f"{value:.3f}"
    if column == "p_value":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    text = f"{value:.{decimals}f}"
    if decimals > 7 or (abs(value) >= 1e6 and decimals < 2) or len(text) > 16:
        return f"{value:.2e}"
    # The lower end of a wide, skewed interval must not round to nothing.
    return f"{value:.2g}" if decimals == 0 and abs(value) < 10 else text
