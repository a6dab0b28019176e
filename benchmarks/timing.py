"""How the suites time their lines: each in a process of its own, within a time limit."""

import multiprocessing
import os
import resource
import signal
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

import boundreg as br

# Work that takes this many seconds is timed once: loading its code is little beside it.
_LONG = 5


class Stopped(Exception):
    """The time limit was reached."""


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warm_seconds(work):
    """The median of up to five calls, after one that may load or compile code."""
    if (first := seconds(work)) > _LONG:
        return first
    taken = [seconds(work)]
    while len(taken) < 5 and sum(taken) < 1:
        taken.append(seconds(work))
    return statistics.median(taken)


def run(*command, **environment):
    options = {"env": os.environ | environment, "capture_output": True, "text": True}
    done = subprocess.run(list(map(str, command)), check=False, **options)
    if done.returncode:
        raise RuntimeError(done.stderr.strip()[-300:])
    return done.stdout


def isolated(work, limit):
    """What `work` returns in a new process, and the peak memory there in MB."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, sender))
    process.start()
    sender.close()
    try:
        if not receiver.poll(limit):
            raise Stopped
        found = receiver.recv()
    except EOFError:
        found = RuntimeError("its process died, perhaps for lack of memory")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with any peer that it started
        process.join()
    if isinstance(found, Exception):
        raise found
    return found


def _serve(work, sender):
    os.setpgrp()
    warnings.simplefilter("ignore", br.FitWarning)
    # A fit that has not converged has not done the work that is being timed.
    warnings.simplefilter("error", br.ConvergenceWarning)
    try:
        value = work()
    except Exception as error:
        sender.send(RuntimeError(" ".join(f"{type(error).__name__}: {error}".split())[:300]))
        return
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    sender.send((value, peak / (2**20 if sys.platform == "darwin" else 2**10)))


class Ratio(NamedTuple):
    """Two times on one problem. `draw` takes a random generator, and the others its result."""

    name: str
    draw: Callable
    first: Callable
    second: Callable
    # Of the first's seconds over the second's.
    at_most: float | None = None
    at_least: float | None = None
    limit: float = 45


def print_ratios(lines, options):
    print("| first; second | first | second | ratio | target | peak MB |\n|---|" + "--:|" * 5)
    deadline = time.perf_counter() + 60 * options.minutes
    for line in (line for line in lines if options.only.search(line.name)):
        try:
            if time.perf_counter() > deadline:
                raise RuntimeError("the suite has used its --minutes")
            cells = _measured(line, options)
        except RuntimeError as error:
            cells = [f"not timed: {str(error).replace('|', '/')}", "", "", "", ""]
        print(f"| {' | '.join([line.name, *cells])} |", flush=True)


def _measured(line, options):
    limit = line.limit * options.patience

    def side(measure):
        try:
            return isolated(lambda: measure(line.draw(np.random.default_rng(options.seed))), limit)
        except Stopped:
            return None, None

    (second, second_peak), (first, first_peak) = side(line.second), side(line.first)
    times = [f"stopped at {limit:g} s" if t is None else f"{t:.3g} s" for t in (first, second)]
    target = f"≤ {line.at_most:g}×" if line.at_most else ""
    target = f"≥ {line.at_least:g}×" if line.at_least else target
    peaks = "; ".join("-" if peak is None else f"{peak:,.0f}" for peak in (first_peak, second_peak))
    if first is None and second and line.at_least:
        # A peer spends only a few seconds on starting and reading.
        return [*times, f"about {limit / second:.0f}× or more", target, peaks]
    if first is None or second is None:
        return [*times, "", target, peaks]
    ratio = first / second
    if not (line.at_least or 0) <= ratio <= (line.at_most or np.inf):
        target += ", missed"
    return [*times, f"{ratio:.1f}×", target, peaks]


def fitting(**changes):
    """From a formula, a table and arguments, to the seconds that their coefficients take."""

    def measure(problem):
        formula, data, arguments = problem
        given = {"seed": 0, "progress": False} | arguments | changes
        return warm_seconds(lambda: br.fit(formula, data, **given).coefficients())

    return measure
