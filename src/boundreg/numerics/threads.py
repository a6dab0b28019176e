"""Runs independent pieces of work on threads. Results never depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

from boundreg.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_here = threading.local()


def thread_count() -> int:
    """BOUNDREG_THREADS, or the number of processors that this process may use."""
    if setting := os.environ.get("BOUNDREG_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"BOUNDREG_THREADS must be 1 or more, not {setting!r}.")
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[work(item) for item in items]`. An error or Ctrl-C stops it after the items in hand.

    The calling thread works too, and no pool outlives the call, so forking stays safe.
    """
    pending = list(enumerate(items))[::-1]
    helpers = 0 if getattr(_here, "busy", False) else min(thread_count(), len(pending)) - 1
    if helpers <= 0:
        return [work(item) for _, item in reversed(pending)]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []
    lock = threading.Lock()

    def drain() -> None:
        _here.busy = True
        try:
            while True:
                with lock:
                    if failures or not pending:
                        return
                    index, item = pending.pop()
                results[index] = work(item)
        except BaseException as failure:
            failures.append(failure)
        finally:
            _here.busy = False

    threads = [threading.Thread(target=drain) for _ in range(helpers)]
    for thread in threads:
        thread.start()
    drain()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(results))]


def slices(size: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover `size`."""
    step = max(step, 1)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]
