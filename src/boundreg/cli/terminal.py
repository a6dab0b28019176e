"""Errors, warnings and interruptions as plain lines and exit statuses."""

import io
import os
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

from boundreg.errors import InputError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

_KEYWORDS = (
    "family|trials|bounds|squeeze|submodels|links|priors|method|sampler|chains|draws|seed|"
    "frequency_weights|sampling_weights|covariance|cluster|tuning|kind|quantile|groups|criterion|"
    "test|p_values|separator|decimal|header_row|sheet|encoding|resolution|integration|"
    "related|by|adjust|contrast|reference|scale|weights|data|risk|interval|breaks"
)
_KEYWORD = re.compile(
    rf"(?<![\w(-])({_KEYWORDS})=('[^']*'|\([^()]*\)|True|[\d.]*\d)?(?: \((--[^()]*)\))?"
)
_VALUES = re.compile(r"(?:means|effects)\(\{'([^']*)': \[([^]]*)\]\}\)")


def prepare_streams() -> None:
    """A character that the terminal lacks is escaped, and a stream that is closed is ignored."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def with_flags(message: str) -> str:
    """`bounds=(0, 100)` becomes `--bounds 0 100`."""

    def flag(match: re.Match[str]) -> str:
        name, value, spelt_out = match.groups("")
        value = "" if value == "True" else value.strip("'()").replace(", ", " ")
        return spelt_out or f"--{name.replace('_', '-')} {value}".strip()

    message = _VALUES.sub(lambda match: f"--of {match[1]}={match[2].replace(' ', '')}", message)
    return _KEYWORD.sub(flag, message.replace("rows=False", "--no-rows"))


def tell(message: str) -> None:
    """One line on standard error, which keeps standard output for the result."""
    try:
        print(with_flags(message), file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: Any) -> None:
    """Or Python would fail once more, when it flushes the stream on exit."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def in_plain_words(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        tell_once = cache(tell)
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *_, **__: tell_once(f"Warning: {message}")
            if status := _status(lambda: command(**arguments)):
                sys.exit(status)

    return run


def _status(work: Callable[[], None]) -> int:
    try:
        work()
        sys.stdout.flush()
    except InputError as error:
        tell(f"Error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        tell("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        _discard(sys.stdout)  # the reader, such as `head`, has all that it wants
    except (OSError, MemoryError) as error:
        tell(f"Error: {getattr(error, 'strerror', None) or str(error) or 'Out of memory'}.")
        _discard(sys.stdout)
        return FAILED
    return 0
