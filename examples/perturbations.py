"""Bias, RMSE and coverage of eight estimators, on clean data and under four perturbations.

Then the robust ones under the faults of faults.py.
"""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import faults
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from study import SEED, TRUTH, clean_data, mean_square_ratio, parser, save_figure, save_table

import boundreg as br

ESTIMATORS = {
    "beta": {"family": "beta"},
    "beta, hierarchical t": {"family": "beta", "priors": "hierarchical_t"},
    "robust_beta": {"family": "robust_beta"},
    "flexible_beta, ML": {"family": "flexible_beta", "method": "ml"},
    "variance_inflated_beta, ML": {"family": "variance_inflated_beta", "method": "ml"},
    "beta_rectangular, ML": {"family": "beta_rectangular", "method": "ml"},
    "mdpde": {"method": "mdpde"},
    "lmdpde": {"method": "lmdpde"},
}
# The rows that move down and up, of 100 in order of x.
PERTURBATIONS = {
    "1: down at high x": (range(94, 100), ()),
    "2: up at low x": ((), range(6)),
    "3: both ends": (range(97, 100), range(3)),
    "4: down at middle x": (range(47, 53), ()),
}
# The estimators that see every replicate.
MAIN = ("beta", "robust_beta")
CLEAN, SMALL = "clean", "clean, n = 20, φ = 2"


def perturbed(clean: pd.DataFrame, down, up) -> pd.DataFrame:
    y = clean["y"].to_numpy().copy()
    for rows, step in ((list(down), -0.5), (list(up), 0.5)):
        y[rows] = np.clip(y[rows] + step, 0.005, 0.995)
    return clean.assign(y=y)


def one_fit(data: pd.DataFrame, estimator: str, seed: int) -> pd.DataFrame:
    """The mean's coefficients and the fit's status. A fit that is refused has no estimates."""
    arguments = ESTIMATORS[estimator]
    seeded = {} if "method" in arguments else {"seed": seed}
    started = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore", category=br.FitWarning):
            fit = br.fit("y ~ x", data, progress=False, **arguments, **seeded)
    except br.InputError as error:
        found = pd.DataFrame(np.nan, TRUTH.index, ["estimate", "lower", "upper"])
        status, message = "failed", str(error)
    else:
        found = fit.coefficients().loc["mean"][["estimate", "lower", "upper"]]
        status = "unconverged" if not fit.converged else "warned" if fit.warnings else "sound"
        message = " ".join(fit.warnings)
    found = found.assign(status=status, message=message, seconds=time.process_time() - started)
    return found.rename_axis("term")


def one_replicate(replicate: int, slow: bool) -> Iterator[pd.DataFrame]:
    """All estimators see the same data, and all perturbations start from the same clean rows."""
    rng = np.random.default_rng([SEED, replicate])
    clean = clean_data(rng)
    designs = {CLEAN: clean} | {k: perturbed(clean, *rows) for k, rows in PERTURBATIONS.items()}
    designs[SMALL] = clean_data(rng, rows=20, phi=2)
    for design, data in designs.items():
        seed = int(rng.integers(2**31))
        for estimator in ESTIMATORS if slow and design != SMALL else MAIN:
            found = one_fit(data, estimator, seed).reset_index()
            yield found.assign(replicate=replicate, design=design, estimator=estimator)


def simulate(replicates: int, slow_replicates: int, folder: Path) -> pd.DataFrame:
    """Each replicate is written as it ends, so that an interrupted run leaves what it has."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "estimates.csv"
    with file.open("w", encoding="utf-8", newline="") as stream:
        for replicate in range(replicates):
            found = pd.concat(one_replicate(replicate, replicate < slow_replicates))
            found.to_csv(stream, header=not replicate, index=False)
            stream.flush()
    return pd.read_csv(file)


def with_errors(estimates: pd.DataFrame) -> pd.DataFrame:
    """A fit without an interval, a failed one included, does not cover."""
    truth = estimates["term"].map(TRUTH)
    covered = (estimates["lower"] <= truth) & (truth <= estimates["upper"])
    return estimates.assign(error=estimates["estimate"] - truth, covered=100.0 * covered)


def performance(estimates: pd.DataFrame) -> pd.DataFrame:
    """Unconverged and warned fits are counted, and stay in the averages."""
    rows = {}
    for key, fits in estimates.groupby(["design", "estimator"], sort=False):
        statuses = fits.loc[fits["term"] == "x", "status"]
        rows[key] = {"fits": len(statuses)}
        rows[key] |= {s: (statuses == s).sum() for s in ("failed", "unconverged", "warned")}
        for term, own in fits.groupby("term"):
            rows[key][f"{term} bias"] = own["error"].mean()
            rows[key][f"{term} RMSE"] = np.sqrt((own["error"] ** 2).mean())
            rows[key][f"{term} coverage"] = own["covered"].mean()
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["design", "estimator"])


def claims(estimates: pd.DataFrame) -> pd.DataFrame:
    """What `robust_beta` promises, as measured."""
    rows = {}
    for term, own in estimates.groupby("term"):
        wide = own.pivot(index="replicate", columns=["design", "estimator"])
        errors, covered = wide["error"], wide["covered"]
        for design in PERTURBATIONS:
            ratio = mean_square_ratio(errors[design, "robust_beta"], errors[CLEAN, "beta"], 0.5)
            rows["RMSE over clean beta's", design, term] = (*ratio, 0, 1.3)
            hits = covered[design, "robust_beta"]
            rows["coverage", design, term] = (hits.mean(), hits.sem(), 92, 98)
        for design, least in ((CLEAN, 0.95), (SMALL, 0.75)):
            ratio = mean_square_ratio(errors[design, "beta"], errors[design, "robust_beta"], 1)
            rows["efficiency", design, term] = (*ratio, least, np.inf)
    table = pd.DataFrame.from_dict(rows, "index", columns=["value", "mc_error", "least", "most"])
    table.index = pd.MultiIndex.from_tuples(table.index, names=["claim", "design", "term"])
    return table.assign(holds=table["value"].between(table["least"], table["most"])).sort_index()


def designs_figure() -> Figure:
    """The first replicate, under each perturbation."""
    clean = clean_data(np.random.default_rng([SEED, 0]))
    figure = Figure(figsize=(9, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True).flat
    for ax, (design, rows) in zip(panels, PERTURBATIONS.items(), strict=True):
        data = perturbed(clean, *rows)
        with warnings.catch_warnings(action="ignore", category=br.FitWarning):
            fits = {n: br.fit("y ~ x", data, family=n, seed=SEED) for n in MAIN[::-1]}
        br.plots.curves(fits, "x", ax=ax).set_title(design)
    return figure


def slopes_figure(estimates: pd.DataFrame) -> Figure:
    slopes = estimates[(estimates["term"] == "x") & (estimates["design"] != SMALL)]
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    panels = figure.subplots(1, 1 + len(PERTURBATIONS), sharex=True, sharey=True)
    for ax, (design, fits) in zip(panels, slopes.groupby("design", sort=False), strict=True):
        ends = fits.groupby("estimator", sort=False)["estimate"].quantile([0.025, 0.5, 0.975])
        ends = ends.unstack().loc[list(ESTIMATORS)[::-1]]
        ax.axvline(TRUTH["x"], color="0.7")
        ax.hlines(ends.index, ends[0.025], ends[0.975])
        ax.plot(ends[0.5], ends.index, "o")
        ax.set_title(design, fontsize="medium")
    figure.supxlabel("estimated slope: median and central 95% of the replicates", fontsize="medium")
    return figure


def main(arguments: list[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--replicates", type=int, default=1000)
    options.add_argument("--slow-replicates", type=int, default=100, help="for the other six")
    options.add_argument("--estimates", type=Path, help="summarise an earlier run's estimates.csv")
    given = options.parse_args(arguments)
    counts = (4, 2) if given.quick else (given.replicates, given.slow_replicates)
    raw = pd.read_csv(given.estimates) if given.estimates else simulate(*counts, given.out)
    estimates = with_errors(raw)
    save_table(performance(estimates), given.out, "perturbations")
    save_table(claims(estimates), given.out, "claims")
    save_figure(slopes_figure(estimates), given.out, "perturbations-slopes")
    save_figure(designs_figure(), given.out, "perturbations-designs")
    save_table(faults.study(2 if given.quick else given.replicates), given.out, "faults")


if __name__ == "__main__":
    main()
