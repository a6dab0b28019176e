import contextlib
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from boundreg import InputError
from boundreg.design import build_design, split_formula


@pytest.mark.parametrize(
    ("formula", "parts"),
    [
        ("y ~ x", ("y", "x", None)),
        ("y ~ a + (1 | g) | d", ("y", "a + (1 | g)", "d")),
        ("`a~b` ~ `c|d` + I(e == '|') | (x || g)", ("`a~b`", "`c|d` + I(e == '|')", "(x || g)")),
        ("interval(low, high)~1", ("interval(low, high)", "1", None)),
    ],
)
def test_split(formula, parts):
    assert split_formula(formula) == parts


@pytest.mark.parametrize("formula", ["y", "~ x", "y ~", "y ~ x |", "y ~ a | b | c", "y~x~z", None])
def test_split_refuses(formula):
    with pytest.raises(InputError):
        split_formula(formula)


def test_split_without_response():
    assert split_formula("~ a | b", response=False) == (None, "a", "b")
    with pytest.raises(InputError, match="no left side"):
        split_formula("y ~ a", response=False)


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x + I(x**2) + log(z) + np.sqrt(z) + {x+z}",
        "a * x + b",
        "x:a + z",
        "a:b",
        "0 + a:b",
        "0 + x + a + b",
        "a * b - 1",
        "a + a:b:x",
        "a:b:C(g)",
        "a:b + b:C(g) + x:a:b",
        "a * b * C(g)",
        "a / x",
        "(a + b) / x",
        "(a + b + x)**2 - a:b",
        "(a + x + z)^3",
        "flag + I(x > 0) + I(a == 'low')",
        "scale(x) + center(z) + standardize(n)",
        "poly(x, 3):b + poly(z, degree=2, raw=True)",
        "bs(x, df=5) + bs(z, knots=[2, 3], degree=2)",
        "cr(x, df=4, constraints='center') + cc(z, df=3, constraints='center')",
        "0 + cr(x, df=4, constraints=None) + cc(z, df=3, constraints=None):x",
        "C(a, contr.sum) * b",
        "C(a, contr.treatment('top')) + C(g, contr.poly)",
        "C(a, contr.helmert) + C(g, contr.diff) + C(b, contr.SAS)",
        "C(a, Treatment(reference='mid')) + C(g, Sum)",
        "0 + C(a, contr.sum)",
        "C(a, levels=['top', 'mid', 'low'])",
        "C(a, [[1, 0], [-1, 1], [0, -1]])",
    ],
)
def test_matches_formulaic(terms, table, mean):
    expected = formulaic.model_matrix(terms, table)
    predictor = mean(terms)
    assert predictor.all_names == tuple(expected.columns)
    assert len(predictor.names) == np.linalg.matrix_rank(expected.to_numpy(float))
    expected = expected[list(predictor.names)]
    np.testing.assert_allclose(predictor.matrix.T, expected.to_numpy(float), atol=1e-12)
    assert predictor.matrix.flags.c_contiguous


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("I(x^2 + 1)", lambda t: t.x**2 + 1),
        ("I(-x^2)", lambda t: -(t.x**2)),
        ("I(x > 0 & z < 3)", lambda t: (t.x > 0) & (t.z < 3)),
        ("I(~flag | (2 < z <= 3))", lambda t: ~t.flag | t.z.between(2, 3)),
        ("I(flag + flag)", lambda t: 2 * t.flag),
        ("I(a in ['low', 'top'])", lambda t: t.a != "mid"),
        ("I(g %in% c(9, 10))", lambda t: t.g < 11),
        ("np.where(x > 0, log(x), 0)", lambda t: np.log(t.x.where(t.x > 0, 1))),
        ("I((x - mean(x)) / sd(x))", lambda t: (t.x - t.x.mean()) / t.x.std()),
        ("I(g %% 3 + g %/% 2 + as.integer(x))", lambda t: t.g % 3 + t.g // 2 + t.x.astype(int)),
        ("I(log(z, 2) + base::log(z, base=10))", lambda t: np.log2(t.z) + np.log10(t.z)),
        ("asin(sqrt(y))", lambda t: np.arcsin(np.sqrt(t.y))),
        ("sin(2 * np.pi * z)", lambda t: np.sin(2 * np.pi * t.z)),
    ],
)
def test_expressions(terms, expected, table, mean):
    np.testing.assert_allclose(mean(terms).matrix[1], expected(table).astype(float))


@pytest.mark.parametrize(
    ("terms", "intercepts"),
    [("x + a", (0,)), ("0 + x", ()), ("0 + x + a + b", (1, 2, 3)), ("0 + a:x", ())],
)
def test_intercepts(terms, intercepts, mean):
    assert mean(terms).intercepts == intercepts


def test_description(design):
    built = design("~ C(g, contr.treatment(11)) + a:x + flag + offset(log(z)) + (0 + n | b)")
    assert built.variables == {"mean": ("g", "flag", "a", "x", "z", "n")}
    assert built.grouping_columns == ("b",)
    assert built.factors == {
        "g": (11, 9, 10, 12),
        "a": ("low", "mid", "top"),
        "flag": (False, True),
    }
    assert built.predictors["mean"].terms[-4:] == ("flag", "a:x", "a:x", "a:x")


def test_offsets_add_up(table, mean):
    predictor = mean("0 + offset(x) + offset(log(z))")
    assert predictor.matrix.shape == (0, 60)
    np.testing.assert_allclose(predictor.offset, table.x + np.log(table.z))


def test_dot_is_every_column_without_another_job(design):
    built = design(". - a - flag + (1 | g)", numbers={"trials": "n"})
    assert built.predictors["mean"].names == ("Intercept", "x", "z", "b[T.v]")
    assert built.warnings == ()
    assert "subtracts 'z'" in design("x - z").warnings[0]


def test_responses(table):
    built = build_design(table, "interval(y / 2, y)", {})
    np.testing.assert_array_equal(built.response, [table.y / 2, table.y])
    assert built.response_names == ("y / 2", "y")
    assert build_design(table, None, {"mean": "1"}).response.shape == (0, 60)
    for response, message in [
        ("a", "should hold numbers"),
        ("cbind(n, g, z)", "successes, failures"),
        ("1", "col"),
    ]:
        with pytest.raises(InputError, match=message):
            build_design(table, response, {})


@pytest.mark.parametrize(
    "name", ["yield", "class", "C", "I", "s", "np", "größe", "µg", "Sepal.Length", "`body fat (%)`"]
)
def test_awkward_names(name, table):
    data = {name.strip("`"): table.z, "x": table.x, "g": table.g}
    built = build_design(data, name, {"mean": f"{name} + I({name} + 1) + C(g) + s(x)"})
    predictor = built.predictors["mean"]
    assert predictor.names[1:3] == (name.strip("`"), f"I({name} + 1)")
    np.testing.assert_array_equal(predictor.matrix[1:3], [table.z, table.z + 1])


@pytest.mark.parametrize("name", ["body fat (%)", "body-fat", "2020", "patient's age"])
def test_errors_show_the_backticks(name, table):
    data = table.assign(**{name: table.x})
    for formula in (f"y ~ x + {name}", f"{name} ~ x"):
        response, terms, _ = split_formula(formula)
        with pytest.raises(InputError) as caught:
            build_design(data, response, {"mean": terms})
        assert f"`{name}`" in str(caught.value)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("flagg", "Did you mean 'flag'"),
        ("lgo(z)", "Did you mean 'log'"),
        ("x | z", "belongs in brackets"),
        ("x^2", r"I\(x\*\*2\)"),
        ("x + (0 + z)", "intercept outside"),
        ("x:offset(z)", "only be added"),
        ("log(x, z)", r"write it as log\(x\)"),
        ("log(a)", "should hold numbers"),
        ("log(n - 2)", r"log\(n - 2\) is infinite or undefined in \d+ rows \(1\d\d, "),
        ("scale(sqrt(x))", r"^sqrt\(x\) is infinite"),
        ("poly(n, 4)", "5 or more distinct"),
        ("C(a, contr.treatment('none'))", "none"),
        ("C(a, levels=['low'])", "leaves out levels"),
        ("C(a, contr.poly([1, 1, 1]))", "finite contrasts"),
        ("I(x.__class__)", "Unknown column"),
        ("I((x).real)", "Cannot read"),
        ("I(x[0])", "Cannot read"),
        ("I(lambda: 1)", "Cannot read"),
        ("__import__('os')", "Unknown function"),
        ("np.load('file')", "Unknown function"),
        ("I(x * 9**9**9)", "infinite"),
        ("I('a' * 10**10)", "one number a row"),
        ("bs(x, df=1000000000)", "whole number from"),
        ("(" + "+".join(f"I(x + {i})" for i in range(26)) + ")**26", "Too many"),
        (":".join(f"C(g + {i})" for i in range(15)), "Too many columns"),
        ("(" * 30 + "x" + ")" * 30, "Too many nested"),
        ("I(" + "-" * 9000 + "x)", "Cannot read|Too many"),
        ("I(" + "x+" * 500 + "x)", "Too many steps"),
        ("x + " * 6000 + "x", "Too many characters"),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(terms, message, design):
    with pytest.raises(InputError, match=message):
        design(terms)


def test_common_formulas_load_no_slow_modules():
    script = """
import sys
from boundreg.design import build_design
data = {"y": [1, 2, 3, 4], "x": [1, 2, 4, 8], "a": list("abab")}
build_design(data, "y", {"mean": "a * scale(x) + I(x**2) + s(x) + (1 | a)"})
slow = {"formulaic", "narwhals", "scipy.linalg", "scipy.sparse", "scipy.special"}
assert not slow & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


LEAVES = ["x", "z", "a", "g", "flag", "0", "1", "3", ".", "'low'", "1e999", "None", "[]", "[1, 2]"]
OPTIONS = ["k=4", "by=a", "by=x", "df=4", "degree=0", "levels=1", "contr.sum", "knots=[9]"]
FUNCTIONS = ["", "I", "C", "s", "offset", "log", "scale", "poly", "bs", "cr", "cc", "max", "Q"]
LEAVES += ["pi", "n"]
OPTIONS += ["period=3", "ref=2", "Boundary.knots=[1, 2]", "base=0"]
FUNCTIONS += ["ns", "relevel", "cbind", "trials", "interaction"]
OPERATORS = ["+", "-", "*", ":", "/", "**", "|", "||", "==", "<", ",", "%in%", "~"]
nested = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner),
        st.builds(
            "{}({}, {})".format,
            st.sampled_from(FUNCTIONS),
            inner,
            st.sampled_from(OPTIONS + LEAVES),
        ),
    ),
    max_leaves=4,
)
jumbled = st.lists(st.sampled_from([*LEAVES, *FUNCTIONS, *OPERATORS, *"()[]{}`'\" "])).map("".join)


@settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    text=nested | jumbled | st.text(max_size=20),
    event=st.sampled_from(["share", "count", "shares"]),
)
def test_any_text_gives_a_design_or_an_input_error(text, event, table):
    for formula in (f"y ~ {text}", f"{text} ~ x"):
        with contextlib.suppress(InputError):
            response, terms, _ = split_formula(formula)
            built = build_design(table, response, {"mean": terms}, event=event)
            assert np.isfinite(built.predictors["mean"].matrix).all()
            assert isinstance(built.frame, pd.DataFrame)
