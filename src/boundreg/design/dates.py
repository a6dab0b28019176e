"""Recognise dates and times that have become text. Which day they name is left open."""

import re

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
    rf"|(-?\d+ days?,? \+?)?{_CLOCK}{_SECONDS}{_ZONE}",
    re.IGNORECASE | re.ASCII,
)


def looks_like_date(text: str) -> bool:
    return _DATE_OR_TIME.fullmatch(text.strip()) is not None
