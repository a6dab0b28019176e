"""Tables are paired by position, so whatever labels they carry must not say otherwise."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from boundreg.design.columns import as_number
from boundreg.design.labels import match_labels, near_matches
from boundreg.errors import InputError, some, warn

# Labels stand among a table's first columns, and a table of features may have a million.
_COLUMNS_SEARCHED = 50


class AxisLabels(NamedTuple):
    place: str  # in words
    values: pd.Index


def paired_with(data: pd.DataFrame, what: str, table: pd.DataFrame) -> pd.DataFrame:
    """`table`, whose rows are labelled as those of `data`, less any column that names them."""
    if not table.index.equals(data.index) or table.index.names != data.index.names:
        own = AxisLabels("the index of the data", data.index)
        _refuse_moved(AxisLabels(f"the index of {what}", table.index), own)
        for labels in _index_levels(table, what):
            _find_among(labels, data)
    for position, (name, column) in enumerate(table.iloc[:, :_COLUMNS_SEARCHED].items()):
        labels = AxisLabels(f"the column {name!r} of {what}", pd.Index(column))
        if _are_names(labels.values) and column.nunique() > 2:
            if _find_among(labels, data) or (position == 0 and column.is_unique):
                return table.drop(columns=name)
        elif column.dtype.kind != "f" and _count(column) == len(column):
            _check_serial_numbers(labels, data, leading=position == 0)
    return table


def _check_serial_numbers(labels: AxisLabels, data: pd.DataFrame, *, leading: bool) -> None:
    """They could be counts, unless the data have their name or, for a first column, all of them."""
    name = str(labels.values.name)
    if not (leading or name in data or name in data.index.names):
        return
    namesakes = [place for place in _places(data, name, 0) if place.values.name == name]
    for place in namesakes:
        require_agreement(labels, place)
    if leading and not namesakes:
        for place in _places(data, name, _COLUMNS_SEARCHED):
            if _count(place.values) == len(data):
                _refuse_moved(labels, place)


def require_agreement(labels: AxisLabels, wanted: AxisLabels) -> None:
    """Labels may be unrelated, as 'counts_1' and 'trials_1' are, but may not conflict."""
    if len(labels.values) == len(wanted.values) and not labels.values.equals(wanted.values):
        _refuse_moved(labels, wanted)
        if not (_is_numbering(labels.values) or _is_numbering(wanted.values)):
            _agree_with_one(labels, [wanted])


def _is_numbering(index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _index_levels(table: pd.DataFrame, what: str) -> Iterator[AxisLabels]:
    for level in range(table.index.nlevels):
        if not _is_numbering(values := table.index.get_level_values(level)):
            yield AxisLabels(f"the index of {what}", values)


def _places(data: pd.DataFrame, namesake: Hashable, first_columns: int) -> Iterator[AxisLabels]:
    yield from _index_levels(data, "the data")
    wanted = (np.arange(data.shape[1]) < first_columns) | (data.columns == namesake)
    for name, column in data.loc[:, wanted].items():
        yield AxisLabels(f"the column {name!r} of the data", pd.Index(column))


def _are_names(values: pd.Index) -> bool:
    return values.dtype.kind in "OU" and all(
        isinstance(label, str) and np.isnan(as_number(label)) for label in values
    )


def _find_among(labels: AxisLabels, data: pd.DataFrame) -> bool:
    """Whether the data have these labels, in this order. Refuses them in any other."""
    places = list(_places(data, labels.values.name, _COLUMNS_SEARCHED))
    # A place with more or fewer different values, such as a covariate, labels something else.
    count = labels.values.nunique()
    places = [place for place in places if abs(_count(place.values) - count) <= count // 4]
    if _agree_with_one(labels, places):
        return True
    if _are_names(labels.values) and (named := [p for p in places if _are_names(p.values)]):
        warn(
            f"Rows were paired by position, though {labels.place} ({some(labels.values, 2)}) and "
            f"{named[0].place} ({some(named[0].values, 2)}) label them differently. Label them "
            "alike or, if the order is right, pass an array."
        )
    return False


def _count(values: pd.Index | pd.Series) -> int:
    try:
        return values.nunique()
    except (TypeError, NotImplementedError):  # cells such as lists label nothing
        return 0


def _agree_with_one(labels: AxisLabels, places: list[AxisLabels]) -> bool:
    """False if no place has these labels. If one has most of them, it must have them in order."""
    codes, distinct = pd.factorize(labels.values, use_na_sentinel=False)
    most_shared, conflict = len(distinct) / 2, None
    for place in places:
        own, found = pd.factorize(place.values, use_na_sentinel=False)
        try:
            positions = match_labels(found.tolist(), distinct.tolist(), place.place)
        except InputError:  # numbers that cannot tell these labels apart
            continue
        if (same := positions[own] == codes).all():
            return True
        if (shared := (positions >= 0).sum()) > most_shared:
            most_shared, conflict = shared, _conflict(labels, place, int(np.argmin(same)))
    if conflict is not None:
        raise conflict
    return False


def _refuse_moved(labels: AxisLabels, wanted: AxisLabels) -> None:
    """Even the numbers from 0 label rows, where the other table has them in another order."""
    given, others = (side.values.to_flat_index().astype(object) for side in (labels, wanted))
    if given.isin(others).all() and others.isin(given).all() and (moved := given != others).any():
        raise _conflict(labels, wanted, int(np.argmax(moved)))


def _conflict(labels: AxisLabels, wanted: AxisLabels, position: int) -> InputError:
    given: list[Any] = labels.values.tolist()
    others: list[Any] = wanted.values.tolist()
    found = match_labels(given, list(dict.fromkeys(others)), wanted.place)
    if strangers := [label for label, at in zip(given, found, strict=True) if at < 0]:
        fault = f"The second lacks {some(map(repr, strangers))}.{near_matches(strangers, others)}"
        remedy = "Correct the labels"
    else:
        fault = (
            f"The first has them in another order: {given[position]!r} stands where the second "
            f"has {others[position]!r}."
        )
        remedy = "Put them in the same order, with .loc (--id on the command line),"
    return InputError(
        f"The labels in {labels.place} are not those in {wanted.place}. {fault} {remedy} or, to "
        "pair by position, pass an array."
    )
