import pickle

import numpy as np
import pandas as pd
import pytest

import boundreg as br
from boundreg.design import build_design

CELLS = pd.MultiIndex.from_product([list("pqr"), list("uv")], names=["a", "b"])


def without(cell):
    rng = np.random.default_rng(5)
    data = CELLS.drop(cell).repeat(6).to_frame(index=False)
    y = rng.beta(8, 8, len(data))
    return data.assign(y=y, k=rng.binomial(40, y), g=np.arange(len(data)) % 6)


@pytest.mark.parametrize("empty", [("r", "v"), ("p", "u"), ("p", "v")])
@pytest.mark.parametrize("terms", ["a * b", "0 + a:b", "a / b", "C(a, contr.sum) * I(b == 'v')"])
def test_filled_cells_get_their_pooled_share_and_an_empty_one_gets_none(terms, empty):
    data = without(empty)
    with pytest.warns(br.FitWarning, match=rf"no row has \(a = {empty[0]}, .*cannot be estimated"):
        fit = br.fit(f"k ~ {terms}", data, trials=40, family="binomial", method="ml")
    pooled = (data.groupby(["a", "b"]).k.mean() / 40).reindex(CELLS)
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        np.testing.assert_allclose(each.predict(CELLS.to_frame()).estimate, pooled, atol=1e-6)
    assert fit.aic == pytest.approx(2 * 5 - 2 * fit.log_likelihood)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a * b", {"family": "beta"}),
        ("y ~ a * b", {"method": "lmdpde", "tuning": 0.1}),
        ("y ~ a * b", {"family": "fractional"}),
        ("y ~ a * b + (1 | g) | a * b", {"family": "beta", "method": "ml"}),
    ],
)
def test_every_method_names_what_it_cannot_estimate(formula, options):
    with pytest.warns(br.FitWarning) as caught:
        fit = br.fit(formula, without(("q", "v")), seed=1, **options)
    assert "'a[T.q]:b[T.v]'" in str(caught[0].message)
    estimates = fit.coefficients().loc["mean", "estimate"]
    assert estimates.index[estimates.isna()].tolist() == ["a[T.q]:b[T.v]"]
    assert estimates.index[-1] == "a[T.r]:b[T.v]"
    assert "a[T.q]:b[T.v]" in fit.summary()
    missing = fit.predict(CELLS.to_frame()).estimate.isna()
    assert missing.index[missing].tolist() == [("q", "v")]


def test_a_level_with_one_value_of_x_has_no_slope():
    data = pd.DataFrame({"a": list("pppqqq"), "x": [2001, 2002, 2004, 2003, 2003, 2003]})
    design = build_design(data, None, {"mean": "a * x"})
    assert "change the meaning of 'a[T.q]'" in design.warnings[0]
    found = design.encode({"a": list("pqq"), "x": [2050, 2003, 2003.1]})["mean"]
    assert np.isnan(found.matrix).any(axis=0).tolist() == [False, False, True]


def test_a_cell_with_one_row_in_a_long_table_is_not_empty():
    a, b = np.arange(30_001) % 3 == 0, np.arange(30_001) % 3 == 1
    assert build_design({"a": a, "b": b}, None, {"mean": "a * b"}).predictors["mean"].aliased
    a[29_998] = True
    assert not build_design({"a": a, "b": b}, None, {"mean": "a * b"}).warnings


def test_confounded_main_effects_are_still_refused():
    data = without(("q", "v")).assign(c=lambda table: table.a)
    with pytest.raises(br.InputError, match="Collinear"):
        br.fit("y ~ a * b + c", data, family="beta", method="ml")
