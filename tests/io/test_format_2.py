"""Files of format 2, one of each kind of model, with what they gave. They stand for users' files.

Never write them again. `python tests/io/test_format_2.py` adds those of new cases, and new keys.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import boundreg as br
import boundreg.io.saved_fit
from boundreg.io.saved_values import keys_of
from boundreg.records import SAVED_CLASSES

FILES = Path(__file__).parents[1] / "data" / "format2"
NEW_ROWS, EXPECTED, KEYS = FILES / "new_rows.json", FILES / "expected.json", FILES / "keys.json"
# These are kept without their rows too: each stores its intervals or its priors in its own way.
BARE = ("default", "sandwich", "clusters", "ratios", "groups", "shares")


def read(file):
    return json.loads(file.read_text()) if file.exists() else {}


def answers(fit):
    tables = {"coefficients": fit.coefficients(), "predictions": fit.predict(read(NEW_ROWS))}
    return {
        name: table[["estimate", "lower", "upper"]].to_numpy().tolist()
        for name, table in tables.items()
    }


@pytest.mark.parametrize("file", sorted(FILES.glob("*.boundreg")), ids=lambda file: file.stem)
def test_a_file_gives_what_it_gave(file):
    fit = br.load(file)
    for name, found in answers(fit).items():
        np.testing.assert_allclose(found, read(EXPECTED)[file.name.split(".")[0]][name], rtol=1e-6)
    assert fit.formula in fit.summary()


def test_every_case_has_a_file():
    from saved_cases import CASES

    assert read(EXPECTED).keys() == CASES.keys()
    assert len(list(FILES.glob("*.boundreg"))) == len(CASES) + len(BARE)


def test_the_keys_of_the_format_are_the_recorded_ones():
    """Renaming a marked class's field would break users' files. A new field needs a default."""
    assert {name: sorted(keys_of(kind)) for name, kind in SAVED_CLASSES.items()} == read(KEYS)


def add_what_is_new():
    sys.path.append(str(Path(__file__).parents[1]))
    from saved_cases import CASES, fitted, table

    FILES.mkdir(exist_ok=True)
    if not NEW_ROWS.exists():
        NEW_ROWS.write_text(json.dumps(table(4, seed=2)[:-1].round(3).to_dict("list")))
    expected, keys = read(EXPECTED), read(KEYS)
    for name in (name for name in CASES if name not in expected):
        fitted(name).save(FILES / f"{name}.boundreg")
        if name in BARE:
            fitted(name).save(FILES / f"{name}.without_rows.boundreg", rows=False)
        expected[name] = answers(fitted(name))
    for name, kind in SAVED_CLASSES.items():
        keys[name] = sorted({*keys.get(name, ()), *keys_of(kind)})
    for file, entries in ((EXPECTED, expected), (KEYS, dict(sorted(keys.items())))):
        lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    add_what_is_new()
