"""Small example tables. README.md in this folder credits their sources."""

from pathlib import Path

import pandas as pd

from boundreg.errors import one_of

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    """The names of the example tables."""
    return sorted(file.stem for file in _FOLDER.glob("*.csv"))


def path(name: str) -> Path:
    """The CSV file of an example table."""
    return _FOLDER / f"{one_of('data set', name, names())}.csv"


def load(name: str) -> pd.DataFrame:
    """An example table."""
    return pd.read_csv(path(name))
