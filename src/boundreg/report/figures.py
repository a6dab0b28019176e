"""A report's plots, as images to embed. They are pixels, so no name in them can become markup."""

import base64
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from typing import NamedTuple

from matplotlib import rcParams, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from boundreg.analysis.prediction.averages import predictors
from boundreg.analysis.tables import coefficients as coefficient_table
from boundreg.analysis.wording import response_name
from boundreg.errors import some
from boundreg.estimates import Posterior
from boundreg.plots import Plots, checking, lines
from boundreg.plots.canvas import Keywords
from boundreg.plots.intervals import MOST_LINES, chosen_terms
from boundreg.report.evidence import Evidence

_WIDTH, _HEIGHT, _DPI = 5.2, 3.8, 170
_MOST_CURVES, _MOST_GROUPINGS = 6, 4
_FONTS = r"^font\.(family|serif|sans-serif|monospace|cursive|fantasy)$"


class Image(NamedTuple):
    caption: str
    png: str


class _Plan(NamedTuple):
    caption: str
    draw: Callable[..., Axes]
    # How many lines of labels it needs room for.
    lines: int = 0


def of_estimates(evidence: Evidence) -> list[Image]:
    plans = [*_curves(evidence), *_coefficients(evidence), *_groups(evidence)]
    where = ", over all rows" if predictors(evidence.fit.model) else ""
    if evidence.fit.model.family.has_distribution:
        plans.append(_Plan(f"The fitted distribution{where}", Plots(evidence.fit).density))
    return _images(evidence, plans)


def of_checks(evidence: Evidence) -> list[Image]:
    fit, plans = evidence.fit, []
    if evidence.checks is not None:
        plans.append(
            _Plan(
                "The data beside simulations: points should be near the bars' tops",
                Plots(fit).check,
            )
        )
    if (residuals := evidence.residuals) is not None:
        caption = "Residuals against the fitted mean: they should show no pattern"
        plans.append(_Plan(caption, partial(checking.scatter, fit, residuals, "fitted")))
        if residuals.name == "quantile":
            caption = "Residuals against normal quantiles: they should follow the line"
            plans.append(_Plan(caption, partial(checking.qq, fit, residuals)))
    if (influence := evidence.influence) is not None:
        caption = "Each row's pull on the coefficients: without refits, the largest are approximate"
        plans.append(_Plan(caption, partial(checking.influence, fit, influence)))
    if isinstance(fit.estimate, Posterior) and fit.model.has_parameters:
        lanes = min(len(fit.estimate.convergence.rhat), checking.MOST_TRACES)
        plans.append(
            _Plan("The chains: they should overlap, without drift", Plots(fit).trace, 3 * lanes)
        )
    return _images(evidence, plans)


def _curves(evidence: Evidence) -> Iterator[_Plan]:
    fit, names = evidence.fit, evidence.predictors
    plot, model = Plots(fit), fit.model
    for name in names[:_MOST_CURVES]:
        yield _Plan(f"Mean {response_name(model)} against {name}", partial(plot.curve, name))
    if rest := names[_MOST_CURVES:]:
        evidence.omissions.append(
            f"Left out, for length: the curves of {some(rest, 10)}. plot.curve() draws them."
        )
    if names and lines.has_two_means(model):
        yield _Plan(f"The two parts' means against {names[0]}", partial(plot.means, names[0]))
    for component, variables in model.design.variables.items():
        if component != "mean" and variables:
            draw = partial(plot.curve, variables[0], kind=component)
            yield _Plan(f"The {component} component against {variables[0]}", draw)


def _coefficients(evidence: Evidence) -> Iterator[_Plan]:
    count = len(
        chosen_terms(
            [coefficient_table(evidence.fit.model, evidence.fit.estimate, 0.95, None)], None, False
        )
    )
    if 1 < count <= MOST_LINES:
        yield _Plan("Coefficients and their intervals", Plots(evidence.fit).coefficients, count)


def _groups(evidence: Evidence) -> Iterator[_Plan]:
    fit = evidence.fit
    terms = [
        (key[0], block, term)
        for key, block in fit.model.blocks()
        if block.has_groups
        for term in block.columns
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
    found = (evidence.attempt(f"the plot “{p.caption}”", partial(_image, p)) for p in plans)
    return [image for image in found if image]


def _image(plan: _Plan) -> Image:
    # The page has its own look, whatever the user's style. Their fonts may hold the names' script.
    fonts: Keywords = {str(key): value for key, value in rcParams.find_all(_FONTS).items()}
    with style.context(["default", fonts]):
        figure = Figure((_WIDTH, max(_HEIGHT, 1 + 0.15 * plan.lines)), layout="constrained")
        ax = figure.subplots()
        ax.spines[["top", "right"]].set_visible(False)
        plan.draw(ax=ax)
        file = BytesIO()
        figure.savefig(file, format="png", dpi=_DPI, metadata={"Software": None})
    return Image(plan.caption, base64.b64encode(file.getvalue()).decode())
