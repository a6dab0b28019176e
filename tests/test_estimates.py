"""Summaries of posterior draws."""

import numpy as np
import pytest
from scipy import stats

from boundreg.estimates import POSITIVE, PRECISION, RATIO, Posterior
from boundreg.model.points import Points

NORMAL = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)[None]
POSTERIOR = Posterior(Points({"mean": NORMAL}), 4, "nuts", {}, None)


def test_a_ratio_gets_its_median_and_half_its_central_68_percent():
    found = POSTERIOR.summarise(np.exp(NORMAL), scale=RATIO)
    assert (found.estimate[0], found.se[0]) == pytest.approx((1, np.sinh(1)), rel=1e-3)


def test_a_mean_stands_unless_it_leaves_the_interval():
    values = np.exp(NORMAL * [[0.5], [9]])
    found = POSTERIOR.summarise(values, scale=POSITIVE)
    assert values[1].mean() > found.upper[1]
    assert found.estimate == pytest.approx([np.exp(0.125), 1], rel=1e-3)


def test_a_precision_keeps_its_mean_until_its_tail_is_heavy():
    levels = stats.norm.cdf(NORMAL[0])
    values = np.array([stats.gamma.ppf(levels, 8), 1 / stats.expon.ppf(levels)])
    found = POSTERIOR.summarise(values, scale=PRECISION)
    assert found.estimate == pytest.approx([8, 1 / np.log(2)], rel=1e-3)


def test_infinite_draws_leave_a_median():
    values = np.where(np.abs(NORMAL) > 1.5, np.copysign(np.inf, NORMAL), NORMAL + 3)
    found = np.concatenate(POSTERIOR.summarise(values))
    assert found == pytest.approx([3, 1, -np.inf, np.inf], rel=1e-3)
