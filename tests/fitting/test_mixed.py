import numpy as np
import pytest
from monte_carlo import assert_same_posterior, effective_draws
from scipy import integrate, stats
from scipy.special import expit
from simulated import SLOPE, simulated
from support import by_name, reference, table

import boundreg as br
from boundreg.fitting.marginals import marginal_likelihood
from boundreg.inference import effect_system
from boundreg.model.layout import lay_out
from boundreg.model.model import build_model
from boundreg.model.specification import specify


def marginal_of(formula, family):
    model = build_model(specify(formula, family=family, method="ml"), table("simulated_plots"))
    return marginal_likelihood(model, lay_out(model.design, model.observed.weights))


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + s(t, k=5) + (1 + x | site) + (1 | rater) | x + (1 | site)", "beta"),
        ("cover ~ x + (1 + x || site/rater)", "ordered_beta"),
        ("y ~ x + (1 | site) | (1 | site)", "robust_beta"),
    ],
)
def test_the_marginal_gradient_matches_differences(formula, family):
    marginal = marginal_of(formula, family)
    x = np.random.default_rng(0).uniform(0.1, 0.5, marginal.size)
    x[2:4] = (-1.5, -1.0) if family != "ordered_beta" else (-1.5, -2.0)
    _, gradient = marginal(x)
    slopes = [(marginal(x + m)[0] - marginal(x - m)[0]) / 2e-4 for m in 1e-4 * np.eye(x.size)]
    np.testing.assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-2)


@pytest.mark.filterwarnings("ignore:.*set aside as outliers")
def test_quadrature_matches_adaptive_integration():
    data, _ = simulated("beta_uniform", 90, group_sd=0.8, groups=30)
    data.loc[[4, 40, 77], "y"] = [0.995, 0.003, 0.99]
    fit = br.fit("y ~ x + (1 | g)", data, family="beta_uniform", method="ml")
    (a, b), found = fit.coefficients().estimate["mean"], fit.parameters().estimate
    phi, share, sd = found[["phi", "outlier", "sd(Intercept | g)"]]
    effects, total = np.linspace(-7 * sd, 7 * sd, 4_001), 0.0
    for _, rows in data.groupby("g"):
        mean = expit(a + b * rows.x.to_numpy()[:, None] + effects)
        beta = stats.beta.pdf(rows.y.to_numpy()[:, None], mean * phi, (1 - mean) * phi)
        joint = ((1 - share) * beta + share).prod(axis=0) * stats.norm.pdf(effects, 0, sd)
        total += np.log(integrate.simpson(joint, x=effects))
    assert fit.log_likelihood == pytest.approx(total, abs=1e-3)


@pytest.mark.parametrize("terms", ["(1 | site) + (1 | rater)", "s(t)"])
def test_mixtures_refuse_what_quadrature_cannot_cover(terms):
    with pytest.raises(br.InputError, match="method='bayes'"):
        br.fit(f"y ~ x + {terms}", table("simulated_plots"), method="ml")


def test_a_variance_at_zero_is_named():
    data, _ = simulated("beta", 20, groups=1)
    data = data.loc[data.index.repeat(6)].assign(g=list("abcdef") * 20)
    with pytest.warns(br.FitWarning, match=r"sd\(Intercept \| g\) is at zero"):
        fit = br.fit("y ~ x + (1 | g)", data, family="beta", method="ml", p_values="wald")
    plain = br.fit("y ~ x", data, family="beta", method="ml", p_values="wald")
    np.testing.assert_allclose(
        fit.coefficients().iloc[:, :4], plain.coefficients().iloc[:, :4], rtol=1e-3
    )


@pytest.mark.parametrize("random_axes", [0, 400])
def test_nested_groups_get_the_intervals_of_their_sum(random_axes, monkeypatch):
    # With this much data for each plot, its mean is known as well as a fixed effect's would be.
    monkeypatch.setattr(effect_system, "_random_axes", lambda _: random_axes)
    data, _ = simulated("beta", 3_000, group_sd=0.7, groups=30)
    data["site"] = data.g.str[-1] + "s"
    data["y"] = expit(np.log(data.y / (1 - data.y)) + data.g.str[-1].astype(int) / 3 - 1.5)
    fits = [
        br.fit(f, data, family="beta", method="ml") for f in ("y ~ x + (1 | site/g)", "y ~ x + g")
    ]
    mixed, fixed = (fit.predict(data[:30]).eval("upper - lower") for fit in fits)
    np.testing.assert_allclose(mixed, fixed, rtol=0.02 if random_axes else 4 / np.sqrt(2 * 400))


@pytest.mark.parametrize(("rows", "groups"), [(120, 60), (12_000, 6)])
def test_no_divergences_with_small_or_large_groups(rows, groups):
    data, _ = simulated("beta", rows, group_sd=0.5, groups=groups)
    fit = br.fit("y ~ x + (1 | g)", data, family="beta", seed=0)
    assert fit.estimate.statistics["divergences"] == 0
    assert fit.converged


@pytest.mark.parametrize("family", ["robust_beta", "flexible_beta_binomial"])
@pytest.mark.filterwarnings("ignore::boundreg.FitWarning")
def test_mixtures_recover_a_random_intercept(family):
    data, arguments = simulated(family, 600, group_sd=0.6, groups=40)
    for method in ("bayes", "ml"):
        fit = br.fit("y ~ x + (1 | g)", data, method=method, seed=0, **arguments)
        slope, sd = fit.coefficients().loc["mean", "x"], fit.parameters().loc["sd(Intercept | g)"]
        assert abs(slope.estimate - SLOPE) < 4 * slope.se < 0.2
        assert abs(sd.estimate - 0.6) < 4 * sd.se < 0.4


@pytest.mark.parametrize("seed", [1065, 1100])
def test_an_optimum_that_a_coarse_grid_blurs_is_found(seed):
    # On these tables the kink keeps the first grids' gradients from settling.
    data, arguments = simulated("flexible_beta_binomial", 300, seed, group_sd=0.5, groups=30)
    slope = br.fit("y ~ x + (1 | g)", data, method="ml", **arguments).coefficients().iloc[1]
    assert abs(slope.estimate - SLOPE) < 4 * slope.se < 0.25


@pytest.mark.parametrize("case", by_name(reference("mixed_posteriors")))
def test_posteriors_agree_with_pymc(case):
    priors = {
        "mean": br.Normal(0, 2),
        "sd": br.Normal(0, 1),
        **({"dispersion": br.Normal(0, 3)} if case["arguments"]["family"] == "beta" else {}),
    }
    draws = br.fit(
        data=table(case["data"]), priors=priors, seed=0, draws=2_000, **case["arguments"]
    ).draws()
    for label, expected in case["posterior"].items():
        assert_same_posterior(draws[tuple(label.split(": "))], expected, effective_draws(case))
