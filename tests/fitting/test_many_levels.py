"""A factor of many levels is held as codes, and gives what the dense matrix gives."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import boundreg as br
from boundreg.design import build_design, fixed
from boundreg.model.layout import lay_out
from boundreg.model.model import build_model
from boundreg.model.posterior import bayesian_model
from boundreg.model.specification import specify
from boundreg.numerics.coded import Coded

pytestmark = pytest.mark.filterwarnings("ignore::boundreg.FitWarning")


def plots(rows=400, levels=7):
    rng = np.random.default_rng(1)
    f, b, x = np.arange(rows) % levels, rng.integers(0, 3, rows), rng.normal(2, 1, rows)
    mean = expit(rng.normal(0, 0.5, levels)[f] + 0.4 * (x - 2))
    y = rng.beta(20 * mean, 20 * (1 - mean))
    columns = {"y": y, "k": rng.binomial(12, y), "z": y * (rng.random(rows) > 0.2), "x": x}
    columns |= {"f": np.char.add("f", f.astype(str)), "b": np.array(list("uvw"))[b]}
    return pd.DataFrame(columns | {"g": rng.integers(0, 9, rows), "w": rng.integers(1, 4, rows)})


@pytest.fixture
def both(monkeypatch):
    """The result of `work` with dense matrices, and with codes for factors of over four levels."""

    def both(work):
        dense = work()
        monkeypatch.setattr(fixed, "_CODED_COLUMNS", 4)
        monkeypatch.setattr(fixed, "_CODED_CELLS", 1)
        return dense, work()

    return both


@pytest.mark.parametrize(
    "terms",
    ["f", "0 + f + x", "x * f", "b * f", "f / b", "b:f:poly(x, 2)", "f * C(g)", "C(f, contr.SAS)"],
)
def test_codes_stand_for_the_same_matrix(terms, both):
    data, rng = plots(), np.random.default_rng(0)
    dense, coded = both(lambda: build_design(data, "y", {"mean": terms}).predictors["mean"].matrix)
    assert isinstance(coded, Coded)
    weights, vectors = rng.random(400), rng.normal(size=(2, 3, len(dense)))
    for ask in (
        lambda m: m,
        lambda m: list(m),
        lambda m: m[-1],
        lambda m: m[2:5, 10:90],
        lambda m: m[[0, 2, 3]][:, weights > 0.5],
        lambda m: m[[3, 1]],
        lambda m: m[:1],
        lambda m: m.take(np.array([5, 5, 1]), 1),
        lambda m: m @ weights,
        lambda m: vectors @ m,
        lambda m: m.T @ vectors[0].T,
        lambda m: (m * weights) @ m[1:].T,
        lambda m: np.vstack([m - 1, m.max(axis=0)]),
    ):
        np.testing.assert_allclose(np.asarray(ask(coded)), ask(dense), rtol=1e-12, atol=1e-12)


def test_contrasts_that_share_levels_stay_dense(both):
    work = lambda: build_design(plots(), "y", {"mean": "C(f, contr.sum)"})  # noqa: E731
    assert isinstance(both(work)[1].predictors["mean"].matrix, np.ndarray)


MODELS = [
    ("y ~ x + f", {"family": "beta"}),
    ("y ~ 0 + f + x | f", {"family": "beta", "frequency_weights": "w"}),
    ("y ~ x * f + offset(0.1 * w)", {}),
    ("z ~ x + f", {"family": "zero_inflated_beta"}),
    ("k ~ f + b", {"family": "beta_binomial", "trials": 12}),
]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        *MODELS,
        ("y ~ x + f", {"family": "fractional", "cluster": "g"}),
        ("y ~ x + f", {"family": "beta", "sampling_weights": "w"}),
        ("y ~ x + f", {"method": "lmdpde", "tuning": 0.1}),
        ("y ~ x + f + (1 | g)", {"family": "beta"}),
        ("y ~ x + f + f:I(x > 3.9)", {"family": "beta"}),
        ("cbind(y, I((1 - y) * w / 4), I((1 - y) * (1 - w / 4))) ~ x + f", {"family": "dirichlet"}),
    ],
)
def test_point_estimates_are_the_same(formula, options, both):
    data = plots()
    new = data[:30].assign(x=lambda rows: rows.x.where(rows.index != 3))

    def tables():
        fit = br.fit(formula, data, **{"method": "ml"} | options)
        found = [fit.coefficients(), fit.predict(), fit.predict(new), fit.anova()]
        return [*found, pickle.loads(pickle.dumps(fit)).effects("f")]

    for dense, coded in zip(*both(tables), strict=True):
        pd.testing.assert_frame_equal(coded, dense, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_the_posterior_is_the_same_density(formula, options, both):
    """Only the working coordinates differ, by a linear map."""

    def posterior():
        model = build_model(specify(formula, **options), plots())
        layout = lay_out(model.design, model.observed.weights)
        return layout, bayesian_model(model, layout).log_posterior.density

    (plain, dense), (layout, coded) = both(posterior)
    assert isinstance(layout.linear.design, Coded)
    size = layout.coefficients
    change = layout.from_user(plain.to_user(np.eye(size)))
    x = np.random.default_rng(2).normal(0, 0.2, size)
    (value, gradient, hessian), own = dense.second_order(x), coded.second_order(change @ x)
    assert own[0] == pytest.approx(value, rel=1e-11)
    np.testing.assert_allclose(change.T @ own[1], gradient, rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(change.T @ own[2] @ change, hessian, rtol=1e-8, atol=1e-8)


def test_every_analysis_takes_codes(both):
    def tables():
        fit = br.fit("y ~ x + f", plots(), family="beta", method="ml", seed=1)
        many = br.fit_many("~ x + f", plots(), plots()[["y"]], family="beta")
        found = [fit.influence(), fit.means("f"), fit.effects("x"), fit.check(seed=1)]
        return [*found, fit.kfold(3).pointwise.to_frame(), fit.score(plots()).to_frame(), many]

    for dense, coded in zip(*both(tables), strict=True):
        pd.testing.assert_frame_equal(coded, dense, rtol=1e-4, atol=1e-5)


def test_collinear_factors_are_still_named(both):
    def message():
        with pytest.raises(br.InputError, match="Collinear") as error:
            br.fit("y ~ f + h", plots().assign(h=lambda d: d.f == "f2"), family="beta", method="ml")
        return str(error.value)

    assert len(set(both(message))) == 1


def test_a_fit_never_holds_the_dense_matrix():
    rows, levels = 60_000, 200
    data = plots(rows, levels)
    br.fit("y ~ x + f", plots(), method="ml").coefficients()
    tracemalloc.start()
    try:
        fit = br.fit("y ~ x + f", data, method="ml")
        slope = fit.coefficients().loc["mean", "x"]
        fit.predict(data[:5000])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert abs(slope.estimate - 0.4) < 4 * slope.se
    assert peak < rows * levels * 8 / 2
