"""A file's name must not promise another format than the one written into it."""

import os
from pathlib import PurePath
from typing import NamedTuple

from boundreg.errors import InputError


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]  # the usual one first


HTML = Format("HTML", (".html", ".htm"))
CSV = Format("CSV", (".csv", ".txt"))
SAVED_FIT = Format("a file for boundreg.load", (".boundreg", ".zip"))

# Those by which other programs choose how to open a file. Any other ending is part of a name.
_PROMISING = {
    *(*HTML.suffixes, *CSV.suffixes, *SAVED_FIT.suffixes),
    *(".doc", ".docx", ".odt", ".rtf", ".pdf", ".md", ".rst", ".tex", ".qmd", ".rmd", ".ipynb"),
    *(".ppt", ".pptx", ".odp", ".epub", ".png", ".jpg", ".jpeg", ".svg", ".eps", ".tif", ".tiff"),
    *(".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".tsv", ".tab", ".parquet", ".pq", ".feather"),
    *(".arrow", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".h5", ".hdf5", ".nc", ".npy", ".npz"),
    *(".pkl", ".pickle", ".joblib", ".rds", ".rda", ".rdata", ".dta", ".sav", ".mat", ".sqlite"),
    *(".gz", ".bz2", ".xz", ".zst", ".tar", ".7z"),
}


def refuse_other_formats(path: str | os.PathLike[str], written: Format) -> None:
    suffix = PurePath(path).suffix
    if suffix.lower() in _PROMISING - set(written.suffixes):
        raise InputError(
            f"Cannot write {os.fspath(path)}: it would be {written.name}, not what {suffix} "
            f"stands for. End the name in {written.suffixes[0]}."
        )
