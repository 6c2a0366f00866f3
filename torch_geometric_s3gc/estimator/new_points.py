"""Connects new points to a graph that was built from the fitted features."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..data.edge_list import EdgeList
from ..data.features import Features
from ..preprocessing.neighbor_graph import (
    NUM_FEATURE_NEIGHBORS,
    list_neighbor_edges,
)
from ..preprocessing.neighbor_search import search_neighbors
from ..training.encoder_input import compute_feature_block
from .result import FitResult

# Points are equal within this distance, plus the rounding error of the storage
# dtype. Both are relative to rows of unit norm.
EQUALITY_TOLERANCE = 1e-5


class PointNeighbors(NamedTuple):
    """The result of :func:`connect_new_points`.

    Args:
        edges: From each new point to its nearest fitted points.
        is_fitted: Whether each new point equals a fitted point.
        fitted_n_id: The index of that fitted point, for those that do.
    """

    edges: EdgeList
    is_fitted: Tensor
    fitted_n_id: Tensor


def connect_new_points(result: FitResult, x: Features) -> PointNeighbors:
    """Searches the fitted feature block, so that a model needs no copy of the
    features."""
    assert result.regressor is not None
    fitted = result.embeddings
    block = fitted.x[:, : fitted.num_feature_columns].float().contiguous()
    points = fitted.workspace.all_gather(block)
    compressed = result.regressor.compress_features(x)
    queries = compute_feature_block(compressed, result.blend)
    count = min(result.n_neighbors or NUM_FEATURE_NEIGHBORS, len(points))
    neighbors = search_neighbors(points, queries, count)

    # The search cannot order distances that are close to 0.
    distances = torch.stack(
        [(points[index] - queries).norm(dim=1) for index in neighbors.t()], 1
    )
    distance, rank = distances.masked_fill_(neighbors < 0, torch.inf).min(1)
    tolerance = EQUALITY_TOLERANCE + torch.finfo(fitted.x.dtype).eps
    tolerance *= result.blend.feature_scale
    n_id = neighbors.gather(1, rank[:, None]).squeeze(1)
    if len(queries) == len(points):
        # Duplicate points can be in different clusters, so the fitted point
        # with the same index takes precedence.
        is_same_row = (points - queries).norm(dim=1) <= tolerance
        n_id[is_same_row] = is_same_row.nonzero().squeeze(1)
        distance[is_same_row] = 0
    is_fitted = distance <= tolerance
    return PointNeighbors(
        list_neighbor_edges(neighbors, result.num_nodes),
        is_fitted,
        n_id[is_fitted],
    )
