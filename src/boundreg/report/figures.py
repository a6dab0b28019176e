"""A report's plots, as images to embed. They are pixels, so no name in them can become markup."""

import base64
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import NamedTuple

from matplotlib import rcParams, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from boundreg.analysis.margins import chosen_responses
from boundreg.analysis.tables import coefficients as coefficient_table
from boundreg.analysis.wording import response_name
from boundreg.errors import some
from boundreg.estimates import Posterior
from boundreg.fitting.fitted import Fitted
from boundreg.plots import Plots, canvas, checking, lines, marginal_means
from boundreg.plots.canvas import Keywords
from boundreg.plots.intervals import MOST_LINES, chosen_terms
from boundreg.plots.kinds import overviews
from boundreg.report.evidence import Evidence

_WIDTH, _HEIGHT, _DPI = 5.2, 4.1, 170
_MOST_CURVES, _MOST_GROUPINGS, _MOST_CATEGORIES = 6, 4, 4
# More points than this along the horizontal axis get the page's whole width.
_CROWDED = 14
_OVERVIEWS = {
    "density": "The fitted distribution, over all rows",
    "shares": "Observed against fitted shares: each category should follow the line",
    "ternary": "The three shares",
}
_FONTS = r"^font\.(family|serif|sans-serif|monospace|cursive|fantasy)$"


class Image(NamedTuple):
    caption: str
    png: str
    is_wide: bool


class _Plan(NamedTuple):
    caption: str
    draw: Callable[..., Axes]
    # How many lines of labels it needs room for, and how many points side by side.
    lines: int = 0
    columns: int = 0


def of_effects(evidence: Evidence) -> list[Image]:
    return _images(evidence, list(_curves(evidence)))


def of_estimates(evidence: Evidence) -> list[Image]:
    return _images(evidence, [*_coefficients(evidence), *_groups(evidence), *_others(evidence)])


def of_checks(evidence: Evidence) -> list[Image]:
    fit, plans, shown = evidence.fit, [], _largest(evidence, canvas.MOST_SERIES)
    for own in _largest(evidence, _MOST_CATEGORIES).values() if evidence.checks is not None else ():
        name = response_name(own.model, as_share=False)
        caption = f"Observed and simulated {name}: points should be near the bars' tops"
        plans.append(_Plan(caption, Plots(own).check))
    if evidence.residuals is not None:
        residuals = {
            evidence.responses[n]: evidence.residuals[evidence.responses[n]] for n in shown
        }
        caption = "Residuals against the fitted mean: they should show no pattern"
        plans.append(_Plan(caption, partial(checking.scatter, residuals, "fitted")))
        if fit.model.family.has_distribution:
            caption = "Residuals against normal quantiles: they should follow the line"
            plans.append(_Plan(caption, partial(checking.qq, residuals)))
    if (influence := evidence.influence) is not None:
        caption = "Each row's pull on the coefficients: without refits, the largest are approximate"
        plans.append(_Plan(caption, partial(checking.influence, fit, influence)))
    if isinstance(fit.estimate, Posterior) and fit.model.has_parameters:
        lanes = min(len(fit.estimate.convergence.rhat), checking.MOST_TRACES)
        caption = "The chains: they should overlap, without drift"
        plans.append(_Plan(caption, Plots(fit).trace, 3 * lanes))
    return _images(evidence, plans)


def _largest(evidence: Evidence, most: int) -> dict[str, Fitted]:
    return {name: evidence.responses[name] for name in chosen_responses(evidence.fit, None, most)}


def _curves(evidence: Evidence) -> Iterator[_Plan]:
    """Along each predictor, and across the levels of those that interact."""
    fit, comparisons = evidence.fit, evidence.comparisons
    names, plot = comparisons.predictors, Plots(fit)
    outcome, (one,) = response_name(fit.model), _largest(evidence, 1).values()

    def of_means(variables: tuple[str, ...], most: int) -> _Plan:
        shown, table = _largest(evidence, most), comparisons.means[variables]
        if len(shown) > 1:
            # The table has the letters, which compare within each category.
            table = table.drop(columns="letters")
            table.attrs["notes"] = table.attrs["notes"][:1]
        draw = partial(marginal_means.draw, shown, table, True)
        columns = len(table) * len(shown) // len(evidence.responses)
        whose = outcome if len(shown) > 1 else response_name(one.model)
        return _Plan(f"Mean {whose} by {' and '.join(variables)}", draw, columns=columns)

    for name in names[:_MOST_CURVES]:
        if (name,) in comparisons.means:
            yield of_means((name,), canvas.MOST_SERIES)
        else:
            columns = len(comparisons.levels(name)) * min(len(evidence.responses), 4)
            yield _Plan(f"Mean {outcome} against {name}", partial(plot.curve, name), 0, columns)
    for x, y in comparisons.surfaces[:_MOST_CURVES]:
        caption = f"Mean {response_name(one.model)} over {x} and {y}"
        yield _Plan(caption, partial(Plots(one).surface, x, y))
    if rest := names[_MOST_CURVES:]:
        evidence.omissions.add(f"the curves of {some(rest, 10)}", "plot.curve() draws them.")
    yield from (of_means(variables, 1) for variables in comparisons.means if len(variables) > 1)
    for variables in comparisons.interactions:
        along, by, *_ = sorted(variables, key=lambda name: len(comparisons.levels(name)))
        if len(comparisons.levels(by)) > canvas.MOST_SERIES:
            along, by = by, along
        if not all(map(comparisons.levels, variables)):
            caption = f"Mean {response_name(one.model)} against {along}, by {by}"
            yield _Plan(caption, partial(Plots(one).curve, along, by))


def _others(evidence: Evidence) -> Iterator[_Plan]:
    """What the model says of more than the mean."""
    fit, names = evidence.fit, evidence.comparisons.predictors
    (one,) = _largest(evidence, 1).values()
    if names and lines.has_two_means(fit.model):
        draw = partial(Plots(fit).means, names[0], parts=True)
        yield _Plan(f"The two parts' means against {names[0]}", draw)
    for component, variables in fit.model.design.variables.items():
        if variables and component not in fit.model.family.means:
            draw = partial(Plots(one).curve, variables[0], kind=component)
            yield _Plan(f"The {component} component against {variables[0]}", draw)
    for name in overviews(fit.model):
        yield _Plan(_OVERVIEWS[name], getattr(Plots(fit), name))


def _coefficients(evidence: Evidence) -> Iterator[_Plan]:
    fit = evidence.fit
    table = coefficient_table(fit.model, fit.estimate, 0.95, None)
    if (
        1 < (count := len(chosen_terms([table], None, False))) <= MOST_LINES
        and table["se"].count() > 1
    ):
        yield _Plan("Coefficients and their intervals", Plots(fit).coefficients, count)


def _groups(evidence: Evidence) -> Iterator[_Plan]:
    fit = evidence.fit
    terms = [
        (key[0], block, term)
        for key, block in fit.model.blocks()
        for term, effects in zip(
            block.columns, fit.estimate.draws.effects[key].swapaxes(0, 1), strict=True
        )
        # An SD of zero leaves nothing to draw.
        if block.has_groups and effects.any()
    ]
    for component, block, term in terms[:_MOST_GROUPINGS]:
        draw = partial(Plots(fit).groups, block.label, term, component=component)
        count = len(block.levels)
        yield _Plan(
            f"How the {component}'s {term} varies by {block.label}",
            draw,
            count if count <= MOST_LINES else 0,
        )


def _images(evidence: Evidence, plans: list[_Plan]) -> list[Image]:
    found = (
        evidence.omissions.attempt(f"the plot “{p.caption}”", partial(_image, p)) for p in plans
    )
    return [image for image in found if image]


def _image(plan: _Plan) -> Image:
    # The page has its own look, whatever the user's style. Their fonts may hold the names' script.
    fonts: Keywords = {str(key): value for key, value in rcParams.find_all(_FONTS).items()}
    with style.context(["default", fonts]):
        is_wide = plan.columns > _CROWDED
        figure = Figure(
            (2 * _WIDTH if is_wide else _WIDTH, max(_HEIGHT, 1 + 0.15 * plan.lines)),
            layout="constrained",
        )
        ax = figure.subplots()
        ax.spines[["top", "right"]].set_visible(False)
        plan.draw(ax=ax)
        file = BytesIO()
        figure.savefig(file, format="png", dpi=_DPI, metadata={"Software": None})
    return Image(plan.caption, base64.b64encode(file.getvalue()).decode(), is_wide)
