"""The five count models of Ascari and Migliorati (2021), under that paper's priors."""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from study import SEED, parser

import boundreg as br

FLEXIBLE = "flexible_beta_binomial"
OVERDISPERSED = ("beta_binomial", FLEXIBLE, "zero_inflated_beta_binomial")
FAMILIES = ("binomial", "zero_inflated_binomial", *OVERDISPERSED)


def count_parser(description: str | None, columns: str) -> argparse.ArgumentParser:
    found = parser(description)
    found.add_argument("data", type=Path, help=f"a table with the columns {columns}")
    found.add_argument("--show-rows", action="store_true", help="draw the data under the curves")
    return found


def fit_families(formula: str, data: pd.DataFrame, quick: bool) -> dict[str, br.Fit]:
    shared = {"trials": "n", "priors": "vague", "seed": SEED, "draws": 1000 if quick else None}
    return {family: br.fit(formula, data, family=family, **shared) for family in FAMILIES}


def ranking(fits: dict[str, br.Fit]) -> pd.DataFrame:
    """WAIC, best first, beside the predictive p-values."""
    waic = br.compare(fits, "waic")[["value", "difference", "difference_se"]]
    checks = pd.DataFrame({name: fit.check()["p_value"] for name, fit in fits.items()}).T
    checks = checks[["mean", "variance", "zeros", "maximum"]].add_prefix("p_")
    return waic.rename(columns={"value": "waic"}).join(checks)


def curves_figure(fits: dict[str, br.Fit], variable: str, show_rows: bool) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    fits[FLEXIBLE].plot.means(variable, data=show_rows, ax=left).set_title(FLEXIBLE)
    br.plots.curves({name: fits[name] for name in OVERDISPERSED}, variable, "icc", ax=right)
    return figure
