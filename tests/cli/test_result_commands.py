"""The commands that make a paper's tables from saved fits give what the library gives."""

import io
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import table

import boundreg as br

TRIAL = table("simulated_trial")
ML = {"trials": "plants", "family": "beta_binomial", "method": "ml"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    br.fit("infected ~ variety * treatment + block", TRIAL, **ML).save(folder / "full.boundreg")
    br.fit("infected ~ variety + treatment", TRIAL, **ML).save(folder / "small.boundreg")
    br.fit(
        "infected ~ variety + treatment", TRIAL[::-1].assign(infected=TRIAL.infected + 2), **ML
    ).save(folder / "other.boundreg")
    TRIAL[:12].to_csv(folder / "new.csv", index=False)
    return folder


@pytest.fixture
def shell(run, saved, tmp_path, monkeypatch):
    shutil.copytree(saved, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return lambda line, status=0: run(*shlex.split(line), status=status)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("table", lambda fit: fit),
        (
            "means --of variety --by treatment --letters --adjust holm --separately --level 0.9",
            lambda fit: fit.means(
                "variety", "treatment", letters="holm", separately=True, level=0.9
            ),
        ),
        (
            "means --of variety=Cora,Alba --weights equal --data new.csv",
            lambda fit: fit.means({"variety": ["Cora", "Alba"]}, weights="equal", data=TRIAL[:12]),
        ),
        (
            "effects --of variety --adjust dunnett --reference Dana --scale ratio",
            lambda fit: fit.effects("variety", adjust="dunnett", reference="Dana", scale="ratio"),
        ),
        (
            "effects --of variety --of treatment --contrast pairwise",
            lambda fit: fit.effects(["variety", "treatment"], contrast="pairwise"),
        ),
        (
            "effects --of variety --contrast 'a: Alba=1/2, Dana=.5, Cora=-1' --contrast b:-1,0,0,1",
            lambda fit: fit.effects(
                "variety", contrast={"a": [0.5, 0, -1, 0.5], "b": {"Alba": -1, "Dana": 1}}
            ),
        ),
        ("anova --test wald", lambda fit: fit.anova(test="wald")),
        ("score new.csv", lambda fit: fit.score(TRIAL[:12])),
    ],
)
def test_a_command_prints_the_library_s_table(shell, line, expected):
    command, _, flags = line.partition(" ")
    printed = shell(f"{command} full.boundreg {flags}").out
    assert printed == f"{br.table(expected(br.load('full.boundreg')))}\n"


def test_several_models_stand_side_by_side_in_every_format(shell):
    fits = {name: br.load(f"{name}.boundreg") for name in ("full", "small")}
    for ending in ("docx", "xlsx", "tex", "md", "html"):
        shell(f"table full.boundreg small.boundreg --label variety=Cultivar -o t.{ending}")
    expected = br.table(fits, labels={"variety": "Cultivar"})
    assert Path("t.md").read_bytes() == expected.save("expected.md").read_bytes()
    assert Path("t.docx").read_bytes().startswith(b"PK")
    shell("means full.boundreg small.boundreg --of variety -o m.csv")
    found = pd.read_csv("m.csv", index_col=["model", "variety"])
    rows = json.loads(shell("means full.boundreg small.boundreg --of variety --json").out)["rows"]
    np.testing.assert_allclose(found.loc["small"], fits["small"].means("variety"))
    np.testing.assert_allclose([row["estimate"] for row in rows], found.estimate)


def test_models_are_pooled(shell):
    pooled, models = (
        br.pool([br.load("small.boundreg"), br.load("other.boundreg")]),
        "small.boundreg other.boundreg",
    )
    assert shell(f"table {models} --pool").out == f"{br.table(pooled)}\n"
    assert shell(f"anova {models} --pool").out == f"{br.table(pooled.anova())}\n"
    found = pd.read_csv(io.StringIO(shell(f"predict {models} new.csv --pool").out))
    np.testing.assert_allclose(found, pooled.predict(TRIAL[:12]))


def test_probabilities_name_their_rows(shell):
    printed = shell("probabilities full.boundreg new.csv --breaks 0.2,0.4 --keep variety").out
    found = pd.read_csv(io.StringIO(printed))
    expected = br.load("full.boundreg").probabilities(TRIAL[:12], breaks=[0.2, 0.4])
    assert found.variety.tolist() == TRIAL.variety[found.row].tolist()
    np.testing.assert_allclose(found.estimate, expected.estimate)


def test_a_composition_is_fitted_predicted_and_compared(shell):
    lake, formula = table("arctic_lake"), "'cbind(sand, silt, clay) ~ log(depth)' --method ml"
    lake.to_csv("lake.csv", index=False)
    shell(f"fit lake.csv {formula} --family dirichlet --save lake.boundreg --json")
    found = pd.read_csv(io.StringIO(shell("predict lake.boundreg lake.csv --keep depth").out))
    assert found.category[:3].tolist() == ["sand", "silt", "clay"]
    assert found.depth.tolist() == lake.depth.repeat(3).tolist()
    np.testing.assert_allclose(found.groupby("row").estimate.sum(), 1)
    ranked = json.loads(shell(f"compare lake.csv {formula} --json").out)
    tried = {row["family"] for row in (*ranked["ranking"], *ranked["failed"])}
    assert tried == {"dirichlet", "flexible_dirichlet", "extended_flexible_dirichlet"}
    assert "mean[clay]" in shell("table lake.boundreg --json").out


def test_a_curve_with_asymptotes_gives_its_effective_dose(shell):
    table("selenium").query("type == 1").to_csv("flies.csv", index=False)
    model = "'dead ~ log(conc)' --trials total --family binomial --method ml --submodel floor=1"
    shell(f"fit flies.csv {model} --save flies.boundreg")
    flags = "--of conc --target 0.4 --risk extra --interval profile --level 0.9"
    expected = br.load("flies.boundreg").effective_dose(
        "conc", 0.4, risk="extra", interval="profile", level=0.9
    )
    assert shell(f"effective-dose flies.boundreg {flags}").out == f"{br.table(expected)}\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("means full.boundreg variety", "write --of variety"),
        ("means full.boundreg --of variety --adjust holm", "--letters"),
        ("means full.boundreg --of variety -o t.pdf", ".docx, .xlsx"),
        ("means full.boundreg --of variety -o t.md --json", "Give one"),
        ("means full.boundreg --of variety --label variety", "trt=Treatment"),
        ("means full.boundreg --of variety --data new.csv -o new.csv", "would overwrite"),
        ("effects full.boundreg small.boundreg --of block", "In small: Unknown predictor"),
        ("effects full.boundreg --of variety --contrast 1,-1", "a name and weights"),
        ("effects full.boundreg --of variety --contrast a:1/0,1", "takes numbers"),
        ("table full.boundreg full.boundreg --pool", "given twice"),
        ("predict full.boundreg small.boundreg new.csv", "--pool"),
    ],
)
def test_bad_input_exits_2_with_a_remedy(shell, line, words):
    assert words in shell(line, status=2).err


def test_a_fit_saved_without_its_rows_still_makes_tables(shell):
    TRIAL.to_csv("trial.csv", index=False)
    model = "'infected ~ variety + treatment' --trials plants --family beta_binomial --method ml"
    shell(f"fit trial.csv {model} --save bare.boundreg --no-rows")
    for line in ("table {}", "predict {} new.csv", "means {} --of variety --data new.csv"):
        bare, whole = (shell(line.format(f"{name}.boundreg")).out for name in ("bare", "small"))
        assert bare == whole
    assert "--data" in shell("means bare.boundreg --of variety", status=2).err
    assert "--save" in shell(f"fit trial.csv {model} --no-rows", status=2).err


def test_a_known_covariance_is_read_from_a_file(shell):
    herds = table("cbpp").assign(herd=lambda rows: rows.herd.map("{:03}".format))
    labels, steps = herds.herd.unique(), np.arange(15)
    matrix = pd.DataFrame(0.6 ** np.abs(steps - steps[:, None]), labels, labels)
    herds.to_csv("herds.csv", index=False)
    matrix.iloc[::-1].to_csv("matrix.csv")
    formula, arguments = "incidence ~ period + (1 | herd)", {"trials": "size", "method": "ml"}
    expected = br.fit(formula, herds, family="binomial", related={"herd": matrix}, **arguments)
    flags = f"herds.csv '{formula}' --trials size --method ml --family binomial"
    flags += " --related herd=matrix.csv"
    assert json.loads(shell(f"fit {flags} --json").out)["aic"] == pytest.approx(expected.aic)
    (ranked,) = json.loads(shell(f"compare {flags} --json").out)["ranking"]
    assert ranked["value"] == pytest.approx(expected.aic)
    assert "would overwrite" in shell(f"compare {flags} -o matrix.csv", status=2).err
