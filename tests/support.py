"""Tables and reference values that the tests share."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

import boundreg as br

FOLDER = Path(__file__).parent
# Two published tables may not be redistributed, so they are read from outside the project.
OUTSIDE_DATA = Path(os.environ.get("BOUNDREG_TEST_DATA", FOLDER.parents[1] / "shared" / "data"))


def table(name):
    if name in br.datasets.names():
        return br.datasets.load(name)
    file = OUTSIDE_DATA / f"{name}.csv"
    if not file.exists():
        reason = f"{file.name} is not shipped: set BOUNDREG_TEST_DATA to a folder that holds it"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return pd.read_csv(file)


def reference(name):
    """Results of other software; each case names its source."""
    return json.loads((FOLDER / "data" / f"{name}.json").read_text())


def by_name(cases):
    return [pytest.param(case, id=case["name"]) for case in cases]
