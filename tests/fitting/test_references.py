"""Agreement with betareg, glmmTMB, JAGS and importance sampling."""

import numpy as np
import pytest
from support import by_name, reference, table

import boundreg as br

# The peers take the stress scores' floor as exact, which is what the warning is about.
pytestmark = pytest.mark.filterwarnings("ignore:'anxiety' is rounded:boundreg.errors.FitWarning")
POINT_CASES = [case for group in reference("point_estimates").values() for case in group]


def fitted(case, **changes):
    return br.fit(data=table(case["data"]), **{"method": "ml"} | case["arguments"] | changes)


@pytest.mark.parametrize("case", by_name(POINT_CASES))
def test_point_estimates(case):
    fit = fitted(case, **({"integration": "laplace"} if "group_sd" in case else {}))
    found = fit.coefficients()
    for component, expected in case["estimate"].items():
        assert (
            np.abs(found.loc[component].estimate - expected) < 0.01 * found.loc[component].se
        ).all()
    for component, expected in case.get("se", {}).items():
        np.testing.assert_allclose(found.loc[component].se, expected, rtol=0.01)
    if "log_likelihood" in case:
        assert fit.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-4)
    for group, expected in case.get("group_sd", {}).items():
        sds = fit.parameters().estimate.filter(regex=rf"^sd\(.* {group}\)")
        np.testing.assert_allclose(sds, expected, rtol=0.01)


@pytest.mark.parametrize("case", by_name(c for c in POINT_CASES if "se_expected_information" in c))
def test_expected_information(case):
    found = fitted(case, covariance="expected").coefficients().loc["mean"].se
    np.testing.assert_allclose(found, case["se_expected_information"]["mean"], rtol=0.01)


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
@pytest.mark.parametrize("case", by_name(reference("posteriors")))
def test_posteriors(case, sampler):
    fit = fitted(case, method="bayes", sampler=sampler, draws=4_000, seed=0)
    coefficients, parameters = fit.coefficients(), fit.parameters()
    pairs = [(parameters.loc[name], expected) for name, expected in case["parameters"].items()]
    for component, rows in case["coefficients"].items():
        pairs += [(coefficients.loc[component].iloc[j], row) for j, row in enumerate(rows)]
    for found, expected in pairs:
        assert found.estimate == pytest.approx(expected["mean"], abs=0.15 * expected["sd"])
        reach = case.get("interval_tolerance", 0.3) * expected["sd"]
        assert found.lower == pytest.approx(expected["lower"], abs=reach)
        assert found.upper == pytest.approx(expected["upper"], abs=reach)


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_a_smooth_agrees_with_mgcv(method):
    fit = br.fit("y ~ x + s(t)", table("simulated_plots"), family="beta", method=method, seed=0)
    found = fit.predict({"x": [0] * 5, "t": [0.1, 0.3, 0.5, 0.7, 0.9]}).estimate
    np.testing.assert_allclose(found, [0.423, 0.542, 0.371, 0.265, 0.257], atol=0.02)
