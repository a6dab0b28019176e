"""`save(rows=False)`: the same numbers for new rows, and nothing of the rows that were fitted."""

import inspect
import io
import json
import pickle
import re
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
from saved_cases import CASES, ROWS, fitted, table

import boundreg as br

NEW = table(12, seed=2)[:-1]
assert_close = partial(pd.testing.assert_frame_equal, rtol=1e-10, atol=1e-13)


@pytest.fixture
def bare(tmp_path):
    return lambda name: br.load(fitted(name).save(tmp_path / name, rows=False))


@pytest.mark.parametrize("name", CASES)
def test_it_gives_the_same_numbers(name, bare):
    fit, loaded = fitted(name), pickle.loads(pickle.dumps(bare(name)))
    questions = [
        lambda fit: fit.coefficients(),
        lambda fit: fit.parameters(),
        lambda fit: fit.predict(NEW, level=0.9),
        lambda fit: fit.effects("x", by="flag", data=NEW),
        lambda fit: fit.means({"x": [0, 1]}, data=NEW),
    ]
    if fit.family != "fractional":
        questions.append(lambda fit: fit.predict(NEW[:2], "observation"))
        questions.append(lambda fit: fit.simulate(NEW, draws=3, seed=1))
    for ask in questions:
        assert_close(ask(loaded), ask(fit))
    whole, short = fit.summary(), loaded.summary()
    assert (short.facts, short.priors) == (whole.facts, whole.priors)
    assert "saved without its rows" in short


def test_levels_and_two_valued_numbers_keep_their_contrasts(bare):
    fit, loaded = fitted("default"), bare("default")
    for variable in ("a", "treated"):
        assert_close(loaded.effects(variable, data=NEW), fit.effects(variable, data=NEW))
        assert_close(loaded.means(variable, data=NEW), fit.means(variable, data=NEW))


def contents(file):
    """All of a file's text, each number in its JSON, and its arrays."""
    with zipfile.ZipFile(file) as archive:
        text, numbers = archive.read("model.json").decode(), []
        json.loads(text, parse_float=numbers.append)
        names = [name for name in archive.namelist() if name != "model.json"]
        return text, numbers, [np.load(io.BytesIO(archive.read(name))) for name in names]


def traces_of_rows(file):
    text, numbers, arrays = contents(file)
    data = table()[:ROWS]
    held = np.concatenate([np.array(numbers, float), *(a.ravel() for a in arrays)])
    # The knots of splines lie among the values of t and u, as documented.
    planted = data[["x", "z", "y", "edge", "income", "survey", "p0", "p1", "p2"]].assign(
        log_income=np.log(data.income), share=data.k / data.n, heap=0.4375
    )
    found = [
        name
        for name, values in planted.items()
        if np.isclose(held, values[values < 1 - 1e-9].to_numpy()[:, None], 1e-11, 0).any()
        or np.isin(held, values[values > 1]).any()
    ]
    found += ["trials"] * bool(np.isin(held, data.n).any())
    found += re.findall(r"patient|clinic\d|0\.4375 for", text)
    return found + [f"{a.shape}" for a in arrays if ROWS in a.shape]


@pytest.mark.parametrize("name", CASES)
def test_the_file_holds_no_row(name, tmp_path):
    whole = traces_of_rows(fitted(name).save(tmp_path / "whole"))
    assert {"x", "patient", f"({ROWS},)"} <= set(whole)
    assert traces_of_rows(fitted(name).save(tmp_path / "bare", rows=False)) == []


def test_remarks_that_quote_rows_are_counted_and_those_on_terms_are_kept(bare):
    assert "patient9" in fitted("near_a_bound").summary()
    assert "lacks 2 remarks on the data" in bare("near_a_bound").summary()
    assert "0.4375" in fitted("heaps").summary()
    assert "no row has (a = top, b = v)" in bare("coding").summary()


def required_arguments(tmp_path):
    return {
        "effects": ["x"],
        "effective_dose": ["x", 0.5],
        **{name: [tmp_path / "out"] for name in ("save", "report")},
        "probabilities": [None, 0.5],
        "score": [table(20)],
    }


METHODS = [name for name, _ in inspect.getmembers(br.Fit, inspect.isfunction) if name[0] != "_"]


@pytest.mark.filterwarnings("ignore::boundreg.FitWarning")
@pytest.mark.parametrize("name", ["default", "groups"])
def test_every_method_answers_as_before_or_names_the_missing_rows(name, bare, tmp_path):
    loaded, refused = bare(name), []
    for method in METHODS:
        arguments = required_arguments(tmp_path).get(method, [])
        try:
            answer = getattr(loaded, method)(*arguments)
        except br.InputError as error:
            if "rows=False" in str(error):
                refused.append(method)
                continue
            with pytest.raises(br.InputError, match=re.escape(str(error))):
                getattr(fitted(name), method)(*arguments)
        else:
            if isinstance(answer, pd.DataFrame):
                assert_close(answer, getattr(fitted(name), method)(*arguments))
    assert {"predict", "effects", "residuals", "check", "kfold"} <= set(refused)


def test_plots_and_comparisons_name_the_missing_rows(bare):
    loaded = bare("sandwich")
    for ask in (loaded.plot.residuals, lambda: br.compare({"a": loaded, "b": bare("ratios")})):
        with pytest.raises(br.InputError, match=r"rows=False.*data="):
            ask()


def test_rows_must_be_a_boolean(tmp_path):
    with pytest.raises(br.InputError, match="True or False"):
        fitted("sandwich").save(tmp_path / "model", rows="no")
