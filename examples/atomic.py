"""Aberrant cells against radiation dose, in 1,039 atomic-bomb survivors.

The data are those of Otake and Prentice (1984), distributed as `Atomic` with the R package FlexReg.
"""

import pandas as pd
from count_study import count_parser, curves_figure, fit_families, ranking
from study import save_figure, save_table

import boundreg as br


def main(arguments: list[str] | None = None) -> None:
    given = count_parser(__doc__, "y, n and dose").parse_args(arguments)
    fits = fit_families("y ~ dose", br.read_table(given.data), given.quick)
    slopes = {name: fit.coefficients().loc["mean", "dose"] for name, fit in fits.items()}
    save_table(ranking(fits), given.out, "atomic")
    save_table(pd.DataFrame(slopes).T, given.out, "atomic-slopes")
    save_figure(curves_figure(fits, "dose", given.show_rows), given.out, "atomic")


if __name__ == "__main__":
    main()
