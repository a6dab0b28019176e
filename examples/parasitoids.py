"""Parasitised eggs against the number of female parasitoids, in 70 trials.

The data are those of Demétrio, Hinde and Moral (2014), distributed as `Bacteria` with the R package
FlexReg.
"""

import pandas as pd
from count_study import FLEXIBLE, count_parser, curves_figure, fit_families, ranking
from study import save_figure, save_table

import boundreg as br

FORMULAS = {"number": "y ~ scale(females) + I(scale(females)^2)", "factor": "y ~ C(females)"}


def main(arguments: list[str] | None = None) -> None:
    given = count_parser(__doc__, "y, n and females").parse_args(arguments)
    data = br.read_table(given.data)
    rankings, parameters = {}, {}
    for coding, formula in FORMULAS.items():
        fits = fit_families(formula, data, given.quick)
        rankings[coding], parameters[coding] = ranking(fits), fits[FLEXIBLE].parameters()
        figure = curves_figure(fits, "females", given.show_rows)
        for ax in figure.axes:  # Room for the legends.
            ax.set_ylim(top=1.1)
        save_figure(figure, given.out, f"parasitoids-{coding}")
    save_table(pd.concat(rankings, names=["females"]), given.out, "parasitoids")
    save_table(pd.concat(parameters, names=["females"]), given.out, "parasitoids-flexible")


if __name__ == "__main__":
    main()
