"""The ways of estimating a model, and what each admits. `fitting/methods.py` runs them."""

from enum import StrEnum


class Method(StrEnum):
    BAYES = "bayes"
    ML = "ml"
    MDPDE = "mdpde"
    LMDPDE = "lmdpde"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def is_divergence(self) -> bool:
        return self in (Method.MDPDE, Method.LMDPDE)

    @property
    def on_logit_scale(self) -> bool:
        """Whether a divergence compares densities of the response's logit."""
        return self is Method.LMDPDE

    @property
    def arguments(self) -> frozenset[str]:
        """Those arguments of `fit` that it takes, and some other method does not."""
        if self is Method.BAYES:
            return frozenset({"priors", "sampler", "chains", "draws"})
        own = "tuning" if self.is_divergence else "integration"
        return frozenset({"sampling_weights", "covariance", "cluster", "p_values", own})
