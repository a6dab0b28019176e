import time

import pytest

import boundreg as br
from boundreg.numerics.threads import in_parallel


def test_results_keep_their_order(monkeypatch):
    monkeypatch.setenv("BOUNDREG_THREADS", "3")
    assert in_parallel(lambda x: x * x, range(50)) == [x * x for x in range(50)]


def test_an_interrupt_stops_the_work_that_has_not_begun(monkeypatch):
    monkeypatch.setenv("BOUNDREG_THREADS", "2")
    begun = []

    def work(item):
        begun.append(item)
        if item == 0:
            raise KeyboardInterrupt
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        in_parallel(work, range(1_000))
    assert len(begun) < 1_000


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("BOUNDREG_THREADS", "many")
    with pytest.raises(br.InputError, match="BOUNDREG_THREADS"):
        in_parallel(abs, [1])
