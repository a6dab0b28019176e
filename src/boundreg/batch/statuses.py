"""What the `status` column says. The texts name no feature, so that millions can share them."""

OK = "ok"

# Of a whole feature, which then has one row.
NOT_NUMBERS = "not fitted: holds text or an infinite value"
NO_DATA = "not fitted: every cell is missing or has 0 trials"
TOO_FEW_ROWS = "not fitted: fewer usable rows than parameters"
NOT_COUNTS = "not fitted: counts and trials must be whole numbers from 0 to 1,000,000,000"
ABOVE_TRIALS = "not fitted: a count is above its trials"
SINGLE_TRIALS = "not fitted: every row has one trial, so only family='binomial' is identified"
OUTSIDE_BOUNDS = "not fitted: a value is outside the bounds; declare bounds=, or trials= for counts"
ALL_ZERO = "not fitted: all zero (every response is at the lower bound)"
ALL_FULL = "not fitted: every response is at the upper bound"
ON_A_BOUND = (
    "not fitted: a value is exactly at a bound, which this family cannot produce; use an inflated "
    "family, 'ordered_beta' or, if the values are rounded, resolution="
)
NO_SPREAD = "not fitted: fewer than two distinct values between the bounds"
# By the kinds of a support's faults.
OF_FAULTS = {
    "not counts": NOT_COUNTS,
    "above trials": ABOVE_TRIALS,
    "single trials": SINGLE_TRIALS,
    "outside bounds": OUTSIDE_BOUNDS,
    "on a bound": ON_A_BOUND,
    "no spread": NO_SPREAD,
}

# Of one row.
SEPARATION = "separation: the estimate runs off to infinity and has no standard error"
AT_BOUNDARY = "at its boundary, or not identified: no standard error"
NO_DISPERSION = "at its boundary: rho is 0, so it has no standard error"
NOT_ESTIMABLE = "not estimable from the rows that this feature has"
NOT_TESTED = "no p-value: too few rows, or no optimum without this term"
UNCONVERGED = "sampling has not converged: do not report these numbers"
SUBGROUP = "subgroup: so many rows are set aside as outliers that they may be real; see br.fit"
