"""Gathers the chunks' results into the tidy frame, with one copy of each column at a time."""

import threading
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from boundreg.batch import statuses
from boundreg.batch.results import Results
from boundreg.batch.significance import q_values
from boundreg.model.points import Label


class ResultColumns:
    def __init__(self, labels: Sequence[Label], names: pd.Index) -> None:
        self._labels, self._names = labels, names
        self._results = Results.blank(len(names), len(labels))
        self._lock = threading.Lock()

    def add(self, first: int, results: Results) -> None:
        with self._lock:
            self._results.put(slice(first, first + len(results.failed)), results)

    def warnings(self) -> Iterator[str]:
        results = self._results
        if results.failed.all():
            reason = list(results.texts)[np.bincount(results.status[:, 0]).argmax()]
            yield f"No feature could be fitted. The commonest status is: {reason}."
        for status, fault in (
            (statuses.UNCONVERGED, "Sampling has not converged"),
            (statuses.SUBGROUP, "The rows set aside as outliers may be a real subgroup"),
        ):
            if (code := results.texts.get(status)) is not None:
                count = (results.status == code).any(axis=1).sum()
                yield f"{fault} for {count:,} of the features: see their status."

    def frame(self) -> pd.DataFrame:
        """Call it once: it gives up the arrays."""
        results = self._results
        del self._results
        failed, lines = results.failed, len(self._labels)
        kept = np.ones(results.status.shape, bool)
        kept[failed, 1:] = False
        columns = {"feature": self._features(np.where(failed, 1, lines))}
        for name, parts in zip(("component", "term"), zip(*self._labels, strict=True), strict=True):
            one = pd.Categorical(parts, list(dict.fromkeys(parts)))
            codes = np.where(failed[:, None], -1, one.codes)
            columns[name] = pd.Categorical.from_codes(codes[kept], dtype=one.dtype)
        status = _categorical(results.status[kept], list(results.texts))
        numbers = {"estimate": results.estimate, "se": results.se, "p_value": results.p_value}
        del results
        numbers["q_value"] = np.empty(kept.shape)
        for j in range(lines):
            numbers["q_value"][:, j] = q_values(numbers["p_value"][:, j])
        for name in list(numbers):
            columns[name] = numbers.pop(name)[kept] if failed.any() else numbers.pop(name).ravel()
        return pd.DataFrame(columns | {"status": status}, copy=False)

    def _features(self, repeats: np.ndarray) -> np.ndarray | pd.Categorical:
        names = self._names
        if isinstance(names, pd.RangeIndex):
            return np.repeat(names.to_numpy(), repeats)
        codes = np.repeat(np.arange(len(names), dtype=np.int32), repeats)
        return pd.Categorical.from_codes(codes, pd.Index(np.asarray(names), tupleize_cols=False))


def _categorical(codes: np.ndarray, texts: list[str]) -> pd.Categorical:
    """With the texts that occur, in an order that does not depend on which chunk ended first."""
    occurs = np.zeros(len(texts), bool)
    occurs[codes] = True
    used = sorted(text for text, is_used in zip(texts, occurs, strict=True) if is_used)
    places = pd.Categorical(pd.Index(texts).where(occurs), used)
    return pd.Categorical.from_codes(places.codes[codes], dtype=places.dtype)
