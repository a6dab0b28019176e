"""Threads, Dask and the size of the chunks change nothing in the result."""

import logging
import os
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import boundreg as br
from boundreg.batch import chunks

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"group": np.tile(["a", "b", "c"], 4), "age": RNG.normal(size=12)})
TRIALS = RNG.poisson(RNG.gamma(2, 10, (12, 600)))
COUNTS = RNG.binomial(TRIALS, RNG.beta(RNG.uniform(0.1, 9, 600), 20, TRIALS.shape)).astype(float)
COUNTS[RNG.random(COUNTS.shape) < 0.05] = np.nan
COUNTS[:, 17] = 0

fit = partial(br.fit_many, "~ group + age", DATA, test="group")
assert_identical = partial(pd.testing.assert_frame_equal, check_exact=True)


@pytest.fixture(scope="module")
def wanted():
    return fit(COUNTS, trials=TRIALS)


@pytest.mark.parametrize(("threads", "cells"), [(1, 1), (3, 2_000)])
def test_threads_and_chunks(wanted, monkeypatch, threads, cells):
    monkeypatch.setenv("BOUNDREG_THREADS", str(threads))
    monkeypatch.setattr(chunks, "_CELLS_IN_A_CHUNK", cells)
    assert_identical(fit(COUNTS, trials=TRIALS), wanted)


@pytest.mark.parametrize("executor", [None, "dask", "threads"])
def test_a_dask_array_is_read_once_in_chunks(wanted, executor):
    widths = []

    class Store:
        shape, dtype, ndim = COUNTS.shape, COUNTS.dtype, 2

        def __getitem__(self, key):
            widths.append(COUNTS[key].shape[1])
            return COUNTS[key]

    lazy = da.from_array(Store(), chunks=(6, 100), name=False)
    assert_identical(fit(lazy, trials=TRIALS, executor=executor), wanted)
    assert max(widths) == 100
    assert sum(widths) == 2 * 600


def test_a_cluster_that_loses_a_worker(wanted, tmp_path):
    marker = tmp_path / "lost"

    def read(block, block_id=None):
        if block_id[1] == 10 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)
        return block

    lazy = da.from_array(COUNTS, chunks=(12, 30)).map_blocks(read, meta=COUNTS[:0, :0])
    bayes = partial(br.fit_many, "~ age", DATA, trials=TRIALS[:, :6], method="bayes", seed=3)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            local_directory=tmp_path,
        ) as cluster,
        Client(cluster) as client,
    ):
        workers = client.run(os.getpid).values()
        assert_identical(fit(lazy, trials=da.from_array(TRIALS, 250), executor=client), wanted)
        assert int(marker.read_text()) in workers
        assert_identical(fit(COUNTS, trials=TRIALS, executor="dask"), wanted)
        assert_identical(bayes(da.from_array(COUNTS[:, :6], (12, 1))), bayes(COUNTS[:, :6]))
