"""Effective doses of curves with a floor and a ceiling: risks, ratios and profile limits."""

import runpy
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from known_fits import known_fit
from scipy import optimize, special, stats
from scipy.special import expit, logit
from support import FOLDER, table

import boundreg as br

study = SimpleNamespace(**runpy.run_path(FOLDER.parent / "benchmarks" / "dose_response.py"))
BOTH = study.BOTH
DOSES = np.repeat([0, 0.1, 1, 3, 10, 30, 100, 1000], 4)
lenient = pytest.mark.filterwarnings("ignore::boundreg.FitWarning")


def counts(data, formula="y ~ log(dose)", **arguments):
    usual = {"trials": "n", "family": "binomial", "method": "ml", "submodels": BOTH, "seed": 1}
    return br.fit(formula, data, **usual | arguments)


def drawn(mean, doses=DOSES, trials=40, seed=0):
    y = np.random.default_rng(seed).binomial(trials, mean(np.asarray(doses, float)))
    return pd.DataFrame({"dose": doses, "n": trials, "y": y})


@pytest.fixture(scope="module")
def selenium():
    formula, floor = "dead ~ C(type) * log(conc)", {"floor": "1"}
    return counts(table("selenium"), formula, trials="total", submodels=floor)


def test_earthworms_have_the_ed50_of_drc():
    ceiling = {"ceiling": "1"}
    fit = counts(table("earthworms"), "number ~ log(dose)", trials="total", submodels=ceiling)
    found = fit.effective_dose("dose", 0.5, risk="relative").iloc[0]
    assert (found.estimate, found.se) == pytest.approx((0.2924, 0.0839), abs=1e-4)


def test_selenium_has_its_reference_ed50s_and_their_ratios(selenium):
    doses = selenium.effective_dose("conc", 0.5, "type", risk="relative", interval="wald").estimate
    np.testing.assert_allclose(doses, [266.2, 408.0, 132.8, 84.0], atol=0.05)
    ratios = selenium.effective_dose(
        "conc", 0.5, "type", risk="relative", contrast="ratio", interval="wald"
    ).loc["conc", 0.5]
    assert ratios.index.tolist() == ["2 / 1", "3 / 1", "4 / 1", "3 / 2", "4 / 2", "4 / 3"]
    assert ratios.estimate["4 / 2"] == pytest.approx(doses.iloc[3] / doses.iloc[1])


@pytest.mark.parametrize("slope", [1.5, -1.5])
@pytest.mark.parametrize("risk", ["absolute", "added", "extra", "relative"])
def test_every_risk_has_its_closed_form_on_rising_and_falling_curves(risk, slope):
    floor, ceiling, target = 0.15, 0.8, 0.3
    given = {"mean": [-2 * slope, slope], "floor": logit(floor), "ceiling": logit(ceiling)}
    data = pd.DataFrame({"dose": DOSES, "y": np.linspace(1, 99, len(DOSES))})
    arguments = {"family": "beta", "submodels": BOTH, "bounds": (0, 100)}
    fit = known_fit("y ~ log(dose)", data, given | {"dispersion": -3}, **arguments)
    control, plateau, bound = (floor, ceiling, 1) if slope > 0 else (ceiling, floor, 0)
    mean = {
        "absolute": target,
        "added": control + np.sign(slope) * target,
        "extra": control + target * (bound - control),
        "relative": control + target * (plateau - control),
    }[risk]
    wanted = np.exp(2 + logit((mean - floor) / (ceiling - floor)) / slope)
    asked = target * (100 if risk in ("absolute", "added") else 1)
    assert fit.effective_dose("dose", asked, risk=risk).estimate.item() == pytest.approx(wanted)


def profile_fall(fit, data, risk, target, dose):
    """Twice the log-likelihood lost at this dose, with the intercept solved for by hand."""
    y, n, doses = (data[name].to_numpy() for name in ("y", "n", "dose"))
    ways = np.log(special.comb(n, y)).sum()

    def loss(x):
        slope, floor = np.exp(x[0]), expit(x[1])
        # The plateau's extra risk, which must pass the target's.
        extra = expit(x[2]) if risk == "relative" else target + (1 - target) * expit(x[2])
        ceiling, way = floor + (1 - floor) * extra, target / (1 if risk == "relative" else extra)
        with np.errstate(divide="ignore"):
            eta = logit(way) + slope * np.log(doses / dose)
        mean = floor + (ceiling - floor) * expit(eta)
        return -ways - y @ np.log(mean) - (n - y) @ np.log1p(-mean)

    starts, box = [(-0.5, -2, 3), (1, -2, 0), (4, -2, 0)], [(-5, 8), (-20, 5), (-5, 20)]
    best = min(optimize.minimize(loss, x, bounds=box).fun for x in starts)
    return 2 * (fit.log_likelihood + best)


@lenient
@pytest.mark.parametrize(("risk", "target"), [("extra", 0.1), ("relative", 0.5)])
@pytest.mark.parametrize(
    "mean",
    [
        pytest.param(lambda d: 0.1 + 0.6 * d**2 / (d**2 + 100), id="plateau"),
        pytest.param(lambda d: 0.7 * d**2 / (d**2 + 400), id="floor at its bound"),
        pytest.param(lambda d: 0.1 + 0.9 * d / (d + 500), id="no plateau"),
    ],
)
def test_profile_limits_are_where_the_likelihood_ratio_rejects(mean, risk, target):
    fit = counts(data := drawn(mean))
    found = fit.effective_dose("dose", target, risk=risk, level=0.9).iloc[0]
    assert found.lower < found.estimate < found.upper
    # On either side, since the profile jumps at a dose where the curve may be a step.
    for end, outward in ((found.lower, 0.99), (found.upper, 1.01)):
        inside, outside = (profile_fall(fit, data, risk, target, end * outward**k) for k in (-1, 1))
        assert inside < stats.chi2.ppf(0.9, 1) < outside


def test_the_profile_of_a_ratio_is_that_of_an_offset():
    """Between parallel curves, a known potency only rescales the dose."""
    weak = drawn(lambda d: 0.1 + 0.7 * d / (d + 20), seed=1).assign(drug="a")
    data = pd.concat([weak, drawn(lambda d: 0.1 + 0.7 * d / (d + 5), seed=2).assign(drug="b")])
    fit = counts(data, "y ~ drug + log(dose)")
    found = fit.effective_dose("dose", 0.5, "drug", risk="relative", contrast="ratio").iloc[0]
    for ratio in (found.lower, found.upper):
        held = counts(data.assign(dose=data.dose / np.where(data.drug == "b", ratio, 1)))
        fall = 2 * (fit.log_likelihood - held.log_likelihood)
        assert fall == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.02)


def test_posterior_doses_and_ratios_are_found_in_every_draw():
    weak = drawn(lambda d: 0.9 - 0.7 * d / (d + 20), seed=1).assign(drug="a")
    data = pd.concat([weak, drawn(lambda d: 0.9 - 0.7 * d / (d + 5), seed=2).assign(drug="b")])
    fit = counts(data, "y ~ drug + log(dose)", method="bayes")
    a, b, slope = fit.draws()["mean"][["Intercept", "drug[T.b]", "log(dose)"]].to_numpy().T
    for contrast, values in ((None, np.exp(-a / slope)), ("ratio", np.exp(-b / slope))):
        found = fit.effective_dose("dose", 0.5, "drug", risk="relative", contrast=contrast).iloc[0]
        wanted = np.quantile(values, [0.5, (1 - 0.95) / 2, (1 + 0.95) / 2], method="inverted_cdf")
        np.testing.assert_allclose(found[["estimate", "lower", "upper"]], wanted, rtol=1e-5)


@lenient
def test_a_flat_response_has_no_limits():
    fit = counts(pd.DataFrame({"dose": DOSES, "n": 40, "y": np.where(DOSES > 5, 13, 12)}))
    found = fit.effective_dose("dose", 0.5, risk="relative").iloc[0]
    assert (found.lower, found.upper) == (0, np.inf)


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_plateau_that_is_not_reached_is_said_to_be(method):
    with pytest.warns(br.FitWarning) as caught:
        fit = counts(drawn(lambda d: 0.1 + 0.8 * d / (d + 1000)), method=method)
    assert any("do not reach a plateau" in str(warning.message) for warning in caught)
    assert fit.converged
    with pytest.warns(br.FitWarning, match="do not reach a plateau|outside the data"):
        fit.effective_dose("dose", 0.5, risk="relative")
    assert 50 < fit.effective_dose("dose", 0.1, risk="extra").estimate.item() < 400


@lenient
@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_the_benchmark_dose_is_covered(method):
    tables = 15
    held = study.coverage(method, "binomial", tables, seed=0)[1]
    assert held * tables >= stats.binom.ppf(0.001, tables, 0.9)


def test_a_composition_has_a_dose_for_each_category():
    formula = "cbind(sand, silt, clay) ~ log(depth)"
    fit = br.fit(formula, table("arctic_lake"), family="dirichlet", method="ml")
    found = fit.effective_dose("depth", 0.35, interval="profile").loc["depth", 0.35]
    for category, depth in found.estimate.items():
        assert fit.predict({"depth": [depth]}).estimate[0, category] == pytest.approx(0.35)
    assert ((found.lower < found.estimate) & (found.estimate < found.upper)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"contrast": "ratio"}, "name it with by="),
        ({"contrast": "pairwise", "by": "type"}, "Unknown contrast"),
        ({"interval": "hdi"}, "Unknown interval"),
        ({"risk": "relative", "target": 50}, "between 0 and 1"),
        ({"target": 0.01}, "does not reach"),
    ],
)
def test_refusals_name_the_cause(selenium, arguments, message):
    with pytest.raises(br.InputError, match=message):
        selenium.effective_dose("conc", **{"target": 0.5} | arguments)
