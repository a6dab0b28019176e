"""Terms mean what they mean in R."""

import numpy as np
import pandas as pd
import pytest
from support import reference

import boundreg as br
from boundreg.design import build_design

IN_R = reference("model_matrices")["matrices"]
MONTHS = np.tile(np.arange(1.0, 13), 5)


@pytest.mark.parametrize("terms", IN_R)
def test_matrices_are_those_of_r(terms):
    data = pd.DataFrame(
        {
            "t": [0.3, 1.1, 1.9, 2.4, 3.8, 4.1, 5.5, 7.2, 8, 9.6, 6.1, 2.9],
            "x": [1, -2, 0.5, 3, 1.5, -1, 2, 0.25, -0.5, 4, -3, 2.5],
            "flag": [True, False, False] * 4,
            "a": np.repeat(["p", "q", "r"], 4),
            "b": ["u", "v"] * 6,
        }
    )
    design = build_design(data, None, {"mean": terms})
    new = design.encode(data.iloc[[0, 1, 5, 10]].assign(t=[-2, 0.3, 5, 14]))
    found = np.hstack([design.predictors["mean"].matrix, new["mean"].matrix])
    np.testing.assert_allclose(found, IN_R[terms], atol=1e-9)


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
@pytest.mark.parametrize(
    "terms",
    ["0 + flag", "flag / x", "flag:a", "flag * x", "(0 + flag | g)", "flag + s(x, k=4, by=flag)"],
)
def test_a_boolean_is_coded_as_its_text_would_be(terms, dtype, table, design):
    flags, words = table.astype({"flag": dtype}), table.astype({"flag": str})
    built = design(terms, flags)
    expected = design(terms, words).predictors["mean"]
    as_numbers = built.encode(table.astype({"flag": int}))["mean"]
    for found in (built.predictors["mean"], as_numbers):
        np.testing.assert_array_equal(found.matrix, expected.matrix)
        assert found.intercepts == expected.intercepts
        for own, other in zip(found.blocks, expected.blocks, strict=True):
            np.testing.assert_array_equal(own.values, other.values)


def test_a_boolean_beside_an_intercept_keeps_its_plain_name(mean):
    assert mean("flag / x").names == ("Intercept", "flag", "flag[False]:x", "flag[True]:x")
    assert mean("0 + as.numeric(flag)").names == ("as.numeric(flag)",)


@pytest.mark.parametrize("function", ["bs", "ns", "cr", "cc"])
def test_the_order_of_knots_does_not_matter(function, mean):
    first, second = (mean(f"{function}(x, knots=c({k}))").matrix for k in ("1, -1", "-1, 1"))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("function", ["bs", "ns", "cr"])
@pytest.mark.parametrize("tied", ["pmax(x, 0)", "pmin(x, -0.4)", "where(abs(x) < 1.2, 0, x)"])
def test_ties_do_not_pile_up_the_knots(function, tied, mean):
    matrix = mean(f"{function}({tied}, df=8)").matrix
    assert np.linalg.matrix_rank(matrix) == len(matrix) == 9


@pytest.mark.parametrize(
    ("values", "options", "period"),
    [
        (MONTHS, "", 12),
        (np.arange(60) % 24, "", 24),
        (np.arange(60) % 12 * 30, "", 360),
        (np.arange(60) % 13 * 30, "", 360),
        (np.linspace(0, 2.5, 60), "", 2.5),
        (np.minimum(MONTHS, 10), ", period=12", 12),
        (np.arange(60) / 10, ", period=1", 1),
        (MONTHS, ", lower_bound=0.5, upper_bound=12.5", 12),
    ],
)
def test_a_cycle_repeats_after_its_period_and_no_sooner(values, options, period, table, design):
    built = design(f"cc(t, df=4{options})", table.assign(t=values))
    start = values.min() + period * np.arange(12) / 12
    first, later, earlier = (
        built.encode({"t": start + turns * period})["mean"].matrix for turns in (0, 1, -2)
    )
    np.testing.assert_allclose([later, earlier], [first, first], atol=1e-9)
    assert np.unique(first.round(6), axis=1).shape[1] == 12


def test_december_is_as_near_to_january_as_any_month_to_the_next():
    share = 1 / (1 + np.exp(-np.sin(2 * np.pi * MONTHS / 12)))
    data = {"month": MONTHS, "k": np.rint(share * 10**6)}
    fit = br.fit("k ~ cc(month, df=5)", data, family="binomial", trials=10**6, method="ml")
    np.testing.assert_allclose(fit.predict().estimate, share, atol=0.002)
    assert "period of 12" in fit.summary()


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]", "float16"])
@pytest.mark.parametrize("cut", [0.3, 0.7, 1 / 3])
def test_single_precision_is_compared_as_pandas_does(dtype, cut, table, design):
    data = table.assign(dose=[0.1, 0.3, 1 / 3, 0.7, 0.9] * 12).astype({"dose": dtype})
    doses = data.dose.to_numpy(np.float16 if dtype == "float16" else np.float32)
    for test, expected in [
        (f"> {cut}", doses > cut),
        (f">= {cut}", doses >= cut),
        (f"== {cut}", doses == cut),
        (f"%in% c({cut})", doses == cut),
    ]:
        built = design(f"I(dose {test})", data)
        for found in (built.predictors, built.encode(data)):
            np.testing.assert_array_equal(found["mean"].matrix[1], expected)


@pytest.mark.parametrize("low", [-0.594, -1 / 3, float(np.float32(-0.594))])
def test_a_single_precision_response_is_on_its_bound(low, table, tmp_path):
    data = table.assign(y=np.where(table.n == 1, low, table.y).astype(np.float32))
    options = {"bounds": (low, 1), "method": "ml"}
    fit = br.fit("y ~ 1", data, family="zero_inflated_beta", **options)
    for each in (fit, br.load(fit.save(tmp_path / "fit"))):
        assert each.parameters().estimate["zero"] == pytest.approx((table.n == 1).mean())
    with pytest.raises(br.InputError, match="of exactly"):
        br.fit("y ~ 1", data, family="beta", **options)


def test_a_column_named_pi_is_a_column(table, design, mean):
    np.testing.assert_array_equal(
        mean("I(2 * pi)", table.assign(pi=table.x)).matrix[1], 2 * table.x
    )
    built = design("I(pi * x)", table.assign(PI=table.a))
    assert built.variables == {"mean": ("x",)}
    np.testing.assert_allclose(built.encode({"x": [2], "pi": [5]})["mean"].matrix[1], 2 * np.pi)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("(1 | factor(g))", "(1 | g)"),
        ("(x | C(a)/as.factor(g))", "(x | a/g)"),
        ("(1 | interaction(a, g))", "(1 | a:g)"),
        ("(1 | g %in% a)", "(1 | g:a)"),
    ],
)
def test_groups_may_be_written_as_factors(written, plain, mean, assert_same):
    assert_same(mean(written), mean(plain))


def test_relevel_moves_the_reference(design):
    built = design("relevel(a, ref='top') + relevel(g, '11')")
    assert built.factors == {"a": ("top", "low", "mid"), "g": (11, 9, 10, 12)}
    assert built.encode({"a": ["low"], "g": [9]})["mean"].matrix[:, 0].tolist() == [
        1,
        1,
        0,
        1,
        0,
        0,
    ]


def test_a_header_may_be_in_another_case(table, design, mean, assert_same):
    shouted = table.rename(columns=str.upper)
    built = design("x + a + (1 | g)", shouted, numbers={"trials": "n"})
    assert_same(built.predictors["mean"], mean("x + a + (1 | g)"))
    assert_same(built.encode(shouted)["mean"], built.encode(table)["mean"])
    assert mean(". + x", shouted[["Y", "X"]]).names == ("Intercept", "x")
    assert mean(". - g", shouted[["Y", "X", "G"]]).names == ("Intercept", "X")
    with pytest.raises(br.InputError, match="Unknown column 'flag'"):
        design("flag", shouted.assign(Flag=1))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("bs(x, knots=c(0, 99))", "between its ends"),
        ("ns(x, 3, knots=0)", "not both"),
        ("cc(x, df=4, period=-1)", "above 0"),
        ("relevel(a, 'Top')", "Did you mean 'top'"),
        ("relevel(factor(n - 1), 2)", "in quotes"),
        ("relevel(a)", "ref="),
        ("pi", "Unknown column 'pi'"),
        ("(1 | log(z))", "named by columns"),
    ],
)
def test_refusals(terms, message, design):
    with pytest.raises(br.InputError, match=message):
        design(terms)


def test_new_rows_need_only_the_columns_of_the_components_asked_for(table):
    built = build_design(table, "y", {"mean": "n", "dispersion": "C(n) + z"})
    assert built.encode({"n": [1.5]}, ["mean"])["mean"].matrix.tolist() == [[1], [1.5]]
    assert (built.factors_of(["mean"]), list(built.factors)) == ({}, ["n"])


def test_unused_columns_are_at_hand_but_never_saved(table, tmp_path):
    data = table.assign(x=table.x.where(table.n > 1), secret="private note")
    with pytest.warns(br.FitWarning, match="Dropped"):
        fit = br.fit("y ~ x", data, family="beta", method="ml")
    data.loc[:, "a"] = "edited"
    pd.testing.assert_series_equal(fit.model.design.column("a"), table.a[table.n > 1])
    with pytest.raises(br.InputError, match=r"only the columns that it used \(y, x\)"):
        br.load(fit.save(tmp_path / "fit")).model.design.column("secret")
