"""A command's tables of results: printed, as JSON, or in a file for a paper."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import boundreg as br
from boundreg.cli.arguments import named_values
from boundreg.cli.output import check_outputs, emit_csv, emit_json, records
from boundreg.cli.saved import load_each
from boundreg.errors import InputError
from boundreg.export.formats import TABLE
from boundreg.io.suffixes import CSV

if TYPE_CHECKING:
    import pandas as pd


def check_table_output(flags: Mapping[str, Any], inputs: Iterable[Path | None]) -> None:
    if (output := flags["output"]) is None:
        return
    if flags["json"]:
        raise InputError("--json prints, and --output writes a table. Give one of them.")
    if output.suffix.lower() not in (*TABLE.suffixes, ".csv"):
        raise InputError(
            f"--output cannot tell a format from the name {output}. End it in one of: "
            f"{', '.join(TABLE.suffixes)}, .csv."
        )
    check_outputs({"--output": (output, CSV if _is_csv(output) else TABLE)}, inputs)


def for_each_model(
    flags: Mapping[str, Any], compute: Callable[[Any], Any], rows: Path | None = None
) -> dict[str, Any]:
    """`compute` takes a fit or a pooled result. It may read the file of `rows`."""
    check_table_output(flags, [*flags["models"], rows])
    fits, results = load_each(flags["models"], flags.get("pool", False)), {}
    for name, fit in fits.items():
        try:
            results[name] = compute(fit)
        except InputError as error:
            raise InputError(f"In {name}: {error}" if len(fits) > 1 else str(error)) from None
    return results


def emit_tables(results: Mapping[str, Any], flags: Mapping[str, Any]) -> None:
    """JSON and CSV get every digit, and the other forms the table of `br.table`."""
    if flags["json"]:
        notes = (note for table in results.values() for note in table.attrs.get("notes", ()))
        emit_json({"rows": records(_stacked(results)), "notes": list(dict.fromkeys(notes))})
    elif wants_every_digit(flags):
        emit_csv(_stacked(results), flags["output"])
    else:
        emit_for_a_paper(results, flags)


def wants_every_digit(flags: Mapping[str, Any]) -> bool:
    return flags["json"] or _is_csv(flags["output"])


def emit_for_a_paper(
    results: Mapping[str, Any], flags: Mapping[str, Any], level: float | None = None
) -> None:
    table = br.table(
        results if len(results) > 1 else next(iter(results.values())),
        title=flags.get("title"),
        labels=named_values("--label", flags.get("labels"), "trt=Treatment"),
        columns=flags.get("columns") or None,
        level=level,
    )
    if flags["output"] is None:
        print(table)
    else:
        table.save(flags["output"])


def _is_csv(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".csv"


def _stacked(results: Mapping[str, Any]) -> pd.DataFrame:
    import pandas as pd

    frames = {
        name: table.rename_axis("score").to_frame("value") if table.ndim == 1 else table
        for name, table in results.items()
    }
    return pd.concat(frames, names=["model"]) if len(frames) > 1 else next(iter(frames.values()))
