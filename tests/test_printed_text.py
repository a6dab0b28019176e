"""What the library prints can be written in the code page of a redirected stream on Windows."""

import pytest
from support import table

import boundreg as br

pytestmark = pytest.mark.filterwarnings("ignore::boundreg.errors.FitWarning")
EVEN = {"k": [5] * 12, "x": [0, 1] * 6, "g": list("aabbccddeeff")}


def assert_printable(result):
    text = f"{result} {result!r}"
    assert text.encode("cp1252", "replace").decode("cp1252") == text


@pytest.mark.parametrize("family", ["binomial", "beta_binomial"])
def test_likelihood_ratio_tests(family):
    plain = {"data": table("litters"), "trials": "N", "method": "ml"}
    small = br.fit("R ~ 1", family="binomial", **plain)
    assert_printable(br.likelihood_ratio_test(small, br.fit("R ~ hb", family=family, **plain)))


@pytest.mark.parametrize(
    "options",
    [{"method": "ml"}, {"method": "mdpde", "tuning": 0.2}, {"priors": "hierarchical_t", "seed": 1}],
)
def test_summaries(options):
    fit = br.fit("Bfat ~ LBM", table("rowers"), bounds=(0, 100), family="beta", **options)
    assert_printable(fit.summary())


def test_warnings_of_boundaries():
    fit = br.fit("k ~ x + (1 | g)", EVEN, trials=10, family="beta_binomial", method="ml")
    assert fit.warnings
    assert_printable(fit.summary())
