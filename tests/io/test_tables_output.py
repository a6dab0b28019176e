"""Writing CSV files, and replacing files atomically."""

import csv
import os
from io import StringIO

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from boundreg import InputError, read_table
from boundreg.atomic import replacing
from boundreg.io.csv_output import write_csv


def written(frame):
    stream = StringIO(newline="")
    write_csv(frame, stream)
    stream.seek(0)
    return list(csv.reader(stream))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", "\ta", "\ra"])
def test_text_stays_text_and_numbers_stay_numbers(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text, None], dtype=dtype), "y": [-1.5, -2.0]})
    before = frame.copy()
    assert written(frame) == [[f"'{text}", "y"], [f"'{text}", "-1.5"], ["", "-2.0"]]
    assert_frame_equal(frame, before)


def test_named_index_levels_become_columns():
    index = pd.MultiIndex.from_tuples([("=a", 0, -3)], names=["@term", None, "k"])
    columns = pd.MultiIndex.from_tuples([("mean", "x")])
    frame = pd.DataFrame([[-1]], index=index, columns=columns, dtype=object)
    assert written(frame) == [["'@term", "k", "mean:x"], ["'=a", "-3", "-1"]]


def test_a_written_file_reads_back(tmp_path):
    frame = pd.DataFrame({"größe": ["a;b", "c,d"], "y": [0.1 + 0.2, None]})
    write_csv(frame, tmp_path / "out.csv")
    assert_frame_equal(read_table(tmp_path / "out.csv"), frame, check_exact=True)
    (tmp_path / "usual").touch()
    assert (tmp_path / "out.csv").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    def interrupted():
        with replacing(tmp_path / "out") as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (tmp_path / "out").read_text() == "old"
    assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("name", ["absent/out.csv", "."])
def test_unwritable_destinations(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"):
        write_csv(pd.DataFrame({"y": [1]}), tmp_path / name)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_an_open_file_is_continued(tmp_path):
    with open(tmp_path / "log", "w") as stream:
        print("before", file=stream, flush=True)
        (tmp_path / "link").symlink_to(f"/dev/fd/{stream.fileno()}")
        write_csv(pd.DataFrame({"y": [1]}), tmp_path / "link")
        print("after", file=stream)
    assert (tmp_path / "log").read_text() == 'before\n"y"\n1\nafter\n'


@pytest.mark.parametrize("name", ["out.xlsx", "out.PARQUET", "out.csv.gz"])
def test_a_name_may_not_promise_another_format(tmp_path, name):
    with pytest.raises(InputError, match=r"End the name in \.csv"):
        write_csv(pd.DataFrame({"y": [1]}), tmp_path / name)
    assert not os.listdir(tmp_path)
