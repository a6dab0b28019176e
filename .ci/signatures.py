"""For mypy alone: the public names have their own types, and are not `Any`."""

from typing import assert_type

import boundreg as br
from boundreg.distributions import FrozenDistribution

fit = assert_type(br.fit("y ~ x", {"y": [0.5], "x": [1.0]}, priors=br.Normal()), br.Fit)
assert_type(br.load("fit.brg"), br.Fit)
assert_type(fit.aic, float)
assert_type(fit.loo().value, float)
assert_type(br.distributions.beta(mean=0.5, phi=2), FrozenDistribution)
br.fit("y ~ x", {}, methd="ml")  # type: ignore[call-arg]
br.fit("y ~ x", {}, method="mle")  # type: ignore[arg-type]
fit.predict(levle=0.9)  # type: ignore[call-arg]
br.fitt  # type: ignore[attr-defined]  # noqa: B018
