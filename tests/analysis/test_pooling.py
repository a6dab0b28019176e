import numpy as np
import pandas as pd
import pytest
from simulated import simulated

import boundreg as br


def ml(formula, data, **arguments):
    return br.fit(formula, data, **{"family": "beta", "method": "ml"} | arguments)


@pytest.fixture(scope="module")
def tables():
    rows, rng = simulated("beta", rows=60, group_sd=0.5, groups=8)[0], np.random.default_rng(1)
    lost = rows.index % 5 == 0
    return [rows.assign(x=rows.x + lost * rng.normal(0, 0.5, 60)) for _ in range(3)]


@pytest.mark.parametrize("formula", ["y ~ x + f", "y ~ x + f + (1 | g)"])
def test_every_table_follows_rubins_rules(tables, formula):
    fits = [ml(formula, rows) for rows in tables]
    pooled = br.pool(fits)
    for ask in (
        lambda fit: fit.coefficients(),
        lambda fit: fit.parameters(),
        lambda fit: fit.means("f"),
        lambda fit: fit.effects("x", by="f"),
    ):
        estimates, se = np.array([ask(fit)[["estimate", "se"]] for fit in fits]).T
        total = np.mean(se**2, axis=1) + (1 + 1 / 3) * estimates.var(axis=1, ddof=1)
        np.testing.assert_allclose(ask(pooled).estimate, estimates.mean(axis=1))
        np.testing.assert_allclose(ask(pooled).se, np.sqrt(total), rtol=1e-5)
    ratios = [fit.effects("f", scale="ratio").estimate for fit in fits]
    wanted = np.exp(np.log(ratios).mean(axis=0))
    np.testing.assert_allclose(pooled.effects("f", scale="ratio").estimate, wanted)
    new = tables[0][:1]
    row = pooled.means(data=new)[["estimate", "lower", "upper"]]
    np.testing.assert_allclose(pooled.predict(new, groups="population"), row, rtol=1e-6)
    p_value = pooled.coefficients().p_value["mean", "x"]
    assert pooled.anova().p_value["mean", "x"] == pytest.approx(p_value, rel=1e-4)


def test_with_nothing_missing_the_small_sample_correction_is_kept(tables):
    fit = ml("y ~ x + f", tables[0])
    pooled, own = br.pool([fit, fit]).coefficients(), fit.coefficients()
    assert pooled.df["mean", "x"] == pytest.approx(56 * 57 / 59, rel=0.05)
    gaps = (pooled[["lower", "upper"]] - own[["lower", "upper"]]).div(own.se, axis=0)
    assert (gaps.abs() < 0.01).all(axis=None)


def test_bayesian_fits_have_an_equal_share_of_the_draws(tables):
    fits = [
        br.fit("y ~ x + f", rows, family="beta", seed=seed, draws=draws)
        for seed, (rows, draws) in enumerate(zip(tables, (500, 500, 1_000), strict=True))
    ]
    pooled = br.pool(fits)
    stacked = pd.concat([fit.draws()[:: len(fit.draws()) // 2_000] for fit in fits])["mean", "x"]
    found = pooled.coefficients().loc["mean", "x"]
    wanted = [stacked.mean(), stacked.std(), *stacked.quantile([0.025, 0.975])]
    np.testing.assert_allclose(found[:4], wanted)
    assert found.rhat == max(fit.coefficients().rhat["mean", "x"] for fit in fits)
    assert pooled.effects("f", draws=True).index.levshape == (12, 500)
    assert pooled.anova().p_value["mean", "x"] < 0.001
    assert pooled.parameters().notna().all(axis=None)
    assert pooled.predict().notna().all(axis=None)


@pytest.mark.filterwarnings("ignore:.*(variance|SD|straight line):boundreg.FitWarning")
def test_codings_that_follow_the_imputed_values_leave_effects_alone(tables):
    plain, scaled = (br.pool(ml(f"y ~ {x}", rows) for rows in tables) for x in ("x", "scale(x)"))
    pd.testing.assert_frame_equal(plain.effects("x"), scaled.effects("x"), rtol=1e-4)
    with pytest.warns(br.FitWarning, match=r"own centre, scale or knots for scale\(x\)"):
        scaled.coefficients()
    smooth = br.pool(ml("y ~ s(x, k=5)", rows) for rows in tables)
    assert smooth.anova().p_value.item() < 0.01


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda rows: ml("y ~ f", rows), "formula"),
        (lambda rows: ml("y ~ x + f", rows, links={"mean": "probit"}), "links"),
        (lambda rows: ml("y ~ x + f", rows, method="lmdpde", tuning=0.1), "method"),
        (lambda rows: ml("y ~ x + f", rows.replace({"f": {"a": "A"}})), "levels"),
        (lambda rows: ml("y ~ x + f", rows[1:]), "number of rows"),
        (lambda rows: rows, "list of fits"),
    ],
)
def test_only_fits_of_one_model_are_pooled(tables, other, message):
    with pytest.raises(br.InputError, match=message):
        br.pool([ml("y ~ x + f", tables[0]), other(tables[1])])


def test_one_fit_or_different_rows_are_refused(tables):
    fit = ml("y ~ x", tables[0])
    for alone in (fit, [fit], []):
        with pytest.raises(br.InputError, match="two or more"):
            br.pool(alone)
    pooled = br.pool([fit, ml("y ~ x", tables[1].replace({"f": {"a": "z"}}))])
    with pytest.raises(br.InputError, match="same rows or levels"):
        pooled.effects("x", by="f")
