import math

import torch
from torch import Tensor

from ..data.csr import Csr
from ..data.features import read_features
from ..preprocessing.lloyd import KMeansResult, compute_cluster_sums, run_lloyd
from ..utils.chunking import split_rows
from ..utils.sampling import sample_rows
from ..utils.validation import check_integer
from .labels import fill_empty_clusters, rank_clusters_by_size

# These bound the run time of the initialization.
MAX_INIT_ITERATIONS = 64
MIN_SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER = 16384, 64


def kmeans(
    x: Tensor, n_clusters: int, *, n_init: int = 10, seed: int = 0
) -> KMeansResult:
    r"""Runs k-means on the rows of :obj:`x`, on its device.

    The initializations are compared on a sample of the rows, and the one with
    the lowest inertia is refined on all rows. Clusters are numbered by
    descending size, and none is empty.

    Args:
        x (torch.Tensor): The points, of any floating-point dtype.
        n_clusters (int): The number of clusters.
        n_init (int, optional): The number of initializations.
            (default: :obj:`10`)
        seed (int, optional): The random seed. (default: :obj:`0`)
    """
    points = read_features(x, keep_dense=True)
    points = points.to_dense() if isinstance(points, Csr) else points
    check_n_clusters(n_clusters, len(points))
    check_integer('n_init', n_init)
    generator = torch.Generator().manual_seed(seed)
    mean = points.mean(0)
    points = points - mean  # Prevents cancellation in the dot products.

    sample_size = max(MIN_SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * n_clusters)
    sample = sample_rows(points, sample_size, generator)
    trials = (
        run_lloyd(sample, init_kmeans_plusplus(sample, n_clusters, generator))
        for _ in range(n_init)
    )
    best_trial = min(trials, key=lambda trial: trial.inertia)
    labels, centers, _ = run_lloyd(points, best_trial.centers)
    if len(labels.unique()) < n_clusters:
        error = (points - centers[labels]).norm(dim=1)
        labels = fill_empty_clusters(labels, n_clusters, error)
    labels = rank_clusters_by_size(labels, n_clusters)[labels]
    sums = compute_cluster_sums(points, labels, n_clusters)
    centers = (sums / torch.bincount(labels)[:, None]).float()
    inertia = sum(
        float((points[rows] - centers[labels[rows]]).square().sum())
        for rows in split_rows(points, points.size(1))
    )
    return KMeansResult(labels, centers + mean, inertia)


def check_n_clusters(n_clusters: int, num_nodes: int) -> None:
    """Raises unless ``n_clusters`` is an integer in ``[1, num_nodes]``."""
    if check_integer('n_clusters', n_clusters) > num_nodes:
        raise ValueError(
            f"'n_clusters' is {n_clusters}, but there are only {num_nodes} "
            f'nodes (n_samples={num_nodes})'
        )


def init_kmeans_plusplus(
    x: Tensor, n_clusters: int, generator: torch.Generator
) -> Tensor:
    """Selects ``n_clusters`` rows of ``x`` by greedy k-means++.

    Above ``MAX_INIT_ITERATIONS`` clusters, each iteration selects several rows.
    """
    squared_norm = x.square().sum(1)
    selected = [torch.randint(len(x), (1,), generator=generator).to(x.device)]
    min_distance = (x - x[selected[0]]).square().sum(1)  # Squared.
    batch_size = math.ceil(n_clusters / MAX_INIT_ITERATIONS)
    num_trials = 2 + int(math.log(n_clusters)) if batch_size == 1 else 1
    uniform = torch.rand(num_trials * (n_clusters - 1), generator=generator)
    batches = uniform.to(x.device).split(num_trials * batch_size)
    for quantiles in batches if n_clusters > 1 else ():
        cumulative = min_distance.double().cumsum(0)
        candidates = torch.searchsorted(cumulative, quantiles * cumulative[-1])
        distance = torch.addmm(
            squared_norm[candidates, None], x[candidates], x.t(), alpha=-2
        )
        distance = distance.view(num_trials, -1, len(x)).amin(1)
        distance = distance.add_(squared_norm).minimum(min_distance)
        distance.clamp_(min=0)
        # Indexing with a scalar tensor would synchronize with the device.
        best_trial = distance.sum(1).argmin(0, keepdim=True)
        min_distance = distance[best_trial][0]
        selected.append(candidates.view(num_trials, -1)[best_trial][0])
    return x[torch.cat(selected)]
