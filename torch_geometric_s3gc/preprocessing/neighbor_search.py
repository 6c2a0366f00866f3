"""Exact and approximate Euclidean nearest-neighbor search."""

import itertools
import math
from collections.abc import Iterable

import torch
from torch import Tensor

from .. import ops
from ..utils.chunking import split_rows
from ..utils.sampling import sample_rows
from .lloyd import run_lloyd

# Up to this width a k-d tree is fast. It is also precise where points are so
# dense that a float32 matrix product cannot order their distances.
MAX_TREE_COLUMNS = 6
# The numbers of query-point pairs that are compared exhaustively; cost limits.
MAX_EXACT_CPU_PAIRS, MAX_EXACT_GPU_PAIRS = 2**28, 2**38

# The inverted file index has cells of this mean size, until their number
# reaches this multiple of the square root of the point count.
CELL_SIZE, MAX_CELL_FACTOR = 256, 4
NUM_PROBED_CELLS = 12
NUM_KMEANS_ITERATIONS, KMEANS_POINTS_PER_CELL = 5, 40


def search_neighbors(points: Tensor, queries: Tensor, count: int) -> Tensor:
    """Returns the indices of the ``count`` nearest ``points`` of each of the
    ``queries``, nearest first.

    The result is deterministic. It is approximate if there are too many pairs
    for an exhaustive search, and a row may then end in -1.
    """
    max_pairs = MAX_EXACT_CPU_PAIRS if points.is_cpu else MAX_EXACT_GPU_PAIRS
    if points.size(1) <= MAX_TREE_COLUMNS:
        return _search_tree(points, queries, count)
    if len(points) * len(queries) <= max_pairs:
        return _search_exhaustively(points, queries, count)
    return _search_inverted_file(points, queries, count)


def search_other_points(points: Tensor, count: int) -> Tensor:
    """Like :func:`search_neighbors` for ``points`` themselves, without each
    point's own index."""
    index = search_neighbors(points, points, count + 1)
    is_self = index == torch.arange(len(index), device=index.device)[:, None]
    is_self[:, -1] |= ~is_self.any(1)  # Duplicates can displace a point.
    return index[~is_self].view(len(index), count)


def _search_tree(points: Tensor, queries: Tensor, count: int) -> Tensor:
    from scipy.spatial import KDTree

    _, index = KDTree(points.cpu().numpy()).query(
        queries.cpu().numpy(), count, workers=torch.get_num_threads()
    )
    return torch.from_numpy(index).view(len(queries), count).to(points.device)


def _search_exhaustively(points: Tensor, queries: Tensor, count: int) -> Tensor:
    point_index, query_index = (
        torch.arange(len(x), device=points.device) for x in (points, queries)
    )
    return _search_blocks(points, queries, count, [(point_index, query_index)])


def _search_inverted_file(
    points: Tensor, queries: Tensor, count: int
) -> Tensor:
    """Compares each query with the points of its nearest k-means cells. Unlike
    a graph index, it does not depend on the order of threads."""
    max_cell_count = MAX_CELL_FACTOR * math.isqrt(len(points))
    cell_count = max(min(len(points) // CELL_SIZE, max_cell_count), 1)
    generator = torch.Generator().manual_seed(0)
    sample = sample_rows(points, KMEANS_POINTS_PER_CELL * cell_count, generator)
    sample = sample.cpu()  # The sums of a GPU have no fixed order.
    centers = sample_rows(sample, cell_count, generator)
    centers = run_lloyd(sample, centers, NUM_KMEANS_ITERATIONS).centers
    centers = centers.to(points.device)

    probe_count = min(max(NUM_PROBED_CELLS, count // 16), cell_count)
    probes = _search_exhaustively(centers, queries, probe_count)
    cells = (
        probes
        if queries is points
        else _search_exhaustively(centers, points, 1)
    )
    members = _list_rows_by_cell(cells[:, :1], cell_count)
    # After its nearest cell, few points enter a query's list of neighbors.
    blocks = itertools.chain.from_iterable(
        zip(members, _list_rows_by_cell(columns, cell_count))
        for columns in probes.tensor_split([1], 1)
    )
    return _search_blocks(points, queries, count, blocks)


def _list_rows_by_cell(cells: Tensor, cell_count: int) -> tuple[Tensor, ...]:
    """Returns, for each cell, the rows of ``cells`` that contain it."""
    keys = cells.int().flatten()
    sizes = torch.bincount(keys, minlength=cell_count).tolist()
    rows = keys.argsort(stable=True).floor_divide_(max(cells.size(1), 1))
    return rows.split(sizes)


def _search_blocks(
    points: Tensor,
    queries: Tensor,
    count: int,
    blocks: Iterable[tuple[Tensor, Tensor]],
) -> Tensor:
    """Compares all pairs within each block of point and query indices."""
    top_scores = points.new_full((len(queries), count), -torch.inf)
    neighbors = torch.full_like(top_scores, -1, dtype=torch.int64)
    for point_index, query_index in blocks:
        block = points.index_select(0, point_index)
        offsets = block.square().sum(1) / -2
        for chunk in split_rows(query_index, len(block) + points.size(1)):
            rows = query_index[chunk]
            scores = torch.addmm(
                offsets, queries.index_select(0, rows), block.t()
            )
            ops.update_top_candidates(
                scores, point_index, rows, top_scores, neighbors
            )
    return neighbors
