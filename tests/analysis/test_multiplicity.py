import numpy as np
import pandas as pd
import pytest
from scipy import stats

import boundreg as br
from boundreg.inference.simultaneous import LargestT, credible_box


def pairs_of(count):
    a, b = np.triu_indices(count, 1)
    return np.eye(count)[b] - np.eye(count)[a]


def trial(rng, levels, repeats, phi=30):
    """No level differs from another."""
    arm = np.repeat(list("abcdefgh"[:levels]), repeats)
    return pd.DataFrame({"arm": arm, "y": rng.beta(0.3 * phi, 0.7 * phi, len(arm))})


@pytest.mark.parametrize(("count", "freedom"), [(2, 5), (3, 4), (5, 20), (16, 60), (40, 2_000)])
def test_all_pairs_have_the_studentised_range(count, freedom):
    joint, ranges = LargestT.of(pairs_of(count), freedom), stats.studentized_range(count, freedom)
    t = np.array([1, 2, 3, 4, 5])
    found = joint.adjusted(2 * stats.t.sf(t, freedom))
    np.testing.assert_allclose(found, ranges.sf(t * np.sqrt(2)), rtol=0.05)
    reach = stats.t.ppf((1 + joint.level_of_each(0.95)) / 2, freedom)
    assert ranges.sf(reach * np.sqrt(2)) == pytest.approx(0.05, abs=1e-3)


def test_independent_estimates_have_sidaks_law_far_into_the_tail():
    p_values = 10.0 ** -np.array([0.5, 1, 2, 4, 8, 30, 200])
    found = LargestT.of(np.eye(12), np.inf).adjusted(p_values)
    np.testing.assert_allclose(found, -np.expm1(12 * np.log1p(-p_values)), rtol=0.01)


def test_nearly_normal_responses_get_the_classical_tests():
    rng = np.random.default_rng(1)
    groups = 0.5 + 1e-3 * (rng.normal(size=(4, 6)) + np.arange(4)[:, None] / 2)
    arms = np.repeat(list("abcd"), 6)
    fit = br.fit("y ~ arm", {"y": np.concatenate(groups), "arm": arms}, family="beta", method="ml")
    tukey, (a, b) = stats.tukey_hsd(*groups), np.triu_indices(4, 1)
    table = fit.effects("arm", adjust="tukey")
    np.testing.assert_allclose(table.p_value, tukey.pvalue[b, a], atol=1e-3)
    np.testing.assert_allclose(table.lower, tukey.confidence_interval().low[b, a], atol=5e-6)
    dunnett = stats.dunnett(*groups[1:], control=groups[0], rng=1)
    np.testing.assert_allclose(
        fit.effects("arm", adjust="dunnett").p_value, dunnett.pvalue, 0, 2e-3
    )
    assert fit.anova().p_value.item() == pytest.approx(stats.f_oneway(*groups).pvalue, rel=0.01)
    pd.testing.assert_frame_equal(table, fit.effects("arm", adjust="tukey"), check_exact=True)


@pytest.mark.parametrize("scale", ["response", "ratio"])
def test_simultaneous_intervals_agree_with_their_p_values(scale):
    fit = br.fit("y ~ arm | arm", trial(np.random.default_rng(2), 4, 6), family="beta", method="ml")
    table = fit.effects("arm", adjust="tukey", scale=scale)
    row = table.p_value.argmin()
    there = fit.effects("arm", adjust="tukey", scale=scale, level=1 - table.p_value.iloc[row])
    gaps = there.iloc[row][["lower", "upper"]] - (scale == "ratio")
    assert gaps.abs().min() < 1e-5


def test_a_credible_box_holds_its_share_of_fresh_skewed_draws():
    rng = np.random.default_rng(0)
    draws, fresh = np.exp(0.5 * pairs_of(6) @ rng.normal(size=(2, 6, 20_000)))
    low, high = credible_box(draws, 0.95)[..., None]
    inside = ((low <= fresh) & (fresh <= high)).all(axis=0).mean()
    assert inside == pytest.approx(0.95, abs=3 * np.sqrt(2 * 0.95 * 0.05 / 20_000))


def test_bayesian_intervals_hold_all_at_once():
    fit = br.fit("y ~ arm", trial(np.random.default_rng(3), 5, 8), family="beta", seed=1)
    table, draws = (fit.effects("arm", adjust="tukey", draws=wanted) for wanted in (False, True))
    inside = (draws.ge(table.lower) & draws.le(table.upper)).all(axis=1)
    assert inside.mean() == pytest.approx(0.95, abs=2 / len(draws))
    assert set(fit.means("arm", letters=True).letters) == {"a"}
    with pytest.raises(br.InputError, match="Bayesian fit has none"):
        fit.effects("arm", adjust="holm")


@pytest.mark.parametrize(("method", "repeats", "tables"), [("ml", 3, 100), ("bayes", 8, 25)])
def test_under_the_null_few_families_have_a_false_difference(method, repeats, tables):
    """benchmarks/familywise.py measures this closely. Unadjusted, over a third have one."""
    rng, wrong = np.random.default_rng(0), 0
    for seed in range(tables):
        fit = br.fit("y ~ arm", trial(rng, 7, repeats), family="beta", method=method, seed=seed)
        table = fit.effects("arm", adjust="tukey")
        wrong += ((table.lower > 0) | (table.upper < 0)).any()
    assert stats.binomtest(wrong, tables, 0.05).pvalue > 0.003
