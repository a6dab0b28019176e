"""Every family as a distribution, in the manner of SciPy's frozen ones.

`br.distributions.beta(mean=0.3, phi=20).cdf(0.4)`, or `br.distributions.get("beta")(...)`.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundreg.arrays import Flags, Floats
from boundreg.errors import InputError, one_of, whole_number
from boundreg.families import FAMILIES, Family
from boundreg.families.quantiles import Mixture
from boundreg.families.supports.counts import MOST_TRIALS
from boundreg.numerics.evaluate import evaluate, evaluate_one
from boundreg.numerics.expression import Expression

# Stands for an infinite linear predictor, since ∞ × 0 and ∞ − ∞ are undefined.
_INFINITE = 1e200

Seed = int | np.random.Generator | None


class FrozenDistribution:
    """A family at given parameters, which broadcast. Get one from `br.distributions.<family>`.

    Continuous responses are on the unit interval. For counts everything is in counts.
    """

    def __init__(self, family: Family, /, **parameters: ArrayLike) -> None:
        self.family, self._distribution = family.name, family.distribution()
        self.source, self._support = family, family.support
        self.parameters = _checked(family, parameters)
        self._inputs = _linear_predictors(family, self.parameters)
        self.shape = _broadcast(self.parameters)
        weights = evaluate([part.log_weight for part in self._distribution.parts], self._inputs)
        if np.isnan(weights).any():
            raise InputError(f"{self!r} is undefined. Cutpoints must be in increasing order.")

    def __repr__(self) -> str:
        shown = (f"{name}={np.array2string(v, threshold=6)}" for name, v in self.parameters.items())
        return f"{self.family}({', '.join(shown)})"

    def logpdf(self, y: ArrayLike) -> Floats:
        """The log density or, for a count or a bound that has mass, the log probability.

        Args:
            y: Responses, which broadcast with the parameters.

        Returns:
            A value for each; −∞ outside the support.

        Examples:
            >>> print(br.distributions.beta(mean=0.5, phi=4).logpdf(0.5).round(3))
            0.405
        """
        y = self._argument("y", y)
        possible = self._support.contains(
            self._inputs | {"response": y}, [*self._distribution.masses]
        )
        harmless = np.where(possible, y, self._support.placeholders["response"])
        found = evaluate_one(
            self._distribution.log_density(), self._inputs | {"response": harmless}
        )
        found = np.where(possible & (found > -_INFINITE / 1e10), found, -np.inf)
        return np.where(np.isnan(y), np.nan, found)[()]

    def pdf(self, y: ArrayLike) -> Floats:
        """The density or, for a count or a bound that has mass, the probability.

        Args:
            y: Responses, which broadcast with the parameters.

        Returns:
            A value for each.

        Examples:
            >>> print(br.distributions.beta(mean=0.5, phi=4).pdf(0.5).round(3))
            1.5
        """
        return np.exp(self.logpdf(y))

    logpmf, pmf = logpdf, pdf

    def cdf(self, y: ArrayLike) -> Floats:
        """The distribution function.

        Args:
            y: Responses, which broadcast with the parameters.

        Returns:
            P(Y ≤ y).

        Examples:
            >>> print(br.distributions.beta(mean=0.5, phi=4).cdf(0.2).round(3))
            0.104
        """
        y, top = self._argument("y", y), self._support.top(self._inputs)
        found = self._distribution.cdf(np.clip(np.nan_to_num(y), -1, top), self._inputs)
        return np.where(np.isnan(y), np.nan, np.where(y >= top, 1, found))[()]

    def sf(self, y: ArrayLike) -> Floats:
        """The survival function, as 1 − cdf.

        Args:
            y: Responses, which broadcast with the parameters.

        Returns:
            P(Y > y).

        Examples:
            >>> print(br.distributions.beta(mean=0.5, phi=4).sf(0.2).round(3))
            0.896
        """
        return 1 - self.cdf(y)

    def ppf(self, q: ArrayLike) -> Floats:
        """Quantiles.

        Args:
            q: Levels, which broadcast with the parameters.

        Returns:
            The least value whose CDF reaches each; NaN unless it is from 0 to 1.

        Examples:
            >>> print(br.distributions.beta(mean=0.5, phi=4).ppf(0.104).round(3))
            0.2
        """
        q = self._argument("q", q)
        found = np.select([q == 0, q == 1], [0, self._support.top(self._inputs)], np.nan)
        if (inside := (q > 0) & (q < 1)).any():
            inputs = {n: np.broadcast_to(v, q.shape)[inside] for n, v in self._inputs.items()}
            cases = {name: values[:, None] for name, values in inputs.items()}
            found[inside] = Mixture(self._distribution, cases, np.ones(1)).quantile(q[inside])
        return found[()]

    def rvs(
        self, size: ArrayLike | None = None, seed: Seed = None, *, random_state: Seed = None
    ) -> np.ndarray:
        """Random draws.

        Args:
            size: Their shape. By default, the parameters'.
            seed, random_state: Either one: a number, or a NumPy generator.

        Returns:
            Whole numbers for counts, and otherwise shares.

        Examples:
            >>> br.distributions.beta(mean=0.5, phi=4).rvs(3, seed=1).shape
            (3,)
        """
        lengths = self.shape if size is None else np.atleast_1d(size).tolist()
        shape = tuple(whole_number("size", length, 0) for length in lengths)
        if _broadcast(self.parameters | {"size": np.broadcast_to(0.0, shape)}) != shape:
            raise InputError(f"size={size!r} is too small for parameters of shape {self.shape}.")
        seed = random_state if seed is None else seed
        if not isinstance(seed, np.random.Generator | None):
            seed = whole_number("seed", seed, 0)
        inputs = self._inputs | {"size": np.broadcast_to(0.0, shape or (1,))}
        drawn = self._distribution.draw(np.random.default_rng(seed), inputs).reshape(shape)
        return drawn.astype(self._support.dtype)[()]

    def mean(self) -> Floats:
        """The mean, with outliers and boundary masses.

        Returns:
            E[Y].

        Examples:
            >>> print(br.distributions.binomial(mean=0.5, trials=10).mean())
            5.0
        """
        return self._moment(self._distribution.mean, 1)

    def var(self) -> Floats:
        """The variance, with outliers and boundary masses.

        Returns:
            Var[Y].

        Examples:
            >>> print(br.distributions.beta(mean=0.5, phi=4).var().round(3))
            0.05
        """
        return self._moment(self._distribution.variance, 2)

    def std(self) -> Floats:
        """The standard deviation.

        Returns:
            The root of `var`.

        Examples:
            >>> print(br.distributions.beta(mean=0.5, phi=4).std().round(3))
            0.224
        """
        return np.sqrt(self.var())

    def _moment(self, of_share: Expression, power: int) -> Floats:
        trials = self._inputs.get("trials", np.ones(()))
        share = evaluate_one(of_share, self._inputs | {"trials": np.maximum(trials, 1)})
        return (share * trials**power)[()]

    def _argument(self, name: str, value: ArrayLike) -> Floats:
        values = _numbers(name, value)
        return np.broadcast_to(values, _broadcast(self.parameters | {name: values}))


def names() -> list[str]:
    """The families that are distributions of a single response.

    Returns:
        Their names.

    Examples:
        >>> br.distributions.names()[:2]
        ['beta', 'robust_beta']
    """
    return list(FAMILIES)


def parameter_names(family: str | Family) -> list[str]:
    """A family's parameters. `rho`, which is 1 / (1 + phi), may stand for `phi`.

    Args:
        family: Its name, or one from `define_family`.

    Returns:
        The keywords that its distributions take.

    Examples:
        >>> br.distributions.parameter_names("beta_binomial")
        ['mean', 'phi', 'trials']
    """
    found = _found(family)
    own = ["phi" if c.kind == "precision" else c.name for c in found.components]
    return [*own, *found.support.inputs]


def get(family: str | Family) -> Callable[..., FrozenDistribution]:
    """The function that makes a family's distributions.

    Args:
        family: Its name, or one from `define_family`.

    Returns:
        A function of the parameters, by keyword.

    Examples:
        >>> print(br.distributions.get("beta")(mean=0.3, phi=20).cdf(0.4).round(3))
        0.837
    """
    found = _found(family)
    signature = f"{found.name}({', '.join(f'{name}=' for name in parameter_names(found))})"

    def make(*unnamed: Any, **parameters: ArrayLike) -> FrozenDistribution:
        if unnamed:
            raise InputError(f"Give the parameters by name: {signature}.")
        return FrozenDistribution(found, **parameters)

    make.__name__, make.__doc__ = found.name, f"{signature}: see `FrozenDistribution`."
    return make


def __getattr__(name: str) -> Callable[..., FrozenDistribution]:
    if name not in FAMILIES:
        raise AttributeError(f"No family is named {name!r}. Choose from: {', '.join(FAMILIES)}.")
    return get(name)


def __dir__() -> list[str]:
    return ["FrozenDistribution", "get", "names", "parameter_names", *FAMILIES]


def _found(family: str | Family) -> Family:
    return family if isinstance(family, Family) else FAMILIES[one_of("family", family, FAMILIES)]


def _numbers(name: str, value: Any) -> Floats:
    try:
        return np.array(value, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number or an array of them: {value!r:.60}.") from None


def _broadcast(arrays: Mapping[str, Floats]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise InputError(f"These shapes do not broadcast together: {shapes}.") from None


def _require(name: str, values: Floats, valid: Flags, rule: str) -> None:
    if not valid.all():
        raise InputError(f"{name} must be {rule}, not {values[~valid].flat[0]:g}.")


def _checked(family: Family, given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    wanted = parameter_names(family)
    if "rho" in given and "phi" not in given:
        wanted = ["rho" if name == "phi" else name for name in wanted]
    for name in given:
        one_of(f"parameter of {family.name!r}", name, wanted)
    if missing := [name for name in wanted if name not in given]:
        raise InputError(f"{family.name} also needs {', '.join(missing)}.")
    found = {name: _numbers(name, given[name]) for name in wanted}
    _broadcast(found)
    kinds = {c.name: c.kind for c in family.components}
    for name, x in found.items():
        require = partial(_require, name, x)
        if name == "trials":
            require((x >= 0) & (x <= MOST_TRIALS) & (x == np.floor(x)), "a whole number, 0 or more")
        elif name == "phi" or kinds.get(name) == "positive":
            require(x > 0, "above 0")
        elif kinds.get(name) in ("cutpoint", "real"):
            require(~np.isnan(x), "a number")
        elif name == "mean":
            require(*family.support.valid_means(x))
        else:
            require((x >= 0) & (x <= 1), "from 0 to 1")
    return found


def _linear_predictors(family: Family, given: dict[str, Floats]) -> dict[str, Floats]:
    # The predictor of a boundary mass is its log odds against the interior.
    masses = [c.name for c in family.components if c.kind == "share" and c.bound is not None]
    on_bounds = np.asarray(sum(given[name] for name in masses))
    _require(" + ".join(masses), on_bounds, on_bounds <= 1 + 1e-12, "1 or less")
    found, links = {}, family.links()
    with np.errstate(divide="ignore"):
        for component in family.components:
            name = component.name
            if name in masses:
                eta = np.log(given[name]) - np.log(np.maximum(1 - on_bounds, 1e-300))
            elif component.kind == "precision":
                eta = links[name].forward(given["phi"] if "phi" in given else 1 / given["rho"] - 1)
            else:
                eta = links[name].forward(given[name])
            found[name] = np.asarray(np.clip(eta, -_INFINITE, _INFINITE))
    return found | {name: given[name] for name in family.support.inputs}
