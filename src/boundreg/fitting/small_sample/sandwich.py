"""The bias and degrees of freedom of a sandwich, after Bell and McCaffrey (2002).

Where the information is the identity and cluster c holds the share H_c of it, the clusters' scores
along a contrast g have the covariance Ω, with Ω_cd = δ_cd gᵀ H_c g − gᵀ H_c H_d g. The sandwich is
their sum of squares: it has the mean tr Ω, and (tr Ω)² / tr Ω² degrees of freedom.
"""

from dataclasses import dataclass

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.fitting.small_sample.variances import cross_products
from boundreg.numerics.threads import slices

_ELEMENTS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Clusters:
    # To the coefficients, from coordinates in which the information is the identity.
    whitening: Floats
    # Each cluster's H, and how many clusters it stands for.
    shares: Floats
    repeats: Floats
    # What the fit has already multiplied its sandwich by.
    inflation: float

    def scale_and_doubt(self, directions: Floats) -> Floats:
        """For each direction, its scale and one over its degrees of freedom."""
        directions = directions / np.maximum(np.linalg.norm(directions, axis=1), 1e-300)[:, None]
        at_once = _ELEMENTS_AT_ONCE // self.shares[..., 0].size
        pieces = [self._moments(directions[part]) for part in slices(len(directions), at_once)]
        # A contrast that rests on a single cluster has no residual to judge it by, and no freedom.
        mean, square = np.maximum(np.hstack([np.empty((2, 0)), *pieces]), [[1e-6], [1e-9]])
        return np.array([1 / (mean * self.inflation), square / mean**2])

    def _moments(self, directions: Floats) -> Floats:
        """tr Ω and tr Ω²."""
        pulled = np.tensordot(directions, self.shares, (1, 1))
        own, lost = (pulled @ directions[:, :, None])[..., 0], np.square(pulled).sum(axis=2)
        between = np.square((pulled.mT * self.repeats) @ pulled).sum(axis=(1, 2))
        return np.array(
            [(own - lost) @ self.repeats, own * (own - 2 * lost) @ self.repeats + between]
        )


def clusters_of(design: Floats, weights: Floats, repeats: Floats, codes: Ints | None) -> Clusters:
    """`weights` count every copy of a row. Without `codes`, each copy is a cluster."""
    values, axes = np.linalg.eigh(cross_products(design, weights))
    whitening = axes / np.sqrt(np.maximum(values, 1e-12))
    white = whitening.T @ design
    if codes is None:
        shares = np.einsum("ir,jr,r->rij", white, white, weights / np.maximum(repeats, 1))
        return Clusters(whitening, shares, repeats, 1.0)
    order = np.argsort(codes, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    shares = np.array(
        [cross_products(white[:, m], weights[m]) for m in members if weights[m].any()]
    )
    return Clusters(whitening, shares, np.ones(len(shares)), len(shares) / max(len(shares) - 1, 1))
