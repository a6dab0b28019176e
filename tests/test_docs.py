"""The manual's code runs and prints what the manual says, and its links lead somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", ROOT / "examples" / "README.md", *ROOT.glob("docs/**/*.md")])
CODE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# A block of Python, and the block of its output if one follows at once.
EXAMPLE = re.compile(
    r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE
)
NUMBER = re.compile(r"(-?\d+\.\d+)")


def examples_of(page):
    return EXAMPLE.findall(page.read_text("utf-8"))


def is_same_line(shown, printed):
    """Apart from spaces, and from one unit in a number's last decimal."""
    shown, printed = (NUMBER.split("".join(line.split())) for line in (shown, printed))
    if shown[::2] != printed[::2]:
        return False
    return all(
        abs(float(a) - float(b)) < 1.5 * 10 ** -len(a.partition(".")[2])
        for a, b in zip(shown[1::2], printed[1::2], strict=True)
    )


def is_shown(shown, printed):
    """A line of three dots stands for any lines."""
    if not shown:
        return not printed
    if shown[0].strip() == "...":
        return any(is_shown(shown[1:], printed[skipped:]) for skipped in range(len(printed) + 1))
    return bool(printed) and is_same_line(shown[0], printed[0]) and is_shown(shown[1:], printed[1:])


def lines(text):
    return [line for line in text.splitlines() if line.strip()]


def test_a_wrong_number_is_noticed():
    assert is_shown(["...", "slope  0.81"], ["title", "slope 0.80"])
    assert not is_shown(["...", "slope  0.82"], ["title", "slope 0.80"])
    assert not is_shown(["rows 37"], ["rows 38"])


@pytest.mark.filterwarnings("ignore::boundreg.FitWarning", "error::boundreg.ConvergenceWarning")
@pytest.mark.parametrize("page", list(filter(examples_of, PAGES)), ids=lambda page: page.stem)
def test_a_pages_python_prints_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    matplotlib.use("agg")
    from matplotlib import pyplot

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    names = {"__name__": "__main__"}
    for code, shown in examples_of(page):
        exec(compile(code, page.name, "exec"), names)
        printed = capsys.readouterr().out
        assert not shown or is_shown(lines(shown), lines(printed)), f"{code}prints\n{printed}"
    pyplot.close("all")
    assert any("boundreg" in repr(value) for value in names.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_exist(page):
    prose = CODE.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)[#)]", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
