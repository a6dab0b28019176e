"""The sizes past which input is refused, before memory is allocated for it."""

from boundreg.errors import InputError

FORMULA_CHARACTERS = 20_000
FORMULA_NESTING = 20
EXPRESSION_DEPTH = 100
INTERACTION_ORDER = 20
TERM_PRODUCTS = 100_000
SPLINE_COLUMNS = 200
DESIGN_COLUMNS = 2_000
DESIGN_CELLS = 1_000_000_000
FACTOR_LEVELS = 1_000
GROUP_LEVELS = 1_000_000
# Of a known covariance: the levels that are fitted, and the rows of its matrix.
RELATED_LEVELS, RELATED_ROWS = 3_000, 10_000
CATEGORIES = 200
CHAINS = 64
DRAWS_TIMES_PARAMETERS = 250_000_000
# Under maximum likelihood: the entries of the sparse factor, which crossed groupings fill in.
CROSSED_FACTOR_ENTRIES = 50_000_000
SAVED_MODEL_BYTES = 4_000_000_000


def enforce(what: str, size: int, limit: int, remedy: str) -> None:
    """Refuse a `size` above its `limit`."""
    if size > limit:
        raise InputError(f"Too many {what}: {size:,}, and the limit is {limit:,}. {remedy}")
