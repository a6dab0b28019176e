"""Refuses work that the process has no memory for, before it starts if its size is known."""

import mmap
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from inspect import isfunction
from pathlib import Path
from typing import ParamSpec, TypeVar

from boundreg.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Class = TypeVar("Class", bound=type)

# Smaller needs are not worth a question to the system.
_SMALL = 50_000_000
# Threads, libraries and small arrays come on top of what is counted.
_MARGIN = 1.15
_MEMBERSHIP, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def room_for(count: int, numbers_each: float) -> int:
    """How many items, up to `count`, can be held if each takes so many floats."""
    size = 8 * _MARGIN * numbers_each
    wanted = int(count * size)
    if wanted < _SMALL or (granted := _granted(wanted)) == wanted:
        return count
    return int(granted / size)


def require_room(what: str, count: int, numbers_each: float, remedy: str) -> None:
    if (most := room_for(count, numbers_each)) < count:
        needed, free = (8 * _MARGIN * numbers_each * n / 1e9 for n in (count, most))
        raise InputError(
            f"Too many {what} for the memory at hand: {count:,}, and the limit is {most:,}. They "
            f"need about {needed:,.1f} GB, and this process can get {free:,.1f} GB. {remedy}"
        )


def require_design(rows: int, columns: int, copies: int) -> None:
    remedy = "Use fewer rows or terms, or (1 | group) for a factor with many levels."
    require_room(f"rows of a design with {columns:,} columns", rows, columns * copies, remedy)


def explaining_shortage(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For the needs that no check foresees: a MemoryError becomes an InputError."""

    @wraps(work)
    def explained(*positional: Arguments.args, **named: Arguments.kwargs) -> Result:
        try:
            return work(*positional, **named)
        except MemoryError as shortage:
            detail = f": {shortage}" if str(shortage) else ""
        # Out here the error's frames are gone, and their arrays with them.
        raise InputError(
            f"{work.__name__}() ran out of memory{detail}. Use fewer rows, terms or draws, or "
            "give the process more memory."
        )

    return explained


def explaining_shortages(cls: Class) -> Class:
    """`explaining_shortage`, for each public method."""
    for name, member in vars(cls).items():
        if isfunction(member) and not name.startswith("_"):
            setattr(cls, name, explaining_shortage(member))
    return cls


def _granted(wanted: int) -> int:
    """As many of these bytes as the process can get."""
    low, high = 0, min([wanted, *_container_rooms()])
    if _can_reserve(high):
        return high
    while high - low > 1_000_000:
        middle = (low + high) // 2
        low, high = (middle, high) if _can_reserve(middle) else (low, middle)
    return low


def _can_reserve(size: int) -> bool:
    """Untouched pages cost nothing, yet count against the machine's and the process's limits."""
    try:
        mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY).close()
    except (OSError, OverflowError):
        return False
    return True


def _container_rooms() -> list[int]:
    """What Linux's control groups leave. They grant any reservation, and kill when it is used."""
    rooms = []
    with suppress(OSError):
        own = Path(_MEMBERSHIP.read_text().rpartition("::/")[2].strip())
        for group in (_CONTROL_GROUPS / path for path in (own, *own.parents)):
            with suppress(OSError, ValueError, KeyError):
                used = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                rooms.append(max(int((group / "memory.max").read_text()) - int(used["anon"]), 0))
    return rooms
