import base64
import html
import io
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from simulated import simulated

import boundreg as br
from boundreg.report import evidence

AWKWARD = ["<script>alert(1)</script>", "</svg><img src=x>", "\"quoted\" 'too' & $x^^$"]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements = []
        self.feed(source)
        self.tags = {tag for tag, _ in self.elements}
        self.images = [attributes for tag, attributes in self.elements if tag == "img"]
        body = source[source.index("<body") :]
        self.text = " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))


def report(fit, folder):
    return Page(fit.report(folder / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def rowers():
    return br.fit("Bfat ~ LBM", br.datasets.load("rowers"), bounds=(0, 100), seed=7)


@pytest.fixture(scope="module")
def rowers_page(rowers, tmp_path_factory):
    return report(rowers, tmp_path_factory.mktemp("rowers"))


@pytest.fixture(scope="module")
def awkward_file(tmp_path_factory):
    data, given = simulated("beta", rows=60)
    data["f"] = data["f"].map(dict(zip("abc", AWKWARD, strict=True)))
    data = data.rename(columns={"y": '<b>"y"', "x": "</title><i>$x$" + "long" * 30})
    data.index = [f"<u>{row}" for row in data.index]
    formula = f"`{data.columns[0]}` ~ `{data.columns[1]}` + f"
    fit = br.fit(formula, data, method="ml", **given)
    return fit.report(tmp_path_factory.mktemp("awkward") / "report.html")


def test_opens_with_findings_and_ends_with_methods(rowers, rowers_page):
    text, slope = rowers_page.text, rowers.effects("LBM")["estimate"].item()
    order = [
        "Sampling converged",
        "Does the model fit?",
        "rows 15, 29",
        "Tests of terms",
        "Estimates",
        "Methods",
    ]
    assert [text.index(part) for part in order] == sorted(text.index(part) for part in order)
    stated = re.search(r"For each unit more of LBM, mean Bfat is ([\d.]+) lower", text)
    assert float(stated[1]) == pytest.approx(-slope, abs=0.005)
    assert text.endswith(f"boundreg {br.__version__}, with seed 7.")


def test_is_self_contained(rowers_page):
    assert not rowers_page.tags & {"script", "link", "a", "iframe"}
    assert len(rowers_page.images) == 7
    for image in rowers_page.images:
        png = base64.b64decode(image["src"].removeprefix("data:image/png;base64,"), validate=True)
        assert imread(io.BytesIO(png)).std() > 0.01
        assert image["alt"]


def test_an_unconverged_fit_says_so_first(rowers, tmp_path):
    fit = br.Fit(rowers.model, replace(rowers.estimation, unconverged=("R-hat is 1.4.",)))
    text = report(fit, tmp_path).text
    assert text.startswith("Robust beta regression Bfat ~ LBM NOT CONVERGED. R-hat is 1.4.")
    assert "has not converged" in text[text.index("Methods") :]


def test_misfit_is_found_on_either_side(tmp_path):
    data, _ = simulated("beta_binomial", rows=300)
    fit = br.fit(
        "y ~ 1",
        data.assign(n=40, y=16 + data.index % 2),
        trials="n",
        family="binomial",
        method="ml",
    )
    text = report(fit, tmp_path).text
    assert re.search(r"The variance, [\d.]+, is lower than the model expects", text)
    assert "The smallest value, 16, is higher than the model expects" in text
    assert "no predictors" in text


def test_separation_is_put_in_words(tmp_path):
    data = pd.DataFrame({"y": [3, 4, 5, 0, 0, 0], "n": 10, "f": list("aaabbb")})
    with pytest.warns(br.FitWarning):
        fit = br.fit("y ~ f", data, trials="n", family="binomial", method="ml")
    text = report(fit, tmp_path).text
    assert fit.warnings[0] in text
    assert not re.search(r"\b(nan|inf)\b", text)


@pytest.mark.parametrize(
    ("formula", "family", "arguments", "expected"),
    [
        ("y ~ s(x) + (1 | g)", "zero_one_inflated_beta", {}, "varies by g"),
        ("y ~ x | f", "ordered_beta", {}, "The dispersion component against f"),
        ("y ~ x", "flexible_beta_binomial", {"method": "bayes"}, "The two parts' means"),
        ("interval(low, high) ~ x", "beta", {}, "Mean low to high against x"),
        ("y ~ x", "beta", {"method": "lmdpde", "tuning": 0.3}, "it needs a refit"),
        ("y ~ x", "beta", {"sampling_weights": "n"}, "sampling weights in n"),
    ],
)
def test_other_models_are_reported(formula, family, arguments, expected, tmp_path):
    data, given = simulated(family, rows=120, group_sd=0.5 * ("| g" in formula), groups=10)
    data = data.assign(low=np.floor(5 * data["y"]) / 5, high=np.floor(5 * data["y"] + 1) / 5)
    data["y"] = data["y"].where(
        data["y"].isin([0, 1]) | ("s(x)" not in formula), data["y"] ** (1 + data["x"] ** 2 / 2)
    )
    fit = br.fit(formula, data, seed=1, **given | {"method": "ml"} | arguments)
    page = report(fit, tmp_path)
    assert expected in page.text
    assert "Left out: the plot" not in page.text
    assert len(page.images) >= 5


def test_a_failure_leaves_the_old_file(rowers, tmp_path, monkeypatch):
    with pytest.raises(br.InputError, match="Cannot write"):
        rowers.report(tmp_path / "missing" / "report.html")
    (file := tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(evidence, "check_with_categories", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rowers.report(file)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def assert_names_are_text(page):
    assert not page.tags & {"script", "svg", "b", "i", "u"}
    assert all(set(image) == {"alt", "src"} for image in page.images)
    assert all(image["src"].startswith("data:") for image in page.images)
    assert all(name in page.text for name in [*AWKWARD, '<b>"y"', "</title><i>$x$"])


def test_names_stay_text(awkward_file):
    assert_names_are_text(Page(awkward_file.read_text(encoding="utf-8")))


def chromium(file, profile, *flags):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    quiet = "gpu quic background-networking component-update sync"
    command = [program, "--headless", "--no-first-run", f"--user-data-dir={profile}", *flags]
    command += [f"--disable-{feature}" for feature in quiet.split()]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    return subprocess.run(
        [*command, file.as_uri()], capture_output=True, encoding="utf-8", timeout=120, check=True
    ).stdout


@pytest.mark.parametrize("width", [500, 1200])
def test_a_browser_shows_it_within_the_window(awkward_file, tmp_path, width):
    shot = tmp_path / "shot.png"
    flags = "--dump-dom", f"--screenshot={shot}", f"--window-size={width},3000", "--hide-scrollbars"
    assert_names_are_text(Page(chromium(awkward_file, tmp_path / "profile", *flags)))
    pixels = imread(shot)[..., :3]
    assert (pixels[:, -8:] == 1).all(), "something runs off the right edge"
    # Only a plot has the palette's blue away from the left margin.
    blue = np.abs(pixels[:, width // 3 :] - np.array([0, 0x72, 0xB2]) / 255).max(axis=2) < 0.05
    assert blue.sum() > 100
