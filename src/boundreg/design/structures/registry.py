"""The covariance structures, and how a formula or an argument asks for each."""

from collections.abc import Mapping

from boundreg.arrays import Ints
from boundreg.design.relationships import Relationships
from boundreg.design.rows import Rows
from boundreg.design.structures.autoregressive import Autoregressive
from boundreg.design.structures.base import Structure
from boundreg.design.structures.related import Related

# Those written as name(columns | group). Plain brackets give `Structure`, and s() `Penalised`.
CALLS: dict[str, type[Structure]] = {"ar1": Autoregressive}


def learn_structure(
    call: str | None,
    names: tuple[str, ...],
    rows: Rows,
    related: Mapping[str, Relationships],
    *,
    correlated: bool,
) -> tuple[Structure, Ints]:
    """The structure of a term whose levels these columns make, and each row's level."""
    if call is not None:
        return CALLS[call].learn(names, rows, correlated=correlated)
    groups, codes = Structure.learn(names, rows, correlated=correlated)
    known = related.get(names[0]) if len(names) == 1 else None
    return (groups if known is None else Related.among(groups, known)), codes
