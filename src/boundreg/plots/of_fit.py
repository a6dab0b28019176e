"""What `fit.plot` returns. It chooses the drawing, and the categories for it."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from matplotlib.axes import Axes

from boundreg.analysis.checking.influence import influence
from boundreg.analysis.margins import chosen_responses
from boundreg.analysis.prediction.cells import Names, Variables
from boundreg.analysis.prediction.settings import At
from boundreg.arrays import TableLike
from boundreg.errors import InputError
from boundreg.fitting.fitted import Fitted
from boundreg.plots import (
    agreement,
    canvas,
    checking,
    densities,
    intervals,
    lines,
    marginal_means,
    overlays,
    replicates,
    surface,
    ternary,
)
from boundreg.plots.canvas import MOST_SERIES
from boundreg.plots.marginal_means import MeansRequest
from boundreg.progress import showing_progress

Categories = str | Sequence[str] | None


@showing_progress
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
        category: Categories = None,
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
            category: For a composition, one category or several; by default all, or the 12 largest.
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
        shown = self._several(category)
        # A composition has one precision for all of its categories.
        if len(shown) == 1 or kind in ("phi", "rho", "dispersion"):
            one = next(iter(shown.values()))
            return lines.curve(one, variable, by, kind, at, level, predictive, data, log, ax)
        if by is not None or predictive:
            raise InputError(
                "The series of this plot are the categories, so by= and predictive= need one of "
                f"them: add category={next(iter(shown))!r}."
            )
        ax = overlays.categories(shown, variable, kind, at, level, data, log, ax)
        return self._noted(ax, shown, category)

    def means(
        self,
        variables: Variables | None = None,
        by: Names | None = None,
        *,
        weights: Literal["observed", "equal"] = "observed",
        letters: bool | Literal["tukey", "holm", "bh", "none"] = False,
        parts: bool | None = None,
        at: At = None,
        level: float = 0.95,
        data: bool = True,
        category: Categories = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The table of `fit.means()`, over the data. Lines that are not parallel show interaction.

        Args:
            variables: The predictor on the horizontal axis, by default the first; or a list, whose
                others give a series for each level; or `{name: values}`. A number without
                values gets a curve.
            by: Columns of the table. Each level gets a series, from its own rows.
            weights: `"equal"` gives the levels of the other factors the same weight.
            letters: Whether to write compact letters above the means, or the adjustment for them.
                Means that share a letter are not shown to differ.
            parts: Whether to show a flexible family's μ with the means λ₁ and λ₂ of its parts; by
                default, along a number.
            at: Values at which to hold other predictors, such as `{"age": 50}`.
            level: The intervals' probability.
            data: Whether to draw the responses.
            category: For a composition, one category or several; by default all, or the 12 largest.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> litters = br.datasets.load("litters")
            >>> fit = br.fit("R ~ grp", litters, trials="N", family="beta_binomial", method="ml")
            >>> ax = fit.plot.means("grp", letters=True)
            >>> [text.get_text() for text in ax.texts if text.get_gid() == "letters"]
            ['a', 'b', 'b', 'b']
        """
        request = MeansRequest.of(self.fit, variables, by, weights, letters, at)
        if parts is None:
            parts = request.is_curve and not request.series and lines.has_two_means(self.fit.model)
        if parts:
            request.require_curve("parts=True", most_series=0)
            return lines.parts(self._one(category), request.along, at, level, data, ax)
        if request.is_curve:
            request.require_curve(f"{request.along!r} is a number without values", most_series=1)
            series = next(iter(request.series), None)
            return self.curve(
                request.along, series, at=at, level=level, data=data, category=category, ax=ax
            )
        shown = chosen_responses(self.fit, category, 1 if request.series else MOST_SERIES)
        ax = marginal_means.draw(shown, request.table(level), data, ax)
        return self._noted(ax, shown, category)

    def calibration(
        self,
        data: TableLike | None = None,
        kind: Literal["mean", "quantile"] = "mean",
        *,
        bins: int = 10,
        level: float = 0.95,
        groups: Literal["known", "new", "typical", "population"] | None = None,
        category: Categories = None,
        ax: Axes | None = None,
    ) -> Axes:
        """What new rows showed against what the fit predicted. Points should lie on the diagonal.

        Args:
            data: New rows, with their responses; by default the rows used.
            kind: `"mean"` compares mean responses in bins of the prediction. `"quantile"` gives
                the share of responses below each predicted quantile, and so checks the spread.
            bins: The number of points.
            level: The intervals' probability.
            groups: How to treat random effects, as in `predict`.
            category: For a composition, one category or several; by default all, or the 12 largest.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> plots = br.datasets.load("simulated_plots")
            >>> fit = br.fit("y ~ x", plots[::2], family="beta", method="ml")
            >>> fit.plot.calibration(plots[1::2]).get_xlabel()
            'Predicted y'
        """
        shown = self._several(category)
        ax = agreement.calibration(self.fit, shown, data, kind, bins, level, groups, ax)
        return self._noted(ax, shown, category)

    def shares(self, *, category: Categories = None, ax: Axes | None = None) -> Axes:
        """Each row's observed share against its fitted one, in a colour for each category.

        Args:
            category: For a composition, one category or several; by default all, or the 12 largest.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> lake = br.datasets.load("arctic_lake")
            >>> formula = "cbind(sand, silt, clay) ~ log(depth)"
            >>> fit = br.fit(formula, lake, family="fractional_multinomial")
            >>> fit.plot.shares().get_legend_handles_labels()[1]
            ['sand', 'silt', 'clay']
        """
        shown = self._several(category)
        return self._noted(agreement.shares(shown, ax), shown, category)

    def ternary(
        self,
        variable: str | None = None,
        *,
        categories: Sequence[str] | None = None,
        at: At = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Three parts of a composition in a triangle, with the path of their fitted mean.

        Args:
            variable: The predictor along which the mean moves; by default the first. A factor
                gets a mean and a colour for each level.
            categories: The corners: left, right and top. Of more than three categories, these are
                scaled to add up to one.
            at: Values at which to hold other predictors. The rest are averaged over.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> lake = br.datasets.load("arctic_lake")
            >>> formula = "cbind(sand, silt, clay) ~ log(depth)"
            >>> fit = br.fit(formula, lake, family="fractional_multinomial")
            >>> fit.plot.ternary("depth").get_legend_handles_labels()[1]
            ['observed', 'fitted mean', 'depth = 10.4', 'depth = 103.7']
        """
        return ternary.ternary(self.fit, variable, categories, at, ax)

    def surface(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        kind: str = "mean",
        show: Literal["estimate", "lower", "upper", "width"] = "estimate",
        at: At = None,
        level: float = 0.95,
        reach: float = 0.1,
        data: bool = True,
        category: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A map of the fitted mean over two numeric predictors, with the places of the rows.

        Args:
            x: The predictor across; by default the first of `s(x, y)`, or else of the model.
            y: The predictor upward; by default the next.
            kind: Another kind of prediction in place of the mean, such as `"phi"` or `"zero"`.
            show: The estimate, an end of its interval, or the interval's width.
            at: Values at which to hold other predictors, such as the level of a surface's `by=`.
                The rest are averaged over.
            level: The interval's probability.
            reach: How far from the nearest row to draw, as a share of the axes; 1.5 fills them.
            data: Whether to mark the rows.
            category: For a composition, the category; by default the largest.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> plots = br.datasets.load("simulated_plots")
            >>> fit = br.fit("cover ~ s(x, t)", plots, family="ordered_beta", method="ml")
            >>> fit.plot.surface().get_ylabel()
            't'
        """
        one = self._one(category)
        return surface.surface(one, (x, y), kind, show, at, level, reach, data, ax)

    def icc(
        self,
        variable: str | None = None,
        by: str | None = None,
        *,
        at: At = None,
        level: float = 0.95,
        log: bool | None = None,
        category: Categories = None,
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
            category: For a composition, one category or several; by default all, or the 12 largest.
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
        return self.curve(
            variable, by, kind="icc", at=at, level=level, log=log, category=category, ax=ax
        )

    def density(
        self,
        row: Hashable = None,
        *,
        at: At = None,
        category: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The fitted distribution of a response, with a mixture's parts and masses at the bounds.

        Args:
            row: The index label of a row that the fit used; by default, a random row.
            at: Values at which to hold other predictors, the trials or a group, such as
                `{"sex": "male"}`. The rest are averaged over.
            category: For a composition, the one to show; by default the largest.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), method="ml")
            >>> fit.plot.density(15).get_legend_handles_labels()[1]
            ['fitted', 'regular part', 'outlier part', 'observed']
        """
        return densities.density(self._one(category), row, at, ax)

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
        category: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The response's histogram beside those of simulated data, or one statistic of them.

        Args:
            statistic: A name in `fit.check()`, a function as there, or `{name: function}`.
            level: The share of the simulated histograms that each bar's line spans.
            seed: For the simulations; by default the fit's.
            category: For a composition, the one to show; by default the largest.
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
            return replicates.histogram(self._one(category), level, seed, ax)
        return replicates.statistic(self._one(category), statistic, seed, ax)

    def residuals(
        self,
        against: str = "fitted",
        *,
        kind: Literal["quantile", "pearson", "response"] | None = None,
        seed: int | None = None,
        category: Categories = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Residuals, which under a right model show no pattern.

        Args:
            against: The `"fitted"` mean, a predictor's name, or `"normal"` quantiles (a QQ plot).
            kind: By default `"quantile"`, or `"pearson"` for a family without a distribution.
            seed: For the randomised residuals of counts and bounds; by default the fit's.
            category: For a composition, one category or several; by default all, or the 12 largest.
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> rowers = br.datasets.load("rowers")
            >>> fit = br.fit("Bfat ~ LBM", rowers, bounds=(0, 100), method="ml")
            >>> fit.plot.residuals("normal").get_ylabel()
            'Quantile residual'
        """
        shown = self._several(category)
        return self._noted(checking.residuals(shown, against, kind, seed, ax), shown, category)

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

    def _one(self, category: Categories) -> Fitted:
        (one,) = chosen_responses(self.fit, category, 1).values()
        return one

    def _several(self, category: Categories) -> dict[str, Fitted]:
        return chosen_responses(self.fit, category, MOST_SERIES)

    def _noted(self, ax: Axes, shown: Collection[str], category: Categories) -> Axes:
        if category is None and len(shown) < (count := len(self.fit.model.responses)):
            canvas.footnote(ax, f"The largest {len(shown)} of {count} categories.")
        return ax
