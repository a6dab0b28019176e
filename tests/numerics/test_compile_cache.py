"""The cache of compiled kernels."""

import gc

import numpy as np
import pytest

from boundreg.numerics import compile as compiling


def double(values):
    values[0] *= 2


# A cached kernel imports its module when it is loaded, so that must be a real one.
double.__module__ = "boundreg.numerics.compile"


def was_compiled():
    """Run the kernel as a new process would."""
    gc.collect()  # Numba remembers what an earlier kernel read, for as long as that lives.
    kernel, values = compiling.kernel(double), np.array([1.5])
    kernel(values)
    assert values[0] == 3
    return not kernel.stats.cache_hits


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:1000] + bytes(1000) + b[2000:], lambda b: b[:-1], lambda b: b""],
    ids=["zeroed", "cut", "empty"],
)
def test_a_damaged_file_is_compiled_again(damage, tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "_cache_folder", lambda _: tmp_path)
    assert was_compiled()
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert was_compiled()
    assert not was_compiled()


def test_a_change_to_a_called_kernel_is_compiled_again(tmp_path, monkeypatch):
    package = tmp_path / "package"
    (package / "numerics").mkdir(parents=True)
    monkeypatch.setattr(compiling, "_PACKAGE", package)
    monkeypatch.setattr(compiling, "_cache_folder", compiling._cache_folder.__wrapped__)
    monkeypatch.setenv("BOUNDREG_CACHE_DIR", str(tmp_path / "cache"))
    callee, other = (package / "numerics" / name for name in ("callee.py", "other.py"))
    callee.write_text("@inner\ndef half(x): return x / 2")
    assert was_compiled()
    other.write_text("HOLDS_NO_KERNEL = True")
    assert not was_compiled()
    callee.write_text("@inner\ndef half(x): return x * 0.5")
    assert was_compiled()
