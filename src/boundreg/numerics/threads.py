"""Runs independent pieces of work on threads. Results never depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from boundreg.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_here = threading.local()

# Freeing one large array makes glibc keep smaller ones for reuse. Otherwise it hands every piece
# of work back to the system, and the page faults cost as much as the arithmetic.
np.empty(4_000_000)


class _OneBlasThread:
    """While any caller is inside, BLAS is unthreaded: its idle threads spin on our cores."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._libraries = ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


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
    with one_blas_thread:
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
