"""Times fits with ar1(): their growth with the rows and, given --rscript, glmmTMB's beside them."""

import argparse
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import boundreg as br

SD, RHO, PHI, TRIALS, VISITS = 0.6, 0.7, 30, 20, 20
RESPONSES = {"beta": "y", "binomial": "cbind(k, f)"}
PEER = """
suppressMessages(library(glmmTMB))
data <- transform(read.csv("data.csv"), g = factor(g), time = factor(time))
used <- system.time(fit <- glmmTMB({response} ~ x + ar1(time + 0 | g), data, family = {family}))
cat(used[["{clock}"]], logLik(fit))
"""


def table(rows, length, seed):
    """Series of this length, in no order."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, SD, (rows // length, length))
    noise[:, 1:] *= np.sqrt(1 - RHO**2)
    x, (g, times) = rng.normal(size=rows), np.divmod(np.arange(rows), length)
    mean = expit(-0.3 + 0.5 * x + lfilter([1], [1, -RHO], noise).ravel())
    k, y = rng.binomial(TRIALS, mean), rng.beta(mean * PHI, (1 - mean) * PHI)
    data = pd.DataFrame({"g": g, "time": times, "x": x, "y": y, "k": k, "f": TRIALS - k})
    return data.sample(frac=1, random_state=rng)


def timed(clock, repeats, family, data, **arguments):
    formula, seconds = f"{RESPONSES[family]} ~ x + ar1(time | g)", []
    for _ in range(repeats):
        start = clock()
        fit = br.fit(formula, data, family=family, seed=1, progress=False, **arguments)
        seconds.append(clock() - start)
    return min(seconds), fit


def peer(rscript, family, data, clock):
    """glmmTMB's seconds and log-likelihood."""
    named = "beta_family" if family == "beta" else family
    script = PEER.format(response=RESPONSES[family], family=named, clock=clock)
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        (Path(folder) / "fit.R").write_text(script)
        return map(float, subprocess.check_output([rscript, "fit.R"], cwd=folder).split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript")
    parser.add_argument("--rows", type=int, default=50_000, help="by ML; 0 for none")
    parser.add_argument("--bayes-rows", type=int, default=5_000, help="0 for none")
    parser.add_argument("--families", nargs="+", default=[*RESPONSES], choices=RESPONSES)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="count processor time, not the wall's")
    given = parser.parse_args()
    run = partial(timed, time.process_time if given.cpu else time.perf_counter, given.repeats)
    sizes = {m: n for m, n in {"ml": given.rows, "bayes": given.bayes_rows}.items() if n}
    print("| fit | rows | seconds | at 10× the rows | growth |\n|---|--:|--:|--:|--:|")
    for family in given.families:
        for method, rows in sizes.items():
            timed(time.process_time, 1, family, table(200, VISITS, 0), method=method)
            for shape in (f"series of {VISITS}", "one series"):
                small, large = (
                    run(
                        family, table(n, n if "one" in shape else VISITS, given.seed), method=method
                    )[0]
                    for n in (rows // 10, rows)
                )
                figures = f"{rows // 10:,} | {small:.3g} | {large:.3g} | {large / small:.1f}×"
                print(f"| {family}, {method}, {shape} | {figures} |", flush=True)
    if not (given.rscript and given.rows):
        return
    print("\n| fit | boundreg | glmmTMB | ratio | gap in log-likelihood |\n|---|--:|--:|--:|--:|")
    data = table(given.rows, VISITS, given.seed)
    for family in given.families:
        theirs, value = peer(given.rscript, family, data, "user.self" if given.cpu else "elapsed")
        for integration in (None, "laplace"):
            ours, fit = run(family, data, method="ml", integration=integration)
            figures = f"{ours:.3g} s | {theirs:.3g} s | {theirs / ours:.1f}×"
            gap = fit.log_likelihood - value
            print(f"| {family}, {integration or 'default'} | {figures} | {gap:.3f} |", flush=True)


if __name__ == "__main__":
    main()
