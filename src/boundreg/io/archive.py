"""The container of a saved model: a zip file of one JSON record and the arrays that it names."""

import json
import math
import zipfile
from functools import cache, lru_cache, partial
from io import BytesIO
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
    written: dict[tuple[Any, ...], tuple[str, np.ndarray]] = {}
    with zipfile.ZipFile(stream, "w") as archive:

        def store(array: np.ndarray) -> dict[str, Any]:
            by_columns = np.isfortran(array)
            content = array.ravel("F" if by_columns else "C").view(np.uint8)
            # The responses come three times: as a column, as given and as the density reads them.
            look = array.dtype, by_columns and array.shape, content[:64].tobytes()
            if look in written and np.array_equal(written[look][1], content):
                return {"npy": written[look][0], "shape": array.shape}
            name = f"arrays/{len(archive.filelist)}.npy"
            written[look] = name, content
            # Draws hardly compress, so trying would only cost time.
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                member.write(_header(array.dtype, array.shape, by_columns))
                member.write(content.data)
            return {"npy": name}

        text = json.dumps(record, default=store, allow_nan=False, separators=(",", ":"))
        archive.writestr(zipfile.ZipInfo(RECORD), text, zipfile.ZIP_DEFLATED)
        return unpacked_size(archive)


@lru_cache(maxsize=64)
def _header(dtype: np.dtype, shape: tuple[int, ...], by_columns: bool) -> bytes:
    """Of a .npy file. For a small array it takes longer than the data."""
    if dtype.kind not in _PLAIN_KINDS:
        raise TypeError(f"An array of {dtype} cannot be saved.")
    described = {"descr": dtype.str, "fortran_order": by_columns, "shape": shape}
    npy.write_array_header_1_0(stream := BytesIO(), described)
    return stream.getvalue()


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def read_record(archive: zipfile.ZipFile) -> Any:
    """The record, with the names of its arrays."""
    with _open(archive, RECORD) as member:
        return json.loads(member.read(archive.getinfo(RECORD).file_size))


def with_arrays(record: Any, archive: zipfile.ZipFile) -> Any:
    """The record with its arrays in place. Each is read once, so the unpacked size bounds them."""
    array_of = cache(partial(_read_array, archive))

    def resolve(node: Any) -> Any:
        if isinstance(node, list):
            return [resolve(item) if isinstance(item, list | dict) else item for item in node]
        if not isinstance(node, dict):
            return node
        if "npy" not in node:
            return {key: resolve(item) for key, item in node.items()}
        array = array_of(node["npy"])
        return array.reshape(node["shape"]) if "shape" in node else array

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
