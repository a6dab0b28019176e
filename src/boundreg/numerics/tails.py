"""The beta-binomial's tail sums, by the ratio of neighbouring probabilities."""

from boundreg.arrays import Floats
from boundreg.numerics.compile import kernel


@kernel
def relative_lower_tail(count: Floats, trials: Floats, a: Floats, b: Floats, out: Floats) -> None:
    """P(Y < count) / P(Y = count), for shapes a and b."""
    for i in range(out.size):
        k, term, tail = count[i], 1.0, 0.0
        # With a < 1 the probabilities rise again near zero, so small terms do not end the sum.
        while k > 0 and (a[i] < 1 or term > 1e-17 * tail):
            term *= k * (trials[i] - k + b[i]) / ((trials[i] - k + 1) * (k - 1 + a[i]))
            tail += term
            k -= 1
        out[i] = tail
