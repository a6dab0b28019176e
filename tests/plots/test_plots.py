import io
import re
from functools import cache

import matplotlib as mpl
import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from drawing import drawn, new, note, xy
from known_fits import known_fit, typical_fit
from matplotlib.text import Text
from scipy import integrate, special, stats
from simulated import simulated

import boundreg as br
from boundreg.families import FAMILIES


@cache
def rowers(**arguments):
    return br.fit("Bfat ~ LBM", br.datasets.load("rowers"), bounds=(0, 100), seed=1, **arguments)


@cache
def two_predictors():
    data, _ = simulated("beta", rows=61)
    data = data.assign(y=10 + 40 * data["y"], f=["a"] * 20 + ["b"] * 30 + ["c"] * 11)
    coefficients = {"mean": [-0.3, 0.6, 0.5, -0.4], "dispersion": -np.log(20)}
    fit = known_fit("y ~ x + f", data, coefficients, family="beta", bounds=(10, 50))
    assert fit.model.design.predictors["mean"].names[1] == "x"
    return fit, data


@cache
def herds():
    data = br.datasets.load("cbpp")
    formula = "incidence ~ period + (1 | herd)"
    return br.fit(formula, data, trials="size", family="binomial", method="ml")


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_draws_on_the_axes_given(family):
    plot = typical_fit(family)[0].plot
    for draw, gid in [
        (plot.curve, "mean"),
        (plot.icc, "icc"),
        (plot.check, "simulated"),
        (plot.residuals, "data"),
    ]:
        ax = new()
        assert draw(ax=ax) is ax
        assert np.isfinite(xy(ax, gid)[1]).sum() >= 5


@pytest.mark.parametrize("family", FAMILIES)
def test_density_and_masses_add_up_to_one(family):
    counts = FAMILIES[family].support.is_discrete
    ax = typical_fit(family)[0].plot.density(ax=new())
    x, heights = xy(ax, "density")
    masses = sum(line.get_ydata()[1] for line in drawn(ax, "mass"))
    total = heights.sum() if counts else integrate.trapezoid(heights, x)
    # A part with a shape below 1 is infinite at a bound, where a grid is coarse.
    assert total + masses == pytest.approx(1, abs=1e-9 if counts else 0.02)


def test_curve_is_in_declared_units_and_averaged_unless_values_are_stated():
    fit, data = two_predictors()
    ax = fit.plot.curve(ax=new())
    x, y = xy(ax, "mean")
    shares = special.expit(-0.3 + 0.6 * x[:, None] + [0, 0.5, -0.4]) @ [20, 30, 11] / 61
    assert y == pytest.approx(10 + 40 * shares)
    assert (x.min(), x.max()) == (data["x"].min(), data["x"].max())
    assert pytest.approx(data[["x", "y"]].to_numpy()) == xy(ax, "data").T
    assert "Averaged over f." in note(ax)
    ax = fit.plot.curve("x", at={"f": "c"}, ax=new())
    assert xy(ax, "mean")[1] == pytest.approx(10 + 40 * special.expit(-0.3 + 0.6 * x - 0.4))
    assert note(ax).endswith("At f = c.")


def test_factor_is_points_with_intervals():
    ax = two_predictors()[0].plot.curve("f", at={"x": 0.5}, level=0.8, ax=new())
    table = two_predictors()[0].predict({"f": list("abc"), "x": [0.5] * 3}, level=0.8)
    ends = np.array(drawn(ax, "band")[0].get_segments())[:, :, 1]
    assert xy(ax, "mean")[1] == pytest.approx(table["estimate"].to_numpy())
    assert ends == pytest.approx(table[["lower", "upper"]].to_numpy())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == list("abc")


def test_each_level_of_by_keeps_to_its_own_rows():
    fit, data = two_predictors()
    lines = drawn(fit.plot.curve("x", "f", ax=new()), "mean")
    spans = [(line.get_xdata().min(), line.get_xdata().max()) for line in lines]
    assert spans == [(x.min(), x.max()) for _, x in data.groupby("f")["x"]]


def test_predictive_band_is_the_distributions_central_range():
    ax = two_predictors()[0].plot.curve(at={"f": "b"}, predictive=True, ax=new())
    x, y = drawn(ax, "predictive")[0].get_paths()[0].vertices.T
    mean = special.expit(0.2 + 0.6 * x)
    levels = stats.beta.cdf((y - 10) / 40, 20 * mean, 20 * (1 - mean))
    assert np.abs(levels - 0.5) == pytest.approx(0.475, abs=1e-5)


def test_outliers_are_ringed_and_named():
    ax, data = rowers().plot.curve(ax=new()), br.datasets.load("rowers")
    assert pytest.approx(data.loc[[15, 29], ["LBM", "Bfat"]].to_numpy()) == xy(ax, "outliers").T
    assert {"15", "29"} <= {text.get_text() for text in ax.texts}


def test_censored_rows_are_ranges():
    data, _ = simulated("beta", rows=50)
    data["low"] = np.floor(5 * data["y"]) * 20
    data["high"] = data["low"] + 20
    fit = br.fit("interval(low, high) ~ x", data, family="beta", bounds=(0, 100), method="ml")
    ax = fit.plot.curve(ax=new())
    ends = np.array(drawn(ax, "ranges")[0].get_segments())[:, :, 1]
    assert ends == pytest.approx(data[["low", "high"]].to_numpy())
    assert xy(ax, "data").size == 0


def test_flexible_means_average_to_mu():
    ax = typical_fit("flexible_beta_binomial")[0].plot.means(ax=new())
    mu, high, low = (xy(ax, kind)[1] for kind in ("mu", "high_mean", "low_mean"))
    share = special.expit(-1.2)
    assert share * high + (1 - share) * low == pytest.approx(mu)


def test_icc_of_a_beta_binomial_is_rho():
    ax = typical_fit("beta_binomial")[0].plot.icc(ax=new())
    assert xy(ax, "icc")[1] == pytest.approx(special.expit(-3.2))


def test_density_at_a_row_matches_scipy():
    fit, data = two_predictors()
    x, heights = xy(fit.plot.density(3, ax=new()), "density")
    mean = special.expit(-0.3 + 0.6 * data["x"][3])
    assert heights == pytest.approx(stats.beta.pdf(x, 20 * mean, 20 * (1 - mean), 10, 40))


def test_distributions_get_a_curve_for_each_element():
    ax = br.plots.distribution(br.distributions.binomial(mean=[0.2, 0.7], trials=9), ax=new())
    for line, mean in zip(drawn(ax, "density"), (0.2, 0.7), strict=True):
        assert line.get_ydata() == pytest.approx(stats.binom.pmf(range(10), 9, mean))
        assert line.get_label() == f"mean = {mean}"


def test_a_family_of_ones_own_is_drawn_and_described():
    def log_density(y, mu):
        return np.log(mu / (1 - mu)) + (2 * mu - 1) / (1 - mu) * np.log(y)

    power = br.define_family("power", log_density)
    ax = br.plots.distribution(br.distributions.get(power)(mean=[0.6, 0.75]), ax=new())
    x, heights = drawn(ax, "density")[1].get_xydata().T
    assert heights == pytest.approx(3 * x**2)
    fit = br.fit("y ~ x", simulated("beta", rows=40)[0], family=power, method="ml")
    assert "a user-defined power distribution" in fit.summary()


def test_a_narrow_distribution_is_not_missed():
    narrow = br.distributions.beta(mean=0.3001, phi=1e8)
    x, heights = xy(br.plots.distribution(narrow, ax=new()), "density")
    assert integrate.trapezoid(heights, x) == pytest.approx(1, abs=1e-3)
    many = br.distributions.binomial(mean=0.5, trials=10**9)
    x, heights = xy(br.plots.distribution(many, ax=new()), "density")
    assert integrate.trapezoid(heights, x) == pytest.approx(1, abs=1e-3)


def test_check_bars_count_weighted_rows_and_keep_zeros_apart():
    data, given = simulated("zero_inflated_beta", rows=60)
    data["w"] = 1 + 2 * (data["y"] == 0)
    fit = br.fit("y ~ x", data, frequency_weights="w", method="ml", **given)
    heights = [bar.get_height() for bar in fit.plot.check(ax=new()).patches]
    assert sum(heights) == pytest.approx(1)
    assert heights[-1] == pytest.approx(np.average(data["y"] == 0, weights=data["w"]))


def test_check_of_a_statistic_agrees_with_the_table():
    fit = rowers()
    row, ax = fit.check().loc["variance"], fit.plot.check("variance", ax=new())
    assert xy(ax, "observed")[0] == pytest.approx(row["observed"])
    assert f"≥ observed) = {row['p_value']:.3f}" in note(ax)
    ax = fit.plot.check({"error": lambda y, given: np.abs(y - given["mean"]).mean()}, ax=new())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("error, observed", "error, simulated")


def test_residual_and_influence_plots_show_the_fits_values():
    fit = rowers(family="beta", method="ml")
    x, y = xy(fit.plot.residuals(kind="response", ax=new()), "data")
    assert x + y == pytest.approx(br.datasets.load("rowers")["Bfat"].to_numpy())
    x, y = xy(fit.plot.residuals("normal", ax=new()), "data")
    assert y[np.argsort(x)] == pytest.approx(np.sort(fit.residuals()))
    assert np.sort(x) == pytest.approx(stats.norm.ppf((np.arange(37) + 0.5) / 37))
    distances = fit.influence()["cooks_distance"].to_numpy()
    assert xy(fit.plot.influence(ax=new()), "data")[1] == pytest.approx(distances)


def test_a_family_without_a_distribution_shows_pearson_residuals(tmp_path):
    fit = br.fit("y ~ x", simulated("zero_inflated_beta", rows=60)[0], family="fractional")
    y = xy(fit.plot.residuals(ax=new()), "data")[1]
    assert y == pytest.approx(fit.residuals("pearson").to_numpy())
    page = fit.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Residuals against the fitted mean" in page
    assert "Left out: the plot" not in page


def test_trace_shows_each_chain():
    chains = drawn(rowers().plot.trace("LBM", ax=new()), "chain")
    draws = rowers().draws()["mean", "LBM"].unstack().to_numpy()
    assert len(chains) == len(draws)
    assert all(np.isin(c.get_ydata(), own).all() for c, own in zip(chains, draws, strict=True))
    assert len(drawn(rowers().plot.trace(ax=new()), "chain")) == 4 * len(draws)


def test_groups_are_in_order_under_their_own_names():
    ax = herds().plot.groups(ax=new())
    effects = herds().group_effects()["estimate"].droplevel(["component", "group", "term"])
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    assert xy(ax, "estimate")[0] == pytest.approx(effects[names].to_numpy())
    assert effects[names].is_monotonic_decreasing


def test_curves_of_a_mixed_model_are_the_populations_unless_a_group_is_named():
    periods = {"period": ["p1", "p2", "p3", "p4"]}
    ax = herds().plot.curve(ax=new())
    assert xy(ax, "mean")[1] == pytest.approx(herds().predict(periods)["estimate"].to_numpy())
    assert "Averaged over herd" in note(ax)
    known = herds().predict(periods | {"herd": ["1"] * 4})["estimate"].to_numpy()
    assert xy(herds().plot.curve(at={"herd": "1"}, ax=new()), "mean")[1] == pytest.approx(known)


def test_several_fits_share_an_axis():
    data = br.datasets.load("rowers")
    flat = br.fit("Bfat ~ 1", data, bounds=(0, 100), family="beta", method="ml")
    fits = {"flat": flat, "plain": rowers(family="beta", method="ml"), "robust": rowers()}
    for line, fit in zip(
        drawn(br.plots.curves(fits, ax=new()), "mean"), fits.values(), strict=True
    ):
        expected = fit.predict({"LBM": line.get_xdata()})["estimate"].to_numpy()
        assert line.get_ydata() == pytest.approx(expected)
    slopes = [line.get_xdata() for line in drawn(br.plots.coefficients(fits, ax=new()), "estimate")]
    expected = [
        fits[name].coefficients().loc[("mean", "LBM"), "estimate"] for name in list(fits)[1:]
    ]
    assert np.concatenate(slopes) == pytest.approx(expected)


def test_a_number_in_one_fit_may_be_a_factor_in_another():
    data, given = simulated("beta_binomial", rows=60)
    data["dose"] = np.arange(60) % 3 * 2.5
    fits = {side: br.fit(f"y ~ {side}", data, method="ml", **given) for side in ("dose", "C(dose)")}
    for line, fit in zip(
        drawn(br.plots.curves(fits, ax=new()), "mean"), fits.values(), strict=True
    ):
        expected = fit.predict({"dose": [0, 2.5, 5]})["estimate"].to_numpy()
        assert line.get_ydata() == pytest.approx(expected)


def test_a_separated_coefficient_is_not_drawn_as_a_number():
    data = pd.DataFrame({"y": [3, 4, 5, 0, 0, 0], "n": 10, "f": list("aaabbb")})
    with pytest.warns(br.FitWarning):
        fit = br.fit("y ~ f", data, trials="n", family="binomial", method="ml")
    ax = fit.plot.coefficients(ax=new())
    assert xy(ax, "estimate").size == 0
    assert "not pinned down by the data" in [text.get_text() for text in ax.texts]


def test_names_are_never_typeset_or_hidden():
    data, _ = simulated("beta", rows=40)
    levels = {"a": r"$\bad{$", "b": "_low", "c": "$5 to $10"}
    data = data.assign(f=data["f"].map(levels)).rename(columns={"x": "$x^^$", "y": "$y__$"})
    fit = br.fit("`$y__$` ~ `$x^^$` + f", data, family="beta", method="ml")
    curve = fit.plot.curve(by="f", ax=new())
    assert len(curve.get_legend().get_texts()) == 3
    others = (fit.plot.coefficients, fit.plot.density, fit.plot.check, fit.plot.residuals)
    for ax in (curve, fit.plot.curve("f", ax=new()), *(draw(ax=new()) for draw in others)):
        ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
        assert not any(mpl.cbook.is_math_text(t.get_text()) for t in ax.figure.findobj(Text))


def test_names_never_reach_latex():
    with mpl.rc_context({"text.usetex": True}):
        axes = [draw(ax=new()) for draw in (rowers().plot.curve, rowers().plot.density)]
        axes += [draw(ax=new()) for draw in (herds().plot.curve, herds().plot.groups)]
        axes += [draw(ax=new()) for draw in (rowers().plot.trace, rowers().plot.check)]
        texts = [text for ax in axes for text in ax.findobj(Text) if text.get_usetex()]
    assert not [
        text
        for text in texts
        if re.search("[A-Za-z%]{2}", text.get_text().replace("mathdefault", ""))
    ]


def test_a_report_looks_the_same_under_any_style(tmp_path):
    fit = rowers(family="beta", method="ml")
    plain = fit.report(tmp_path / "plain.html").read_text(encoding="utf-8")
    with mpl.style.context(["dark_background", {"text.usetex": True, "font.size": 30}]):
        before = dict(mpl.rcParams)
        assert fit.report(tmp_path / "dark.html").read_text(encoding="utf-8") == plain
        assert dict(mpl.rcParams) == before


def test_without_axes_a_new_figure_is_made_and_settings_are_left_alone():
    from matplotlib import pyplot

    pyplot.close(pyplot.figure())  # Settles the backend.
    before = dict(mpl.rcParams)
    first, second = rowers().plot.curve(), rowers().plot.coefficients()
    assert first.figure is not second.figure
    assert dict(mpl.rcParams) == before
    pyplot.close(first.figure)
    pyplot.close(second.figure)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: rowers().plot.curve("lbm"), "Did you mean 'LBM'"),
        (lambda: rowers().plot.curve(by="LBM"), "horizontal axis"),
        (lambda: rowers().plot.curve(at={"age": 3}), "Unknown column"),
        (lambda: rowers().plot.curve(kind="phi", predictive=True), "kind='mean'"),
        (lambda: rowers().plot.curve(ax=[1, 2]), "one matplotlib Axes"),
        (lambda: rowers().plot.means(parts=True), "only the flexible families"),
        (lambda: rowers().plot.groups(), "no random effects"),
        (lambda: rowers().plot.density(99), "index label"),
        (lambda: rowers().plot.check("median"), "Unknown statistic"),
        (lambda: rowers().plot.residuals("normal", kind="pearson"), "Only quantile"),
        (lambda: herds().plot.trace(), "method='bayes'"),
        (lambda: herds().plot.curve("herd"), "plot.groups"),
        (lambda: herds().plot.curve(by="herd"), "12 levels"),
        (lambda: br.plots.curves([rowers()]), "by name"),
        (lambda: br.plots.curves({"a": rowers(), "b": herds()}), "different bounds"),
        (lambda: br.plots.distribution("beta"), "Give a Distribution"),
    ],
)
def test_refusals_say_why(draw, message):
    with pytest.raises(br.InputError, match=message):
        draw()


def test_a_number_that_is_also_a_grouping_gets_the_populations_curve():
    data, given = simulated("beta", rows=80, group_sd=0.6, groups=8)
    data["year"] = data.index % 8
    fit = br.fit("y ~ year + (1 | year)", data, method="ml", **given)
    x, y = xy(fit.plot.curve(ax=new()), "mean")
    assert y == pytest.approx(fit.predict({"year": x}, groups="population")["estimate"].to_numpy())
