"""The two examples of van Niekerk, Bekker and Arashi (2019), with and without their odd rows."""

from dataclasses import dataclass
from itertools import product

import pandas as pd
from matplotlib.figure import Figure
from study import SEED, parser, save_figure, save_table

import boundreg as br

ESTIMATORS = {
    "ML": {"family": "beta", "method": "ml", "resolution": 0, "p_values": "wald"},
    "hierarchical t": {"family": "beta", "priors": "hierarchical_t", "resolution": 0, "seed": SEED},
    "robust": {"seed": SEED},
}


@dataclass(frozen=True)
class Example:
    name: str
    response: str
    predictor: str
    bounds: tuple[float, float]
    odd_rows: str

    def data(self, rows: str) -> pd.DataFrame:
        whole = br.datasets.load(self.name)
        return whole if rows == "all" else whole.drop(whole.query(self.odd_rows).index)

    def fit(self, rows: str, dispersion: str = "constant", **arguments) -> br.Fit:
        spread = self.predictor if dispersion == "varying" else "1"
        formula = f"{self.response} ~ {self.predictor} | {spread}"
        return br.fit(formula, self.data(rows), bounds=self.bounds, **arguments)


ROWERS = Example("rowers", "Bfat", "LBM", (0, 100), "index in (15, 29)")
# The paper does not name its influential rows. Leaving out these four comes close to its figures.
STRESS = Example("stress", "anxiety", "stress", (0, 1), "stress == 0.85")


def describe(example: Example, fit: br.Fit) -> dict[str, float]:
    table = fit.coefficients()
    return {
        "intercept": table.loc[("mean", "Intercept"), "estimate"],
        "lower": table.loc[("mean", "Intercept"), "lower"],
        "upper": table.loc[("mean", "Intercept"), "upper"],
        "slope": table.loc[("mean", example.predictor), "estimate"],
        "dispersion_slope": table["estimate"].get(("dispersion", example.predictor)),
        "efron": fit.r_squared().loc["efron", "estimate"],
        "converged": fit.converged,
    }


def study(example: Example, dispersions: list[str]) -> tuple[pd.DataFrame, Figure]:
    keys = list(product(dispersions, ("all", "without"), ESTIMATORS))
    fits = {key: example.fit(key[1], key[0], **ESTIMATORS[key[2]]) for key in keys}
    table = pd.DataFrame.from_dict({k: describe(example, fit) for k, fit in fits.items()}, "index")
    figure = Figure(figsize=(5 * len(dispersions), 3.8), layout="constrained")
    panels = figure.subplots(1, len(dispersions), sharey=True, squeeze=False)[0]
    for ax, dispersion in zip(panels, dispersions, strict=True):
        shown = {name: fits[dispersion, "all", name] for name in ("robust", "hierarchical t")}
        shown["ML, without the odd rows"] = fits[dispersion, "without", "ML"]
        br.plots.curves(shown, example.predictor, ax=ax).set_title(f"{dispersion} dispersion")
    return table.rename_axis(["dispersion", "rows", "estimator"]), figure


def readings_of_the_prior() -> pd.DataFrame:
    """The rowers' intercept under the prior as published, and under two other readings of it."""
    answer = ROWERS.fit("without", **ESTIMATORS["ML"]).coefficients().loc["mean", "estimate"]
    # The hierarchical t has no location, so this one fixes ν at its prior mean.
    centred = {term: br.StudentT(51, value, 1000**-0.5) for term, value in answer.items()}
    readings = {
        "as published": {},
        "τ as a precision": {"mean": br.HierarchicalT(tau=1 / 1000)},
        "and centred on the outlier-free fit": centred,
    }
    rows = {}
    for (name, priors), kept in product(readings.items(), ("all", "without")):
        arguments = ESTIMATORS["hierarchical t"] | {"priors": {"others": "hierarchical_t"} | priors}
        rows[name, kept] = describe(ROWERS, ROWERS.fit(kept, **arguments))
    table = pd.DataFrame.from_dict(rows, "index").rename_axis(["prior", "rows"])
    return table[["intercept", "lower", "upper", "converged"]]


def the_floor() -> pd.DataFrame:
    """Half of the anxiety scores are the scale's lowest, which stands for all below 0.03."""
    fits = {
        "beta, values as exact": {"family": "beta", "resolution": 0, "seed": SEED},
        "beta, values as intervals": {"family": "beta", "resolution": 0.04, "seed": SEED},
        "robust_beta": ESTIMATORS["robust"],
    }
    rows = {}
    for name, arguments in fits.items():
        fit = STRESS.fit("all", "varying", **arguments)
        table = fit.coefficients()
        rows[name] = {" ".join(label): value for label, value in table["estimate"][:4].items()}
        rows[name] |= table.loc[("dispersion", "stress"), ["lower", "upper"]].to_dict()
        lowest = fit.check({"floor": lambda y: (y < 0.03).mean()}, seed=SEED).loc["floor"]
        rows[name]["simulated share below 0.03"] = lowest["replicated"]
    return pd.DataFrame.from_dict(rows, "index").rename_axis("fit")


def main(arguments: list[str] | None = None) -> None:
    given = parser(__doc__).parse_args(arguments)
    for example in (ROWERS, STRESS):
        table, figure = study(example, ["constant"] if given.quick else ["constant", "varying"])
        save_table(table, given.out, example.name)
        save_figure(figure, given.out, example.name)
    save_table(readings_of_the_prior(), given.out, "readings")
    save_table(the_floor(), given.out, "floor")


if __name__ == "__main__":
    main()
