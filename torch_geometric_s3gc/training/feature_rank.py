"""Counts the directions of the features that are related to the edges."""

import torch
from torch import Tensor

from ..data.csr import Csr
from ..preprocessing.sharded_adjacency import ShardedAdjacency
from ..runtime import Workspace
from ..utils.sampling import sample_indices

MAX_TESTED_COLUMNS = 32
NUM_SAMPLE_NODES = 2**14
MIN_NODES_PER_COLUMN = 16
# In units of sqrt(columns / nodes). The largest canonical correlation of two
# independent matrices is about 2 of those.
SIGNIFICANCE_THRESHOLD = 2.4
RIDGE = 1e-3  # Relative to the mean variance.


def estimate_feature_rank(
    x: Tensor, adjacency: Csr, workspace: Workspace, seed: int
) -> int:
    """Returns the number of significant canonical correlations between the
    leading columns of ``x`` and their means over each node's neighbors.

    Features that separate ``k`` clusters of the edges have a rank of ``k - 1``,
    whether the edges are homophilous or not. ``x`` has this rank's rows.
    """
    communicator = workspace.communicator
    width = min(
        x.size(1),
        MAX_TESTED_COLUMNS,
        workspace.num_nodes // MIN_NODES_PER_COLUMN,
    )
    if width == 0 or len(adjacency.col) == 0:
        return 0
    index = sample_indices(
        len(workspace),
        NUM_SAMPLE_NODES // communicator.world_size,
        torch.Generator().manual_seed(seed),
        x.device,
    )
    rows = adjacency.select_rows(index + workspace.local_slice.start)
    degree = rows.sum_rows()
    has_edges = (degree > 0).float()
    sharded = ShardedAdjacency(rows, workspace)
    blocks = [torch.ones_like(degree)[:, None], x[index, :width]]
    for columns in x[:, :width].split(workspace.max_columns, 1):
        blocks.append(columns.new_empty(len(index), columns.size(1)))
        sharded.multiply(columns, blocks[-1], (1 / degree).nan_to_num(0, 0))
    sample = torch.cat([block.double() for block in blocks], 1)
    sample *= has_edges[:, None]
    moments = communicator.all_reduce(sample.t() @ sample).cpu()

    node_count = float(moments[0, 0].clamp(min=1))
    mean = moments[0, 1:] / node_count
    covariance = moments[1:, 1:] / node_count - mean.outer(mean)
    correlations = torch.linalg.svdvals(
        _compute_whitening(covariance[:width, :width]).t()
        @ covariance[:width, width:]
        @ _compute_whitening(covariance[width:, width:])
    )
    threshold = SIGNIFICANCE_THRESHOLD * (width / node_count) ** 0.5
    rank = int((correlations > threshold).sum())
    return int(communicator.broadcast_scalar(rank))


def _compute_whitening(covariance: Tensor) -> Tensor:
    variances, basis = torch.linalg.eigh(covariance)
    variances = variances.clamp(min=0)
    return basis * (variances + RIDGE * variances.mean() + 1e-12).rsqrt()
