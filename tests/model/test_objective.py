import numpy as np
import pytest
from simulated import simulated

from boundreg.families import FAMILIES
from boundreg.model.layout import lay_out, row_objective
from boundreg.model.model import build_model
from boundreg.model.specification import specify
from boundreg.model.starts import starting_points
from boundreg.target.objective import Density, Objective


def likelihood(family, formula, rows=400, **submodels):
    """The objective over every row, a point near the optimum, and the table."""
    data, arguments = simulated(family, rows)
    model = build_model(
        specify(formula, **arguments | ({"submodels": submodels} if submodels else {})), data
    )
    layout = lay_out(model.design, model.observed.weights)
    x = starting_points(model, layout, resistant=False)[0]
    x = np.append(x, np.zeros(sum(block.size for block in layout.blocks)))
    linear = layout.with_effects(layout.coefficients) if layout.blocks else layout.linear
    return row_objective(model, linear), x + np.random.default_rng(0).normal(0, 0.1, x.size), data


def derivatives(objective, x):
    return Density(x.size, objective, Objective.nothing()).second_order(x)


@pytest.mark.parametrize("formula", ["y ~ f", "y ~ x + offset(0.1 * x) + (1 | g)"])
@pytest.mark.parametrize("family", FAMILIES)
def test_compacting_changes_no_sum(family, formula):
    objective, x, _ = likelihood(family, formula)
    for merged, whole in zip(
        derivatives(objective.compacted(), x), derivatives(objective, x), strict=True
    ):
        np.testing.assert_allclose(merged, whole, rtol=1e-10, atol=1e-9)


def test_rows_on_a_bound_merge_as_far_as_their_own_formula_allows():
    objective, x, data = likelihood("zero_inflated_beta", "y ~ x + (1 | g)", zero="~ f")
    merged = objective.compacted()
    assert merged.rows == (data.y > 0).sum() + data.f[data.y == 0].nunique()
    np.testing.assert_allclose(derivatives(merged, x)[1], derivatives(objective, x)[1], atol=1e-9)


def test_thinning_keeps_the_weight_of_merged_rows():
    objective, x, data = likelihood("zero_inflated_beta", "y ~ x", rows=5_000)
    few = Density(x.size, objective.compacted(), Objective.nothing()).thinned(100).likelihood
    assert few.rows <= 100
    assert few.weights.sum() == pytest.approx(5_000)
    zeros = few.weights[few.columns["response"] == 0].sum()
    # Only the stretches at the two ends of the merged row are left to chance.
    assert zeros == pytest.approx((data.y == 0).sum(), abs=2 * 5_000 / 100)
