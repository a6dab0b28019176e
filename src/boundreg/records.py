"""Marks the classes that a saved model may hold. Loading makes no others."""

from collections.abc import Callable
from typing import TypeVar

Marked = TypeVar("Marked", bound=type)

SAVED_CLASSES: dict[str, type] = {}


def saved_as(name: str) -> Callable[[Marked], Marked]:
    """Let files hold a dataclass or named tuple, under `name` and with its fields as keys.

    Fields hold plain values, arrays, frames, a formula's expressions, other marked classes, and
    tuples, lists, frozen sets and dicts of those: never a function. Their names are part of the
    file format, which a test pins. A new field needs a default, which older files then get.
    """

    def mark(kind: Marked) -> Marked:
        SAVED_CLASSES[name] = kind
        kind.__saved_as__ = name  # type: ignore[attr-defined]
        return kind

    return mark
