"""The package's errors and warnings, and the phrases that their messages share."""

import difflib
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import currentframe
from itertools import islice
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """The user's data or arguments cannot be used. The message names the cause and the remedy."""


class ConvergenceError(InputError):
    """No trustworthy estimate was found for this model on these data."""


class FitWarning(UserWarning):
    """Something about the data or the fit that changes how the result should be read."""


class ConvergenceWarning(FitWarning):
    """Sampling stopped before its draws could be trusted."""


_SAID: ContextVar[set[str] | None] = ContextVar("said", default=None)


@contextmanager
def once_each() -> Iterator[None]:
    """Within it, a warning that was given is not given again."""
    token = _SAID.set(set())
    try:
        yield
    finally:
        _SAID.reset(token)


def warn(message: str, category: type[Warning] = FitWarning) -> None:
    """Warn at the first line outside this package, which is the user's own."""
    if (said := _SAID.get()) is not None:
        if message in said:
            return
        said.add(message)
    frame, level = currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("boundreg."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def plural(count: int, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Iterable[Any], most: int = 5) -> str:
    """The first few items, for a message: '3, 8, 9, 12, 20, ...'."""
    first = [str(item) for item in islice(items, most + 1)]
    return ", ".join(first[:most] + ["..."] * (len(first) > most))


def unknown(what: str, name: object, valid: Collection[str]) -> InputError:
    """The error for a name that is not among the valid ones, with the closest of them."""
    by_lower_case = {option.lower(): option for option in valid}
    close = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    guess = f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
    return InputError(f"Unknown {what} {name!r}.{guess} Choose from: {some(valid, 40)}.")


def one_of(what: str, name: object, valid: Collection[str]) -> str:
    """Return `name` if it is valid."""
    if not isinstance(name, str) or name not in valid:
        raise unknown(what, name, valid)
    return name


def whole_number(what: str, value: Any, least: int, most: int | None = None) -> int:
    """Return `value` if it is an integer in range."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):
        span = f"of {least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise InputError(f"{what} must be a whole number {span}, not {value!r}.")
    return int(value)


def fraction(what: str, value: Any) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{what} must be a number between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)
