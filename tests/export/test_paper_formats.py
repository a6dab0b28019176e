"""Each format, read back by a library other than the one that wrote it."""

import subprocess
import sys
import zipfile
from html.parser import HTMLParser
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import boundreg as br

TEXTS = [
    '=HYPERLINK("x")',
    "+1",
    "<script>alert(1)</script>",
    "<r><t>x</t></r>",
    "a | b \\| c",
    "*a* _b_ c_d `e` [f](g) ![h](i) ~~j~~",
    r"50% & $5 #1 {x} ~ ^ \input{y} --",
    "&amp; _x0041_ http://a.b",
    "[1] größe φ ≥ 2",
    "007",
]


@pytest.fixture
def shown():
    frame = pd.DataFrame(
        {"estimate": -0.24537, "se": 0.01149, "lower": -0.27, "upper": -0.22, "p_value": 1e-9},
        index=pd.Index([*TEXTS, "a\x00\x1b[0m\nb"], name=TEXTS[0]),
    )
    frame.attrs = {"level": 0.95, "bayesian": False, "notes": (TEXTS[2],)}
    return br.table({TEXTS[2]: frame, TEXTS[0]: frame}, title=TEXTS[5])


EXPECTED = {*TEXTS, r"a\x00\x1b[0m b", "< 0.001"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.add(data)


def test_html_and_markdown_show_text_as_text(shown, tmp_path):
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    pages = (
        shown._repr_html_(),
        shown.save(tmp_path / "t.html").read_text("utf-8"),
        markdown.render(shown.save(tmp_path / "t.md").read_text("utf-8")),
    )
    for page in map(Page, pages):
        assert page.texts >= EXPECTED | {"-0.2454", "-0.2700 to -0.2200"}
        assert not page.tags & {"script", "a", "img", "code", "r", "s"}
    assert "\x1b" not in str(shown)


def test_word_shows_text_as_text(shown, tmp_path):
    with zipfile.ZipFile(shown.save(tmp_path / "t.docx")) as file:
        body = ElementTree.fromstring(file.read("word/document.xml"))
    assert {text.text for text in body.iterfind(".//{*}tbl//{*}t")} >= EXPECTED | {"-0.2454"}


def test_excel_keeps_numbers_whole_and_runs_no_text(shown, tmp_path):
    sheet = openpyxl.load_workbook(shown.save(tmp_path / "T.XLSX")).active
    cells = [cell for row in sheet.iter_rows() for cell in row if cell.value is not None]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert {cell.value for cell in cells} >= EXPECTED | {-0.24537, -0.27, -0.22}
    assert {cell.number_format for cell in cells if cell.data_type == "n"} == {"0.0000"}
    assert not any(cell.hyperlink for cell in cells)


def test_latex_escapes_its_specials(shown, tmp_path):
    source = shown.save(tmp_path / "t.tex").read_text("ascii")
    assert r"50\% \& \$5 \#1 \{x\} {\textasciitilde} {\textasciicircum}" in source
    assert r"{\textbackslash}input\{y\} -{}- & $-$0.2454" in source
    assert "\n{}[1] gr" in source
    assert "$<$ 0.001" in source


def test_latex_breaks_a_long_table_and_warns_of_other_scripts(tmp_path):
    frame = pd.DataFrame({"n": range(50)}, [f"地{number}" for number in range(50)])
    with pytest.warns(br.FitWarning, match="LuaLaTeX"):
        source = br.table(frame).save(tmp_path / "t.tex").read_text("utf-8")
    assert "longtable}\n\\begin{longtable}" in source


def test_a_failure_leaves_the_old_file(shown, tmp_path, monkeypatch):
    path = tmp_path / "t.docx"
    path.write_text("old")
    with pytest.raises(br.InputError, match=r"\.docx, \.xlsx"):
        shown.save(tmp_path / "t.pdf")

    def fill_the_disk(file, content):
        file.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        shown.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_printing_imports_no_writer():
    script = (
        "import sys, boundreg as br, pandas as pd; str(br.table(pd.Series({'a': 1.0})));"
        "assert not {'docx', 'xlsxwriter', 'tabulate', 'pylatexenc'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
