import io
import sys
import threading

import pytest
from simulated import simulated

import boundreg as br
from boundreg import progress
from boundreg.analysis.pieces import PIECE, over_rows


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(scope="module")
def fit():
    return br.fit("y ~ x + f", simulated("beta", rows=300)[0], family="beta", seed=1)


def watching(monkeypatch):
    """What is reported to the bar, with a person at the terminal."""
    reports = []
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress._Bar, "report", lambda _, *given: reports.append(given))
    return reports


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("loo", ()), ("kfold", (3,)), ("effects", ("x", "f")), ("check", ()), ("predict", ())],
)
def test_a_method_fills_its_bar(fit, monkeypatch, name, arguments):
    reports = watching(monkeypatch)
    getattr(fit, name)(*arguments)
    assert {stage for stage, _, _ in reports} == {f"{name}()"}
    (_, _, total), *steps = reports[1:]
    assert total > 1
    assert steps[: total + 1] == [(f"{name}()", 1, total)] * total + [(f"{name}()", 0, 0)]


def test_only_the_outermost_loop_counts_on_any_thread(monkeypatch):
    monkeypatch.setenv("BOUNDREG_THREADS", "3")
    reports = watching(monkeypatch)
    progress.with_progress(over_rows)(7, PIECE, lambda _: over_rows(5, PIECE, str))
    assert [total for _, done, total in reports if done] == [7] * 7


def test_the_bar_appears_during_one_long_step_and_leaves_no_thread(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")

    def report():
        for timer in threading.enumerate():
            if isinstance(timer, threading.Timer):
                timer.join()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        progress.with_progress(report)()
    assert "report()" in terminal.getvalue()
    assert not any(isinstance(thread, threading.Timer) for thread in threading.enumerate())


def test_nothing_is_written_where_no_one_watches(fit, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    fit.loo()
    assert capsys.readouterr() == ("", "")
