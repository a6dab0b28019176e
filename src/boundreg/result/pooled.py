"""Fits of one model to several imputed tables, as one result."""

from collections.abc import Iterable
from typing import Literal

import pandas as pd

from boundreg.analysis import pooled_tables
from boundreg.analysis.pooling import Pool
from boundreg.arrays import TableLike
from boundreg.memory import explaining_shortages
from boundreg.progress import showing_progress
from boundreg.result import Fit
from boundreg.result.effects import Comparisons


@showing_progress
@explaining_shortages
class Pooled(Comparisons, Pool):
    """Fits to imputed tables, whose results allow for the imputing. Get one from `boundreg.pool`.

    Args:
        fits: One for each table. `boundreg.pool` checks that they are of one model.

    Examples:
        >>> rowers = br.datasets.load("rowers")
        >>> tables = [rowers.replace({"LBM": {66.24: guess}}) for guess in (60, 70)]
        >>> br.pool(br.fit("Bfat ~ LBM", t, bounds=(0, 100), family="beta", method="ml")
        ...         for t in tables)
        <Pooled 'Bfat ~ LBM': beta, ml, 2 tables of 37 rows>
    """

    @property
    def formula(self) -> str:
        """As it was given."""
        return self.fits[0].formula

    @property
    def family(self) -> str:
        """The family's name."""
        return self.fits[0].family

    @property
    def method(self) -> str:
        """The method's name."""
        return self.fits[0].method

    @property
    def rows(self) -> int:
        """The number of rows used in each table."""
        return self.fits[0].rows

    @property
    def converged(self) -> bool:
        """Whether every fit did."""
        return all(fit.converged for fit in self.fits)

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Coefficients by Rubin's rules or, for Bayesian fits, from all their draws.

        Args:
            level: Of the intervals.

        Returns:
            The columns of `Fit.coefficients`. Rubin's rules add Barnard and Rubin's `df`, and
            the fraction of `missing_information`. `rhat` is the worst of any fit.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> tables = [rowers.replace({"LBM": {66.24: guess}}) for guess in (60, 70)]
            >>> pooled = br.pool(br.fit("Bfat ~ LBM", t, bounds=(0, 100), family="beta",
            ...                         method="ml") for t in tables)
            >>> print(pooled.coefficients().loc[("mean", "LBM"), "estimate"].round(2))
            -0.03
        """
        return pooled_tables.coefficients(self, level)

    def parameters(self, level: float = 0.95) -> pd.DataFrame:
        """Constants on their natural scale, such as `phi` and the SDs of groups.

        Args:
            level: Of the intervals.

        Returns:
            The rows and columns of `Fit.parameters`.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> tables = [rowers.replace({"LBM": {66.24: guess}}) for guess in (60, 70)]
            >>> pooled = br.pool(br.fit("Bfat ~ LBM", t, bounds=(0, 100), family="beta",
            ...                         method="ml") for t in tables)
            >>> print(pooled.parameters().loc["rho", "estimate"].round(2))
            0.01
        """
        return pooled_tables.parameters(self, level)

    def predict(
        self,
        data: TableLike | None = None,
        kind: str = "mean",
        *,
        level: float = 0.95,
        groups: Literal["known", "typical", "population"] | None = None,
    ) -> pd.DataFrame:
        """Each fit's predictions, pooled.

        Args:
            data: The rows to predict. By default the rows used, as each table has imputed them.
            kind: As in `Fit.predict`, apart from quantiles and new responses.
            level: Of the intervals.
            groups: As in `Fit.predict`, apart from new groups.

        Returns:
            With the index of the data: `estimate`, `lower` and `upper`.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> tables = [rowers.replace({"LBM": {66.24: guess}}) for guess in (60, 70)]
            >>> pooled = br.pool(br.fit("Bfat ~ LBM", t, bounds=(0, 100), family="beta",
            ...                         method="ml") for t in tables)
            >>> pooled.predict({"LBM": [55, 70]})["estimate"].round().tolist()
            [20.0, 14.0]
        """
        return pooled_tables.predict(self, data, kind, level, groups)

    def __repr__(self) -> str:
        size = f"{len(self.fits)} tables of {self.rows:,} rows"
        return f"<Pooled {self.formula!r}: {self.family}, {self.method}, {size}>"


def pool(fits: Iterable[Fit]) -> Pooled:
    """Combine fits of one model to several imputed versions of a table.

    Point estimates follow Rubin's rules, with Barnard and Rubin's degrees of freedom. Bayesian
    fits have their draws stacked, the same number from each.

    Args:
        fits: Two or more, with the same formula, family, method and other arguments.

    Returns:
        A result with `coefficients`, `parameters`, `means`, `effects`, `anova` and `predict`.

    Raises:
        InputError: The fits differ in their model, their factors' levels or their number of rows.

    Examples:
        >>> rowers = br.datasets.load("rowers")
        >>> tables = [rowers.replace({"LBM": {66.24: guess}}) for guess in (60, 70)]
        >>> fits = [br.fit("Bfat ~ LBM", t, bounds=(0, 100), family="beta", method="ml")
        ...         for t in tables]
        >>> br.pool(fits).effects("LBM")["estimate"].round(1).tolist()
        [-0.4]
    """
    return Pooled(pooled_tables.poolable(fits))
