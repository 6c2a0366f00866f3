"""Imputes the features of nodes that have none from their neighbors."""

from dataclasses import replace

import torch
from torch import Tensor

from ..data.csr import Csr
from ..data.features import Features
from ..runtime import Workspace
from ..utils.chunking import Buffer
from ..utils.missing_rows import MIN_COLUMNS, MIN_MISSING_FRACTION
from ..utils.sampling import sample_indices
from .sharded_adjacency import ShardedAdjacency

NUM_TESTED_ROWS, NUM_COMPARED_ROWS = 4096, 64
MAX_OBSERVED_DENSE_ROWS = 2**16


def has_missing_rows(x: Features) -> bool:
    """Returns whether the rows of zeros in ``x`` are treated as missing: there
    are enough of them, and the other rows vary."""
    if x.shape[1] < MIN_COLUMNS:
        return False
    sample = _sample_rows(x, NUM_TESTED_ROWS)
    is_missing = mark_zero_rows(sample)
    if not MIN_MISSING_FRACTION <= float(is_missing.float().mean()) < 1:
        return False
    observed = _sample_rows(select_observed_rows(sample), NUM_COMPARED_ROWS)
    observed = observed.to_dense()
    return bool((observed != observed[0]).any())


def select_observed_rows(x: Features) -> Features:
    """Returns the nonzero rows of a sparse ``x``, or of a sample of a dense
    one."""
    if isinstance(x, Csr):
        # The offsets of the nonzero rows alone index the same entries.
        return replace(x, rowptr=x.rowptr.unique_consecutive())
    # The first sample is the one that has_missing_rows found a nonzero row in.
    sizes = NUM_TESTED_ROWS, MAX_OBSERVED_DENSE_ROWS
    index = torch.cat([_sample_index(x, size) for size in sizes]).unique()
    sample = x.index_select(0, index)
    return sample[~mark_zero_rows(sample)]


def impute_missing_rows(
    compressed: Tensor, x: Features, adjacency: Csr, workspace: Workspace
) -> None:
    """Overwrites the rows of ``compressed`` whose row of ``x`` is all zero with
    the mean of their other neighbors, or with 0 if there is none.

    ``compressed`` has this rank's centered rows, and ``x`` those of all nodes.
    """
    masks = []
    for rows in workspace.split_rows(compressed.size(1)):
        masks.append(mark_zero_rows(workspace.get_local_rows(x, rows)))
        masks[-1] = masks[-1].to(compressed.device)
        compressed[rows].masked_fill_(masks[-1][:, None], 0)
    is_missing = torch.cat(masks)
    sharded = ShardedAdjacency.from_adjacency(adjacency, workspace)
    is_observed = workspace.all_gather((~is_missing).float())
    observed_degree = (sharded.local_rows @ is_observed[:, None]).squeeze(1)
    row_scale = torch.where(
        is_missing & (observed_degree > 0), 1 / observed_degree, 0
    )
    buffer = Buffer()

    def add_neighbor_means(columns: Tensor) -> None:
        means = buffer.allocate_like(columns)
        sharded.multiply(columns, means, row_scale)
        columns += means

    workspace.map_column_chunks(add_neighbor_means, compressed)


def mark_zero_rows(x: Features) -> Tensor:
    return x.rowptr.diff() == 0 if isinstance(x, Csr) else ~x.any(1)


def _sample_index(x: Features, count: int) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return sample_indices(x.shape[0], count, generator, x.device)


def _sample_rows(x: Features, count: int) -> Features:
    index = _sample_index(x, count)
    return x.select_rows(index) if isinstance(x, Csr) else x[index].float()
