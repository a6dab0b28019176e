import gc
import sys

import numpy as np
import pandas as pd
import pytest
from simulated import simulated

import boundreg as br
from boundreg import memory


@pytest.fixture
def free(monkeypatch):
    """Sets how many bytes the process can get."""

    def leave(size):
        monkeypatch.setattr(memory, "_SMALL", 0)
        monkeypatch.setattr(memory, "_container_rooms", lambda: [size])

    return leave


def grouped(groups):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"y": rng.beta(5, 5, 2 * groups), "g": np.arange(2 * groups) // 2})


def test_too_many_groups_to_sample_are_refused_with_the_number_that_can_be():
    with pytest.raises(br.InputError, match=r"allows 62,500 parameters and group effects.*'ml'"):
        br.fit("y ~ (1 | g)", grouped(69_000))


def test_draws_that_cannot_be_held_are_refused_with_the_number_that_can(free):
    data = simulated("beta", rows=40)[0]
    free(6_000_000_000)
    with pytest.raises(br.InputError, match=r"draws of 3 parameters.* 80,000,000, .* 6\.0 GB"):
        br.fit("y ~ x", data, family="beta", draws=20_000_000)
    with pytest.raises(br.InputError, match=r"warm-up draws of 300,003 parameters"):
        br.fit("y ~ (1 | g)", grouped(300_000), family="beta", draws=100)


def test_the_limit_that_a_refusal_states_is_allowed(free):
    free(8_000_000)
    most = memory.room_for(10**6, 100)
    assert 8_000 < most < 10_000
    memory.require_room("rows", most, 100, "")
    with pytest.raises(br.InputError, match=f"the limit is {most:,}"):
        memory.require_room("rows", most + 1, 100, "")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and macOS ignores the limit")
def test_a_limit_on_the_address_space_is_found():
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 500_000_000, before[1]))
    try:
        granted = memory._granted(10**12)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
    assert granted == pytest.approx(500_000_000, rel=0.02)


def test_a_containers_limit_is_found_at_any_level(tmp_path, monkeypatch):
    (tmp_path / "membership").write_text("0::/job/step\n")
    for folder, limit in [("job", "600000000"), ("job/step", "max")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "memory.max").write_text(f"{limit}\n")
        (tmp_path / folder / "memory.stat").write_text("anon 200000000\nfile 300000000\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CONTROL_GROUPS", tmp_path)
    assert memory._granted(10**12) == 400_000_000


@pytest.mark.parametrize("method", ["bayes", "ml"])
def test_a_design_that_cannot_be_held_is_refused_before_it_is_built(free, method):
    rows = np.arange(990_000)
    data = pd.DataFrame({"y": 0.2 + rows % 7 / 10, "f": pd.Categorical(rows % 400)})
    free(6_000_000_000)
    with pytest.raises(br.InputError, match=r"400 columns.* 990,000, and the limit is 3\d\d,"):
        br.fit("y ~ f", data, family="beta", method=method)


def test_memory_that_runs_out_unforeseen_is_explained(monkeypatch):
    def exhaust(*_, **__):
        raise MemoryError("Unable to allocate 9 GiB")

    monkeypatch.setattr("boundreg.regression.estimate", exhaust)
    with pytest.raises(br.InputError, match=r"fit\(\) ran out of memory: Unable .* fewer rows"):
        br.fit("y ~ x", simulated("beta", rows=40)[0])


def test_a_question_that_runs_out_of_memory_says_so(monkeypatch):
    def exhaust(*_, **__):
        raise MemoryError

    fit = br.fit("y ~ x", simulated("beta", rows=40)[0], family="beta", method="ml")
    monkeypatch.setattr("boundreg.analysis.prediction.effects.effects", exhaust)
    with pytest.raises(br.InputError, match=r"effects\(\) ran out of memory\. Use fewer"):
        fit.effects("x")


@pytest.mark.parametrize("method", ["bayes", "ml"])
@pytest.mark.parametrize("family", ["beta", "zero_inflated_beta", "flexible_beta_binomial"])
def test_a_fit_is_freed_without_waiting_for_a_garbage_collection(family, method):
    data, arguments = simulated(family)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        br.fit("y ~ x", data, method=method, seed=1, **arguments).summary()
        gc.collect()
        held = {type(each) for each in gc.garbage if type(each).__module__.startswith("boundreg")}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not held
