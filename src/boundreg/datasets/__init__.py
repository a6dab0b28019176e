"""Small example tables. README.md in this folder credits their sources."""

from pathlib import Path

import pandas as pd

from boundreg.errors import one_of

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    """The example tables.

    Returns:
        Their names.

    Examples:
        >>> "rowers" in br.datasets.names()
        True
    """
    return sorted(file.stem for file in _FOLDER.glob("*.csv"))


def path(name: str) -> Path:
    """Where an example table is.

    Args:
        name: One of `names()`.

    Returns:
        Its CSV file.

    Examples:
        >>> br.datasets.path("rowers").name
        'rowers.csv'
    """
    return _FOLDER / f"{one_of('data set', name, names())}.csv"


def load(name: str) -> pd.DataFrame:
    """An example table.

    Args:
        name: One of `names()`.

    Returns:
        A new frame.

    Examples:
        >>> br.datasets.load("rowers").columns.tolist()
        ['sex', 'LBM', 'Bfat']
    """
    return pd.read_csv(path(name))
