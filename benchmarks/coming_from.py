"""Runs each line of docs/coming-from.md in the peer and in boundreg, and compares the numbers.

micromamba create -y -p ./r -c conda-forge r-betareg r-glmmtmb r-lme4 r-gamlss r-jsonlite
micromamba install -y -p ./r -c conda-forge r-brms r-bh r-rcppeigen tbb-devel
export TBB_INC=$PWD/r/include TBB_LIB=$PWD/r/lib  # for Stan
python -m venv peers && peers/bin/pip install statsmodels
micromamba run -p ./r python benchmarks/coming_from.py --peer-python peers/bin/python
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from coming_from_lines import PEERS
from scipy.special import expit

import boundreg as br

R_SCRIPT = """
for (package in c({packages})) library(package, character.only = TRUE)
# As in an English locale, whatever this machine's is.
icuSetCollate(locale = "en_US")
d <- read.csv("d.csv"); new <- d[1:5, ]; stress <- read.csv("stress.csv")
found <- list(as.character(packageVersion(c({packages})[1])))
keep <- function(value) found[[length(found) + 1]] <<- as.numeric(value)
{code}
jsonlite::write_json(found, "found.json", digits = NA)
"""
PYTHON_SCRIPT = """
import json, numpy as np, pandas as pd, statsmodels.api as sm, statsmodels.formula.api as smf
from statsmodels.othermod.betareg import BetaModel
d = pd.read_csv("d.csv"); new = d[:5]; stress = pd.read_csv("stress.csv")
found = [[sm.__version__]]
def keep(value): found.append(np.ravel(value).tolist())
{code}
with open("found.json", "w") as file: json.dump(found, file)
"""


def table(rows=300, groups=20):
    rng = np.random.default_rng(1)
    (x, z, o), group = rng.normal(size=(3, rows)), np.arange(rows) % groups
    mean, phi = expit(0.2 + 0.5 * x + 0.6 * rng.normal(size=groups)[group]), np.exp(3 + 0.4 * z)
    y, n = rng.beta(mean * phi, (1 - mean) * phi), rng.integers(10, 40, rows)
    k, zero, one = rng.binomial(n, y), *(rng.random((2, rows)) < expit(-2 + 0.5 * z))
    responses = {
        "y": y,
        "y0": y * ~zero,
        "y01": np.maximum(y * ~zero, one),
        "k": k,
        "k0": k * ~zero,
    }
    return pd.DataFrame(responses).assign(
        yes=rng.binomial(1, mean),
        n=n,
        x=x,
        z=z,
        o=0.2 * o,
        w=rng.integers(1, 4, rows),
        f=rng.choice(["control", "High", "low"], rows),
        g=[f"g{number:02}" for number in group],
    )


def signed(estimates):
    return estimates.where(estimates.index.get_level_values(0) != "dispersion", -estimates)


def their_values(peer, folder, options):
    """The peer's version, then the value of each line that is compared."""
    code = "\n".join(
        line.theirs if line.agree is None else f"keep({line.theirs})" for line in peer.lines
    )
    program, template = {
        "R": (options.rscript, R_SCRIPT),
        "python": (options.peer_python, PYTHON_SCRIPT),
    }[peer.language]
    packages = ", ".join(map(json.dumps, peer.packages))
    (folder / "script").write_text(template.format(packages=packages, code=code))
    program = Path(program).absolute() if Path(program).exists() else program
    done = subprocess.run([program, "script"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads((folder / "found.json").read_text())


def compare(name, peer, folder, options):
    """Prints each line's largest gap. Returns how many lines are not as the page says."""
    (version,), *values = their_values(peer, folder, options) if peer.language else [["not run"]]
    print(f"\n{name} ({version})")
    d, stress, faults = pd.read_csv(folder / "d.csv"), br.datasets.load("stress"), 0
    names = {"br": br, "np": np, "signed": signed, "d": d, "new": d[:5], "stress": stress}
    for line in peer.lines:
        if line.agree is None:
            exec(line.ours, names)
            print(f"  {line.theirs or line.ours}")
            continue
        theirs, ours = np.array(values.pop(0)), np.ravel(eval(line.ours, names)).astype(float)
        gap = np.inf
        if ours.size == theirs.size:
            gap = (np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)).max()
        wrong = not (gap <= line.tolerance if line.agree else line.tolerance < gap < np.inf)
        verdict = "WRONG" if wrong else "agrees" if line.agree else "differs"
        print(f"    {verdict:8}{gap:8.1e}  {line.theirs}")
        faults += wrong
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=PEERS, nargs="+", default=list(PEERS))
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--peer-python", default=sys.executable, help="with statsmodels")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table().to_csv(folder / "d.csv", index=False)
        br.datasets.load("stress").to_csv(folder / "stress.csv", index=False)
        faults = sum(compare(name, PEERS[name], folder, options) for name in options.only)
    sys.exit(f"\n{faults} lines are not as the page says." if faults else 0)


if __name__ == "__main__":
    main()
