"""The number of hops of a graph diffusion, and the coefficient of each."""

import math

from ..data.csr import Csr

MIN_HOPS, MAX_HOPS = 2, 6


def estimate_hop_count(adjacency: Csr) -> int:
    """Estimates the mean distance between two nodes, as in a random graph.
    Diffusing over more hops would mix the clusters."""
    connected_count = int((adjacency.rowptr.diff() > 0).sum())
    mean_degree = len(adjacency.col) / max(connected_count, 1)
    distance = math.log(adjacency.num_cols) / math.log(max(mean_degree, 1.5))
    return min(max(round(distance), MIN_HOPS), MAX_HOPS)


def compute_ppr_weights(num_hops: int, alpha: float = 0.2) -> list[float]:
    """Returns the personalized PageRank weights of hops 0 to ``num_hops``, for
    the restart probability ``alpha``."""
    return [alpha * (1 - alpha) ** hop for hop in range(num_hops + 1)]


def compute_heat_weights(num_hops: int, t: float) -> list[float]:
    """Returns the heat kernel weights of hops 0 to ``num_hops``, for the
    diffusion time ``t``."""
    return [
        math.exp(hop * math.log(t) - t - math.lgamma(hop + 1))
        for hop in range(num_hops + 1)
    ]
