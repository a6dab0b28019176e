"""How close fitted surfaces and cycles come to the truth, beside mgcv's on the same tables.

python benchmarks/surfaces.py --references   # needs R; writes tests/data/mgcv_errors.json
python benchmarks/surfaces.py                # prints the manual's table
"""

import json
import subprocess
import sys
import warnings
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

import boundreg as br

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))
from true_smooths import ROWS, TABLES, TRUTHS, error, fitted_error  # noqa: E402

REFERENCES = TESTS / "data" / "mgcv_errors.json"
MGCV = """
suppressMessages(library(mgcv))
all <- read.csv(file("stdin"))
for (d in split(all, all$table)) {{
  d$sx <- d$x / sd(d$x); d$sy <- d$y / sd(d$y)
  fit <- gam({response} ~ {term}, {family}, d[1:{rows}, ], method = "REML", knots = {knots})
  writeLines(paste(predict(fit, d[-(1:{rows}), ]), collapse = " "))
}}
"""


def mgcv_errors(truth):
    tables, is_beta = [truth.table(n) for n in range(TABLES)], truth.family == "beta"
    script = MGCV.format(
        response="z" if is_beta else "cbind(z, 20 - z)",
        term=truth.in_mgcv,
        family="betar()" if is_beta else "binomial()",
        rows=ROWS,
        knots="list(x = c(0, 24))" if "cc" in truth.in_mgcv else "NULL",
    )
    command, text = (
        ["Rscript", "-e", script],
        pd.concat(dict(enumerate(tables)), names=["table"]).to_csv(),
    )
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    return list(map(error, np.loadtxt(StringIO(done.stdout)), tables))


def main():
    if "--references" in sys.argv:
        found = {name: mgcv_errors(truth) for name, truth in TRUTHS.items()}
        REFERENCES.write_text(json.dumps(found, indent=1) + "\n")
        return
    warnings.simplefilter("ignore", br.FitWarning)
    print("| truth | mgcv | ML | Bayes |\n|---|--:|--:|--:|")
    for name, theirs in json.loads(REFERENCES.read_text()).items():
        ours = (
            [fitted_error(TRUTHS[name], number, **options) for number in range(TABLES)]
            for options in ({"method": "ml"}, {"seed": 0, "chains": 2, "draws": 300})
        )
        print(f"| {name} |", *(f"{np.sqrt(np.mean(own)):.3f} |" for own in (theirs, *ours)))


if __name__ == "__main__":
    main()
