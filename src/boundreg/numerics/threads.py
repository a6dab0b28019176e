"""Runs independent pieces of work on threads. Results never depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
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
    numbered = list(enumerate(items))
    helpers = 0 if getattr(_here, "busy", False) else min(thread_count(), len(numbered)) - 1
    if helpers <= 0:
        return [work(item) for _, item in numbered]
    pending, results = iter(numbered), dict[int, Result]()

    # One task for each thread: one for each item would cost a quick fit up to 10% more.
    def drain() -> None:
        _here.busy = True
        try:
            for index, item in pending:
                results[index] = work(item)
        finally:
            _here.busy = False
            numbered.clear()  # after a failure, the other threads find no more

    with one_blas_thread, ThreadPoolExecutor(helpers) as pool:
        tasks = [pool.submit(drain) for _ in range(helpers)]
        drain()
    for task in tasks:
        task.result()
    return [results[index] for index in range(len(results))]


def slices(size: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover `size`."""
    step = max(step, 1)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]
