"""Any bytes end in a frame or an InputError."""

from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boundreg import InputError, datasets, read_table

pytestmark = pytest.mark.filterwarnings("ignore::boundreg.errors.FitWarning")
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

PIECES = [*",,;;\t|\n\n\n\r\"' .-−%#\\0127aeé\u00a0\ufeff", "NA", "sep=", "1,234", "inf", "x,y\n"]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
encoded = st.builds(str.encode, texts, st.sampled_from(["utf-8", "utf-16"]))
options = st.fixed_dictionaries(
    {},
    optional={
        "separator": st.sampled_from([",", ";", "tab", "space"]),
        "decimal": st.sampled_from(".,"),
        "header_row": st.integers(1, 3),
    },
)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table"

    def check(content, **options):
        path.write_bytes(content)
        with suppress(InputError):
            frame = read_table(path, **options)
            assert not frame.empty
            assert frame.columns.is_unique

    return check


@quick
@given(content=st.binary() | encoded, options=options)
def test_any_bytes(check, content, options):
    check(content, **options)


@quick
@given(cells=st.lists(texts.map(lambda text: text[:5]), min_size=1, max_size=4))
def test_any_cells(check, cells):
    check(("g;x\n" + "".join(f"a;{cell}\n" for cell in cells)).encode())


@pytest.fixture(scope="module", params=["to_csv", "to_excel", "to_parquet"])
def saved(request):
    stream = BytesIO()
    getattr(datasets.load("rowers"), request.param)(stream, index=False)
    return stream.getvalue()


@settings(quick, max_examples=40)
@given(place=st.floats(0, 1), damage=st.binary(min_size=1, max_size=4))
def test_damaged_files(check, saved, place, damage):
    start = int(place * len(saved))
    check(saved[:start] + damage + saved[start + len(damage) :])
