import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import FOLDER, table

import boundreg as br
from boundreg.io import arviz as export

az = pytest.importorskip("arviz")


@pytest.fixture(scope="module")
def weighted():
    data = table("litters").assign(w=[2] + [1] * 57)
    return br.fit("R ~ hb", data, trials="N", family="beta_binomial", frequency_weights="w", seed=1)


def test_draws_keep_their_chains(weighted):
    exported = weighted.to_arviz()
    slopes = exported.posterior["coef_mean"].sel(mean_term="hb")
    np.testing.assert_array_equal(slopes, weighted.draws()["mean", "hb"].unstack())
    found = az.summary(exported, round_to="none")
    assert found.loc["rho", "mean"] == pytest.approx(weighted.parameters().loc["rho", "estimate"])


def test_the_log_likelihood_repeats_weighted_rows(weighted):
    exported, data = weighted.to_arviz(), table("litters").iloc[[0, *range(58)]]
    one = exported.posterior.isel(chain=2, draw=5)
    intercept, slope = one["coef_mean"].values
    mu, phi = 1 / (1 + np.exp(-intercept - slope * data.hb)), float(one["phi"])
    expected = stats.betabinom.logpmf(data.R, data.N, mu * phi, (1 - mu) * phi)
    np.testing.assert_allclose(exported.log_likelihood["R"][2, 5], expected, rtol=1e-9)
    np.testing.assert_array_equal(exported.observed_data["R"], data.R)
    assert az.loo(exported, pointwise=True).pareto_k.size == 59


def test_a_huge_log_likelihood_is_left_out_with_a_warning(weighted, monkeypatch):
    monkeypatch.setattr(export, "LOG_LIKELIHOOD_VALUES", 1000)
    with pytest.warns(br.FitWarning, match="limit is 1,000"):
        assert not hasattr(weighted.to_arviz(), "log_likelihood")
    assert weighted.to_arviz(log_likelihood=False).observed_data["frequency"].sum() == 59


def test_group_effects_are_labelled():
    fit = br.load(FOLDER / "data" / "format1_bayes.boundreg")
    effects = fit.to_arviz().posterior["(Intercept | site)"].mean(["chain", "draw"])
    np.testing.assert_allclose(effects, fit.estimate.points.effects["mean", 0][:, 0].mean(axis=1))
    assert effects["site level"][0] == "s01"


HOURS = pd.date_range("2024-10-26", periods=58, freq="h", tz="Europe/Zurich")


@pytest.mark.parametrize(
    ("index", "first"),
    [
        (HOURS, np.datetime64("2024-10-25T22:00")),
        (pd.period_range("2020-01", periods=58, freq="M"), "2020-01"),
        (pd.Index(["a", *range(57)]), "a"),
    ],
    ids=["zoned", "periods", "mixed"],
)
def test_any_index_can_be_written_as_netcdf(index, first, tmp_path):
    data = table("litters").set_axis(index)
    fit = br.fit("R ~ 1", data, trials="N", family="beta_binomial", seed=1)
    fit.to_arviz().to_netcdf(path := str(tmp_path / "fit.nc"))
    assert az.from_netcdf(path).observed_data["row"].values[0] == first


def test_a_point_estimate_is_refused():
    with pytest.raises(br.InputError, match="method='bayes'"):
        br.load(FOLDER / "data" / "format1_ml.boundreg").to_arviz()


def test_a_composition_has_one_log_likelihood_for_each_row():
    fit = br.load(FOLDER / "data" / "format2" / "shares.boundreg")
    exported = fit.to_arviz()
    assert list(exported.observed_data.data_vars) == ["p0", "p1", "p2"]
    assert exported.log_likelihood["composition"].shape == (2, 30, fit.rows)
