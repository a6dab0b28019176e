"""Tables of estimates as cells of text, with as many digits as their uncertainty supports."""

import math
from dataclasses import dataclass
from statistics import median_low

import pandas as pd

from boundreg.analysis.wording import shown

_MISSING = "-"


@dataclass(frozen=True, eq=False)
class Table:
    """`frame` has the columns of `Fit.coefficients()` or of a table of means or effects."""

    title: str
    frame: pd.DataFrame
    # Whether its rows are in the same units, and so read best with the same decimals.
    same_units: bool = False

    def header(self, level: float) -> list[str]:
        ends = {"lower": f"{50 - 50 * level:.4g}%", "upper": f"{50 + 50 * level:.4g}%"}
        names = {"p_value": "p-value", "ess": "ESS", "rhat": "R-hat", "se": "SE", **ends}
        return [names.get(column, column) for column in self.frame.columns]

    def rows(self) -> list[list[str]]:
        """Each row's name, then its cells."""
        rows, records = [], self.frame.to_dict("records")
        digits = [supported_decimals(row) for row in records]
        if self.same_units and digits:
            common = min(max(digits), median_low(digits) + 1)
            digits = [max(own, common) for own in digits]
        for name, row, decimals in zip(self.frame.index, records, digits, strict=True):
            cells = (v if isinstance(v, str) else cell_text(k, v, decimals) for k, v in row.items())
            label = name if isinstance(name, tuple) else (name,)
            rows.append([", ".join(filter(None, map(shown, label))), *cells])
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


def p_in_words(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
