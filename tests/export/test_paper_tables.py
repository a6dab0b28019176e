"""What `br.table` shows."""

import numpy as np
import pandas as pd
import pytest
from support import table

import boundreg as br
from boundreg.export.labels import Wording

COUNTS = {"trials": "size", "method": "ml"}


@pytest.fixture(scope="module")
def plain():
    return br.fit("incidence ~ period", table("cbpp"), family="beta_binomial", **COUNTS)


@pytest.fixture(scope="module")
def mixed():
    return br.fit(
        "incidence ~ size + period + (1 | herd)", table("cbpp"), family="binomial", **COUNTS
    )


def cells(shown):
    """By a row's last name, and a column's spanner and heading; later sections win."""
    (grid,) = shown.grids
    return {
        (row.names[-1], f"{column.spanner} {column.heading}".strip()): cell.text
        for column in grid.columns
        for row, cell in column.cells.items()
    }


def rounds(text, value):
    return text == f"{value:.{len(text.partition('.')[2])}f}"


@pytest.mark.parametrize(
    ("term", "label"),
    [
        ("arm[T.pbs]", "arm: pbs"),
        ("arm[pbs]:week", "arm: pbs × week"),
        ("C(dose, contr.treatment(base='a:b'))[T.10]:sex[T.f]", "dose: 10 × sex: f"),
        ("cover[T.(0, 5]]:time[T.12:30]", "cover: (0, 5] × time: 12:30"),
        ("weight [kg]:log(x)", "weight [kg] × log(x)"),
        ("s(u):g[a][linear]", "s(u) × g: a, linear"),
        ("poly(x, 2)[1]", "poly(x, 2): 1"),
        ("C(`a, b`)[T.x]", "a, b: x"),
    ],
)
def test_terms_are_readable(term, label):
    assert Wording({}).term(term) == label


def test_fits_stand_side_by_side_each_with_its_own_numbers(plain, mixed):
    shown = br.table({"A": plain, "B": mixed}, level=0.9)
    found = cells(shown)
    for name, fit in (("A", plain), ("B", mixed)):
        row = fit.coefficients(0.9).loc["mean", "period[T.p3]"]
        lower, upper = found["period: p3", f"{name} 90% CI"].split(" to ")
        assert rounds(found["period: p3", f"{name} Estimate"], row.estimate)
        assert rounds(lower, row.lower)
        assert rounds(upper, row.upper)
        assert rounds(found["AIC", f"{name} Estimate"], fit.aic)
    assert found["Intercept", "A p"] == "< 0.001"
    assert ("size", "A Estimate") not in found
    assert found["Levels of herd", "B Estimate"] == "15"
    assert "Reference level: period = p1." in shown.grids[0].notes


def test_likelihoods_of_other_rows_are_not_set_beside_each_other(plain):
    fewer = br.fit("incidence ~ period", table("cbpp")[5:], family="beta_binomial", **COUNTS)
    assert "AIC" not in str(br.table([plain, fewer]))


def test_an_unconverged_fit_is_not_passed_off():
    with pytest.warns(br.ConvergenceWarning):
        fit = br.fit("share ~ temp", table("gasoline"), family="beta", draws=20, seed=0)
    with pytest.warns(br.ConvergenceWarning):
        shown = str(br.table(fit))
    assert "NOT CONVERGED" in shown
    assert "95% CrI" in shown


def test_digits_follow_the_uncertainty():
    frame = pd.DataFrame(
        {
            "estimate": [0.245371, -0.00001, 1234.56, np.nan],
            "se": [0.01149, 0.05, 210.0, np.nan],
            "p_value": [0.00099, 0.9998, 0.0312, np.nan],
        },
        index=list("abcd"),
    )
    found = cells(br.table(frame))
    assert [found[row, "Estimate"] for row in "abcd"] == ["0.2454", "0.0000", "1235", ""]
    assert [found[row, "p"] for row in "abcd"] == ["< 0.001", "1.000", "0.031", ""]


def test_labels_and_columns_are_the_user_s_to_choose(plain):
    labels = {"period": "Quarter", "p2": "spring", "estimate": "Log odds"}
    shown = br.table(plain, labels=labels, columns=["se", "estimate"], title="Table 2")
    assert shown.grids[0].header == ["", "SE", "Log odds"]
    assert ("Quarter: spring", "SE") in cells(shown)
    assert str(shown).startswith("Table 2\n")
    assert "spring - p1" in str(br.table(plain.effects("period"), labels=labels))


def test_a_comparison_is_headed_by_its_criterion(plain, mixed):
    found = cells(br.table(br.compare({"A": plain, "B": mixed})))
    assert found["A", "AIC"] == f"{plain.aic:.1f}"
    assert found["B", "Parameters"] == "6"


@pytest.mark.parametrize(
    ("results", "arguments", "words"),
    [
        ({}, {}, "takes a fit"),
        ({"a": "fit.boundreg"}, {}, "takes a fit"),
        (pd.DataFrame(), {}, "empty"),
        (pd.DataFrame({"se": [1.0]}), {"columns": ["SE"]}, "Did you mean 'se'"),
        (pd.DataFrame({"x": [1, 2]}, ["a", "a"]), {}, "same name"),
        (pd.DataFrame(np.ones((50_001, 2))), {}, "Too many cells"),
    ],
)
def test_bad_input_is_refused(results, arguments, words):
    with pytest.raises(br.InputError, match=words):
        br.table(results, **arguments)


def test_results_of_one_kind_are_matched_and_others_follow_each_other(plain, mixed):
    means = {"A": plain.means("period"), "B": mixed.means("period").iloc[::-1]}
    found = cells(br.table(means))
    assert rounds(found["p2", "B Mean"], means["B"].estimate["p2"])
    scores = {"A": plain.score(table("cbpp")), "B": mixed.score(table("cbpp"))}
    assert rounds(cells(br.table(scores))["RMSE", "B"], scores["B"].rmse)
    several = br.table({"Terms": plain.anova(), "Ratios": plain.effects("period", scale="ratio")})
    assert [grid.title for grid in several.grids] == ["Terms", "Ratios"]
    assert several.grids[1].header == ["Variable", "Contrast", "Ratio", "SE", "95% CI", "p"]


def test_an_interval_is_never_headed_by_another_level(plain):
    for results in (plain.means("period", level=0.8), plain.coefficients(0.8)):
        assert "80% CI" in br.table(results).grids[0].header
        with pytest.raises(br.InputError, match=r"level=0\.8"):
            br.table(results, level=0.95)


def test_a_composition_has_a_section_for_each_category():
    formula = "cbind(sand, silt, clay) ~ depth"
    fit = br.fit(formula, table("arctic_lake"), family="dirichlet", method="ml")
    (grid,) = br.table(fit).grids
    silt, clay = (row for row in grid.rows if row.names == ("depth",))
    assert "silt" in silt.section
    assert grid.columns[0].cells[clay].value == fit.coefficients().estimate["mean[clay]", "depth"]
