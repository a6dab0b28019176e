"""The container of a saved model: a zip file of one JSON record and the arrays that it names."""

import json
import math
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

RECORD = "model.json"
# Booleans, integers, floats, dates and durations. Nothing that could hold an object.
_PLAIN_KINDS = "biufMm"
_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


def write_archive(record: dict[str, Any], stream: IO[bytes]) -> int:
    """Write each array in `record` as a member, with `{"npy": its name}` in its place.

    Returns the unpacked size.
    """
    with zipfile.ZipFile(stream, "w") as archive:

        def store(array: np.ndarray) -> dict[str, str]:
            name = f"arrays/{len(archive.filelist)}.npy"
            # Draws hardly compress, so trying would only cost time.
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)
            return {"npy": name}

        text = json.dumps(record, default=store, allow_nan=False, separators=(",", ":"))
        archive.writestr(zipfile.ZipInfo(RECORD), text, zipfile.ZIP_DEFLATED)
        return unpacked_size(archive)


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def read_record(archive: zipfile.ZipFile) -> Any:
    """The record, with the names of its arrays."""
    with _open(archive, RECORD) as member:
        return json.loads(member.read(archive.getinfo(RECORD).file_size))


def with_arrays(record: Any, archive: zipfile.ZipFile) -> Any:
    """The record with its arrays in place. Each is read once, so the unpacked size bounds them."""
    unread = set(archive.namelist())

    def resolve(node: Any) -> Any:
        if isinstance(node, list):
            return [resolve(item) if isinstance(item, list | dict) else item for item in node]
        if not isinstance(node, dict):
            return node
        if node.keys() != {"npy"}:
            return {key: resolve(item) for key, item in node.items()}
        unread.remove(node["npy"])
        return _read_array(archive, node["npy"])

    return resolve(record)


def _open(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    # Other methods are unpacked in one piece, whatever size the member declares.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} has an unknown compression")
    return archive.open(name)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with _open(archive, name) as member:
        shape, _, dtype = _HEADER_READERS[npy.read_magic(member)](member)
        size = member.tell() + math.prod(shape) * dtype.itemsize
        if dtype.kind not in _PLAIN_KINDS or size != archive.getinfo(name).file_size:
            raise ValueError(f"{name} is not a plain array of its declared size")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
