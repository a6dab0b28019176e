"""Dates and times that have become text."""

import re
import warnings
from collections.abc import Sequence

import pandas as pd

_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"(1[6-9]|2[01])\d\d"
_MONTH_NAME = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_ORDINAL = rf"{_DAY}(st|nd|rd|th|\.)?"
_DATES = (
    rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    # Short years need slashes or padding, as 10-10-10 is a fertiliser and 1.2.10 a section.
    rf"{_DAY}/{_DAY}/\d\d|[0-3]\d\.[01]\d\.\d\d",
    rf"{_ORDINAL}[-/ ]?{_MONTH_NAME}[-/, ]*({_YEAR}|\d\d)",
    rf"{_MONTH_NAME} {_ORDINAL},? {_YEAR}",
    rf"{_YEAR}-(0[1-9]|1[0-2])|{_MONTH_NAME}[- ]{_YEAR}",
)
_CLOCK = r"([01]?\d|2[0-3]):[0-5]\d"
_SECONDS = r":[0-5]\d([.,]\d+)?"
_ZONE = r"( ?[ap]m)?( ?([a-z]{1,4}|[-+]\d\d(:?\d\d)?))?"
_DATE_OR_TIME = re.compile(
    rf"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_DATES)})"
    rf"((T|,? +){_CLOCK}({_SECONDS})?{_ZONE})?"
    # A time alone needs its seconds, as 1:10 is a dilution.
    rf"|{_CLOCK}{_SECONDS}{_ZONE}|-?\d+ days?,? \+?{_CLOCK}{_SECONDS}",
    re.IGNORECASE | re.ASCII,
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d\d.*)")


def looks_like_date(text: str) -> bool:
    return _DATE_OR_TIME.fullmatch(text.strip()) is not None


def moments(texts: Sequence[str]) -> dict[str, pd.Timestamp]:
    """The time that each date among `texts` names. 01/02/2024 has one only if others settle it."""
    dates = {text: _DAY_AND_MONTH.fullmatch(text) for text in texts if looks_like_date(text)}
    day_first, month_first = (any(int(m[i]) > 12 for m in dates.values() if m) for i in (1, 2))
    found = {}
    for text, parts in dates.items():
        spelt = text
        if parts:
            month, day = (parts[2], parts[1]) if day_first else (parts[1], parts[2])
            if day_first == month_first and int(month) != int(day):
                continue
            spelt = f"{month}/{day}/{parts[3]}"
        try:
            with warnings.catch_warnings(action="error"):  # of a zone that it would ignore
                found[text] = pd.Timestamp(spelt)
        except (ValueError, OverflowError, Warning):
            continue
    return found
