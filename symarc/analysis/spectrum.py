"""Enclosures of the eigenvalues of a matrix of balls, repeated and defective ones included."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import flint
import numpy as np
from flint import acb, acb_mat, arb, arb_mat
lazy from scipy.sparse import csgraph

from symarc.numeric.arithmetics.protocol import Array

type Stability = Literal[
    "centre", "saddle", "saddle-centre", "sink", "source", "unstable", "undecided"
]

_MAX_REFINEMENTS = 12
_CLUSTER_GAP = 2.0**-30  # relative to the largest eigenvalue
_FLOAT_PERTURBATION = 1e-14
_MAX_CONDITION_NUMBER = 1e7


class Cluster(NamedTuple):
    """A rectangle that holds `multiplicity` eigenvalues, which no other cluster counts."""

    enclosure: acb
    multiplicity: int


def enclose_eigenvalues(matrix: arb_mat, bits: int) -> list[Cluster] | None:
    """Return enclosures whose radii are under 2^-bits of the largest eigenvalue, or None.

    Gershgorin's theorem applies to V⁻¹·matrix·V for any V, so only its tightness depends on V.
    """
    if not matrix.nrows():
        return []
    for similar in _iterate_diagonalisations(acb_mat(matrix), bits):
        clusters = _find_clusters(similar)
        size = max(cluster.enclosure.abs_lower() for cluster in clusters)
        if all(cluster.enclosure.rad() <= size / 2**bits for cluster in clusters):
            return clusters
    return None


def _iterate_diagonalisations(matrix: acb_mat, bits: int) -> Iterator[Array]:
    """Yield the entries of matrices that are similar to `matrix`, and ever nearer to diagonal."""

    def transform(vectors: acb_mat) -> Array | None:
        similar = vectors.solve(matrix * vectors, nonstop=True)
        return np.array(similar.tolist()) if all(x.is_finite() for x in similar.entries()) else None

    floats = np.array(matrix.real.tolist(), float)
    # A perturbation splits repeated eigenvalues, so that their eigenvectors are independent.
    noise = np.random.default_rng(0).normal(size=floats.shape)
    floats += _FLOAT_PERTURBATION * abs(floats).max() * noise
    vectors = np.linalg.eig(floats).eigenvectors if np.isfinite(floats).all() else None
    if vectors is not None and np.linalg.cond(vectors) < _MAX_CONDITION_NUMBER:
        basis, previous_error = acb_mat(vectors.tolist()), arb("inf")
        for _ in range(_MAX_REFINEMENTS):
            if (similar := transform(basis)) is None:
                break
            error = max(x.abs_upper() for x in similar[~np.eye(len(similar), dtype=bool)])
            if error * 2**bits <= max(x.abs_upper() for x in similar.diagonal()):
                yield similar
            if not error < previous_error / 2**8:
                break
            basis, previous_error = (basis * _compute_correction(similar)).mid(), error
    # Defective or very close eigenvalues need the eigenvectors at the working precision.
    size = max(x.abs_upper() for x in matrix.entries())
    perturbed = matrix + acb_mat(noise.tolist()) * (size * arb(2) ** (-flint.ctx.prec // 2))
    _, basis = perturbed.mid().eig(right=True, algorithm="approx")
    columns = np.array(basis.tolist())
    norms = [max(x.abs_upper() for x in column) for column in columns.T]
    if (similar := transform(acb_mat((columns / norms).tolist()).mid())) is not None:
        yield similar


def _compute_correction(similar: Array) -> acb_mat:
    """Return Newton's correction of the eigenvectors, but for those within one cluster."""
    diagonal = similar.diagonal()
    values = diagonal.astype(complex)
    rows, columns = np.nonzero(abs(values - values[:, None]) > _CLUSTER_GAP * abs(values).max())
    correction = np.eye(len(values), dtype=int).astype(object)
    correction[rows, columns] = similar[rows, columns] / (diagonal[columns] - diagonal[rows])
    return acb_mat(correction.tolist())


def _find_clusters(similar: Array) -> list[Cluster]:
    discs = []
    for i, row in enumerate(similar):
        radius = arb(0, sum((x.abs_upper() for x in np.delete(row, i)), arb(0)).abs_upper())
        discs.append(row[i] + acb(radius, radius))
    overlaps = [[a.overlaps(b) for b in discs] for a in discs]
    if sum(map(sum, overlaps)) == len(discs):
        return [Cluster(disc, 1) for disc in discs]
    count, labels = csgraph.connected_components(np.array(overlaps), directed=False)
    clusters = []
    for label in range(count):
        first, *others = (discs[i] for i in np.flatnonzero(labels == label))
        for other in others:
            first = first.union(other)
        clusters.append(Cluster(first, 1 + len(others)))
    return clusters


def count_imaginary_eigenvalues(matrix: arb_mat, clusters: list[Cluster]) -> int:
    """Return how many eigenvalues of a Hamiltonian matrix are proved to be purely imaginary."""
    on_axis = [cluster for cluster in clusters if cluster.enclosure.real.contains(0)]
    # With λ, -conj(λ) is an eigenvalue. If only λ's own enclosure can hold it, they are equal.
    simple_count = sum(
        multiplicity == 1 and sum(other.overlaps(-x.conjugate()) for other, _ in clusters) == 1
        for x, multiplicity in on_axis
    )
    if simple_count < matrix.nrows() and len(on_axis) == len(clusters) and _is_definite(matrix):
        return matrix.nrows()
    return simple_count


def _is_definite(matrix: arb_mat) -> bool:
    """Return whether the Hessian of a Hamiltonian matrix is proved to be definite."""
    upper, lower = np.split(np.array(matrix.tolist()), 2)
    hessian = np.concatenate([lower, -upper])
    if not np.isfinite(floats := hessian.astype(float)).all():
        return False
    values, vectors = np.linalg.eigh(floats)
    basis = arb_mat(np.nan_to_num(vectors / np.sqrt(abs(values))).tolist())
    rows = (basis.transpose() * arb_mat(hessian.tolist()) * basis).tolist()
    sign = 1 if values[0] > 0 else -1
    return all(2 * sign * row[i] > sum(map(abs, row)) for i, row in enumerate(rows))


def classify_spectrum(clusters: list[Cluster], imaginary_count: int) -> Stability:
    """Name the linearisation's type from what is proved of each eigenvalue."""
    total = sum(count for _, count in clusters)
    unstable_count = sum(count for x, count in clusters if x.real > 0)
    stable_count = sum(count for x, count in clusters if x.real < 0)
    if unstable_count + stable_count + imaginary_count < total:
        return "unstable" if unstable_count else "undecided"
    if unstable_count and stable_count:
        return "saddle-centre" if imaginary_count else "saddle"
    if not imaginary_count and total:
        return "source" if unstable_count else "sink"
    return "unstable" if unstable_count else "centre"
