"""What `fit.plot` returns. It only delegates."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from matplotlib.axes import Axes

from boundreg.analysis.checking.influence import influence
from boundreg.analysis.prediction.settings import At
from boundreg.fitting.fitted import Fitted
from boundreg.plots import checking, densities, intervals, lines, replicates


@dataclass(frozen=True, eq=False)
class Plots:
    """The plots of one fit, as `fit.plot`. None shows its figure or changes matplotlib's settings.

    Predictors that a plot does not vary are averaged over the rows, as in `effects`.

    Args:
        fit: The fit to draw.

    Examples:
        >>> rowers = br.datasets.load("rowers")
        >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), method="ml")
        >>> fit.plot.curve().get_ylabel()
        'Bfat'
    """

    fit: Fitted

    def curve(
        self,
        variable: str | None = None,
        by: str | None = None,
        *,
        kind: str = "mean",
        at: At = None,
        level: float = 0.95,
        predictive: bool = False,
        data: bool = True,
        log: bool | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The fitted mean and its interval along a predictor, over the data, with outliers ringed.

        Args:
            variable: The predictor on the horizontal axis; by default the first.
            by: Any column of the table. Each of its levels gets a series, from its own rows; a
                number gets one for its 10th, 50th and 90th percentiles.
            kind: Another kind of prediction in place of the mean, such as `"phi"` or `"zero"`.
            at: Values at which to hold other predictors, the trials or a group, such as
                `{"sex": "male"}`. The rest are averaged over.
            level: The intervals' probability.
            predictive: Whether to add the band for new responses.
            data: Whether to draw the responses.
            log: Whether the axis is logarithmic; by default, if the formula takes the variable's
                log. Rows at 0 then stand apart, on the left.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> litters = br.datasets.load("litters")
            >>> formula = "R ~ log(hb)"
            >>> fit = br.fit(formula, litters, trials="N", family="beta_binomial", method="ml")
            >>> fit.plot.curve("hb", by="grp").get_xscale()
            'log'
        """
        return lines.curve(self.fit, variable, by, kind, at, level, predictive, data, log, ax)

    def means(
        self,
        variable: str | None = None,
        *,
        at: At = None,
        level: float = 0.95,
        data: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """A flexible family's overall mean μ, and the means λ₁ and λ₂ of its two parts."""
        return lines.parts(self.fit, variable, at, level, data, ax)

    def icc(
        self,
        variable: str | None = None,
        by: str | None = None,
        *,
        at: At = None,
        level: float = 0.95,
        log: bool | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The intraclass correlation along a predictor, except where responses have no spread.

        Args:
            variable: The predictor on the horizontal axis; by default the first.
            by: Any column of the table. Each of its levels gets a series, from its own rows; a
                number gets one for its 10th, 50th and 90th percentiles.
            at: Values at which to hold other predictors, the trials or a group, such as
                `{"sex": "male"}`. The rest are averaged over.
            level: The intervals' probability.
            log: Whether the axis is logarithmic; by default, if the formula takes the variable's
                log. Rows at 0 then stand apart, on the left.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> litters = br.datasets.load("litters")
            >>> formula = "R ~ hb | hb"
            >>> fit = br.fit(formula, litters, trials="N", family="beta_binomial", method="ml")
            >>> fit.plot.icc("hb").get_ylabel()
            'Intraclass correlation'
        """
        return self.curve(variable, by, kind="icc", at=at, level=level, log=log, ax=ax)

    def density(self, row: Hashable = None, *, at: At = None, ax: Axes | None = None) -> Axes:
        """The fitted distribution of a response, with a mixture's parts and masses at the bounds.

        Args:
            row: The index label of a row that the fit used; by default, a random row.
            at: Values at which to hold other predictors, the trials or a group, such as
                `{"sex": "male"}`. The rest are averaged over.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), method="ml")
            >>> fit.plot.density(15).get_legend_handles_labels()[1]
            ['fitted', 'regular part', 'outlier part', 'observed']
        """
        return densities.density(self.fit, row, at, ax)

    def coefficients(
        self,
        terms: Sequence[str] | str | None = None,
        *,
        intercepts: bool = False,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """Coefficients and their intervals, on the link scale.

        Args:
            terms: Names such as `"dose"` or `"dispersion: dose"`; by default all but intercepts.
            intercepts: Whether the default terms include the intercepts.
            level: The intervals' probability.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> litters = br.datasets.load("litters")
            >>> formula = "R ~ hb | hb"
            >>> fit = br.fit(formula, litters, trials="N", family="beta_binomial", method="ml")
            >>> [name.get_text() for name in fit.plot.coefficients().get_yticklabels()]
            ['hb', 'dispersion: hb']
        """
        return intervals.coefficients(self.fit, terms, intercepts=intercepts, level=level, ax=ax)

    def groups(
        self,
        group: str | None = None,
        term: str | None = None,
        *,
        component: str | None = None,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """One random effect for every level of a grouping, in order of size.

        Args:
            group: The grouping; by default the model's first.
            term: `"Intercept"` or a random slope's name; by default the grouping's first.
            component: Such as `"dispersion"`; by default the first that has the grouping.
            level: The intervals' probability.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> cbpp = br.datasets.load("cbpp")
            >>> formula = "incidence ~ period + (1 | herd)"
            >>> fit = br.fit(formula, cbpp, trials="size", family="binomial", method="ml")
            >>> len(fit.plot.groups("herd").get_yticklabels())
            15
        """
        return intervals.groups(self.fit, group, term, component, level, ax)

    def check(
        self,
        statistic: str | Callable[..., float] | Mapping[str, Callable[..., float]] | None = None,
        *,
        level: float = 0.95,
        seed: int | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The response's histogram beside those of simulated data, or one statistic of them.

        Args:
            statistic: A name in `fit.check()`, a function as there, or `{name: function}`.
            level: The share of the simulated histograms that each bar's line spans.
            seed: For the simulations; by default the fit's.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> litters = br.datasets.load("litters")
            >>> fit = br.fit("R ~ grp", litters, trials="N", family="beta_binomial", method="ml")
            >>> fit.plot.check("zeros").get_xlabel()
            'zeros of R'
        """
        if statistic is None:
            return replicates.histogram(self.fit, level, seed, ax)
        return replicates.statistic(self.fit, statistic, seed, ax)

    def residuals(
        self,
        against: str = "fitted",
        *,
        kind: Literal["quantile", "pearson", "response"] | None = None,
        seed: int | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Residuals, which under a right model show no pattern.

        Args:
            against: The `"fitted"` mean, a predictor's name, or `"normal"` quantiles (a QQ plot).
            kind: By default `"quantile"`, or `"pearson"` for a family without a distribution.
            seed: For the randomised residuals of counts and bounds; by default the fit's.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), method="ml")
            >>> fit.plot.residuals("normal").get_ylabel()
            'Quantile residual'
        """
        return checking.residuals(self.fit, against, kind, seed, ax)

    def influence(self, *, max_refits: int = 10, ax: Axes | None = None) -> Axes:
        """Each row's Cook's distance, with the three largest named.

        Args:
            max_refits: How many of the most influential rows get a refit in place of an estimate.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> litters = br.datasets.load("litters")
            >>> fit = br.fit("R ~ hb", litters, trials="N", family="beta_binomial", method="ml")
            >>> fit.plot.influence(max_refits=0).get_ylabel()
            "Cook's distance"
        """
        table = influence(self.fit.model, self.fit.estimate, max_refits)
        return checking.influence(self.fit, table, ax)

    def trace(
        self, parameters: Sequence[str] | str | None = None, *, ax: Axes | None = None
    ) -> Axes:
        """A Bayesian fit's chains, which should overlap without drift.

        Args:
            parameters: Names such as `"dose"` or `"dispersion: Intercept"`; by default up to
                eight with the highest R-hat.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), seed=1)
            >>> len(fit.plot.trace("LBM").lines)
            4
        """
        return checking.trace(self.fit, parameters, ax)
