"""The modularity that clustering reaches on graphs without clusters."""

import math

import torch
from torch import Tensor

from ..cluster import maximize_modularity
from ..data.csr import Csr
from ..data.edge_sample import EdgeSample
from ..utils.reductions import sum_by_index
from ..utils.sampling import sample_rows

# The size of the simulated random graphs; cost. Small graphs are simulated
# repeatedly, up to this number of entries in total.
SIMULATED_ENTRIES, MIN_SIMULATED_NODES, MAX_SIMULATIONS = 2**17, 512, 8
# Empirical. With few clusters, local moving stays below the optimal modularity
# of a random graph; this many times more clusters compensate for that.
CLUSTER_COUNT_FACTOR = 1.5

# The transitivity of the k-nearest-neighbor (kNN) graph of Gaussian points
# decreases with their dimension, from 0.6 in two dimensions.
MIN_KNN_TRANSITIVITY, MAX_KNN_TRANSITIVITY = 0.05, 0.62
# Most nodes of a kNN graph have at least half the mean degree. This quantile
# exempts the border of a lattice.
KNN_DEGREE_QUANTILE = 0.05
NUM_SAMPLE_WEDGES = 2**12


def estimate_null_modularity(adjacency: Csr, n_clusters: int) -> float:
    """Returns the modularity that local moving reaches, with about
    ``n_clusters``, on random graphs with the degrees and weights of
    ``adjacency``."""
    if n_clusters == 1 or len(adjacency.col) == 0:
        return 0.0
    generator = torch.Generator().manual_seed(0)
    degree = _get_positive_degrees(adjacency)
    node_count = SIMULATED_ENTRIES * len(degree) // len(adjacency.col)
    degrees = sample_rows(
        degree, max(node_count, MIN_SIMULATED_NODES), generator
    ).cpu()
    weights = torch.ones(1)
    if adjacency.value is not None:
        weights = sample_rows(adjacency.value, SIMULATED_ENTRIES, generator)
    simulation_count = SIMULATED_ENTRIES // int(degrees.sum())
    scores = [
        maximize_modularity(
            _sample_configuration_model(degrees, weights.cpu(), generator),
            math.ceil(CLUSTER_COUNT_FACTOR * n_clusters),
            generator,
        )
        for _ in range(min(max(simulation_count, 1), MAX_SIMULATIONS))
    ]
    # Unlike the simulated graphs, adjacency has no parallel edges. That reduces
    # the variance of an entry, and the modularity with its square root.
    density = len(adjacency.col) / len(degree) ** 2
    density *= float(weights.mean() ** 2 / weights.square().mean())
    score = sum(scores) / len(scores) * math.sqrt(max(1 - density, 0))
    return min(score, 1 - 1 / n_clusters)


def estimate_knn_modularity(adjacency: Csr, labels: Tensor) -> float:
    """Returns the modularity of a partition with the cluster sizes of
    ``labels`` on the kNN graph of a single Gaussian that has the size, degree
    and transitivity of ``adjacency``; or 0 if that is not like a kNN graph.

    The fraction of cut edges is a least-squares fit to Louvain on such graphs,
    with 2 to 20 dimensions, 500 to 8,000 nodes and 6 to 20 neighbors. Its
    standard error is 11%.
    """
    generator = torch.Generator().manual_seed(0)
    degree = _get_positive_degrees(adjacency)
    mean_degree = len(adjacency.col) / len(degree)
    degrees = sample_rows(degree, SIMULATED_ENTRIES, generator).float()
    if degrees.quantile(KNN_DEGREE_QUANTILE) < mean_degree / 2:
        return 0.0
    transitivity = _estimate_transitivity(adjacency, generator)
    if not MIN_KNN_TRANSITIVITY <= transitivity <= MAX_KNN_TRANSITIVITY:
        return 0.0
    volume = sum_by_index(labels, adjacency.rowptr.diff().double())
    same_cluster = float((volume / volume.sum()).square().sum())
    neighborhoods_per_cluster = len(degree) * same_cluster / mean_degree
    log_cut_fraction = (
        -1.46
        + 0.39 * math.log(mean_degree)
        + transitivity * (1.13 - 4.91 * transitivity)
        - 0.87 * transitivity * math.log(neighborhoods_per_cluster)
    )
    cut_fraction = math.exp(log_cut_fraction)
    return (1 - same_cluster) * max(1 - cut_fraction, 0)


def _get_positive_degrees(adjacency: Csr) -> Tensor:
    degree = adjacency.rowptr.diff()
    return degree[degree > 0]


def _sample_configuration_model(
    degrees: Tensor, weights: Tensor, generator: torch.Generator
) -> Csr:
    """Pairs the half-edges of nodes with ``degrees`` at random, and draws each
    edge's weight from ``weights``."""
    endpoints = torch.repeat_interleave(degrees)
    edge_count = len(endpoints) // 2
    order = torch.randperm(len(endpoints), generator=generator)
    row, col = endpoints[order[: 2 * edge_count]].view(2, edge_count)
    index = torch.randint(len(weights), (edge_count,), generator=generator)
    is_edge = row != col
    row, col, weight = row[is_edge], col[is_edge], weights[index[is_edge]]
    return Csr.from_coo(
        torch.cat([row, col]),
        torch.cat([col, row]),
        weight.repeat(2),
        (len(degrees), len(degrees)),
        sum_duplicates=True,
    )


def _estimate_transitivity(adjacency: Csr, generator: torch.Generator) -> float:
    """Returns the fraction of sampled paths of two edges whose endpoints are
    adjacent."""
    rowptr, col = adjacency.rowptr, adjacency.col
    edges = EdgeSample.sample(adjacency, NUM_SAMPLE_WEDGES, generator)
    first = edges.edge_index.flatten()
    middle = edges.edge_index.flip(0).flatten()
    bits = torch.randint(2**62, middle.shape, generator=generator)
    offset = bits.to(col.device) % (rowptr[middle + 1] - rowptr[middle])
    last = col[rowptr[middle] + offset]
    # A binary search for last among the sorted neighbors of first.
    low, high = rowptr[first], rowptr[first + 1] - 1
    for _ in range(int((high - low).max()).bit_length()):
        center = (low + high) // 2
        is_below = (col[center] < last) & (low < high)
        low, high = (
            low.where(~is_below, center + 1),
            high.where(is_below, center),
        )
    return int((col[low] == last).sum()) / max(int((first != last).sum()), 1)
