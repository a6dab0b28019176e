import ast
import copy
import dataclasses
import datetime as dt
import io
import json
import pickle
import subprocess
import sys
import warnings
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_cases import CASES, fitted
from saved_cases import table as case_table
from simulated import simulated
from support import FOLDER, reference, table

import boundreg as br
from boundreg import estimates, limits
from boundreg.design import build, transforms
from boundreg.families import FAMILIES
from boundreg.io.saved_file import _checksum, to_bytes
from boundreg.loading import from_bytes

MIXED_FILE = FOLDER / "data" / "format1_bayes.boundreg"
ML_FILE = FOLDER / "data" / "format1_ml.boundreg"


def quiet_fit(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", br.FitWarning)
        return br.fit(*arguments, **options)


def assert_same(a, b):
    """Field by field, so that a field that is added but not saved fails here."""
    if a is b:
        return
    if dataclasses.is_dataclass(a):
        for field in dataclasses.fields(a):
            if field.compare and field.name != "_table":
                assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, ast.AST):
        assert ast.unparse(a) == ast.unparse(b)
    elif isinstance(a, dict):
        assert_same(list(a.items()), list(b.items()))
    elif isinstance(a, list | tuple):
        for x, y in zip(a, b, strict=True):
            assert_same(x, y)
    elif isinstance(a, pd.DataFrame):
        pd.testing.assert_frame_equal(a, b, check_exact=True, check_index_type=True)
    else:
        np.testing.assert_array_equal(a, b)


def assert_same_fit(fit, loaded):
    assert_same(fit, loaded)
    assert str(fit.summary()) == str(loaded.summary())
    pd.testing.assert_frame_equal(fit.predict(), loaded.predict(), rtol=1e-12)


@pytest.mark.parametrize("method", ["bayes", "ml"])
@pytest.mark.parametrize("family", FAMILIES)
def test_saving_changes_nothing(family, method, tmp_path):
    data, options = simulated(family, rows=60)
    if method == "bayes":
        options |= {"draws": 10, "chains": 1, "sampler": "nuts"}
    fit = quiet_fit("y ~ x", data, method=method, seed=1, **options)
    assert_same_fit(fit, br.load(fit.save(tmp_path / "model")))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ scale(x) + bs(t, df=4) | poly(t, 2)", {"frequency_weights": "w", "method": "ml"}),
        ("y ~ . - t - site - rater", {"method": "ml", "family": "beta"}),
        ("y ~ C(w) + flag + grade + offset(x)", {"method": "ml", "cluster": "site"}),
        ("y ~ x + (1 + x | site)", {"method": "ml", "family": "beta"}),
        ("y ~ x", {"method": "lmdpde", "sampling_weights": "t", "links": {"mean": "probit"}}),
        ("interval(y, top) ~ x", {"method": "ml", "family": "beta", "bounds": (0, 2)}),
        ("y ~ x", {"priors": br.HierarchicalT(br.InverseGamma(2, 3)), "family": "beta"}),
        ("y ~ x", {"priors": {"mean": {"x": br.Normal(1, 2)}, "others": "vague"}}),
        ("y ~ x", {"squeeze": True, "submodels": {"outlier": "t"}, "method": "ml"}),
    ],
)
def test_every_argument_survives(formula, options):
    data = table("simulated_plots")[["y", "x", "t", "site", "rater"]][:120]
    data = data.assign(
        y=data.y.round(2).clip(0.01, 0.99),
        w=np.arange(120) % 3,
        flag=np.arange(120) % 7 < 3,
        grade=pd.Categorical(["z", "a", "m", "a"] * 30, ["z", "m", "unused", "a"], ordered=True),
    )
    data.loc[5, "x"] = np.nan
    data = data.assign(top=data.y + 0.05) if "top" in formula else data
    fit = quiet_fit(formula, data, seed=1, **options)
    assert any("Dropped 1 row" in message for message in fit.warnings)
    assert_same_fit(fit, from_bytes(to_bytes(fit)))


@pytest.mark.parametrize("name", CASES)
def test_every_kind_of_model_survives_a_pickle(name):
    fit, new = fitted(name), case_table(12, seed=2)[:-1]
    loaded = pickle.loads(pickle.dumps(fit))
    assert_same_fit(fit, loaded)
    pd.testing.assert_frame_equal(fit.coefficients(), loaded.coefficients(), check_exact=True)
    pd.testing.assert_frame_equal(fit.predict(new), loaded.predict(new), check_exact=True)


def test_a_file_does_not_depend_on_the_rules_or_the_step(monkeypatch):
    fit, new = fitted("splines"), case_table(12, seed=2)[:-1]
    content, expected = to_bytes(fit), fit.predict(new)
    monkeypatch.setattr(estimates, "STEP", 1e-5)
    monkeypatch.setattr(transforms, "_KNOT_RULES", None)
    monkeypatch.setattr(build, "parse_formulas", None)
    pd.testing.assert_frame_equal(from_bytes(content).predict(new), expected, rtol=1e-6)


def test_the_categories_of_a_composition_still_share_their_design():
    predictors = copy.deepcopy(fitted("shares")).model.design.predictors
    assert predictors["mean[p1]"].matrix is predictors["mean[p2]"].matrix


DAYS = pd.date_range("2024-03-20", periods=32, name="day")


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(100, 4, -3),
        pd.Index([f"größe {n % 5}" for n in range(32)], name="label"),
        pd.Index([1.5, np.nan] * 16),
        pd.Index([1, None] * 16, dtype="Int64"),
        pd.Index([1, "a", None, (2, "b"), np.inf, Decimal("1.1"), b"x", dt.time(3)] * 4),
        DAYS,
        DAYS.tz_localize("Europe/Berlin"),
        pd.Index(DAYS.date),
        DAYS.to_period("M"),
        DAYS - DAYS[0],
        pd.interval_range(0, 32),
        pd.CategoricalIndex(["b", "a"] * 16, ["b", "a"], ordered=True),
        pd.MultiIndex.from_arrays([["a", None] * 16, DAYS, range(32)], names=["s", "day", 3]),
    ],
    ids=lambda index: f"{type(index).__name__}-{index.dtype}",
)
def test_the_index_survives(index):
    fit = br.fit("share ~ temp", table("gasoline").set_axis(index), family="beta", method="ml")
    assert_same_fit(fit, from_bytes(to_bytes(fit)))


def test_fits_pickle_and_copy():
    fit = br.fit("Bfat ~ LBM", table("rowers"), bounds=(0, 100), seed=1)
    assert_same_fit(fit, pickle.loads(pickle.dumps(fit)))
    assert_same_fit(fit, copy.deepcopy(fit))


def test_a_new_process_predicts_the_same(tmp_path):
    data, options = simulated("beta", rows=80, group_sd=0.5, groups=8)
    fit = quiet_fit("y ~ s(x, k=5) + f + (1 | g)", data, draws=50, chains=2, seed=1, **options)
    fit.save(tmp_path / "model")
    new = {"x": [-0.5, 4.0], "f": ["c", "a"], "g": ["g003", "g000"]}
    script = f"import boundreg as br; print(br.load('model').predict({new}).to_numpy().tolist())"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    np.testing.assert_allclose(json.loads(printed), fit.predict(new), rtol=1e-12)


@pytest.mark.parametrize("file", [MIXED_FILE, ML_FILE], ids=["bayes", "ml"])
def test_files_of_format_1_still_predict_the_same(file):
    """These files were written once. Never write them again: they stand for users' files."""
    stored = reference("format1_predictions")[file.name]
    found = br.load(file).predict(stored["data"])
    np.testing.assert_allclose(found, stored["predictions"], rtol=1e-7)


def rewritten(content, change=lambda record: None, members=None):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        change(record := json.loads(old.read("model.json")))
        replaced = {"model.json": json.dumps(record)} | (members or {})
        for name in old.namelist():
            new.writestr(name, replaced.get(name) or old.read(name))
    return result.getvalue()


def test_a_newer_file_asks_for_an_upgrade():
    newer = rewritten(ML_FILE.read_bytes(), lambda record: record.update(format_version=99))
    with pytest.raises(br.InputError, match=r"format 99.*Upgrade"):
        from_bytes(newer)


def test_a_design_that_comes_out_differently_is_refused():
    def reverse_levels(record):
        columns = {c["name"]: c["values"] for c in record["model"]["data"]["frame"]["columns"]}
        columns["grp"]["categories"]["cells"].reverse()

    content = ML_FILE.read_bytes()
    with pytest.raises(br.InputError, match="terms, links or levels differ"):
        from_bytes(rewritten(content, reverse_levels))
    record = json.loads(zipfile.ZipFile(ML_FILE).read("model.json"))
    columns = {c["name"]: c["values"] for c in record["model"]["data"]["frame"]["columns"]}
    values = table("litters").hb.to_numpy().copy()
    values[7] += 0.001
    np.save(changed := io.BytesIO(), values)
    with pytest.raises(br.InputError, match="values of its columns differ"):
        from_bytes(rewritten(content, members={columns["hb"]["array"]["npy"]: changed.getvalue()}))


def test_rows_that_no_longer_give_the_design_are_refused():
    content = to_bytes(fitted("sandwich"))
    record = json.loads(zipfile.ZipFile(io.BytesIO(content)).read("model.json"))
    x = record["fit"]["design"]["frame"]["frame"]["columns"][0]["values"]["array"]["npy"]
    np.save(changed := io.BytesIO(), case_table().x.to_numpy()[:-1].round(3))
    with pytest.raises(br.InputError, match="values of its columns differ"):
        from_bytes(rewritten(content, members={x: changed.getvalue()}))
    with pytest.raises(br.InputError, match="changed since it was written"):
        from_bytes(rewritten(content, lambda record: record["fit"]["design"].update(rows_given=5)))


@pytest.mark.parametrize(
    "part", [{"class": "os.system"}, {"node": "Lambda"}, {"node": "parse"}, {"prior": "eval"}]
)
def test_only_marked_classes_are_made(part):
    content, body = io.BytesIO(), {"specification": {"formula": part}}
    header = {"format": "boundreg model", "format_version": 2, "checksum": _checksum(body)}
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("model.json", json.dumps(header | {"fit": body}))
    with pytest.raises(br.InputError, match=r"damaged.*(os\.system|Lambda|must be a class|eval)"):
        from_bytes(content.getvalue())


def test_loading_runs_no_code(tmp_path):
    marker = tmp_path / "ran"

    def with_code(record):
        record["model"]["specification"]["formula"] = f"R ~ I(open({str(marker)!r}, 'w'))"

    np.save(pickled := io.BytesIO(), np.array([{}]), allow_pickle=True)
    with pytest.raises(br.InputError):
        from_bytes(rewritten(ML_FILE.read_bytes(), with_code))
    assert not marker.exists()
    with pytest.raises(br.InputError, match="not a plain array"):
        from_bytes(rewritten(ML_FILE.read_bytes(), members={"arrays/0.npy": pickled.getvalue()}))


def test_sizes_are_checked_before_allocating(tmp_path, monkeypatch):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(huge := io.BytesIO(), header)
    with pytest.raises(br.InputError, match="declared size"):
        from_bytes(rewritten(ML_FILE.read_bytes(), members={"arrays/0.npy": huge.getvalue()}))
    fit, file = br.load(ML_FILE), tmp_path / "model"
    file.write_text("old")
    monkeypatch.setattr(limits, "SAVED_MODEL_BYTES", 1000)
    for action in (lambda: br.load(ML_FILE), lambda: fit.save(file)):
        with pytest.raises(br.InputError, match="limit is 1,000"):
            action()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_other_files_are_named_for_what_they_are(tmp_path):
    with pytest.raises(br.InputError, match="not a saved boundreg model"):
        br.load(br.datasets.path("rowers"))
    for path in (tmp_path / "absent", tmp_path, 3):
        with pytest.raises(br.InputError, match="path"):
            br.load(path)


def ends_in_a_result_or_a_refusal(content):
    try:
        fit = from_bytes(content)
    except br.InputError:
        return None
    assert fit.formula in fit.summary() or not fit.formula.isprintable()
    return fit.coefficients()


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_damaged_bytes_never_give_other_numbers(data):
    content = bytearray(ML_FILE.read_bytes())
    start = data.draw(st.integers(0, len(content) - 1))
    length = data.draw(st.sampled_from([0, 1, 1, 4, len(content)]))
    content[start : start + length] = data.draw(st.binary(max_size=4))
    if (found := ends_in_a_result_or_a_refusal(bytes(content))) is not None:
        pd.testing.assert_frame_equal(found, br.load(ML_FILE).coefficients())


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


JUNK = [None, True, -1, 0, 3, 10**30, 0.5, "", "x", "ml", [], ["x"], [[1]], {}, {"npy": "x"}]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([ML_FILE, MIXED_FILE]), st.integers(0, 10**6), st.sampled_from([*JUNK, ...]))
def test_any_edited_record_ends_in_a_result_or_a_refusal(file, place, junk):
    def edit(record):
        found = list(places(record))
        node, key = found[place % len(found)]
        if junk is ...:
            del node[key]
        else:
            node[key] = junk

    ends_in_a_result_or_a_refusal(rewritten(file.read_bytes(), edit))
