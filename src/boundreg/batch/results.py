"""The results of some features, before they join the table."""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Flags, Floats, Ints
from boundreg.batch import statuses


@dataclass(frozen=True)
class Results:
    """Arrays are features × lines. A status is a position in `texts`."""

    estimate: Floats
    se: Floats
    p_value: Floats
    status: np.ndarray
    failed: Flags
    texts: dict[str, int]

    @staticmethod
    def blank(features: int, lines: int) -> "Results":
        shape = features, lines
        estimate, se, p_value = (np.full(shape, np.nan) for _ in range(3))
        status, failed = np.zeros(shape, np.int32), np.zeros(features, bool)
        return Results(estimate, se, p_value, status, failed, {statuses.OK: 0})

    def mark(self, where: Flags | Ints | slice, text: str) -> None:
        if self.status[where].size:
            self.status[where] = self._code(text)

    def fail(self, features: Flags | slice, reason: str) -> None:
        self.mark(features, reason)
        self.failed[features] = True

    def put(self, features: Ints | slice, part: "Results") -> None:
        self.estimate[features], self.se[features] = part.estimate, part.se
        self.p_value[features], self.failed[features] = part.p_value, part.failed
        self.status[features] = np.array([*map(self._code, part.texts)])[part.status]

    def _code(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))
