"""Crossed groupings: the dense factor, and the expansion that replaces it in large designs."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import boundreg as br
from boundreg.fitting import mixed
from boundreg.inference import expanded
from boundreg.inference.bordered import BorderedSystem
from boundreg.inference.laplace import LaplaceApproximation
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


@pytest.mark.parametrize("terms", ["x + (1 | a) + (1 | b)", "x + (x | a) + (1 | b) | (1 | b)"])
def test_a_step_of_em_saves_work_and_changes_no_estimate(terms, monkeypatch):
    rng, rows, calls = np.random.default_rng(0), 3_000, []
    a, b, x = rng.integers(60, size=rows), rng.integers(20, size=rows), rng.normal(size=rows)
    mean = expit((0.4 + rng.normal(0, 0.2, 60)[a]) * x + rng.normal(0, 0.8, 60)[a] + b / 20)
    phi = 50 * np.exp(rng.normal(0, 0.3, 20))[b]
    table = {"a": a, "b": b, "x": x, "y": rng.beta(phi * mean, phi * (1 - mean))}
    joint = LaplaceApproximation._joint
    monkeypatch.setattr(LaplaceApproximation, "_joint", lambda *a: calls.append(1) or joint(*a))

    def fitted():
        calls.clear()
        fit = br.fit(f"y ~ {terms}", table, family="beta", method="ml", integration="laplace")
        return fit.coefficients(), len(calls)

    found, passes = fitted()
    monkeypatch.setattr(mixed, "em_step", lambda _, start: start)
    wanted, more = fitted()
    assert passes < more
    # Each search ends within 0.01 SE of the optimum.
    assert (abs(found.estimate - wanted.estimate) < 0.02 * wanted.se).all()
