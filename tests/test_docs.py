"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", ROOT / "examples" / "README.md", *ROOT.glob("docs/**/*.md")])
CODE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def python_of(page):
    return "\n".join(
        code for kind, code in CODE.findall(page.read_text("utf-8")) if kind == "python"
    )


@pytest.mark.filterwarnings("ignore::boundreg.FitWarning", "error::boundreg.ConvergenceWarning")
@pytest.mark.parametrize("page", list(filter(python_of, PAGES)), ids=lambda page: page.stem)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    from matplotlib import pyplot

    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    exec(compile(python_of(page), page.name, "exec"), names)
    pyplot.close("all")
    assert any("boundreg" in repr(value) for value in names.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_exist(page):
    prose = CODE.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)[#)]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
