"""Files that format 1 wrote, with what it gave for them. They stand for users' files.

Never write them again. They hold what is coded or fitted otherwise today.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import FOLDER, reference

import boundreg as br

FILES = FOLDER / "data" / "format1"
EXPECTED = reference("format1/expected")


@pytest.mark.parametrize("name", EXPECTED)
def test_files_of_format_1_keep_their_estimates_and_predictions(name, tmp_path):
    expected, new_rows = EXPECTED[name], pd.read_parquet(FILES / "new_rows.parquet")
    loaded = br.load(FILES / f"{name}.boundreg")
    bare = br.load(loaded.save(tmp_path / name, rows=False))
    for fit in (loaded, pickle.loads(pickle.dumps(loaded)), bare):
        table = fit.coefficients()
        assert [": ".join(label) for label in table.index] == expected["terms"]
        np.testing.assert_allclose(table.estimate, expected["estimates"], rtol=1e-9)
        np.testing.assert_allclose(table.se, expected["se"], rtol=1e-9)
        found = fit.predict(new_rows).estimate
        np.testing.assert_allclose(found, expected["predictions"], rtol=1e-7)
    assert loaded.formula in loaded.summary()


@pytest.mark.parametrize("name", reference("format1/defaults"))
def test_default_fits_keep_their_intervals(name):
    fit = br.load(FILES / f"{name}.boundreg")
    tables = {
        "coefficients": lambda: fit.coefficients().loc["mean"],
        "means": lambda: fit.predict()[:3],
        "observations": lambda: fit.predict(kind="observation")[:3],
    }
    for table, expected in reference("format1/defaults")[name].items():
        found = tables[table]()[["estimate", "lower", "upper"]]
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_format_1_is_described_as_the_model_that_it_fitted():
    tied, inflated, litters = (
        br.load(FILES / f"{name}.boundreg") for name in ("tied", "inflated", "litters")
    )
    assert (tied.family, tied.model.observed.rounding) == ("beta_uniform", None)
    assert "outlier Beta(1, 99)" in tied.summary()
    assert inflated.family == "zero_one_inflated_beta_uniform"
    assert "zero ~ 1; one ~ t" in inflated.summary()
    assert "per SD of the predictor" in litters.summary()
    assert "Logistic" not in litters.summary()


def test_a_pickle_of_format_1_is_a_fit():
    fit = pickle.loads((FILES / "gasoline.pickle").read_bytes())
    assert fit.predict({"temp": [300]}).estimate[0] == pytest.approx(0.15242318, abs=1e-8)


def test_a_condition_on_long_labels_that_format_1_kept_as_floats():
    fit = br.load(FILES / "long_labels.boundreg")  # 6 and 14 of 20, by I(g == 10**18 + 5000)
    for rows in (None, {"g": np.repeat([10**18, 10**18 + 5000], 2)}):
        np.testing.assert_allclose(fit.predict(rows).estimate, [0.3, 0.3, 0.7, 0.7], atol=1e-6)
