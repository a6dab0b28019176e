"""A progress bar that appears on a terminal or in a notebook, once work has run for a while.

A fit passes its `Report` down. A fit's methods need none: `showing_progress` opens a bar around
each, and the outermost loop that is `counting` fills it.
"""

import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from inspect import getmembers_static, isfunction
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Class = TypeVar("Class", bound=type)

# Called, from any thread, with a stage's name, the work just done and the stage's total, which is
# 0 where it is not known.
Report = Callable[[str, int, int], None]

_PATIENCE_SECONDS = 1.5
_showing = threading.Lock()
# What the next loop reports its work and total to. Inside a loop, and on its threads, it is None.
_counter: ContextVar[Callable[[int, int], None] | None] = ContextVar("counter", default=None)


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


def with_progress(work: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
    """Show a bar with the function's name while it runs."""

    @wraps(work)
    def shown(*positional: Arguments.args, **named: Arguments.kwargs) -> Item:
        with progress_bar() as report:
            if report is silent:
                return work(*positional, **named)
            counter = partial(report, f"{work.__name__}()")
            counter(0, 0)
            with _counted_by(counter):
                return work(*positional, **named)

    return shown


def showing_progress(cls: Class) -> Class:
    """`with_progress`, for each public method, those that it inherits included."""
    for name, member in getmembers_static(cls, isfunction):
        if not name.startswith("_"):
            setattr(cls, name, with_progress(member))
    return cls


@contextmanager
def counting(work: Callable[Arguments, Item], total: int) -> Iterator[Callable[Arguments, Item]]:
    """`work`, each of whose `total` calls moves the bar, on any thread."""
    if (counter := _counter.get()) is None or total < 2:
        yield work
        return

    def counted(*positional: Arguments.args, **named: Arguments.kwargs) -> Item:
        result = work(*positional, **named)
        counter(1, total)
        return result

    with _counted_by(None):
        counter(0, total)
        yield counted
    counter(0, 0)


def each_counted(work: Callable[[Any], Item], items: Collection[Any]) -> list[Item]:
    """`[work(item) for item in items]`, with the bar following."""
    with counting(work, len(items)) as counted:
        return [counted(item) for item in items]


@contextmanager
def _counted_by(counter: Callable[[int, int], None] | None) -> Iterator[None]:
    token = _counter.set(counter)
    try:
        yield
    finally:
        _counter.reset(token)


class _Bar:
    """It appears by the clock, so also during one long step."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._display: Any = None
        self._stage, self._done, self._total = "Working", 0, 0
        self._timer = threading.Timer(_PATIENCE_SECONDS, self._appear)
        self._timer.start()

    def report(self, stage: str, done: int, total: int) -> None:
        with self._lock:
            continues = stage == self._stage and self._total > 0 and self._done < total
            self._stage, self._done, self._total = stage, done + self._done * continues, total
            if self._display is not None:
                self._draw(anew=not continues)

    def _appear(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        with self._lock:
            self._display = Progress(console=Console(stderr=True), transient=True)
            self._draw(anew=True)
            self._display.start()

    def _draw(self, *, anew: bool) -> None:
        if anew:
            for task in self._display.task_ids:
                self._display.remove_task(task)
            self._task = self._display.add_task(self._stage, total=self._total or None)
        self._display.update(self._task, completed=self._done, total=self._total or None)

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._display is not None:
            self._display.stop()
