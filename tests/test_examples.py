"""Each study runs as a script, in its quick mode, and shows what its page says."""

import runpy
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from monte_carlo import ERRORS
from support import OUTSIDE_DATA, reference, table

import boundreg as br

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def _examples_on_path(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs a script, checks its figures, and returns a reader of its tables."""

    def run_script(name, figures, *arguments):
        script, out = str(EXAMPLES / f"{name}.py"), tmp_path / "new folder"
        monkeypatch.setattr(sys, "argv", [script, "--quick", "--out", str(out), *arguments])
        runpy.run_path(script, run_name="__main__")
        assert {file.stem for file in out.glob("*.png")} == set(figures)
        for figure in figures:
            assert imread(out / f"{figure}.png").std() > 0
            assert (ROOT / "docs" / "studies" / f"{figure}.png").exists()
        return lambda stem, levels: pd.read_csv(
            out / f"{stem}.csv", index_col=list(range(levels))
        ).sort_index()

    return run_script


def outside(name):
    table(name)  # Skips or fails where the file is absent.
    return str(OUTSIDE_DATA / f"{name}.csv")


def test_a_heavy_tailed_likelihood_resists_outliers_and_a_heavy_tailed_prior_does_not(run):
    read = run("rowers_and_stress", ["rowers", "stress"])
    rowers, stress = (read(name, 3).loc["constant"] for name in ("rowers", "stress"))
    intercept = rowers["intercept"]
    # betareg's values, then that of JAGS from 3,400 effective draws. Ours are 1,000 or more.
    assert intercept["all", "ML"] == pytest.approx(0.098, abs=1e-3)
    assert intercept["without", "ML"] == pytest.approx(0.838, abs=1e-3)
    assert intercept["all", "hierarchical t"] == pytest.approx(
        0.0986, abs=ERRORS * 0.2534 * np.sqrt(1 / 1_000 + 1 / 3_400)
    )
    assert rowers.loc[("all", "hierarchical t"), "upper"] < 0.76
    assert intercept["all", "robust"] == pytest.approx(0.838, abs=0.06)
    assert intercept["without"].to_numpy() == pytest.approx(0.838, abs=0.03)
    assert rowers.loc[("all", "robust"), "efron"] < rowers.loc[("all", "ML"), "efron"]
    assert stress.loc["all", "slope"].drop("robust").to_numpy() == pytest.approx(3.7496, abs=0.1)
    floor = read("floor", 1)["dispersion stress"]
    assert floor[:2].tolist() == pytest.approx([4.27, 0.79], abs=ERRORS * 0.7 / np.sqrt(1_000))
    ends = read("floor", 1).loc["robust_beta"]
    assert ends["lower"] < 0.79 < ends["upper"] < 4.27
    assert (stress.loc["without", "efron"] < stress.loc["all", "efron"]).all()
    readings = read("readings", 2)
    assert (readings.loc["τ as a precision", "intercept"].abs() < 0.05).all()
    assert all(found["converged"].all() for found in (rowers, stress, readings))


def test_the_priors_settings_hardly_move_the_mean(run):
    read = run("prior_sensitivity", ["sensitivity"])
    found = read("sensitivity", 4)
    assert set(found.loc["tau"].index.get_level_values("value")) == {1, 3000}
    assert found.xs("mean", level="component")["shift"].abs().max() < 0.15
    assert found["converged"].all()
    # ν ~ Uniform(2, 100) has mean 51 and SD 28: four Monte Carlo errors at 4,000 draws.
    nu = read("sensitivity-parameters", 1).loc["nu(x)", "estimate"]
    assert nu == pytest.approx(51, abs=4 * 28 / np.sqrt(4000))


def test_perturbations_bias_beta_and_not_robust_beta(run):
    read = run("perturbations", ["perturbations-designs", "perturbations-slopes"])
    found, study = read("perturbations", 2), import_module("perturbations")
    assert len(found) == 5 * len(study.ESTIMATORS) + 2
    assert not found[["failed", "unconverged"]].to_numpy().any()
    for design in study.PERTURBATIONS:
        own = found.loc[design]
        # Four Monte Carlo errors, for an estimate with an SD of 0.026.
        allowed = 4 * 0.026 / np.sqrt(own["fits"])
        for estimator in ("robust_beta", "mdpde", "lmdpde"):
            assert abs(own.loc[estimator, "x bias"]) < allowed[estimator]
        assert own.loc["beta", "x bias"] < -allowed["beta"]
        assert own.loc["beta, hierarchical t", "x RMSE"] > 2 * own.loc["robust_beta", "x RMSE"]
    assert np.isfinite(read("claims", 3)[["value", "mc_error"]].to_numpy()).all()
    faults = read("faults", 3)
    assert not faults["failed"].any()
    tiny = faults["ratio"]["0, 3", study.faults.TINY]
    assert tiny["beta_uniform"] > 2 * tiny["robust_beta"]


def test_each_perturbation_moves_six_responses():
    study = import_module("perturbations")
    clean = study.clean_data(np.random.default_rng(1))
    moves = [study.perturbed(clean, *rows).y - clean.y for rows in study.PERTURBATIONS.values()]
    places = clean.x.rank().astype(int)
    assert [(places[move < 0].tolist(), places[move > 0].tolist()) for move in moves] == [
        ([95, 96, 97, 98, 99, 100], []),
        ([], [1, 2, 3, 4, 5, 6]),
        ([98, 99, 100], [1, 2, 3]),
        ([48, 49, 50, 51, 52, 53], []),
    ]


def test_a_failed_fit_is_counted_and_does_not_cover():
    study = import_module("perturbations")
    clean = study.clean_data(np.random.default_rng(1))
    fits = [study.one_fit(data, "mdpde", 1) for data in (clean, clean.assign(y=2.0))]
    fits[0][["lower", "upper"]] = [-10.0, 10.0]
    estimates = pd.concat(fits).reset_index().assign(design="clean", estimator="mdpde")
    (row,) = study.performance(study.with_errors(estimates)).to_dict("records")
    assert (row["fits"], row["failed"], row["x coverage"]) == (2, 1, 50)


def test_the_monte_carlo_error_of_a_ratio_is_its_spread_over_studies():
    ratio_of, rng = import_module("perturbations").mean_square_ratio, np.random.default_rng(1)
    studies = 400
    pairs = [(pd.Series(a + 0.5 * b), pd.Series(a)) for a, b in rng.normal(size=(studies, 2, 1000))]
    ratios, errors = np.array([ratio_of(*pair, 0.5) for pair in pairs]).T
    assert ratios.mean() == pytest.approx(np.sqrt(1.25), abs=4 * errors.mean() / np.sqrt(studies))
    assert errors.mean() == pytest.approx(ratios.std(), rel=4 / np.sqrt(2 * studies))


def assert_matches_reference(found, name):
    cases = [case for case in reference("posteriors") if case["name"].startswith(name)]
    assert cases
    for case in cases:
        family = case["arguments"]["family"]
        # Without overdispersion the WAIC is noisy.
        allowed = 1 if "beta" in family else 0.005 * case["waic"]
        assert found.loc[family, "waic"] == pytest.approx(case["waic"], abs=allowed)
        assert found.loc[family, "p_variance"] == pytest.approx(case["check"]["variance"], abs=0.04)


def test_the_flexible_family_fits_the_atomic_data_best(run):
    read = run("atomic", ["atomic"], outside("atomic"))
    found = read("atomic", 1)
    assert len(found) == 5
    assert found["waic"].idxmin() == "flexible_beta_binomial"
    assert_matches_reference(found, "atomic")
    se = read("atomic-slopes", 1)["se"]
    assert se["flexible_beta_binomial"] > 1.8 * se["binomial"]


def test_the_flexible_family_finds_the_parasitoids_zeros(run):
    read = run("parasitoids", ["parasitoids-number", "parasitoids-factor"], outside("parasitoids"))
    found = read("parasitoids", 2)
    assert_matches_reference(found.loc["number"], "parasitoids")
    for coding in ("number", "factor"):
        behind = found.loc[coding, "difference"]
        assert max(behind["flexible_beta_binomial"], behind["zero_inflated_beta_binomial"]) < 5
        assert behind["beta_binomial"] > 30
    assert (read("parasitoids-flexible", 2).xs("gap", level="parameter")["lower"] > 0.9).all()


@pytest.mark.parametrize("show_rows", [False, True])
def test_count_figures_show_rows_only_on_request(show_rows):
    study, litters = import_module("count_study"), br.datasets.load("litters")
    fits = study.fit_families("R ~ hb", litters.rename(columns={"N": "n"}), quick=True)
    axes = study.curves_figure(fits, "hb", show_rows).axes
    drawn = {artist.get_gid() for ax in axes for artist in (*ax.lines, *ax.collections)}
    assert bool(drawn - {"band", "mu", "high_mean", "low_mean", "icc"}) == show_rows
