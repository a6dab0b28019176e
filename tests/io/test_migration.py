"""Files that format 1 wrote, with what it gave for them. They stand for users' files.

Never write them again: each holds a formula or a table that is coded otherwise today.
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
def test_files_of_format_1_keep_their_estimates_and_predictions(name):
    expected, new_rows = EXPECTED[name], pd.read_parquet(FILES / "new_rows.parquet")
    loaded = br.load(FILES / f"{name}.boundreg")
    for fit in (loaded, pickle.loads(pickle.dumps(loaded))):
        table = fit.coefficients()
        assert [": ".join(label) for label in table.index] == expected["terms"]
        np.testing.assert_allclose(table.estimate, expected["estimates"], rtol=1e-9)
        np.testing.assert_allclose(table.se, expected["se"], rtol=1e-9)
        found = fit.predict(new_rows).estimate
        np.testing.assert_allclose(found, expected["predictions"], rtol=1e-7)
    assert loaded.formula in loaded.summary()
