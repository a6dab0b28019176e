import numpy as np
import pandas as pd
import pytest

from boundreg.design import build_design


@pytest.fixture
def table():
    rng = np.random.default_rng(7)
    size = 60
    return pd.DataFrame(
        {
            "y": rng.uniform(0.1, 0.9, size),
            "x": rng.normal(size=size),
            "z": rng.uniform(1, 5, size),
            "n": rng.integers(1, 5, size),
            "a": np.tile(["mid", "low", "top"], size // 3),
            "b": np.repeat(["v", "u"], size // 2),
            "g": rng.permutation(np.arange(size) % 4) + 9,
            "flag": rng.random(size) < 0.5,
        },
        index=range(100, 100 + size),
    )


@pytest.fixture
def design(table):
    """Build a design for y, from `table` unless other data are given."""

    def build(terms, data=None, **options):
        return build_design(table if data is None else data, "y", {"mean": terms}, **options)

    return build


@pytest.fixture
def mean(design):
    return lambda *arguments, **options: design(*arguments, **options).predictors["mean"]


@pytest.fixture
def assert_same():
    def check(first, second, tolerance=1e-10):
        assert first.names == second.names
        np.testing.assert_allclose(first.matrix, second.matrix, rtol=0, atol=tolerance)
        assert (first.offset is None) == (second.offset is None)
        if first.offset is not None:
            np.testing.assert_allclose(first.offset, second.offset, rtol=0, atol=tolerance)
        for a, b in zip(first.blocks, second.blocks, strict=True):
            assert (a.label, a.columns, a.levels) == (b.label, b.columns, b.levels)
            np.testing.assert_allclose(a.values, b.values, rtol=0, atol=tolerance)
            np.testing.assert_array_equal(a.codes, b.codes)

    return check
