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
