"""What a fit is made of, as JSON with arrays in it, and back. Only marked classes are ever made.

A tuple is a JSON array. Anything else that JSON lacks is an object, whose first key says what.
"""

import ast
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from boundreg import priors
from boundreg.design.expressions import NODES, ColumnExpression
from boundreg.io.saved_frame import (
    LABEL_TYPES,
    cell_from_record,
    cell_to_record,
    frame_from_record,
    frame_to_record,
)
from boundreg.records import SAVED_CLASSES


@cache
def keys_of(kind: Any) -> dict[str, str]:
    """A marked class's fields, by their keys in the file."""
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else kind._fields
    return {name.lstrip("_"): name for name in names}


def to_record(whole: Any) -> Any:
    # Each marked object with its record. One that comes again, as the encoder of a composition's
    # categories does, is written once.
    seen: dict[int, tuple[Any, dict[str, Any]]] = {}
    numbers = count()

    def write(value: Any) -> Any:
        if value is None or type(value) in (str, int, bool, np.ndarray):
            return value
        if id(value) in seen:
            return {"same as": seen[id(value)][1].setdefault("shared as", next(numbers))}
        kind: Any = type(value)
        if name := vars(kind).get("__saved_as__"):
            parts = {key: write(getattr(value, own)) for key, own in keys_of(kind).items()}
            seen[id(value)] = value, {"class": name, **parts}
            return seen[id(value)][1]
        match value:
            case tuple() if type(value) is tuple:
                return list(map(write, value))
            case list():
                return {"list": list(map(write, value))}
            case frozenset():
                return {"set": list(map(write, sorted(value, key=str)))}
            case Mapping():
                return {"mapping": list(map(write, value.items()))}
            case pd.DataFrame():
                return {"frame": frame_to_record(value)}
            case priors.Prior():
                return priors.to_record(value)
            case ColumnExpression():
                return {"expression": write(value.tree)}
            case ast.AST():
                names = (name for name in value._fields if name not in ("ctx", "kind"))
                return {"node": type(value).__name__} | {n: write(getattr(value, n)) for n in names}
        if not isinstance(value, LABEL_TYPES):
            raise TypeError(f"{type(value).__name__} cannot be saved: mark it with saved_as.")
        return cell_to_record(value)

    return write(whole)


def from_record(whole: Any) -> Any:
    shared: dict[int, Any] = {}

    def read(record: Any) -> Any:
        if not isinstance(record, dict):
            return tuple(map(read, record)) if isinstance(record, list) else record
        match record:
            case {"same as": number}:
                return shared[number]
            case {"shared as": number, **rest}:
                return shared.setdefault(number, read(rest))
            case {"class": name, **parts}:
                keys = keys_of(kind := SAVED_CLASSES[name])
                return kind(**{keys[key]: read(part) for key, part in parts.items()})
            case {"list": items}:
                return list(read(items))
            case {"set": items}:
                return frozenset(read(items))
            case {"mapping": pairs}:
                return dict(read(pairs))
            case {"frame": frame}:
                return frame_from_record(frame)
            case {"prior": _}:
                return priors.from_record(record)
            case {"expression": tree}:
                return ColumnExpression.of(read(tree))
            case {"node": name, **parts}:
                if not issubclass(kind := getattr(ast, name), NODES):
                    raise ValueError(f"a formula cannot hold {name}")
                return kind(**{key: read(part) for key, part in parts.items()})
        return cell_from_record(record)

    return read(whole)
