"""The bias and degrees of freedom of a sandwich, after Bell and McCaffrey (2002).

Where the information is the identity and cluster c holds the share H_c of it, the clusters' scores
along a contrast g have the covariance Ω, with Ω_cd = δ_cd gᵀ H_c g − gᵀ H_c H_d g. The sandwich is
their sum of squares: it has the mean tr Ω, and (tr Ω)² / tr Ω² degrees of freedom.
"""

from dataclasses import dataclass, replace

import numpy as np

from boundreg.arrays import Floats, Ints
from boundreg.fitting.small_sample.variances import cross_products
from boundreg.numerics.threads import slices
from boundreg.records import saved_as

_ELEMENTS_AT_ONCE = 500_000


@saved_as("clusters")
@dataclass(frozen=True)
class Clusters:
    # To the coefficients, from coordinates in which the information is the identity.
    whitening: Floats
    # The sum of H − H² over the clusters.
    residual: Floats
    # Each cluster's H and H − 2 H², times the root of how many clusters it stands for.
    shares: Floats
    partners: Floats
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

    def pooled(self) -> "Clusters":
        """The same moments from mixtures of the clusters, of which none shows a cluster's rows.

        The moments are sums over clusters of products of two entries, which no rotation changes.
        """
        both = np.stack([self.shares, self.partners], axis=1)
        _, lengths, axes = np.linalg.svd(both.reshape(len(both), -1), full_matrices=False)
        mixed = (lengths[:, None] * axes)[lengths > 1e-14 * lengths[0]].reshape(-1, *both.shape[1:])
        return replace(self, shares=mixed[:, 0], partners=mixed[:, 1])

    def _moments(self, directions: Floats) -> Floats:
        """tr Ω and tr Ω²."""
        pulled = np.tensordot(directions, self.shares, (1, 1))
        partners = np.tensordot(directions, self.partners, (1, 1))
        within = (pulled @ directions[:, :, None]) * (partners @ directions[:, :, None])
        square = within.sum(axis=(1, 2)) + np.square(pulled.mT @ pulled).sum(axis=(1, 2))
        return np.array([((directions @ self.residual) * directions).sum(axis=1), square])


def clusters_of(design: Floats, weights: Floats, repeats: Floats, codes: Ints | None) -> Clusters:
    """`weights` count every copy of a row. Without `codes`, each copy is a cluster."""
    values, axes = np.linalg.eigh(cross_products(design, weights))
    whitening = axes / np.sqrt(np.maximum(values, 1e-12))
    white = whitening.T @ design
    if codes is None:
        shares = np.einsum("ir,jr,r->rij", white, white, weights / np.maximum(repeats, 1))
        return _clusters(whitening, shares, repeats, 1.0)
    order = np.argsort(codes, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    shares = np.array(
        [cross_products(white[:, m], weights[m]) for m in members if weights[m].any()]
    )
    return _clusters(whitening, shares, np.ones(len(shares)), len(shares) / max(len(shares) - 1, 1))


def _clusters(whitening: Floats, shares: Floats, repeats: Floats, inflation: float) -> Clusters:
    squares, roots = shares @ shares, np.sqrt(repeats)[:, None, None]
    residual = np.tensordot(repeats, shares - squares, 1)
    return Clusters(whitening, residual, roots * shares, roots * (shares - 2 * squares), inflation)
