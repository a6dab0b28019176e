"""Write a file completely or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from boundreg.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` if the block ends without an error."""
    given = Path(os.path.expanduser(path))
    try:
        if given.is_dir():
            raise InputError(f"Cannot write {given}: it is a folder. Give the name of a file.")
        if given.exists() and not given.is_file():
            yield given  # a pipe or a device is written to, never replaced
            return
        destination = Path(os.path.realpath(given))  # a symbolic link stays a link
        with _temporary_beside(destination) as temporary:
            yield temporary
            if destination.exists():
                temporary.chmod(destination.stat().st_mode)
            temporary.replace(destination)
    except OSError as error:
        raise InputError(
            f"Cannot write {given}: {error.strerror or error}. "
            "Choose a folder that exists and that you may write to."
        ) from error


@contextmanager
def _temporary_beside(destination: Path) -> Iterator[Path]:
    # Not tempfile, whose files only their owner may read. Some writers go by the suffix.
    temporary = destination.with_name(f".{secrets.token_hex(8)}{destination.suffix}")
    temporary.touch(exist_ok=False)
    try:
        yield temporary
    finally:
        with suppress(OSError):
            temporary.unlink()
