"""`help()` is enough to work from: each public name has its parameters, result and example."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import boundreg as br
from boundreg.families.registry import NAMES
from boundreg.sklearn import BoundedRegressor

REFERENCE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text("utf-8")


def members(owner):
    ours = (
        (name, member)
        for name, member in inspect.getmembers(owner, inspect.isfunction)
        if not name.startswith("_") and member.__module__.startswith("boundreg")
    )
    return {f"{owner.__name__}.{name}": member for name, member in ours}


def public_names():
    found = {name: getattr(br, name) for name in br.__all__}
    found = {
        name: value
        for name, value in found.items()
        if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception))
    }
    for module, names in (
        (br.datasets, ("load", "names", "path")),
        (br.distributions, ("get", "names", "parameter_names")),
        (br.plots, br.plots.__all__),
    ):
        found |= {f"{module.__name__[9:]}.{name}": getattr(module, name) for name in names}
    found["BoundedRegressor"] = BoundedRegressor
    for owner in (br.Fit, br.plots.Plots, br.distributions.FrozenDistribution, BoundedRegressor):
        found |= members(owner)
    return found


PUBLIC = public_names()
# Users get these from a function, and never call them.
RESULTS = {"Fit", "Family", "plots.Plots"}


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - RESULTS))
def test_parameters_and_result_are_described(name):
    text, signature = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name])
    described = " ".join(re.findall(r"^    ([\w*, ]+):", text.partition("Args:")[2], re.MULTILINE))
    assert set(signature.parameters) - {"self"} <= set(re.findall(r"\w+", described))
    assert inspect.isclass(PUBLIC[name]) or "Returns:" in text


@pytest.mark.filterwarnings("ignore::boundreg.FitWarning", "error::boundreg.ConvergenceWarning")
@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_the_example_runs(name, tmp_path, monkeypatch):
    matplotlib.use("agg")
    from matplotlib import pyplot

    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"br": br}, name, None, None)
    failed, attempted = doctest.DocTestRunner(
        optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    ).run(test)
    pyplot.close("all")
    assert attempted
    assert not failed


def test_fit_lists_every_family():
    plain = [name for name in NAMES if not re.match("(zero_|one_)+inflated_", name)]
    assert [name for name in plain if f"`{name}`" not in br.fit.__doc__] == []


def test_the_reference_lists_every_public_name():
    own = [*br.__all__, *(name.removeprefix("Fit.") for name in members(br.Fit))]
    assert [name for name in own if not re.search(rf"`{name}\b", REFERENCE)] == []


def test_importing_the_package_loads_no_numerical_library():
    code = "import boundreg, sys; print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
