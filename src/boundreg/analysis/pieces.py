"""Works through rows × points in pieces, so that the whole array is never held."""

from collections.abc import Callable
from typing import TypeVar

from boundreg.errors import InputError
from boundreg.estimates import PointEstimate, Posterior
from boundreg.numerics.threads import in_parallel, slices
from boundreg.progress import counting

Result = TypeVar("Result")
Estimate = Posterior | PointEstimate

# Elements in a piece: few enough to stay in cache, and enough to dwarf Python's overhead.
PIECE = 250_000


class NotApplicable(InputError, AttributeError):
    """The fit's method has no such thing. As an AttributeError it leaves `hasattr` working."""


def over_rows(rows: int, points: int, work: Callable[[slice], Result]) -> list[Result]:
    """`work` on consecutive slices of the rows, on threads. The slices depend on sizes alone."""
    return over_pieces(work, slices(rows, PIECE // points))


def over_pieces(work: Callable[[slice], Result], pieces: list[slice]) -> list[Result]:
    """On threads, with any progress bar following."""
    with counting(work, len(pieces)) as counted:
        return in_parallel(counted, pieces)


def require_posterior(estimate: Estimate, what: str, instead: str) -> Posterior:
    if not isinstance(estimate, Posterior):
        raise NotApplicable(f"{what} needs posterior draws: fit with method='bayes'. {instead}")
    return estimate
