"""What a summary or a report leaves out or abridges, and why."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from boundreg.errors import InputError

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Omissions:
    by_reason: dict[str, list[str]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def add(self, what: str, reason: str) -> None:
        self.by_reason.setdefault(reason, []).append(what)

    def attempt(self, what: str, work: Callable[[], Result]) -> Result | None:
        """A refusal costs one part, and the reader is told."""
        try:
            return work()
        except InputError as refusal:
            self.add(what, str(refusal))
            return None

    def notes(self) -> list[str]:
        """Each reason is given once."""
        lost = (f"Left out: {'; '.join(parts)}. {why}" for why, parts in self.by_reason.items())
        return [*lost, *dict.fromkeys(self.remarks)]
