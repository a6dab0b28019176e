"""The columns of a table of results, under readable headings and with sensible digits."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_float_dtype, is_integer_dtype

from boundreg.export.grid import Cell, Column, Row
from boundreg.export.labels import Wording
from boundreg.report.cells import cell_text, supported_decimals

_HEADINGS = {
    "estimate": "Estimate",
    "se": "SE",
    "lower": "Lower",
    "upper": "Upper",
    "p_value": "p",
    "q_value": "q",
    "ess": "ESS",
    "rhat": "R-hat",
    "df": "df",
    "statistic": "Statistic",
    "letters": "Letters",
    "missing_information": "Missing information",
    "difference": "Difference",
    "difference_se": "SE of difference",
    "parameters": "Parameters",
    "converged": "Converged",
    "refitted_as_rounded": "Refitted as rounded",
    "predicted": "Predicted",
    "observed": "Observed",
    "rows": "Rows",
}
# These are in the estimate's units, and take the digits that its uncertainty supports.
_UNCERTAIN = ("estimate", "se", "lower", "upper", "predicted", "observed")
_ON_DEVIANCE_SCALE = ("value", "se", "difference", "difference_se")


def offered(frame: pd.DataFrame) -> list[str]:
    """Its columns' names, with "interval" in place of the two ends."""
    names = list(frame.columns)
    if "lower" in names and "upper" in names:
        names[names.index("lower")] = "interval"
        names.remove("upper")
    return names


def columns_of(
    frame: pd.DataFrame, rows: Sequence[Row], shown: Sequence[str], wording: Wording
) -> Iterator[Column]:
    decimals = _decimals(frame)

    def column(name: str) -> Column:
        values = frame[name]
        heading = wording.given.get(name) or wording.word(_heading(frame, name))
        if not (is_float_dtype(values) or is_integer_dtype(values)):
            words = {True: "yes", False: "no"}.get if is_bool_dtype(values) else wording.word
            cells = [Cell("" if pd.isna(value) else str(words(value))) for value in values]
            return Column(heading, dict(zip(rows, cells, strict=True)), is_text=True)
        numbers = values.to_numpy(float, na_value=math.nan)
        whole = is_integer_dtype(values)
        cells = [
            _number(name, value, 0 if whole else _own_decimals(frame, name, value, supported))
            for value, supported in zip(numbers, decimals, strict=True)
        ]
        return Column(heading, dict(zip(rows, cells, strict=True)))

    for name in shown:
        if name in frame.columns:
            yield column(name)
        elif name in offered(frame):
            heading = wording.given.get(name) or wording.word(_interval_heading(frame))
            yield _interval(heading, column("lower"), column("upper"))


def number(value: float, decimals: int) -> Cell:
    return _number("", value, decimals)


def _number(name: str, value: float, decimals: int) -> Cell:
    if math.isnan(value):
        return Cell()
    if math.isinf(value):
        return Cell("∞" if value > 0 else "-∞")
    if name in ("p_value", "q_value"):
        text = cell_text("p_value", value, decimals)
        return Cell(text.replace("<", "< ")) if text.startswith("<") else Cell(text, value)
    text = cell_text(name, value, decimals)
    return Cell(text if float(text.replace(",", "")) else text.removeprefix("-"), value)


def _interval(heading: str, lower: Column, upper: Column) -> Column:
    cells = {
        row: Cell(f"{low.text or '?'} to {upper.cells[row].text or '?'}")
        for row, low in lower.cells.items()
        if low.text or upper.cells[row].text
    }
    ends = (Column(f"{heading}, {end.heading.lower()}", end.cells) for end in (lower, upper))
    return Column(heading, cells, ends=tuple(ends))


def _heading(frame: pd.DataFrame, name: str) -> str:
    if name == "value" and "criterion" in frame.attrs:
        return str(frame.attrs["criterion"])
    if name == "estimate":
        return str(frame.attrs.get("estimate", "Estimate"))
    if name == "se" and frame.attrs.get("bayesian"):
        return "SD"
    return _HEADINGS.get(name, str(name))


def _interval_heading(frame: pd.DataFrame) -> str:
    if (level := frame.attrs.get("level")) is None:
        return "Interval"
    kinds: dict[Any, str] = {True: "CrI", False: "CI"}
    return f"{100 * level:.6g}% {kinds.get(frame.attrs.get('bayesian'), 'interval')}"


def _decimals(frame: pd.DataFrame) -> list[int | None]:
    """Each row's. A row may gain one, so that rows of like precision line up."""
    if not {"lower", "upper"} <= set(frame.columns) and not {"estimate", "se"} <= set(
        frame.columns
    ):
        return [None] * len(frame)
    numbers = frame.reindex(columns=["estimate", "se", "lower", "upper"]).astype(float)
    own = [supported_decimals(r) for r in numbers.fillna({"se": math.inf}).to_dict("records")]
    usual = sorted(own)[3 * len(own) // 4]
    return [usual if count == usual - 1 else count for count in own]


def _own_decimals(frame: pd.DataFrame, name: str, value: float, supported: int | None) -> int:
    if name in _UNCERTAIN and supported is not None:
        return supported
    if name in _ON_DEVIANCE_SCALE and "criterion" in frame.attrs:
        return 1
    if name in ("df", "parameters"):
        return 0 if value.is_integer() else 1
    return 2 if name == "statistic" else significant_decimals(value)


def significant_decimals(value: float) -> int:
    """For three significant digits."""
    return max(0, 2 - math.floor(math.log10(abs(value)))) if 0 < abs(value) < math.inf else 0
