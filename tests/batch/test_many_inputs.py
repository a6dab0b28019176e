"""A bad feature gets a reason, and bad arguments are refused at once."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import boundreg as br
from boundreg.batch import statuses

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"group": np.repeat(["a", "b"], 5), "age": RNG.normal(50, 9, 10), "n": 200})
COUNTS = pd.DataFrame(RNG.binomial(200, RNG.beta(3, 7, (10, 5))), columns=list("vwxyz"))
SHARES = COUNTS / 200


def one(cells, formula="~ group", **arguments):
    return br.fit_many(formula, DATA, {"y": cells}, **arguments).set_index("term")


def test_an_all_zero_feature_has_one_row_with_its_reason():
    table = br.fit_many("~ group + age", DATA, COUNTS.assign(x=0), trials="n")
    wanted = ["feature", "component", "term", "estimate", "se", "p_value", "q_value", "status"]
    assert table.columns.tolist() == wanted
    assert table.feature.tolist() == [*"vvvvwwwwxyyyyzzzz"]
    (bad,) = table[table.status != "ok"].itertuples()
    assert (bad.feature, bad.status) == ("x", statuses.ALL_ZERO)
    assert table.iloc[bad.Index, 1:7].isna().all()
    for _, rows in table.groupby(["component", "term"], observed=True):
        np.testing.assert_allclose(rows.q_value, stats.false_discovery_control(rows.p_value))


@pytest.mark.parametrize(
    ("trials", "cells", "status"),
    [
        ("n", [np.nan] * 10, statuses.NO_DATA),
        ("n", [200] * 10, statuses.ALL_FULL),
        ("n", [5, *[np.nan] * 8, 9], statuses.TOO_FEW_ROWS),
        ("n", [0.3, *range(9)], statuses.NOT_COUNTS),
        ("n", [-1, *range(9)], statuses.NOT_COUNTS),
        ("n", [201, *range(9)], statuses.ABOVE_TRIALS),
        ("n", [np.inf, *range(9)], statuses.NOT_NUMBERS),
        ("n", ["n.d.", *range(9)], statuses.NOT_NUMBERS),
        (None, [37, *SHARES.v[1:]], statuses.OUTSIDE_BOUNDS),
        (None, [1, *SHARES.v[1:]], statuses.ON_A_BOUND),
        (None, [0.4] * 10, statuses.NO_SPREAD),
        (None, [0.4] * 5 + [0.6] * 5, "not fitted: The fit has collapsed"),
    ],
)
def test_a_bad_feature_leaves_the_others_as_they_are(trials, cells, status):
    good = COUNTS if trials else SHARES
    table = br.fit_many("~ group", DATA, good.assign(bad=cells), trials=trials)
    assert table.status.iloc[-1].startswith(status)
    wanted = br.fit_many("~ group", DATA, good, trials=trials)
    pd.testing.assert_frame_equal(table[:-1].astype(object), wanted.astype(object))


def test_it_warns_where_no_feature_can_be_fitted():
    with pytest.warns(br.FitWarning, match="No feature could be fitted.*bounds="):
        br.fit_many("~ group", DATA, SHARES * 100)
    with pytest.warns(br.FitWarning, match="one trial"):
        br.fit_many("~ group", DATA, COUNTS % 2, trials=np.ones((10, 5)))


def test_no_dispersion_gives_the_binomial_standard_error():
    table = one([100] * 10, "~ 1", trials="n")
    assert table.status.tolist() == ["ok", statuses.NO_DISPERSION]
    assert table.se.iloc[0] == pytest.approx((2000 / 4) ** -0.5)


def test_counts_that_happen_to_agree_are_not_strong_evidence():
    assert one([100] * 5 + [103] * 5, trials="n").p_value["group[T.b]"] > 0.1


@pytest.mark.parametrize(("others", "most"), [([58, 63, 55, 61, 66], 1e-4), ([200] * 5, 0.05)])
def test_separation_keeps_its_p_value(others, most):
    row = one([0] * 5 + others, trials="n", test="group").loc["group"]
    assert row.status == statuses.SEPARATION
    assert np.isnan(row.se)
    assert 0 < row.p_value < most


def test_missing_cells_and_zero_trials_are_alike():
    counts, trials = COUNTS.astype(float), np.full((10, 5), 200.0)
    counts.iloc[2, 0] = np.nan
    wanted = br.fit_many("~ group", DATA, counts, trials="n")
    for count, trial in ((0, 0), (7, np.nan)):
        counts.iloc[2, 0], trials[2, 0] = count, trial
        pd.testing.assert_frame_equal(br.fit_many("~ group", DATA, counts, trials=trials), wanted)


def test_rows_without_predictors_are_dropped_once():
    with pytest.warns(br.FitWarning, match="missing") as caught:
        table = br.fit_many("~ age", DATA.assign(age=DATA.age.mask(DATA.index == 3)), SHARES)
    assert len(caught) == 1
    pd.testing.assert_frame_equal(table, br.fit_many("~ age", DATA.drop(3), SHARES.drop(3)))


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda table: pl.from_pandas(table).to_arrow(),
        lambda table: table.astype("UInt8"),
        lambda table: table.astype(str),
        lambda table: table.to_numpy(np.float32),
        lambda table: table.to_numpy().tolist(),
        lambda table: sparse.coo_array(table.to_numpy()),
    ],
)
def test_every_kind_of_table(convert):
    found, wanted = (br.fit_many("~ age", DATA, t, trials="n") for t in (convert(COUNTS), COUNTS))
    pd.testing.assert_frame_equal(found.drop(columns="feature"), wanted.drop(columns="feature"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"formula": "~ gruop"}, "Did you mean 'group'"),
        ({"formula": "y ~ group"}, "left"),
        ({"formula": "~ age + I(2 * age)"}, "Collinear"),
        ({"test": "grp"}, "Did you mean 'group'"),
        ({"test": 3}, "test must be"),
        ({"test": "group", "method": "bayes"}, "needs method='ml'"),
        ({"method": "bayes", "priors": {"grop": br.Normal(0, 1)}}, "grop"),
        ({"p_values": "exact"}, "small_sample"),
        ({"family": "beta"}, "takes no trials"),
        ({"contrasts": {"group[T.b]": 1}}, "maps each name to weights"),
        ({"contrasts": {"b": {"b": 1}}}, "Unknown coefficient"),
        ({"contrasts": {"b": {"Intercept": 0}}}, "other than 0"),
        ({"contrasts": {"group": {"Intercept": 1}}}, "Rename"),
        ({"contrasts": {"b": {"Intercept": 1, ("dispersion", "Intercept"): 1}}}, "mixes"),
        ({"family": "dirichlet_multinomial"}, "parts of a composition together"),
        ({"responses": COUNTS.T}, "transpose"),
        ({"responses": COUNTS.v}, "two-dimensional"),
        ({"responses": COUNTS[[]]}, "no columns"),
        ({"responses": COUNTS[["v", "v"]]}, "name of its own"),
        ({"responses": COUNTS[::-1]}, "another order"),
        ({"trials": COUNTS[list("zyxwv")]}, "another order"),
        ({"trials": COUNTS[["v"]]}, "one shape"),
        ({"trials": [200] * 10}, "one shape"),
        ({"trials": np.full(10, 200)}, "column of the data"),
        ({"trials": 2.5}, "whole number"),
        ({"trials": COUNTS.rename(columns={"z": "Z"})}, "Should 'Z' be 'z'"),
        ({"executor": "spark"}, "threads"),
        ({"executor": 4}, "Client"),
    ],
)
def test_refusals(changes, message):
    arguments = {"formula": "~ group", "data": DATA, "responses": COUNTS, "trials": "n"}
    with pytest.raises(br.InputError, match=message):
        br.fit_many(**arguments | changes)


NAMES = [f"S{number}" for number in range(10)]
SWAPPED = [1, 0, *range(2, 10)]


def labelled(table, place, labels):
    if place == "index":
        return table.set_axis(labels)
    if place == "level":
        return table.set_axis(pd.MultiIndex.from_arrays([["run"] * 10, labels]))
    return pd.concat([pd.Series(labels, name="sample"), table], axis="columns")


@pytest.mark.parametrize("in_data", ["index", "level", "column"])
@pytest.mark.parametrize("in_responses", ["index", "level", "column"])
def test_labels_must_agree_wherever_they_are(in_data, in_responses):
    data, responses = labelled(DATA, in_data, NAMES), labelled(COUNTS, in_responses, NAMES)
    found = br.fit_many("~ group", data, responses, trials="n")
    pd.testing.assert_frame_equal(found, br.fit_many("~ group", DATA, COUNTS, trials="n"))
    for labels, message in [
        ([NAMES[i] for i in SWAPPED], "another order: .*'S1'.* stands where"),
        ([*NAMES[:9], "s09"], "lacks 's09'. Should 's09' be 'S9'"),
    ]:
        with pytest.raises(br.InputError, match=message):
            br.fit_many("~ group", data, labelled(COUNTS, in_responses, labels), trials="n")


@pytest.mark.parametrize("place", ["index", "column"])
def test_numbers_are_labels_too(place):
    data = DATA.assign(sample=[f"{number:03}" for number in range(11, 21)])
    with pytest.raises(br.InputError, match="another order"):
        br.fit_many("~ group", data, labelled(COUNTS, place, np.add(SWAPPED, 11)), trials="n")


@pytest.mark.parametrize(
    ("names", "responses"),
    [
        (SWAPPED, COUNTS.rename_axis("sample")),
        (list("aabbccddee"), labelled(COUNTS, "column", list("abcdeabcde"))),
        (NAMES, pl.from_pandas(COUNTS.assign(id=NAMES[::-1]))),
    ],
    ids=["from zero", "repeated", "last column"],
)
def test_less_obvious_labels(names, responses):
    with pytest.raises(br.InputError, match="another order"):
        br.fit_many("~ group", DATA.assign(sample=names), responses, trials="n")


@pytest.mark.parametrize("in_data", ["index", "column"])
@pytest.mark.parametrize("header", ["sample", "id"])
@pytest.mark.parametrize("form", [int, "{:03}".format])
def test_a_column_of_serial_numbers_must_agree(in_data, header, form):
    serials = pd.Series([form(number) for number in range(11, 21)], name="sample")
    data, responses = labelled(DATA, in_data, serials), COUNTS.assign(**{header: serials})
    responses = responses[[header, *COUNTS]]
    found = br.fit_many("~ group", data, responses, trials="n")
    wanted = br.fit_many("~ group", DATA, COUNTS, trials="n")
    np.testing.assert_allclose(found.estimate[found.feature != header], wanted.estimate)
    with pytest.raises(br.InputError, match="another order"):
        br.fit_many("~ group", data, responses.iloc[SWAPPED].reset_index(drop=True), trials="n")


def test_names_beside_numbers_in_the_index_of_the_data():
    data, responses = DATA.assign(sample=NAMES).set_index(["sample", "age"]), SHARES.set_axis(NAMES)
    found, wanted = br.fit_many("~ group", data, responses), br.fit_many("~ group", DATA, SHARES)
    pd.testing.assert_frame_equal(found, wanted)
    with pytest.raises(br.InputError, match="another order"):
        br.fit_many("~ group", data, responses.iloc[SWAPPED])


def test_trials_must_be_labelled_as_the_responses():
    responses = COUNTS.set_axis(NAMES)
    with pytest.raises(br.InputError, match="another order"):
        br.fit_many("~ group", DATA, responses, trials=(responses + 9).iloc[SWAPPED])


def test_unrelated_labels_are_pointed_out():
    responses = SHARES.set_axis([f"run_{number}" for number in range(10)])
    with pytest.warns(br.FitWarning, match="paired by position"):
        br.fit_many("~ group", DATA.assign(sample=NAMES), responses)


def test_row_numbers_left_by_a_filter_are_no_labels():
    wanted, gaps = br.fit_many("~ age", DATA, SHARES), [0, 1, 2, 3, 4, 5, 6, 8, 9, 12]
    for data, responses in [(DATA.set_axis(gaps), SHARES), (DATA, SHARES.set_axis(gaps))]:
        pd.testing.assert_frame_equal(br.fit_many("~ age", data, responses), wanted)


def test_one_number_of_trials():
    found, wanted = (br.fit_many("~ group", DATA, COUNTS, trials=n) for n in (200, "n"))
    pd.testing.assert_frame_equal(found, wanted)


@pytest.mark.parametrize("low", [-0.594, -1 / 3])
@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
def test_a_single_precision_bound_is_on_the_bound(low, convert):
    cells = SHARES.astype(np.float32)
    cells.loc[0, "v"] = np.float32(low)
    table = br.fit_many("~ group", DATA, convert(cells), bounds=(low, 1))
    assert table.status[0] == statuses.ON_A_BOUND


def test_counts_may_be_shares_or_yes_and_no():
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"x": rng.normal(size=30), "n": rng.integers(5, 20, 30)})
    k = rng.binomial(data.n, 0.4).astype(float)
    k[3] = np.nan
    options = {"family": "binomial", "p_values": "wald"}
    both = br.fit_many("~ x", data, np.column_stack([k, k / data.n]), trials="n", **options)
    np.testing.assert_array_equal(both.estimate[:2], both.estimate[2:])
    won = (data.x + rng.normal(size=30) > 0).rename("won")
    expected = br.fit("won ~ x", data.assign(won=won), method="ml", **options).coefficients()
    found = br.fit_many("~ x", data, won.to_frame(), **options)
    np.testing.assert_allclose(found.estimate, expected.estimate, atol=1e-5)
    with pytest.raises(br.InputError, match="trials="):
        br.fit_many("~ x", data, k[:, None], family="beta_binomial")
    with pytest.raises(br.InputError, match=r"trials=.*frequency_weights"):
        br.fit_many("~ x", data, k[:, None], weights="n")


def test_a_resolution_gives_what_it_gives_in_fit():
    rounded = SHARES.v.round(1).rename("y")
    fit = br.fit("y ~ age", DATA.assign(y=rounded), family="beta", method="ml", resolution=0.1)
    found = br.fit_many("~ age", DATA, rounded.to_frame(), resolution=0.1)
    np.testing.assert_allclose(found.estimate, fit.coefficients().estimate, rtol=1e-6)
