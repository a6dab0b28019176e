"""A progress bar that appears on a terminal or in a notebook, once work has run for a while."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Called, from any thread, with a stage's name, the work just done and the stage's total.
Report = Callable[[str, int, int], None]

_PATIENCE_SECONDS = 1.5
_showing = threading.Lock()


def silent(stage: str, done: int, total: int) -> None:
    """A `Report` that shows nothing."""


@contextmanager
def progress_bar(wanted: bool | None = None) -> Iterator[Report]:
    """By default the bar shows where a person is watching. Work inside other work has none."""
    if wanted is None:
        wanted = bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    if not wanted or not _showing.acquire(blocking=False):
        yield silent
        return
    bar = _Bar()
    try:
        yield bar.report
    finally:
        bar.close()
        _showing.release()


class _Bar:
    def __init__(self) -> None:
        self._due = time.monotonic() + _PATIENCE_SECONDS
        self._lock = threading.Lock()
        self._display: Any = None
        self._stage, self._done = "", 0

    def report(self, stage: str, done: int, total: int) -> None:
        with self._lock:
            continues = stage == self._stage and self._done < total
            self._stage, self._done = stage, done + self._done * continues
            if self._display is None and time.monotonic() > self._due:
                from rich.console import Console
                from rich.progress import Progress

                self._display = Progress(console=Console(stderr=True), transient=True)
                self._task = self._display.add_task(stage)
                self._display.start()
            if self._display is not None:
                change = self._display.update if continues else self._display.reset
                change(self._task, description=stage, completed=self._done, total=total)

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()
