"""The fractional logit. Reference values are from R's glm (quasibinomial) and sandwich 3.1.3."""

import numpy as np
import pandas as pd
import pytest
from support import table

import boundreg as br

HERDS = table("cbpp").assign(y=lambda rows: rows.incidence / rows["size"])
FORMULA = "y ~ period + size"
ESTIMATES = [-1.12412714, -1.28667402, -1.08982120, -1.93114887, -0.00773715]
SANDWICH = [0.41806154, 0.37758405, 0.48100738, 0.51942980, 0.02208670]
CLUSTERED = [0.47088880, 0.42906282, 0.48343599, 0.48999418, 0.02659757]


def fitted(formula=FORMULA, data=HERDS, **arguments):
    return br.fit(formula, data, family="fractional", **arguments)


@pytest.mark.parametrize(("arguments", "se"), [({}, SANDWICH), ({"cluster": "herd"}, CLUSTERED)])
def test_estimates_and_errors_match_r(arguments, se):
    found = fitted(**arguments).coefficients()
    np.testing.assert_allclose(found.estimate, ESTIMATES, rtol=1e-4)
    np.testing.assert_allclose(found.se, se, rtol=1e-4)


def test_the_mean_of_each_level_is_its_average_whatever_the_values():
    values = [0, 100, 100, 0, 40, 40, 40, 1e-310]
    data = pd.DataFrame({"y": values, "g": list("aaaabbbb")})
    fit = fitted("y ~ g", data, bounds=(0, 100))
    np.testing.assert_allclose(fit.predict({"g": ["a", "b"]}).estimate, [50, 30], rtol=1e-5)
    effect = fit.effects("g").iloc[0]
    assert effect.estimate == pytest.approx(-20, rel=1e-5)
    assert effect.se == pytest.approx(
        np.sqrt(np.var(values[:4]) / 4 + np.var(values[4:]) / 4), 1e-4
    )


def test_it_is_described_saved_and_reported(tmp_path):
    fit = fitted()
    assert "no distribution assumed" in fit.summary()
    assert "AIC" not in fit.summary()
    assert br.load(fit.save(tmp_path / "fit")).predict().equals(fit.predict())
    assert "quasi-likelihood" in fit.report(tmp_path / "fit.html").read_text(encoding="utf-8")


def test_many_responses_get_what_each_gets_alone():
    responses = pd.DataFrame({"y": HERDS.y, "any": (HERDS.y > 0) * 1.0})
    found = br.fit_many("~ period + size", HERDS, responses, family="fractional")
    columns = ["estimate", "se", "p_value"]
    for name, values in responses.items():
        alone = fitted(data=HERDS.assign(y=values)).coefficients()[columns]
        np.testing.assert_allclose(found[found.feature == name][columns], alone, rtol=1e-4)


@pytest.mark.parametrize(
    "question",
    [
        lambda: fitted().aic,
        lambda: fitted().log_likelihood,
        lambda: fitted().pointwise_log_likelihood(),
        lambda: fitted().loo(),
        lambda: fitted().kfold(),
        lambda: fitted().simulate(),
        lambda: fitted().residuals("quantile"),
        lambda: fitted().predict(kind="observation"),
        lambda: fitted().predict(kind="variance"),
        lambda: br.likelihood_ratio_test(fitted("y ~ size"), fitted()),
        lambda: br.fit_many("~ period", HERDS, HERDS[["y"]], family="fractional", test="period"),
        lambda: fitted(method="bayes"),
        lambda: fitted(covariance="observed"),
        lambda: fitted(priors="vague"),
        lambda: fitted("y ~ size + (1 | herd)"),
        lambda: fitted("interval(y, y) ~ size"),
    ],
)
def test_what_needs_a_distribution_says_so(question):
    with pytest.raises(br.InputError, match="models only the mean"):
        question()
