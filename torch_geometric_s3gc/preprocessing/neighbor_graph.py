"""Builds k-nearest-neighbor graphs from features or from positions."""

import torch
from torch import Tensor

from .. import ops
from ..data.csr import Csr
from ..data.edge_list import EdgeList
from ..data.features import Features
from ..utils.chunking import split_rows
from .components import compute_principal_components
from .neighbor_search import search_other_points

# The defaults. 6 is the number of adjacent spots in a hexagonal lattice.
NUM_FEATURE_NEIGHBORS, NUM_SPATIAL_NEIGHBORS = 10, 6
NUM_SEARCH_COMPONENTS = 64
# With fewer points, the default neighbors would span the clusters.
MIN_AUTO_POINTS = 100
# If more points than this have only duplicates as neighbors, the graph would
# only repeat which rows are equal.
MAX_DUPLICATE_FRACTION = 0.5
MIN_COMMON_RANGE_COLUMNS = 16


def build_feature_graph(
    x: Features, n_neighbors: int | None, scaled: bool, device: torch.device
) -> tuple[Csr, int] | None:
    """Connects each row of ``x`` to its nearest rows.

    Returns the adjacency matrix and the number of neighbors, or :obj:`None` if
    the rows are identical. If ``n_neighbors`` is :obj:`None`, it also does so
    for few rows and for mostly duplicate rows.
    """
    num_nodes = x.shape[0]
    if num_nodes < (MIN_AUTO_POINTS if n_neighbors is None else 2):
        return None
    points = compute_principal_components(
        x, NUM_SEARCH_COMPONENTS, scaled, device
    )
    if points is None:
        return None
    if isinstance(x, Csr) and points.size(1) == NUM_SEARCH_COMPONENTS:
        # Rows that the components represent poorly are near the origin, and
        # would be the nearest neighbors of all others.
        points = ops.normalize_rows(points)
    if n_neighbors is None and _are_mostly_duplicates(points):
        return None
    count = min(n_neighbors or NUM_FEATURE_NEIGHBORS, num_nodes - 1)
    neighbors = search_other_points(points, count)
    return list_neighbor_edges(neighbors, 0).to_adjacency(), count


def build_spatial_graph(
    positions: Tensor, sections: Tensor | None, n_neighbors: int | None
) -> tuple[Csr, int]:
    """Connects each node to its nearest neighbors with an equal value in
    ``sections``. Returns the adjacency matrix and the number of neighbors."""
    if positions.dim() != 2 or not positions.isfinite().all():
        raise ValueError("obsm['spatial'] must be a matrix of finite numbers")
    n_neighbors = n_neighbors or NUM_SPATIAL_NEIGHBORS
    neighbors = torch.full((len(positions), n_neighbors), -1)
    if sections is None:
        sections = torch.zeros(len(positions), dtype=torch.long)
    sizes = sections.bincount().tolist()
    for n_id in sections.argsort(stable=True).split(sizes):
        if (count := min(n_neighbors, len(n_id) - 1)) > 0:
            index = search_other_points(positions[n_id], count)
            neighbors[n_id, :count] = n_id[index].where(index >= 0, -1)
    return list_neighbor_edges(neighbors, 0).to_adjacency(), n_neighbors


def list_neighbor_edges(neighbors: Tensor, first_source: int) -> EdgeList:
    """Returns the edges from node ``first_source + i`` to ``neighbors[i]``,
    without its entries of -1."""
    is_found = neighbors >= 0
    source = is_found.nonzero()[:, 0] + first_source
    num_nodes = first_source + len(neighbors)
    return EdgeList(source, neighbors[is_found], None, num_nodes)


def has_common_range(x: Features) -> bool:
    """Whether most columns reach the same two bounds, as pixels and ratings do.
    They then have one unit, and scaling would amplify the nearly constant."""
    if isinstance(x, Csr) or x.size(1) < MIN_COMMON_RANGE_COLUMNS:
        return False
    low, high = x.aminmax(dim=0)
    spans_range = (low == low.min()) & (high == high.max())
    return 2 * int(spans_range.sum()) > len(spans_range)


def _are_mostly_duplicates(points: Tensor) -> bool:
    generator = torch.Generator().manual_seed(0)
    direction = torch.randn(points.size(1), generator=generator).to(points)
    keys = torch.cat(
        [
            (points[rows] * direction).sum(1, dtype=torch.float64)
            for rows in split_rows(points, points.size(1))
        ]
    )
    _, counts = keys.unique(return_counts=True)
    duplicate_count = int(counts[counts > NUM_FEATURE_NEIGHBORS].sum())
    return duplicate_count > MAX_DUPLICATE_FRACTION * len(points)
