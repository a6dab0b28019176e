"""(1 − ε) Beta(μ, φ) + ε Uniform(0, 1): the uniform part takes the outliers."""

from boundreg.families.contamination import contaminated_beta
from boundreg.families.elementary import UniformDistribution

# A looser prior costs half the efficiency on clean, widely spread data; a tighter one lets
# outliers back in at small sample sizes.
BETA_UNIFORM = contaminated_beta("beta_uniform", lambda _: UniformDistribution(), prior=(1, 49))
