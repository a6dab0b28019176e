"""Hands chunks of features to threads or to Dask. Results do not depend on which, or how many."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice, pairwise
from typing import Any

import numpy as np

from boundreg.batch.chunks import Fitter, chunk_width
from boundreg.batch.features import Features, is_dask
from boundreg.batch.job import Job
from boundreg.batch.results import Results
from boundreg.batch.table import ResultColumns
from boundreg.errors import InputError, one_of
from boundreg.numerics.threads import in_parallel, slices, thread_count
from boundreg.progress import Report

# A Dask task is larger than a thread's, since it costs more to hand over.
_CHUNKS_IN_A_TASK = 8
# Tasks in hand for each thread: enough to keep it busy, and no more of the array than that.
_TASKS_AHEAD = 4


def run(job: Job, features: Features, executor: Any, table: ResultColumns, report: Report) -> None:
    def collect(first: int, results: Results) -> None:
        table.add(first, results)
        report("Fitting features", len(results.failed), len(features.names))

    if executor is None:
        executor = "dask" if features.is_lazy else "threads"
    if isinstance(executor, str):
        one_of("executor", executor, ("threads", "dask"))
    elif not hasattr(executor, "scheduler_info"):
        raise InputError(
            "executor must be 'threads', 'dask' or a distributed.Client, not a "
            f"{type(executor).__name__}."
        )
    if executor == "threads":
        fitter = Fitter(job)
        in_parallel(
            lambda part: collect(
                part.start, fitter.fit(part.start, *map(read_block, features.cut(part)))
            ),
            _parts(features, chunk_width(job)),
        )
        return
    if find_spec("dask") is None:
        raise InputError("executor='dask' needs Dask: pip install 'boundreg[dask]'.")
    client = _default_client() if executor == "dask" else executor
    tasks = _tasks(job, features)
    for first, results in _on_scheduler(tasks) if client is None else _on_cluster(tasks, client):
        collect(first, results)


def read_block(block: Any) -> Any:
    return block.compute(scheduler="synchronous") if is_dask(block) else block


def _parts(features: Features, most: int) -> list[slice]:
    """Runs of at most `most` features, none of which straddles two chunks of a Dask array."""
    lazy = [table for table in (features.responses, features.trials) if is_dask(table)]
    edges = np.cumsum([0, *(lazy[0].chunks[1] if lazy else [len(features.names)])]).tolist()
    return [
        slice(start + part.start, start + part.stop)
        for start, stop in pairwise(edges)
        for part in slices(stop - start, most)
    ]


def _tasks(job: Job, features: Features) -> Iterator[Any]:
    """Each holds all that it needs, so that any worker can take over a lost one's."""
    from dask import delayed

    packed = pickle.dumps(replace(job))  # a copy, without what it has cached
    for part in _parts(features, _CHUNKS_IN_A_TASK * chunk_width(job)):
        yield delayed(fit_features, pure=False)(packed, part.start, *features.cut(part))


def fit_features(packed: bytes, first: int, responses: Any, trials: Any) -> tuple[int, Results]:
    """What a worker runs."""
    return first, _unpacked(packed).fit(first, responses, trials)


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Fitter:
    return Fitter(pickle.loads(packed))


def _default_client() -> Any:
    try:
        from distributed import default_client

        return default_client()
    except (ImportError, ValueError):
        return None


def _on_scheduler(tasks: Iterator[Any]) -> Iterator[tuple[int, Results]]:
    from dask.base import compute

    while wave := list(islice(tasks, _TASKS_AHEAD * thread_count())):
        yield from compute(*wave)


def _on_cluster(tasks: Iterator[Any], client: Any) -> Iterator[tuple[int, Results]]:
    from distributed import as_completed

    running = as_completed(loop=client.loop)
    in_hand: set[Any] = set()

    def top_up() -> None:
        room = _TASKS_AHEAD * max(sum(client.nthreads().values()), 1) - len(in_hand)
        futures = [client.compute(task) for task in islice(tasks, max(room, 0))]
        in_hand.update(futures)
        running.update(futures)

    try:
        top_up()
        for future in running:
            yield future.result()
            in_hand.remove(future)
            future.release()
            top_up()
    finally:
        client.cancel(list(in_hand))
