import inspect
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from support import table

import boundreg as br
from boundreg.cli import main
from boundreg.cli.arguments import model_arguments
from boundreg.cli.fit import fit as fit_command
from boundreg.cli.terminal import with_flags

ROWERS = ["rowers.csv", "Bfat ~ LBM", "--bounds", "0", "100"]
LITTERS = ["litters.csv", "R ~ hb", "--trials", "N"]
PLAIN = ["--method", "ml", "--family", "beta"]
PROGRAM = [sys.executable, "-m", "boundreg"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("rowers", "litters", "reading"):
        table(name).to_csv(f"{name}.csv", index=False)


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_fit_gives_the_library_s_results(run):
    fit = br.fit("Bfat ~ LBM", table("rowers"), bounds=(0, 100), seed=4)
    assert run("fit", *ROWERS, "--seed", "4").out == f"{fit.summary()}\n"
    found = strict(run("fit", *ROWERS, "--seed", "4", "--json").out)
    assert found["coefficients"] == fit.coefficients().reset_index().to_dict("records")
    assert (found["seed"], found["converged"], found["aic"]) == (4, True, None)


def test_every_argument_of_fit_and_read_table_is_a_flag():
    flags = dict.fromkeys(inspect.signature(fit_command).parameters)
    arguments = set(inspect.signature(br.fit).parameters) - {"formula", "data"}
    assert {*model_arguments(flags), "related"} == arguments <= set(flags)
    assert set(flags) >= set(inspect.signature(br.read_table).parameters) - {"path", "text"}


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (["vague"], "vague"),
        (["Normal(0, sd=2)"], br.Normal(0, 2)),
        (["HierarchicalT(InverseGamma(2, 3))"], br.HierarchicalT(br.InverseGamma(2, 3))),
        (
            ["bs(x, df=4) = Normal(-1, sd=2)", "zero:a:b=Cauchy()", "a:b=Laplace()", "vague"],
            {
                "bs(x, df=4)": br.Normal(-1, 2),
                ("zero", "a:b"): br.Cauchy(),
                "a:b": br.Laplace(),
                "others": "vague",
            },
        ),
    ],
)
def test_priors_are_read(entries, expected):
    flags = {"priors": entries, "links": ["probit", "dispersion=sqrt"], "submodels": ["zero=x + t"]}
    assert model_arguments(flags) == {
        "priors": expected,
        "links": {"mean": "probit", "dispersion": "sqrt"},
        "submodels": {"zero": "x + t"},
    }


def test_json_has_null_for_nan_and_warnings_are_plain_lines(run):
    Path("even.csv").write_text("y,n\n" + "5,10\n" * 20)
    flags = ["--trials", "n", "--family", "beta_binomial", "--method", "ml", "--json"]
    result = run("fit", "even.csv", "y ~ 1", *flags)
    assert strict(result.out)["coefficients"][1]["se"] is None
    (line,) = result.err.splitlines()
    assert line.startswith("Warning: The dispersion is at its boundary")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", *ROWERS[:2]], "--bounds 0 100"),
        (["fit", "absent.csv", "y ~ x"], "no such file"),
        (["fit", "rowers.csv", "Bfat ~ LMB"], "Did you mean 'LBM'"),
        (["fit", *ROWERS, "--method", "ml", "--draws", "50"], "--method bayes"),
        (["fit", *ROWERS, "--prior", "open('x', 'w')"], "prior"),
        (["fit", *ROWERS, "--prior", "x=Normal(0, 1, 2)"], "Cannot read the prior"),
        (["fit", *ROWERS, "--submodel", "x"], "zero=x"),
        (["fit", *ROWERS, "--level", "95"], "--level"),
        (["fit", *ROWERS, "--save", "absent/model"], "no folder"),
        (["fit", *ROWERS, "--save", "same", "--report", "./same"], "would overwrite"),
        (["fit", *ROWERS, "--draws", "many"], "--draws"),
        (["fit", *ROWERS, "--report", "page.docx"], "End the name in .html"),
        (["fit", *ROWERS, "--save", "table.xlsx"], "End the name in .boundreg"),
        (["fit", *ROWERS, "--weights", "LBM"], "frequency"),
        (["compare", "rowers.csv", "Bfat ~ LMB"], "Did you mean 'LBM'"),
        (["compare", *ROWERS, "--submodel", "zeor=LBM"], "Unknown component"),
        (["predict", "rowers.csv", "rowers.csv"], "not a saved boundreg model"),
        (["example", "rower"], "Did you mean 'rowers'"),
        (["example", "food", "-o", "rowers.csv"], "exists"),
    ],
)
def test_bad_input_exits_2_with_a_message(run, arguments, words):
    result = run(*arguments, status=2)
    assert words in result.err
    assert not result.out


def test_remedies_name_flags():
    assert (
        with_flags("Use family='a' or squeeze=True, header_row= (--header-row), not s(x, k=3).")
        == "Use --family a or --squeeze, --header-row, not s(x, k=3)."
    )


def test_no_output_overwrites_an_input(run):
    run("fit", *ROWERS, *PLAIN, "--save", "model")
    os.symlink("rowers.csv", "soft")
    os.link("rowers.csv", "hard")
    before = {name: Path(name).read_bytes() for name in ("rowers.csv", "model")}
    for arguments in (
        ["fit", *ROWERS, "--save", "soft"],
        ["fit", *ROWERS, "--report", "hard"],
        ["predict", "model", "rowers.csv", "-o", "./model"],
        ["fit-many", "litters.csv", "~ hb", "rowers.csv", "-o", "rowers.csv"],
    ):
        assert "would overwrite" in run(*arguments, status=2).err
    assert before == {name: Path(name).read_bytes() for name in before}


@pytest.mark.parametrize(
    ("arguments", "row"),
    [([*LITTERS, "--method", "ml"], "607,267,451.7,Total"), ([*ROWERS, *PLAIN], "Total,2466,577")],
    ids=["used", "refused"],
)
def test_a_totals_row_is_pointed_out(run, arguments, row):
    with open(arguments[0], "a") as stream:
        print(row, file=stream)
    assert run("fit", *arguments, status=2 * ("--bounds" in arguments)).err.count("of totals") == 1


def test_predict_matches_labels_as_they_are_written(run):
    data = table("gasoline").assign(lot=["007", "7"] * 16)
    data.to_csv("lots.csv", index=False)
    run("fit", "lots.csv", "share ~ temp + lot", *PLAIN, "--save", "model")
    Path("new.csv").write_text("note;lot;temp\n=1+1;007;300,5\n010;007;NA\n")
    result = run("predict", "model", "new.csv", "--keep", "note")
    found = pd.read_csv(io.StringIO(result.out))
    assert "No prediction for 1 row (1)" in result.err
    expected = br.load("model").predict({"lot": ["007", "007"], "temp": [300.5, np.nan]})
    pd.testing.assert_frame_equal(found.drop(columns="note"), expected)
    assert found.note.tolist() == ["'=1+1", "010"]


def test_compare_ranks_the_families_that_suit(run):
    arguments = ["compare", "reading.csv", "accuracy1 ~ iq", "--method", "ml", "--json"]
    found = strict(run(*arguments).out)
    ranking = {row["family"]: row["value"] for row in found["ranking"]}
    tried = {*ranking, *(row["family"] for row in found["failed"])}
    assert len(tried) == 7
    assert all(name.startswith("one_inflated") for name in tried - {"ordered_beta"})
    assert list(ranking.values()) == sorted(ranking.values())
    one = br.fit("accuracy1 ~ iq", table("reading"), family="one_inflated_beta", method="ml")
    assert ranking["one_inflated_beta"] == pytest.approx(one.aic)


def test_compare_lets_rounded_values_reach_a_bound(run):
    arguments = ["reading.csv", "accuracy1 ~ 1", "--method", "ml", "--resolution", "0.01", "--json"]
    ranking = {r["family"]: r["value"] for r in strict(run("compare", *arguments).out)["ranking"]}
    for family in ("beta", "one_inflated_beta"):
        assert ranking[family] == strict(run("fit", *arguments, "--family", family).out)["aic"]


def test_one_family_s_failure_does_not_stop_the_rest(run):
    result = run("compare", "litters.csv", "R ~ hb | hb", "--trials", "N", "--method", "ml")
    assert "beta_binomial" in result.out
    assert "Not ranked: binomial" in result.out
    assert "binomial is not ranked. The family 'binomial' has no dispersion" in result.err


def test_fit_many_reads_either_layout(run):
    rng, names = np.random.default_rng(1), [f"{n:03}" for n in range(20)]
    samples = pd.DataFrame({"sample": names, "group": ["a", "b"] * 10})
    trials = pd.DataFrame(rng.integers(20, 40, (20, 3)), names, ["u", "v", "w"])
    counts = 0 * trials + rng.binomial(trials, rng.beta(3, 5, (20, 3)))
    expected = br.fit_many("~ group", samples, counts, trials=trials)
    samples.to_csv("samples.csv", index=False)
    for transposed in (False, True):
        for name, cells in (("counts", counts[::-1]), ("trials", trials.iloc[:, ::-1])):
            laid_out = cells.T.rename_axis("gene") if transposed else cells.rename_axis("sample")
            laid_out.to_csv(f"{name}.csv")
        flags = ["--id", "sample", "--trials-file", "trials.csv", *["--transpose"] * transposed]
        run("fit-many", "samples.csv", "~ group", "counts.csv", *flags, "-o", "out.csv")
        found = pd.read_csv("out.csv")
        assert found.feature.tolist() == expected.feature.tolist()
        np.testing.assert_allclose(
            found[["estimate", "p_value"]], expected[["estimate", "p_value"]]
        )
    counts.T.rename(columns={"000": "x0"}).assign(gene=list("uvw")).to_csv("last.csv", index=False)
    samples.replace("000", "X0").to_csv("renamed.csv", index=False)
    flags = ["--id", "SAMPLE", "--transpose", "--trials", "40"]
    assert '"w","mean"' in run("fit-many", "renamed.csv", "~ group", "last.csv", *flags).out
    unmatched = ["samples.csv", "~ group", "counts.csv", "--transpose", "--trials", "40"]
    assert "--id" in run("fit-many", *unmatched, status=2).err
    assert "--transpose" in run("fit-many", "samples.csv", "~ group", "counts.csv", status=2).err


def test_fit_many_takes_contrasts(run):
    litters = table("litters")
    litters[["R"]].to_csv("dead.csv", index=False)
    command = ["fit-many", "litters.csv", "~ grp", "dead.csv", "--trials", "N", "--contrast"]
    printed = run(*command, "3 - 2: grp[T.g3]=1, mean:grp[T.g2]=-1").out
    found = pd.read_csv(io.StringIO(printed), index_col="term").estimate
    assert found["3 - 2"] == pytest.approx(found["grp[T.g3]"] - found["grp[T.g2]"])
    assert "each coefficient's weight" in run(*command, "pairwise", status=2).err


@pytest.mark.parametrize(
    ("command", "flags"),
    [("fit", ["--family", "beta_binomial"]), ("compare", ["--family", "binomial"])],
)
def test_one_number_of_trials(run, command, flags):
    table("litters").assign(n=20, f=lambda t: 20 - t.R).to_csv("litters.csv", index=False)

    def printed(formula, *trials):
        found = strict(
            run(command, "litters.csv", formula, *trials, *flags, *PLAIN[:2], "--json").out
        )
        return found.get("coefficients") or found["ranking"]

    assert printed("R ~ hb", "--trials", "20") == printed("R ~ hb", "--trials", "n")
    assert printed("cbind(R, f) ~ hb") == printed("R ~ hb", "--trials", "n")


def test_the_fractional_family_needs_no_method(run):
    found = strict(
        run("fit", "reading.csv", "accuracy1 ~ iq", "--family", "fractional", "--json").out
    )
    fit = br.fit("accuracy1 ~ iq", table("reading"), family="fractional")
    assert found["coefficients"] == fit.coefficients().reset_index().to_dict("records")


def test_windows_does_not_expand_a_formula(monkeypatch):
    from boundreg.cli import app

    seen = []
    command = typer.main.get_command(app.app)
    monkeypatch.setattr(typer.main, "get_command", lambda _: command)
    monkeypatch.setattr(command, "make_context", lambda _, args, **__: sys.exit(seen.extend(args)))
    monkeypatch.setattr(sys, "argv", ["boundreg", "fit-many", "~", "*"])
    with monkeypatch.context() as windows, pytest.raises(SystemExit):  # noqa: PT012
        windows.setattr(os, "name", "nt")
        main()
    assert seen == ["fit-many", "~", "*"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_not_bad_input(run):
    result = run("example", "food", "-o", "/dev/full", status=1)
    assert result.err == "Error: Cannot write /dev/full: No space left on device.\n"


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
def test_output_to_a_redirected_stdout_keeps_what_is_there():
    with open("log", "w") as stream:
        print("before", file=stream, flush=True)
        subprocess.run([*PROGRAM, "example", "food", "-o", "/dev/stdout"], stdout=stream)
    assert Path("log").read_text() == "before\n" + br.datasets.path("food").read_text()


def test_examples_and_the_version(run):
    assert run("example").out.split() == br.datasets.names()
    run("example", "food", "--output", "food.csv")
    assert Path("food.csv").read_text() == run("example", "food").out
    pd.testing.assert_frame_equal(pd.read_csv("food.csv"), table("food"))
    assert run("--version").out == f"boundreg {br.__version__}\n"


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"]])
def test_help_imports_no_numerical_stack(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "boundreg", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "Usage: boundreg" in result.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "scipy", "numba", "pyarrow", "matplotlib"}


def test_an_ascii_terminal_gets_escapes():
    table("rowers").rename(columns={"LBM": "größe"}).to_csv("rowers.csv", index=False)
    command = [*PROGRAM, "fit", "rowers.csv", "Bfat ~ .", *ROWERS[2:], *PLAIN]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"gr\xf6\xdfe" in printed


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PROGRAM, "fit", *ROWERS, *PLAIN, "--save", "model"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode == 0
    assert b"Error" not in result.stderr
    assert br.load("model").rows == 37


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_exits_130():
    with open("rowers.csv", "a") as stream:
        print("\nSource: a note whose warning shows that the command has started", file=stream)
    command = [*PROGRAM, "fit", *ROWERS, "--sampler", "nuts", "--draws", "2000000", "--save", "m"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline().startswith(b"Warning")
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not Path("m").exists()
