"""Fits with `s(x, y)` and cycles. benchmarks/surfaces.py makes mgcv's errors."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from true_smooths import ROWS, TABLES, TRUTHS, bumps, fitted_error, waves

import boundreg as br

MGCV = json.loads((Path(__file__).parents[1] / "data" / "mgcv_errors.json").read_text())
# Two good smoothers differ by a few percent on one table. A wrong metric costs 40% or more.
AS_CLOSE = 1.1


@pytest.mark.filterwarnings("ignore:.*is at zero")
@pytest.mark.parametrize("name", TRUTHS)
def test_as_close_to_the_truth_as_mgcv(name):
    errors = [fitted_error(TRUTHS[name], number, method="ml") for number in range(TABLES)]
    assert np.sqrt(sum(errors) / sum(MGCV[name])) < AS_CLOSE


@pytest.mark.filterwarnings("ignore::boundreg.ConvergenceWarning")
@pytest.mark.parametrize("name", ["map of 4 by 1", "cycle"])
def test_so_is_the_posterior(name):
    errors = [fitted_error(TRUTHS[name], n, seed=n, chains=1, draws=300) for n in range(TABLES)]
    assert np.sqrt(sum(errors) / sum(MGCV[name])) < AS_CLOSE


@pytest.mark.parametrize(("name", "larger"), [("map of 4 by 1", "[map]"), ("units 7 to 1", "")])
def test_the_fit_finds_how_to_measure_distance(name, larger):
    """Nor does it warn where the other part is at zero."""
    fit = br.fit("z ~ s(x, y)", TRUTHS[name].table(0), family="beta", method="ml")
    assert fit.parameters().estimate.filter(like="sd(").idxmax() == f"sd(s(x, y){larger})"


def test_each_level_has_its_own_surface():
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 900))
    data = pd.DataFrame({"x": x, "y": y, "g": rng.choice(["a", "b"], 900)})
    logit = np.where(data.g == "a", bumps(x, y), waves(x, y))
    data["z"] = rng.beta(40 * expit(logit), 40 * expit(-logit))
    fit = br.fit("z ~ g + s(x, y, by=g)", data[:800], family="beta", method="ml")
    found = fit.predict(data[800:])
    covered = (found.lower < expit(logit[800:])) & (expit(logit[800:]) < found.upper)
    assert covered.mean() > 0.85
    assert (found.upper - found.lower).mean() < 0.1


def test_a_saved_model_predicts_the_same(tmp_path):
    data = TRUTHS["map of 4 by 1"].table(0).assign(hour=lambda d: d.index % 24)
    data["z"] = expit(np.log(data.z / (1 - data.z)) + np.sin(data.hour * np.pi / 12))
    fit = br.fit("z ~ s(x, y) + s(hour, bs='cc')", data[:ROWS], family="beta", method="ml")
    fit.save(tmp_path / "map.boundreg")
    new = data[ROWS:].assign(x=data.x.where(data.index % 50 > 0))
    found = br.load(tmp_path / "map.boundreg").predict(new)
    pd.testing.assert_frame_equal(found, fit.predict(new))
    assert (found.estimate.isna() == new.x.isna()).all()
