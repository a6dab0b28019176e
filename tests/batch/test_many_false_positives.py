"""The default p-values hold their level, on settings from the benchmark's simulator."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ttest_ind
from support import FOLDER

study = SimpleNamespace(**runpy.run_path(FOLDER.parent / "benchmarks" / "false_positives.py"))
FEATURES = 10_000


@pytest.mark.parametrize("size", [5, 25])
@pytest.mark.parametrize(
    "setting",
    [
        ("two groups", 0.05, 3),
        ("covariate", None, None),
        ("three groups", 0.9, 200),
        ("two groups", 0.3, study.BINOMIAL, 10),
        ("two groups", 0.05, 3, 150, 0.7),
        ("covariate", None, None, 30, 0.7),
        ("three groups", 0.3, 20, 30, 0.7),
    ],
    ids=str,
)
def test_the_level_holds(size, setting):
    setting = study.Setting(size, *setting)
    simulated = study.simulate(setting, FEATURES, np.random.default_rng(0))
    found = study.p_values(setting, simulated, "small_sample")
    assert 0.035 < np.mean(found < 0.05) < 0.065
    # Ten are expected, and more than 25 happen once in 50,000 runs.
    assert np.sum(found < 0.001) <= 25


def test_a_real_difference_is_found_as_often_as_by_a_t_test():
    setting = study.Setting(5, "two groups", 0.3, 20)
    simulated = study.simulate(setting, FEATURES, np.random.default_rng(0), shift=3.0)
    shares = simulated[1]
    peer = np.mean(ttest_ind(shares[:5], shares[5:]).pvalue < 0.05)
    assert np.mean(study.p_values(setting, simulated, "small_sample") < 0.05) > peer - 0.01
