"""Priors, for `fit(priors={...})`. Those on coefficients are in the predictors' own units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from numbers import Real
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from boundreg.arrays import Floats
from boundreg.errors import InputError, one_of
from boundreg.numerics import functions as f
from boundreg.numerics.expression import Expression, total


@dataclass(frozen=True)
class Prior:
    _positive: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            value, positive = getattr(self, field.name), field.name in self._positive
            if field.name == "tau" and isinstance(value, Prior):
                continue
            least = 0 if positive else -math.inf
            if not isinstance(value, Real) or not least < float(value) < math.inf:
                kind = "a positive number" if positive else "a finite number"
                raise InputError(f"{type(self).__name__}'s {field.name} must be {kind}: {value!r}.")
            object.__setattr__(self, field.name, float(value))

    def __str__(self) -> str:
        values = (getattr(self, field.name) for field in fields(self))
        shown = (str(value) if isinstance(value, Prior) else f"{value:g}" for value in values)
        return f"{type(self).__name__}({', '.join(shown)})"

    def log_density(self, x: Expression) -> Expression:
        """Up to a constant."""
        raise NotImplementedError


# The name of a set, one prior for the mean and the dispersion, or a mapping from a component, a
# term or a (component, term) pair.
Priors: TypeAlias = (
    Literal["default", "classic", "hierarchical_t", "vague"]
    | Prior
    | Mapping[Any, Prior | str | Mapping[str, Prior]]
)


@dataclass(frozen=True)
class Normal(Prior):
    """For a coefficient or, by its positive half, a group SD.

    Args:
        mean: In the units of the coefficient.
        sd: Its standard deviation.

    Examples:
        >>> print(br.Normal(0, 2))
        Normal(0, 2)
    """

    mean: float = 0.0
    sd: float = 1.0
    _positive = ("sd",)

    def log_density(self, x: Expression) -> Expression:
        z = (x - self.mean) / self.sd
        return -0.5 * z * z


@dataclass(frozen=True)
class StudentT(Prior):
    """For a coefficient or, by its positive half, a group SD. Its tails are heavy.

    Args:
        df: Degrees of freedom.
        location: In the units of the coefficient.
        scale: Likewise.

    Examples:
        >>> print(br.StudentT(scale=1))
        StudentT(3, 0, 1)
    """

    df: float = 3.0
    location: float = 0.0
    scale: float = 2.5
    _positive = ("df", "scale")

    def log_density(self, x: Expression) -> Expression:
        z = (x - self.location) / (self.scale * math.sqrt(self.df))
        return -0.5 * (self.df + 1) * f.log1p(z * z)


@dataclass(frozen=True)
class Cauchy(Prior):
    """A `StudentT` with one degree of freedom.

    Args:
        location: In the units of the coefficient.
        scale: Likewise.

    Examples:
        >>> print(br.Cauchy())
        Cauchy(0, 2.5)
    """

    location: float = 0.0
    scale: float = 2.5
    _positive = ("scale",)

    def log_density(self, x: Expression) -> Expression:
        return StudentT(1, self.location, self.scale).log_density(x)


@dataclass(frozen=True)
class Laplace(Prior):
    """The double exponential, which shrinks coefficients as the lasso does.

    Args:
        location: In the units of the coefficient.
        scale: The mean distance from it.

    Examples:
        >>> print(br.Laplace(0, 0.5))
        Laplace(0, 0.5)
    """

    location: float = 0.0
    scale: float = 1.0
    _positive = ("scale",)

    def log_density(self, x: Expression) -> Expression:
        return -f.absolute(x - self.location) / self.scale


@dataclass(frozen=True)
class Logistic(Prior):
    """For a coefficient. On a logit, `Logistic(0, 1)` makes the share uniform.

    Args:
        location: In the units of the coefficient.
        scale: Likewise.

    Examples:
        >>> print(br.Logistic(-2))
        Logistic(-2, 1)
    """

    location: float = 0.0
    scale: float = 1.0
    _positive = ("scale",)

    def log_density(self, x: Expression) -> Expression:
        z = (x - self.location) / self.scale
        return f.log_sigmoid(z) - f.softplus(z)


@dataclass(frozen=True)
class InverseGamma(Prior):
    """For a positive quantity: a group SD, or the τ of a `HierarchicalT`.

    Args:
        shape: Larger is tighter.
        scale: The mode is scale / (shape + 1).

    Examples:
        >>> print(br.InverseGamma(3, 2))
        InverseGamma(3, 2)
    """

    shape: float = 2.0
    scale: float = 1.0
    _positive = ("shape", "scale")

    def log_density(self, x: Expression) -> Expression:
        return -(self.shape + 1) * f.log(x) - self.scale / x


@dataclass(frozen=True)
class Beta(Prior):
    """For a share, on its own scale. For the dispersion, the share is ρ = 1 / (1 + φ).

    Args:
        a: The first shape. The mean is a / (a + b).
        b: The second shape.

    Examples:
        >>> print(br.Beta(1, 19))
        Beta(1, 19)
    """

    a: float = 1.0
    b: float = 1.0
    _positive = ("a", "b")


@dataclass(frozen=True)
class Uniform(Prior):
    """For a share, on its own scale. For the dispersion, the share is ρ = 1 / (1 + φ).

    Args:
        lower: 0 or more.
        upper: 1 or less.

    Examples:
        >>> print(br.Uniform(upper=0.5))
        Uniform(0, 0.5)
    """

    lower: float = 0.0
    upper: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.lower < self.upper <= 1:
            raise InputError(f"{self} is for a share, so it needs 0 ≤ lower < upper ≤ 1.")


@dataclass(frozen=True)
class HierarchicalT(Prior):
    """t(0, scale² τ, ν), each coefficient with its own ν ~ Uniform(nu_lower, nu_upper).

    Args:
        tau: A number, or the prior of one τ that the coefficients share.
        nu_lower: The fewest degrees of freedom.
        nu_upper: The most.

    Examples:
        >>> print(br.HierarchicalT(tau=100))
        HierarchicalT(100, 2, 100)
    """

    tau: "float | Prior" = 1000.0
    nu_lower: float = 2.0
    nu_upper: float = 100.0
    _positive = ("tau", "nu_lower", "nu_upper")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu_lower >= self.nu_upper:
            raise InputError(f"{self} needs nu_lower below nu_upper. To fix ν, use StudentT.")
        if isinstance(self.tau, Prior):
            require_for_positive("τ", self.tau)

    def log_density_given(self, x: Expression, log_tau: Expression) -> Expression:
        """With ν integrated out."""
        square = x * x * f.exp(-log_tau)
        terms = [
            log_weight - 0.5 * (nu + 1) * f.log1p(square / nu)
            for nu, log_weight in zip(*_nu_nodes(self.nu_lower, self.nu_upper), strict=True)
        ]
        # The first node has the heaviest tail, so no other term overflows relative to it.
        relative = total(f.exp(term - terms[0]) for term in terms[1:])
        return terms[0] + f.log1p(relative) - 0.5 * log_tau

    def draw_nu(self, x: Floats, tau: Floats | float, rng: np.random.Generator) -> Floats:
        """ν given each value of the coefficient, from a fine table over both."""
        edges = np.geomspace(self.nu_lower, self.nu_upper, 129)
        nu, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        sizes = np.log1p(x * x / tau)
        grid = np.linspace(sizes.min(), sizes.max() + 1e-12, 64)
        log_mass = _log_t_constant(nu) - 0.5 * (nu + 1) * np.log1p(np.expm1(grid)[:, None] / nu)
        mass = np.exp(log_mass - log_mass.max(axis=1, keepdims=True)) * widths
        # Each row's cumulative shares continue from the row before, so one search serves all.
        cumulative = (mass / mass.sum(axis=1, keepdims=True)).cumsum()
        row = np.floor((sizes - grid[0]) / (grid[1] - grid[0]) + rng.random(x.size))
        place = np.minimum(row, grid.size - 1) + rng.random(x.size)
        cell = np.searchsorted(cumulative[:-1], place) % nu.size
        return edges[cell] + widths[cell] * rng.random(x.size)


def _log_t_constant(nu: Floats) -> Floats:
    return np.array([math.lgamma((v + 1) / 2) - math.lgamma(v / 2) for v in nu]) - np.log(nu) / 2


@cache
def _nu_nodes(lower: float, upper: float) -> tuple[list[float], list[float]]:
    """Gauss-Legendre in log ν, with four nodes for each factor of e."""
    span = math.log(upper / lower)
    nodes, weights = np.polynomial.legendre.leggauss(min(max(4, math.ceil(4 * span)), 64))
    nu = lower * np.exp(span * (nodes + 1) / 2)
    return nu.tolist(), (np.log(weights * nu) + _log_t_constant(nu)).tolist()


def require_for_positive(what: str, prior: Prior) -> Prior:
    if isinstance(prior, Beta | Uniform | HierarchicalT):
        raise InputError(
            f"{prior} cannot be the prior of {what}. Use InverseGamma, or the positive half of "
            "Normal, StudentT, Cauchy or Laplace."
        )
    return prior


def to_record(prior: Prior) -> dict[str, Any]:
    """A prior as plain values, for a saved model."""
    values = {field.name: getattr(prior, field.name) for field in fields(prior)}
    nested = {name: to_record(v) for name, v in values.items() if isinstance(v, Prior)}
    return {"prior": type(prior).__name__, **values, **nested}


def from_record(record: dict[str, Any]) -> Prior:
    kinds = {kind.__name__: kind for kind in Prior.__subclasses__()}
    values = {k: from_record(v) if isinstance(v, dict) else v for k, v in record.items()}
    return kinds[one_of("prior", values.pop("prior"), kinds)](**values)
