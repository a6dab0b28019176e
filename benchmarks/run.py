"""Runs the benchmarks and prints Markdown tables. Run it on a machine that is otherwise idle."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import against_peers
import features
import kernels

# Features go first: a process that this one starts inherits its peak memory.
SUITES = {"features": features, "peers": against_peers, "kernels": kernels}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, action="append", help="by default, all")
    parser.add_argument(
        "--only", type=re.compile, default=re.compile(""), help="a pattern of line names"
    )
    parser.add_argument("--seed", type=int, default=2027, help="of the simulated tables")
    parser.add_argument(
        "--peer-python", default=sys.executable, help="with PyMC, nutpie, Bambi, statsmodels"
    )
    parser.add_argument("--rscript", default="Rscript", help="with glmmTMB and aod")
    parser.add_argument(
        "--data", default=".", help="the folder with atomic.csv and parasitoids.csv"
    )
    options = parser.parse_args()
    for name in (name for name in SUITES if name in (options.suite or SUITES)):
        print(f"\n## {name}\n")
        with tempfile.TemporaryDirectory() as folder:
            SUITES[name].main(options, Path(folder))


if __name__ == "__main__":
    main()
