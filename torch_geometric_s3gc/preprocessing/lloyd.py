"""Lloyd's algorithm for k-means."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .. import ops
from ..utils.chunking import concatenate_chunks, split_rows

GPU_CHECK_INTERVAL = 5


class KMeansResult(NamedTuple):
    """The label of each row, the cluster means and the total squared error."""

    labels: Tensor
    centers: Tensor
    inertia: float


def run_lloyd(
    x: Tensor, centers: Tensor, max_iter: int = 100, tol: float = 1e-4
) -> KMeansResult:
    """Runs Lloyd's algorithm until the relative decrease of the inertia is at
    most ``tol``. The center of an empty cluster is unchanged.

    Testing for convergence synchronizes with the device, so a GPU does it only
    every ``GPU_CHECK_INTERVAL`` iterations.
    """
    check_interval = 1 if x.is_cpu else GPU_CHECK_INTERVAL
    sum_of_squares = torch.linalg.vector_norm(x).double() ** 2
    inertia = torch.full_like(sum_of_squares, math.inf)
    for iteration in range(1, max_iter + 1):
        labels, scores = _find_nearest_centers(x, centers)
        sums = compute_cluster_sums(x, labels, len(centers))
        sizes = count_cluster_sizes(labels, len(centers))[:, None]
        centers = torch.where(sizes > 0, (sums / sizes).float(), centers)
        previous_inertia = inertia
        total_score = scores.sum(dtype=torch.float64)
        inertia = (sum_of_squares - 2 * total_score).clamp(min=0)
        is_checked = iteration % check_interval == 0
        if is_checked and previous_inertia - inertia <= tol * inertia:
            break
    return KMeansResult(labels, centers, float(inertia))


def _find_nearest_centers(x: Tensor, centers: Tensor) -> Sequence[Tensor]:
    """Returns the labels, and ``(squared_norm - squared_distance) / 2``."""
    bias = -0.5 * centers.square().sum(1)

    def search_chunk(rows: slice) -> tuple[Tensor, Tensor]:
        labels, scores = ops.find_top_clusters(centers @ x[rows].t(), bias, 1)
        return labels[0], scores[0]

    return concatenate_chunks(search_chunk, split_rows(x, len(centers)), len(x))


def count_cluster_sizes(labels: Tensor, n_clusters: int) -> Tensor:
    """Like :func:`torch.bincount`, but does not synchronize with the device."""
    ones = labels.new_ones(1).expand_as(labels)
    return labels.new_zeros(n_clusters).scatter_add_(0, labels.long(), ones)


def compute_cluster_sums(x: Tensor, labels: Tensor, n_clusters: int) -> Tensor:
    """Returns the sum of the rows of ``x`` in each cluster, as float64."""
    sums = x.new_zeros(n_clusters, x.size(1), dtype=torch.float64)
    ops.add_cluster_sums(x, labels, sums)
    return sums
