import calibration
import pytest
from scenarios import widths

SCENARIOS = calibration.scenarios()
OTHERS = [s for s in SCENARIOS if s not in widths.SCENARIOS]
ALARM = calibration.FAMILY_WISE_ERROR / len(SCENARIOS)


@pytest.mark.parametrize("scenario", OTHERS, ids=lambda scenario: scenario.name)
def test_ranks_of_the_truth_are_uniform(scenario):
    tables = [t for s in scenario.samplers for t in calibration.replicate(scenario, s)[0]]
    assert calibration.p_value(tables) > ALARM, calibration.p_values(tables)


def with_sds_times(factor, table):
    centre, scaled = table.iloc[1:].mean(), table.copy()
    scaled.iloc[1:] = centre + factor * (table.iloc[1:] - centre)
    return scaled


@pytest.mark.parametrize("scenario", widths.SCENARIOS, ids=lambda scenario: scenario.name)
def test_sds_are_right_and_a_fifth_more_or_less_would_show(scenario):
    (sampler,) = scenario.samplers
    tables, tally = calibration.replicate(scenario, sampler)
    assert tally[sampler] > 0.9 * len(tables)
    assert calibration.p_value(tables) > ALARM, calibration.p_values(tables)
    for factor in (0.8, 1.2):
        assert calibration.p_value([with_sds_times(factor, table) for table in tables]) < ALARM
