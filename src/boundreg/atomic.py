"""Write a file completely or not at all."""

import errno
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from boundreg.errors import InputError

# What another name would cure. Any other error, such as a full disk, is the system's.
_FAULTS_OF_THE_NAME = {
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EACCES, errno.EPERM, errno.EROFS),
    *(errno.ENAMETOOLONG, errno.ELOOP, errno.EINVAL, errno.EBADF),
}


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to. It replaces `path` if the block ends without an error."""
    given = Path(os.path.expanduser(path))
    try:
        with _way_to(given) as temporary:
            yield temporary
    except OSError as error:
        cause = f"Cannot write {given}: {error.strerror or error}"
        if error.errno not in _FAULTS_OF_THE_NAME:
            raise OSError(error.errno, cause) from error
        raise InputError(
            f"{cause}. Choose a folder that exists and that you may write to."
        ) from error


def _way_to(given: Path) -> AbstractContextManager[Path]:
    if given.is_dir():
        raise InputError(f"Cannot write {given}: it is a folder. Give the name of a file.")
    if given.exists() and not given.is_file():
        return nullcontext(given)  # a pipe or a device is written to, never replaced
    if (descriptor := open_descriptor(given)) is not None:
        return _continuing(descriptor)
    return _swapping(Path(os.path.realpath(given)))  # a symbolic link stays a link


def open_descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    if not path.exists():
        return None
    while os.path.realpath(path.parent) != os.path.realpath("/dev/fd"):
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name)


@contextmanager
def _continuing(descriptor: int) -> Iterator[Path]:
    """Opening the file again by its name would erase what the shell has already sent to it."""
    with tempfile.TemporaryDirectory() as folder:
        temporary = Path(folder, "output")
        yield temporary
        sys.stdout.flush()
        with temporary.open("rb") as source, open(descriptor, "wb", closefd=False) as stream:
            shutil.copyfileobj(source, stream)


@contextmanager
def _swapping(destination: Path) -> Iterator[Path]:
    # Not tempfile, whose files only their owner may read. Some writers go by the suffix.
    temporary = destination.with_name(f".{secrets.token_hex(8)}{destination.suffix}")
    temporary.touch(exist_ok=False)
    try:
        yield temporary
        if destination.exists():
            temporary.chmod(destination.stat().st_mode)
        temporary.replace(destination)
    finally:
        with suppress(OSError):
            temporary.unlink()
