"""Every family, by name. A new one needs its own file and an entry here."""

from boundreg.errors import one_of
from boundreg.families.base import Family
from boundreg.families.beta import BETA
from boundreg.families.beta_binomial import BETA_BINOMIAL
from boundreg.families.beta_rectangular import BETA_RECTANGULAR
from boundreg.families.beta_uniform import BETA_UNIFORM
from boundreg.families.binomial import BINOMIAL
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
_FITTED = FAMILIES | {FRACTIONAL.name: FRACTIONAL}


def find_family(name: str | None, *, counts: bool = False, plain: bool = False) -> Family:
    """The named family or, without a name, the default: a robust one, unless `plain`."""
    if name is not None:
        return _FITTED[one_of("family", name, _FITTED)]
    if counts:
        return BETA_BINOMIAL if plain else FLEXIBLE_BETA_BINOMIAL
    return BETA if plain else ROBUST_BETA
