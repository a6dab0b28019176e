"""What a fit is made of, as JSON with arrays in it, and back. Only marked classes are ever made.

A tuple is a JSON array. Anything else that JSON lacks is an object, whose first key says what.
"""

import ast
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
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


def keys_of(kind: Any) -> dict[str, str]:
    """A marked class's fields, by their keys in the file."""
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else kind._fields
    return {name.lstrip("_"): name for name in names}


def to_record(value: Any) -> Any:
    if name := vars(type(value)).get("__saved_as__"):
        parts = {key: to_record(getattr(value, own)) for key, own in keys_of(type(value)).items()}
        return {"class": name, **parts}
    match value:
        case np.ndarray():
            return value
        case tuple() if type(value) is tuple:
            return [to_record(item) for item in value]
        case list():
            return {"list": [to_record(item) for item in value]}
        case frozenset():
            return {"set": [to_record(item) for item in sorted(value, key=str)]}
        case Mapping():
            return {"mapping": [[to_record(key), to_record(item)] for key, item in value.items()]}
        case pd.DataFrame():
            return {"frame": frame_to_record(value)}
        case priors.Prior():
            return priors.to_record(value)
        case ColumnExpression():
            return {"expression": to_record(value.tree)}
        case ast.AST():
            own = (name for name in value._fields if name not in ("ctx", "kind"))
            return {"node": type(value).__name__} | {n: to_record(getattr(value, n)) for n in own}
    if not isinstance(value, LABEL_TYPES):
        raise TypeError(f"{type(value).__name__} cannot be saved: mark its class with saved_as.")
    return cell_to_record(value)


def from_record(record: Any) -> Any:
    if isinstance(record, list):
        return tuple(map(from_record, record))
    if not isinstance(record, dict):
        return record
    match record:
        case {"class": name, **parts}:
            keys = keys_of(kind := SAVED_CLASSES[name])
            return kind(**{keys[key]: from_record(part) for key, part in parts.items()})
        case {"list": items}:
            return list(from_record(items))
        case {"set": items}:
            return frozenset(from_record(items))
        case {"mapping": pairs}:
            return dict(from_record(pairs))
        case {"frame": frame}:
            return frame_from_record(frame)
        case {"prior": _}:
            return priors.from_record(record)
        case {"expression": tree}:
            return ColumnExpression.of(from_record(tree))
        case {"node": name, **parts}:
            if not issubclass(kind := getattr(ast, name), NODES):
                raise ValueError(f"a formula cannot hold {name}")
            return kind(**{key: from_record(part) for key, part in parts.items()})
    return cell_from_record(record)
