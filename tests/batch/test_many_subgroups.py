"""A feature whose outliers may be a subgroup says so, as a single fit does."""

import numpy as np
import pandas as pd
import pytest

import boundreg as br


@pytest.mark.parametrize("method", ["ml", "bayes"])
def test_a_feature_with_many_rows_set_aside_is_not_ok(method):
    rng = np.random.default_rng(0)
    samples = pd.DataFrame({"treated": np.repeat([0, 1], 50)})
    regular, high = rng.beta(20, 80, 100), rng.beta(80, 20, 100)
    responses = pd.DataFrame(
        {name: np.append(regular[:-n], high[-n:]) for name, n in (("few", 2), ("many", 15))}
    )
    with pytest.warns(br.FitWarning, match="real subgroup for 1 of the features"):
        table = br.fit_many(
            "~ treated", samples, responses, family="robust_beta", method=method, seed=0
        )
    said = table.status.astype(str).str.split(":").str[0].groupby(table.feature, observed=True)
    assert said.agg(set).to_dict() == {"few": {"ok"}, "many": {"subgroup"}}
