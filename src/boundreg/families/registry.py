"""Every family, by name. A new one needs its own file and an entry here."""

import copyreg

from boundreg.errors import one_of
from boundreg.families.base import Family
from boundreg.families.beta import BETA
from boundreg.families.beta_binomial import BETA_BINOMIAL
from boundreg.families.beta_rectangular import BETA_RECTANGULAR
from boundreg.families.beta_uniform import BETA_UNIFORM
from boundreg.families.binomial import BINOMIAL
from boundreg.families.compositions.dirichlet import DIRICHLET, DIRICHLET_MULTINOMIAL
from boundreg.families.compositions.flexible import FLEXIBLE_COMPOSITIONS
from boundreg.families.compositions.multinomial import FRACTIONAL_MULTINOMIAL, MULTINOMIAL
from boundreg.families.flexible import FLEXIBLE_BETA, FLEXIBLE_BETA_BINOMIAL
from boundreg.families.fractional import FRACTIONAL
from boundreg.families.inflation import inflated
from boundreg.families.ordered_beta import ORDERED_BETA
from boundreg.families.robust_beta import ROBUST_BETA
from boundreg.families.variance_inflated_beta import VARIANCE_INFLATED_BETA

_CONTINUOUS = (
    *(BETA, ROBUST_BETA, BETA_UNIFORM),
    *(FLEXIBLE_BETA, VARIANCE_INFLATED_BETA, BETA_RECTANGULAR),
)
_COUNTS = (BINOMIAL, BETA_BINOMIAL, FLEXIBLE_BETA_BINOMIAL)

# Those that are distributions.
FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        *_CONTINUOUS,
        *_COUNTS,
        inflated(BINOMIAL, "zero"),
        inflated(BETA_BINOMIAL, "zero"),
        ORDERED_BETA,
        *(
            inflated(inner, *bounds)
            for inner in _CONTINUOUS
            for bounds in (("zero",), ("one",), ("zero", "one"))
        ),
    )
}
COMPOSITIONS: dict[str, Family] = {
    family.name: family
    for family in (
        *(MULTINOMIAL, DIRICHLET, DIRICHLET_MULTINOMIAL),
        *FLEXIBLE_COMPOSITIONS,
        FRACTIONAL_MULTINOMIAL,
    )
}
_FITTED = FAMILIES | {FRACTIONAL.name: FRACTIONAL} | COMPOSITIONS
NAMES = tuple(_FITTED)


def find_family(
    family: str | Family | None, *, has_trials: bool = False, plain: bool = False
) -> Family:
    """By its name or, without one, the default: a robust one, unless `plain`."""
    if isinstance(family, Family):
        return family
    if family is not None:
        return _FITTED[one_of("family", family, _FITTED)]
    robust = FLEXIBLE_BETA_BINOMIAL if has_trials else ROBUST_BETA
    return robust.plain if plain and robust.plain else robust


# A family holds functions, so it is pickled by its name.
copyreg.pickle(Family, lambda family: (find_family, (family.name,)))
