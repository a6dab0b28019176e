"""Find labels among known ones, whatever a file or another type has made of them on the way."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from boundreg.arrays import Flags, Ints
from boundreg.design.columns import LONG_INTEGER, TRUTHS, Values, as_number, composed, plain_level
from boundreg.design.dates import moments
from boundreg.errors import InputError, some

_DURATION = re.compile(r"-?\d{1,5} days( \+?\d\d:\d\d:\d\d(\.\d+)?)?", re.ASCII)
# Spaces, invisible characters, and what is left of colour codes, HTML and Markdown.
_STRAY_MARKS = re.compile(r"\x1b\[[\d;]*m|</?[a-z]+>|\*\*|[\s\u00ad\u200b-\u200f\ufeff]")


def match_labels(given: Sequence[Any], known: Sequence[Any], name: str) -> Ints:
    """The position in `known` of each label of the column `name`, or -1.

    A label is the one that is written alike or, failing that, the one with the same value: 3 is
    '003', and '2024-05-01' is that day's midnight. As text on both sides, '3' and '003' differ.
    """
    found = _written_alike(given, known)
    # A number has lost its spelling, so it may be any known text with its value.
    has_text = any(isinstance(label, str) for label in known)
    doubtful = [
        number
        for number, label in enumerate(given)
        if found[number] < 0 or _is_rounded(label) or (has_text and not isinstance(label, str))
    ]
    if not doubtful:
        return found
    values, by_value = _values(given), defaultdict(list)
    for position, value in enumerate(_values(known)):
        by_value[value].append(position)
    for number in doubtful:
        label = given[number]
        same = [p for p in by_value.get(values[number], ()) if _may_be(label, known[p])]
        if len(same) > 1:
            raise InputError(
                f"In {name!r}, {plain_level(label)!r} could be any of the labels "
                f"{some(repr(known[p]) for p in same)}. Give them as text, written as they are "
                f"here; read_table(path, text={name!r}) keeps them so."
            )
        if same:
            found[number] = same[0]
    return found


def match_typed(typed: Sequence[Any], known: Sequence[Any], name: str) -> Ints:
    """The same for labels in a formula, where a number still has its spelling."""
    found = _written_alike(typed, known)
    found[found < 0] = match_labels(list(compress(typed, found < 0)), known, name)
    return found


def _written_alike(given: Sequence[Any], known: Sequence[Any]) -> Ints:
    by_text = {str(plain_level(label)): position for position, label in enumerate(known)}
    return np.array([by_text.get(str(plain_level(label)), -1) for label in given], np.int64)


def is_among(values: Values, options: Iterable[Any], name: str) -> Flags:
    """Which values are one of the labels that a formula lists."""
    if not isinstance(values, pd.Categorical):  # numbers compare exactly, as with ==
        return np.isin(values, [as_number(option) for option in options])
    codes, levels = pd.factorize(values)
    wanted = np.zeros(len(levels), bool)
    for option in options:
        wanted |= match_labels(levels.tolist(), [option], name) >= 0
    return wanted[codes]


def near_matches(unseen: Iterable[Any], known: Iterable[Any]) -> str:
    """A sentence on labels that look like slips for known ones, or nothing."""
    by_look = {_look(label): label for label in known}
    pairs = [
        f"{label!r} be {by_look[_look(label)]!r}" for label in unseen if _look(label) in by_look
    ]
    return f" Should {some(pairs)}?" if pairs else ""


def bare(label: str) -> str:
    """Signs and inner punctuation stay, since 'A+' and 'A-', or '1.5' and '15', do differ."""
    text = _STRAY_MARKS.sub("", unicodedata.normalize("NFKC", label))
    return text.casefold().rstrip(".,;") or label


def _look(label: Any) -> Hashable:
    """What is left without case, accents, punctuation and leading zeros."""
    if not isinstance(value := _value(label), str):
        return value
    parts = re.findall(r"\d+|[^\W\d_]", unicodedata.normalize("NFKD", bare(value)))
    return tuple(part.lstrip("0") for part in parts) or value


def _values(labels: Sequence[Any]) -> list[Hashable]:
    values = [_value(label) for label in labels]
    times = moments([value for value in values if isinstance(value, str)])
    return [times.get(value, value) if isinstance(value, str) else value for value in values]


def _value(label: Any) -> Hashable:
    if isinstance(label, str):
        text = composed(label).strip()
        if _DURATION.fullmatch(text):
            return pd.Timedelta(text)
        if np.isnan(number := as_number(text)):
            return TRUTHS.get(text.lower(), text)
    elif np.isnan(number := as_number(label)):
        return _value(str(label))
    if number.is_integer():
        return number
    with np.errstate(over="ignore"):
        single = np.float32(number)
    # A float32 is the same label whether it was cast or printed.
    return _trimmed(float(str(single)) if _trimmed(single) == _trimmed(number) else number)


def _trimmed(number: Any) -> float:
    """Without the last digits, which spreadsheets and quick parsers do not keep."""
    return float(f"{float(number):.12g}")


def _is_rounded(label: Any) -> bool:
    return isinstance(label, float) and abs(label) >= LONG_INTEGER


def _may_be(label: Any, known: Any) -> bool:
    """Whether two labels whose values are equal as floats are the same."""
    if np.isnan(number := as_number(label)):
        return True
    if isinstance(label, str) and isinstance(known, str):
        return label.strip() == known.strip()
    if abs(number) < LONG_INTEGER or _is_rounded(label):
        return True
    return str(label).strip().lstrip("0") == str(plain_level(known)).strip().lstrip("0")
