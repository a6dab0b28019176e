"""Against emmeans, marginaleffects, drop1, car and mice: see benchmarks/table_references.R."""

from functools import cache

import numpy as np
import pytest
from support import by_name, reference, table

import boundreg as br

REFERENCES = reference("tables")


def ml(formula, data, family, **arguments):
    return br.fit(formula, data, family=family, method="ml", p_values="wald", **arguments)


@cache
def fitted(name):
    if name == "carrot":
        return ml("y ~ trt * gen + block", table("carrot"), "beta_binomial", trials="n")
    if name == "reading":
        return ml("accuracy ~ dyslexia * iq | dyslexia", table("reading"), "beta")
    if name == "imputed":
        tables = (table("litters").assign(hb=hb) for hb in REFERENCES["imputed_hb"])
        return br.pool(ml("R ~ hb + grp", own, "binomial", trials="N") for own in tables)
    herds = table("cbpp").assign(large=lambda rows: rows["size"] > 14)
    if name == "fractional":
        formula = "I(incidence / size) ~ period * large"
        return br.fit(formula, herds, family="fractional", p_values="wald")
    if name == "mixed":
        formula = "incidence ~ period + large + (1 | herd)"
        return ml(formula, herds, "binomial", trials="size", integration="laplace")
    return ml("incidence ~ period * large", herds, "binomial", trials="size")


@pytest.mark.parametrize("case", by_name(REFERENCES["cases"]))
def test_tables_agree_with_r(case):
    found = getattr(fitted(case["fit"]), case["ask"])(**case["arguments"])
    # R integrates the joint distribution at random, to within 0.001 of a probability.
    joint = case["arguments"].get("adjust") in ("tukey", "dunnett")
    for column, wanted in case["columns"].items():
        slack = 0
        if column in ("estimate", "lower", "upper"):
            slack = (0.02 if joint and column != "estimate" else 1e-3) * found["se"].to_numpy()
        elif column == "p_value":
            slack = 3e-3 if joint else 1e-5
        gaps = np.abs(found[column].to_numpy() - wanted)
        assert (gaps <= slack + 2e-3 * np.abs(wanted)).all(), (column, gaps.max())


def test_the_published_analysis_of_the_carrot_trial():
    fit = fitted("carrot")
    means = fit.means("trt")[["estimate", "se"]].to_numpy()
    np.testing.assert_allclose(means, [[0.24537, 0.01149], [0.13794, 0.01000]], atol=5e-6)
    for adjust, count in [(None, 54), ("holm", 37)]:
        p_values = fit.effects("gen", contrast="pairwise", adjust=adjust)["p_value"]
        assert (len(p_values), (p_values < 0.05).sum()) == (120, count)
    assert fit.anova().loc[("mean", "trt:gen"), "statistic"] == pytest.approx(29.40, abs=5e-3)
