"""Crossed groupings: the dense factor, and the expansion that replaces it in large designs."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import boundreg as br
from boundreg.inference import expanded
from boundreg.inference.bordered import BorderedSystem
from boundreg.inference.sparse import Pattern


def test_a_bordered_system_agrees_with_dense_algebra():
    rng, head, size = np.random.default_rng(0), 7, 25
    matrix = rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.4)
    matrix[head:, head:] = 0
    matrix = matrix + matrix.T + 15 * np.eye(size)
    pattern = Pattern.of(*np.nonzero(matrix), size)
    system = BorderedSystem(pattern)
    system.entries[:] = matrix[pattern.rows, pattern.columns]
    assert system.factorise()
    inverse, right, root = (
        np.linalg.inv(matrix),
        rng.normal(size=size),
        system.correlate(np.eye(size)),
    )
    assert system.solve(right) == pytest.approx(inverse @ right)
    assert system.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert system.inverse_entries() == pytest.approx(inverse[pattern.rows, pattern.columns])
    assert root @ root.T == pytest.approx(inverse)
    system.entries[0] = -1
    assert not system.factorise()


@pytest.mark.parametrize(("rows", "trials"), [(5_000, 60), (3_000, 2), (500, 60)])
def test_the_expansion_gives_the_exact_fit(rows, trials, monkeypatch):
    """Laplace's own, a corrected one, and one with too few rows for the expansion."""
    rng = np.random.default_rng(rows)
    a, b, x = rng.integers(150, size=rows), rng.integers(120, size=rows), rng.normal(size=rows)
    mean = expit(0.4 * x + rng.normal(0, 0.8, 150)[a] + rng.normal(0, 0.5, 120)[b])
    table = pd.DataFrame({"a": a, "b": b, "x": x, "y": rng.binomial(trials, mean), "n": trials})
    arguments = {"trials": "n", "family": "binomial", "method": "ml"}
    exact = br.fit("y ~ x + (1 | a) + (1 | b)", table, **arguments)
    monkeypatch.setattr(expanded, "_LARGEST_FACTOR", 0)
    quick = br.fit("y ~ x + (1 | a) + (1 | b)", table, **arguments)
    assert quick.estimation.notes == exact.estimation.notes
    assert quick.log_likelihood == pytest.approx(exact.log_likelihood, abs=0.02)
    for name in ("coefficients", "parameters"):
        found, wanted = getattr(quick, name)(), getattr(exact, name)()
        assert np.abs((found["estimate"] - wanted["estimate"]) / wanted["se"]).max() < 0.03
        assert found["se"].to_numpy() == pytest.approx(wanted["se"].to_numpy(), rel=0.02)
