"""Where results go, and in which form."""

from __future__ import annotations

import io
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boundreg.errors import InputError
from boundreg.io.csv_output import write_csv
from boundreg.io.suffixes import Format, refuse_other_formats

if TYPE_CHECKING:
    import pandas as pd


def check_outputs(
    outputs: Mapping[str, tuple[Path | None, Format]], inputs: Iterable[Path | None]
) -> None:
    """Before any work: each flag's file can be written, and is no input and no other output."""
    taken = [(path, "an input") for path in inputs if path is not None]
    for flag, (path, written) in outputs.items():
        if path is None:
            continue
        for other, role in taken:
            if _is_same_file(path, other):
                raise InputError(f"{flag} would overwrite {other}, which is {role}. Rename it.")
        folder = os.path.dirname(_resolved(path))
        if os.path.isdir(_resolved(path)):
            raise InputError(f"{flag} needs the name of a file, and {path} is a folder.")
        if not os.path.isdir(folder):
            raise InputError(f"{flag} cannot write {path}: there is no folder {folder}.")
        refuse_other_formats(path, written)
        taken.append((path, f"the file of {flag}"))


def _resolved(path: Path) -> str:
    return os.path.normcase(os.path.realpath(os.path.expanduser(path)))


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        # A terminal may well be both read and written.
        return os.path.samefile(_resolved(first), _resolved(second)) and not first.is_char_device()
    except OSError:
        return _resolved(first) == _resolved(second)


def emit_csv(frame: pd.DataFrame, output: Path | None) -> None:
    if output is None and isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # the same bytes as with --output
    write_csv(frame, output or sys.stdout)


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """A table's rows, with the levels of its index."""
    return frame.reset_index().to_dict("records")


def emit_json(result: Mapping[str, Any]) -> None:
    """Strict JSON, which has null for what is not a finite number."""
    print(json.dumps(_finite(result), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
