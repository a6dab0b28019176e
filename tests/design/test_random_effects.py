import numpy as np
import pytest

from boundreg import InputError


@pytest.mark.parametrize(
    ("terms", "blocks"),
    [
        ("(1 | g)", [("g", "independent", ("Intercept",))]),
        ("(x | g)", [("g", "correlated", ("Intercept", "x"))]),
        ("(1 + x || g)", [("g", "independent", ("Intercept", "x"))]),
        ("(0 + b | g)", [("g", "correlated", ("b[u]", "b[v]"))]),
        (
            "(1 | g) + (0 + x | g)",
            [("g", "independent", ("Intercept",)), ("g", "independent", ("x",))],
        ),
        (
            "(1 | a/b/g)",
            [(label, "independent", ("Intercept",)) for label in ("a", "a:b", "a:b:g")],
        ),
    ],
)
def test_structure(terms, blocks, mean):
    predictor = mean(terms)
    assert predictor.names == ("Intercept",)
    assert [(b.label, b.structure.name, b.columns) for b in predictor.blocks] == blocks


def test_codes_and_values(table, mean):
    by_number, by_pair = mean("(1 + z | g) + (1 | a:b)").blocks
    assert by_number.levels == ("9", "10", "11", "12")
    np.testing.assert_array_equal(by_number.codes, table.g - 9)
    np.testing.assert_array_equal(by_number.values, [np.ones(60), table.z])
    assert [by_pair.levels[code] for code in by_pair.codes] == (table.a + ":" + table.b).tolist()


def test_new_groups(design):
    def codes(terms, data):
        blocks = design(terms).encode(data)["mean"].blocks
        return [None if block.codes is None else block.codes.tolist() for block in blocks]

    assert codes("(1 | g)", {"g": [10.0, 77, None, 77, 9, None]}) == [[1, 4, 5, 4, 0, 6]]
    assert codes("(1 | g)", {"g": ["new", 12, "10"]}) == [[4, 3, 1]]
    assert codes("(1 | flag)", {"flag": [True, None, False]}) == [[1, 2, 0]]
    assert codes("(1 | a/b)", {"a": ["top"]}) == [[2], None]
    nested = {"a": ["top", "top", "new", "new"], "b": ["v", "w", "v", "v"]}
    assert codes("(1 | a/b)", nested) == [[2, 2, 3, 3], [5, 6, 7, 7]]


def test_long_identifiers_stay_distinct(table, design):
    data = table.assign(g=table.g + 2**60)
    built = design("(1 | g)", data)
    for predictors in (built.predictors, built.encode(data)):
        np.testing.assert_array_equal(predictors["mean"].blocks[0].codes, table.g - 9)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("(1 | g) + (1 | g)", "2 times"),
        ("(1 | g) + (x | g)", "2 times"),
        ("(1 | a:b) + (1 | b:a)", "2 times"),
        ("(1 | same)", "only one level"),
        ("(0 | g)", "needs 1"),
        ("(1 | log(z))", "named by columns"),
        ("x * (1 | g)", "only be added"),
    ],
)
def test_refusals(terms, message, table, design):
    with pytest.raises(InputError, match=message):
        design(terms, table.assign(same=1))
