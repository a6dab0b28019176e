import numpy as np
import pytest

from boundreg.design import build_design


def built(cells):
    return build_design({"y": np.linspace(0.1, 0.9, len(cells)), "id": cells}, "y", {"mean": "id"})


@pytest.mark.parametrize(
    "cells", [["007", "7", "8"], ["1.1", "1.10", "2"], ["90071992547409920", "90071992547409921"]]
)
def test_labels_that_are_one_number_stay_apart(cells):
    design = built(cells * 2)
    assert design.factors == {"id": tuple(cells)}
    assert "read as categories" in design.warnings[0]
    np.testing.assert_array_equal(design.encode({"id": cells[1:2]})["mean"].matrix[:2, 0], [1, 1])


def test_measurements_written_in_two_ways_stay_numbers():
    design = built(["0.5", "0.50", "2", "2.0"])
    np.testing.assert_array_equal(design.predictors["mean"].matrix[1], [0.5, 0.5, 2, 2])


@pytest.mark.parametrize(
    "slip", ["male.", "ｍａｌｅ", "ma\u200ble", "<b>male</b>", "\x1b[31mmale\x1b[0m"]
)
def test_levels_with_stray_marks_are_pointed_out(slip):
    assert repr(slip) in built(["male", "female", slip]).warnings[0]


def test_signs_tell_levels_apart():
    assert built(["A+", "A-", "A", "pH 1.5", "pH 15", ".", ","]).warnings == ()
