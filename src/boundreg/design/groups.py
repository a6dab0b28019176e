"""Which group each row belongs to, by one column or by a combination of several."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from boundreg import limits
from boundreg.arrays import Ints
from boundreg.design.columns import Values, factorize, plain_level
from boundreg.design.labels import match_labels
from boundreg.records import saved_as

# Two codes are packed into one integer, to look up their combination.
_SHIFT = 32


@saved_as("grouping")
@dataclass(frozen=True)
class Grouping:
    columns: tuple[str, ...]
    levels: tuple[str, ...]
    # For each column, its labels, and the packed combinations of it with the columns before.
    steps: tuple[tuple[list[Any], Ints], ...]

    @property
    def label(self) -> str:
        return ":".join(self.columns)

    def codes(self, columns: Mapping[str, Values]) -> Ints | None:
        if not columns or not all(name in columns for name in self.columns):
            return None
        codes = _all_alike(columns)
        for name, (labels, combinations) in zip(self.columns, self.steps, strict=True):
            own = _column_codes(columns[name], labels, name)
            codes = _look_up((codes << _SHIFT) + own, pd.Index(combinations))
        return codes


ONE_GROUP = Grouping((), ("",), ())


def learn_grouping(names: tuple[str, ...], columns: Mapping[str, Values]) -> tuple[Grouping, Ints]:
    """The groups that occur, and the code of each row's."""
    label = ":".join(names)
    codes = _all_alike(columns)
    levels: list[tuple[str, ...]] = [()]
    steps = []
    for name in names:
        own, found = factorize(columns[name])
        codes, combinations = pd.factorize((codes << _SHIFT) + own, sort=True)
        remedy = "Merge groups, or fit a part of the data."
        limits.enforce(f"groups in {label!r}", len(combinations), limits.GROUP_LEVELS, remedy)
        labels = [str(level) for level in found]
        pairs = (divmod(packed, 1 << _SHIFT) for packed in combinations.tolist())
        levels = [(*levels[outer], labels[inner]) for outer, inner in pairs]
        steps.append((found, combinations))
    return Grouping(names, tuple(map(":".join, levels)), tuple(steps)), codes


def _all_alike(columns: Mapping[str, Values]) -> Ints:
    return np.zeros(len(next(iter(columns.values()))), np.int64)


def _column_codes(values: Values, known: list[Any], name: str) -> Ints:
    given, found = pd.factorize(values, sort=True)
    by_level = match_labels(found.tolist(), known, name)
    unseen = by_level < 0
    # In the order of their text, so that a seed's draws do not depend on the column's type.
    texts = np.array([str(plain_level(level)) for level in found[unseen].tolist()], object)
    by_level[unseen] = len(known) + pd.factorize(texts, sort=True)[0]
    codes = np.append(by_level, -1)[given]
    # Nothing says that two rows without a group share one, so each has its own.
    missing = given < 0
    codes[missing] = len(known) + len(found) + np.arange(missing.sum())
    return codes


def _look_up(keys: np.ndarray, known: pd.Index) -> Ints:
    """Positions in `known`. Other keys are numbered on from its end, in sorted order."""
    codes = known.get_indexer(keys).astype(np.int64, copy=False)
    unseen = codes < 0
    codes[unseen] = len(known) + pd.factorize(keys[unseen], sort=True)[0]
    return codes
