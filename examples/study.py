"""What the studies share: their arguments, their output, and one simulated design."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit

import boundreg as br

SEED = 2019
TRUTH = pd.Series({"Intercept": 0.5, "x": 1.0})


def parser(description: str | None) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description)
    found.add_argument("--out", type=Path, required=True, help="a folder for tables and figures")
    found.add_argument("--quick", action="store_true", help="do less, to see that it runs")
    return found


def save_table(table: pd.DataFrame, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / f"{name}.csv")
    print(f"\n{name}\n{table.to_string(float_format='{:.5g}'.format)}")


def save_figure(figure: Figure, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=90)


def clean_data(rng: np.random.Generator, rows: int = 100, phi: float = 155) -> pd.DataFrame:
    """The design of van Niekerk, Bekker and Arashi (2019), in order of x."""
    x = np.sort(rng.normal(size=rows))
    distribution = br.distributions.beta(mean=expit(TRUTH["Intercept"] + TRUTH["x"] * x), phi=phi)
    return pd.DataFrame({"x": x, "y": distribution.rvs(seed=int(rng.integers(2**31)))})


def mean_square_ratio(top: pd.Series, bottom: pd.Series, power: float) -> tuple[float, float]:
    """A power of the ratio of paired mean squares, and its Monte Carlo error (delta method)."""
    top, bottom = top**2, bottom**2
    ratio = (top.mean() / bottom.mean()) ** power
    return ratio, ratio * power * (top / top.mean() - bottom / bottom.mean()).sem()
