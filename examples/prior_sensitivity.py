"""How much the hierarchical t prior's τ, and the upper bound of its ν, move the estimates."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from study import SEED, TRUTH, clean_data, parser, save_figure, save_table

import boundreg as br

GRID = {"tau": [1, 10, 50, 100, 500, 1000, 2000, 3000], "nu_upper": [5, 10, 30, 50, 100, 200]}
QUICK_GRID = {name: [values[0], values[-1]] for name, values in GRID.items()}
SYMBOLS = {"tau": "τ", "nu_upper": "upper bound of ν"}


def refits(fit: br.Fit, grid: dict[str, list[int]]) -> pd.DataFrame:
    """Each setting varies alone, with the other at its default."""
    tables = {}
    for setting, values in grid.items():
        table = fit.sensitivity(**{setting: values})
        tables |= {(setting, value): table.loc[f"{setting}={value}"] for value in values}
    return pd.concat(tables, names=["setting", "value"])


def figure_of(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    panels = figure.subplots(len(TRUTH), len(SYMBOLS), sharex="col", sharey="row")
    for row, (term, truth) in zip(panels, TRUTH.items(), strict=True):
        row[0].set_ylabel("slope" if term == "x" else "intercept")
        for ax, setting in zip(row, SYMBOLS, strict=True):
            own = table.xs((setting, "mean", term), level=("setting", "component", "term"))
            ax.axhline(truth, color="0.7")
            ax.vlines(own.index, own["lower"], own["upper"])
            ax.semilogx(own.index, own["estimate"], "o")
    for ax, symbol in zip(panels[-1], SYMBOLS.values(), strict=True):
        ax.set_xlabel(symbol)
    return figure


def main(arguments: list[str] | None = None) -> None:
    given = parser(__doc__).parse_args(arguments)
    data = clean_data(np.random.default_rng(SEED))
    fit = br.fit("y ~ x", data, family="beta", priors="hierarchical_t", seed=SEED)
    table = refits(fit, QUICK_GRID if given.quick else GRID)
    save_table(fit.parameters(), given.out, "sensitivity-parameters")
    save_table(table, given.out, "sensitivity")
    save_figure(figure_of(table), given.out, "sensitivity")


if __name__ == "__main__":
    main()
