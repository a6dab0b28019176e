"""Saved models as the input of a command, and the new rows that go with them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import boundreg as br
from boundreg.cli.arguments import reading_arguments
from boundreg.errors import InputError, one_of, warn

if TYPE_CHECKING:
    import pandas as pd

    from boundreg.result import Fit
    from boundreg.result.pooled import Pooled


def load(path: Path) -> Fit:
    fit = br.load(path)
    for message in fit.estimation.unconverged:
        warn(message, br.ConvergenceWarning)
    return fit


def load_each(paths: Sequence[Path], pool: bool) -> dict[str, Fit | Pooled]:
    """By the files' names, without their folders and endings if that tells them apart."""
    fits = {path: load(path) for path in paths}
    if len(fits) < len(paths):
        raise InputError("A model is given twice. Name each file once.")
    if pool:
        return {"pooled": br.pool(list(fits.values()))}
    is_clear = len({path.stem for path in paths}) == len(paths)
    return {path.stem if is_clear else str(path): fit for path, fit in fits.items()}


def read_rows(
    fit: Fit | Pooled, file: Path, flags: Mapping[str, Any], also: Sequence[str] = ()
) -> pd.DataFrame:
    """Labels are matched and copied as they are written: 007 is not 7. `also` must be there."""
    from boundreg.design.tables import respelt

    used = fit.model.design.frame.dtypes
    labels = [
        name
        for name, dtype in used.items()
        if any(isinstance(level, str) for level in getattr(dtype, "categories", ()))
    ]
    unused = [name for name in also if name not in used]
    data = br.read_table(file, **reading_arguments(flags), text=[*labels, *unused])
    data = respelt(data, [*used.index, *also])
    for name in also:
        one_of("column", name, data.columns.tolist())
    return data
