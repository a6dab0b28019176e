"""Agreement with betareg, glmmTMB, JAGS and importance sampling."""

import numpy as np
import pytest
from monte_carlo import assert_same_posterior, effective_draws
from support import by_name, reference, table

import boundreg as br
from boundreg.analysis.tables import natural_parameters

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
    constants = {name: d for name, d, _ in natural_parameters(fit.model, fit.estimate.points)}
    coefficients, parameters, draws = fit.coefficients(), fit.parameters(), fit.draws()
    found = [(parameters.loc[n], constants[n], row) for n, row in case["parameters"].items()]
    for name, rows in case["coefficients"].items():
        for term, row in zip(coefficients.loc[name].index, rows, strict=True):
            found.append((coefficients.loc[name, term], draws[name, term], row))
    for reported, values, expected in found:
        assert_same_posterior(values, expected, effective_draws(case))
        summary = [values.mean(), *np.quantile(values, [0.025, 0.975])]
        np.testing.assert_allclose(reported[["estimate", "lower", "upper"]], summary)


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_a_smooth_agrees_with_mgcv(method):
    fit = br.fit("y ~ x + s(t)", table("simulated_plots"), family="beta", method=method, seed=0)
    found = fit.predict({"x": [0] * 5, "t": [0.1, 0.3, 0.5, 0.7, 0.9]}).estimate
    np.testing.assert_allclose(found, [0.423, 0.542, 0.371, 0.265, 0.257], atol=0.02)
