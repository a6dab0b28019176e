"""Runs the benchmarks and prints Markdown tables. Run it on a machine that is otherwise idle."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import against_peers
import features
import kernels
import model_features
import table_features
import targets
import unsuited

# The last two fit in this process, whose threads and memory the others' processes must not inherit.
SUITES = {
    "targets": targets,
    "unsuited": unsuited,
    "models": model_features,
    "tables": table_features,
    "features": features,
    "peers": against_peers,
    "kernels": kernels,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=SUITES, action="append", help="by default, all")
    parser.add_argument(
        "--only", type=re.compile, default=re.compile(""), help="a pattern of line names"
    )
    parser.add_argument("--seed", type=int, default=2027, help="of the simulated tables")
    parser.add_argument(
        "--peer-python",
        default=sys.executable,
        help="with PyMC, nutpie, Bambi, statsmodels, GPBoost",
    )
    parser.add_argument(
        "--rscript", default="Rscript", help="with glmmTMB, aod, mgcv, DirichletReg"
    )
    parser.add_argument(
        "--data",
        default=".",
        help="the folder with atomic.csv, carrot.csv, parasitoids.csv, simulated_extended.csv",
    )
    parser.add_argument("--patience", type=float, default=1, help="multiplies each time limit")
    parser.add_argument(
        "--minutes", type=float, default=10, help="after which a suite of ratios starts no line"
    )
    parser.add_argument("--quick", action="store_true", help="tiny tables, to see that it runs")
    options = parser.parse_args()
    options.size = lambda count: count // 20 if options.quick else count
    if options.quick:
        print("Tables are a twentieth of the sizes named, so these times mean nothing.")
    for name in (name for name in SUITES if name in (options.suite or SUITES)):
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            SUITES[name].main(options, Path(folder))


if __name__ == "__main__":
    main()
