"""The one way in which this package compiles a function and caches the result.

Numba's own cache goes stale when a callee in another file changes, and fails at import where
nothing is writable. This one is keyed on every kernel source, and keeps one file per compiled
function, so that processes which start together cannot corrupt a shared index.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba import extending
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult

from boundreg.atomic import replacing
from boundreg.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A kernel may call those of its own folder and of the earlier ones, and is keyed on all of them.
_KERNEL_FOLDERS = ("numerics", "target", "inference", "model", "batch", "analysis")
_KERNEL_MARKS = (b"@kernel", b"@inner", b"Lanes")
_CHECKSUM_BYTES = hashlib.sha256().digest_size

# Kernels never allocate, so reference counting is off: it would make threads contend.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It writes into arrays that its caller provides."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _Cache(f"{function.__module__}.{function.__name__}")
    return dispatcher


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "pipeline_class": _ForLinking}
    return numba.njit(**_OPTIONS, **options)(function)


class _Unoptimised(JITCodeLibrary):
    """Code that is only linked into kernels, which optimise it once and make its machine code.

    Numba would do both again at every level of calls, which triples the wait on first use.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _ForLinking(Compiler):
    def compile_extra(self, func: Any) -> CompileResult:
        self.state.flags.no_compile = True
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), "inner")
        result = super().compile_extra(func)
        # Callers find the code by its entry point. Any unique built-in method serves as one.
        entry_point = object().__sizeof__
        self.state.targetctx.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, typed as kernels call it: without its first parameter."""
    return extending.intrinsic(function)


@functools.cache
def _cache_folder(last: str) -> Path:
    digest = hashlib.sha256(f"{sys.version} {numba.__version__}".encode())
    for folder in _KERNEL_FOLDERS[: _KERNEL_FOLDERS.index(last) + 1]:
        for file in sorted((_PACKAGE / folder).rglob("*.py")):
            source = file.read_bytes()
            if any(mark in source for mark in _KERNEL_MARKS):
                digest.update(source)
    root = os.environ.get("BOUNDREG_CACHE_DIR") or platformdirs.user_cache_dir("boundreg")
    return Path(root) / digest.hexdigest()[:16]


@functools.cache
def _announce_compiling() -> None:
    print("boundreg: compiling for this machine; later runs skip this.", file=sys.stderr)


def _checksum(payload: bytes) -> bytes:
    return hashlib.sha256(payload).digest()


class _Cache(NullCache):
    def __init__(self, name: str) -> None:
        self._name = name

    def _file(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        return _cache_folder(self._name.split(".")[1]) / f"{self._name}.{key[:16]}"

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        try:
            content = self._file(sig, target_context.codegen()).read_bytes()
        except OSError:
            content = b""
        # Damaged machine code would unpickle well enough, and then crash every run.
        payload = content[_CHECKSUM_BYTES:]
        if content[:_CHECKSUM_BYTES] != _checksum(payload):
            _announce_compiling()
            return None
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: CompileResult) -> None:
        file, payload = self._file(sig, cres.codegen), serialize.dumps(cres._reduce())
        # Without a writable cache every process compiles for itself, and is otherwise unharmed.
        with contextlib.suppress(OSError, InputError):
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as temporary:
                temporary.write_bytes(_checksum(payload) + payload)
