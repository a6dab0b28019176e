"""Save a fit to one file, and load it without running anything that the file holds."""

import json
import os
import zipfile
import zlib
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from boundreg import __version__, limits
from boundreg.atomic import replacing
from boundreg.errors import InputError
from boundreg.fitting.fitted import Fitted
from boundreg.io.archive import RECORD, read_record, unpacked_size, with_arrays, write_archive
from boundreg.io.migration import fit_of_format_1
from boundreg.io.saved_fit import DesignMismatch, fit_from_record, fit_to_record
from boundreg.io.suffixes import SAVED_FIT, refuse_other_formats

FORMAT = "boundreg model"
FORMAT_VERSION = 2

_NOT_A_MODEL = "It is not a saved boundreg model, or it was cut short. Write one with fit.save()."


def save(fit: Fitted, path: str | os.PathLike[str], *, rows: bool = True) -> Path:
    """Write the fit to `path`, which is replaced only once the new file is complete."""
    file = _checked_path(path)
    refuse_other_formats(file, SAVED_FIT)
    if rows not in (True, False):
        raise InputError(f"rows must be True or False, not {rows!r}.")
    if not rows:
        from boundreg.io.without_rows import without_rows

        fit = without_rows(fit)
    with replacing(file) as temporary, temporary.open("wb") as stream:
        _enforce_size(_write(fit, stream), "Fit with fewer draws, or fewer rows.")
    return file


def read_file(path: str | os.PathLike[str]) -> Fitted:
    """Read a fit that `Fit.save` wrote, in this release or an earlier one."""
    file = _checked_path(path)
    try:
        stream = file.open("rb")
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot load {file}: {cause}. Check the path.") from None
    try:
        with stream:
            return _read(stream)
    except InputError as error:
        raise InputError(f"Cannot load {file}. {error}") from error.__cause__


def to_bytes(fit: Fitted) -> bytes:
    """The content of a saved file. Pickles hold this."""
    stream = BytesIO()
    _write(fit, stream)
    return stream.getvalue()


def read_bytes(content: bytes) -> Fitted:
    return _read(BytesIO(content))


def _checked_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A saved model needs the path of a file, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def _enforce_size(size: int, remedy: str) -> None:
    limits.enforce("bytes in the unpacked model", size, limits.SAVED_MODEL_BYTES, remedy)


def _write(fit: Fitted, stream: IO[bytes]) -> int:
    body = fit_to_record(fit)
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "checksum": _checksum(body),
        "fit": body,
    }
    return write_archive(record, stream)


def _checksum(body: Any) -> int:
    """Of the record and its arrays' shapes. It spares a check of every field for damage."""
    return zlib.crc32(json.dumps(body, default=lambda a: [a.dtype.str, *a.shape]).encode())


def _read(stream: IO[bytes]) -> Fitted:
    # Damage can make the zip, JSON and array readers, and pandas, raise nearly anything.
    try:
        archive = zipfile.ZipFile(stream)
        archive.getinfo(RECORD)
    except Exception as error:
        raise InputError(_NOT_A_MODEL) from error
    _enforce_size(unpacked_size(archive), "The file is damaged, or boundreg did not write it.")
    try:
        record = read_record(archive)
    except Exception as error:
        raise _damaged(error) from error
    _check_format(record)
    try:
        record = with_arrays(record, archive)
        if record["format_version"] == 1:
            return fit_of_format_1(record)
        if _checksum(record["fit"]) != record["checksum"]:
            raise ValueError("it has been changed since it was written")
        return fit_from_record(record["fit"])
    except DesignMismatch as error:
        raise InputError(
            f"Its formula and rows do not give the design that was fitted ({error}), so its "
            f"predictions would be wrong. It was written by boundreg {record.get('written_by')}: "
            "load it there, or fit the model again."
        ) from error
    except Exception as error:
        raise _damaged(error) from error


def _check_format(record: Any) -> None:
    ours = isinstance(record, dict) and record.get("format") == FORMAT
    version = record.get("format_version") if ours else None
    if not isinstance(version, int) or version < 1:
        raise InputError(_NOT_A_MODEL)
    if version > FORMAT_VERSION:
        raise InputError(
            f"It is in format {version}, from the newer boundreg {record.get('written_by')}, and "
            f"boundreg {__version__} reads formats up to {FORMAT_VERSION}. Upgrade boundreg."
        )


def _damaged(error: Exception) -> InputError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
    return InputError(f"It is damaged ({cause:.300}). Copy it again, or fit and save it again.")
