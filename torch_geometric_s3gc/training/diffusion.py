"""The diffusion stage: the encoder's inputs and the read-out's other views."""

import functools
from collections.abc import Sequence

from torch import Tensor

from .. import ops
from ..data.csr import Csr
from ..preprocessing.hop_weights import compute_ppr_weights
from ..preprocessing.propagation import Propagator
from ..preprocessing.sharded_adjacency import ShardedAdjacency
from ..runtime import Workspace
from .config import DiffusionConfig, is_compact_fit

MAX_SMOOTHED_COLUMNS = 64


def get_view_widths(
    column_counts: Sequence[int], num_nodes: int
) -> tuple[int, ...]:
    """Returns the widths of the views of matrices with ``column_counts``. In a
    compact fit, all views together have ``MAX_SMOOTHED_COLUMNS``."""
    divisor = len(column_counts) if is_compact_fit(num_nodes) else 1
    return tuple(
        min(count, MAX_SMOOTHED_COLUMNS // divisor) for count in column_counts
    )


def diffuse_features(
    adjacency: Csr,
    x: Tensor,
    config: DiffusionConfig,
    workspace: Workspace,
    smoothed: Tensor | None = None,
    in_place: bool = False,
) -> tuple[Tensor, Tensor]:
    """Returns ``ax`` and ``sx``: the one-hop and the personalized PageRank
    diffusion of ``x``. With ``in_place``, ``sx`` overwrites ``x``.

    It also fills ``smoothed`` as :func:`smooth_columns` does, with
    ``config.smoothing_hops``, from the same sparse products.
    """
    propagator = Propagator(
        ShardedAdjacency.from_adjacency(adjacency, workspace),
        config.normalization,
    )
    diffuse = functools.partial(
        propagator.diffuse,
        compute_ppr_weights(config.hops),
        power=config.smoothing_hops,
    )
    ax = workspace.allocate(x.size(1), x.dtype)
    sx = x if in_place else workspace.allocate(x.size(1), x.dtype)
    width = 0 if smoothed is None else smoothed.size(1)
    if smoothed is not None:
        matrices = (matrix[:, :width] for matrix in (x, ax, sx))
        workspace.map_column_chunks(diffuse, *matrices, smoothed)
        _normalize_rows([smoothed], workspace)
    if width < x.size(1):
        matrices = (matrix[:, width:] for matrix in (x, ax, sx))
        workspace.map_column_chunks(diffuse, *matrices)
    if config.normalize_inputs:
        _normalize_rows([ax, sx], workspace)
    return ax, sx


def smooth_columns(
    adjacency: Csr, x: Tensor, hops: int, workspace: Workspace, out: Tensor
) -> None:
    """Writes the leading columns of ``x`` to ``out``, after ``hops`` rounds of
    mean aggregation, with rows of unit norm."""
    propagator = Propagator(
        ShardedAdjacency.from_adjacency(adjacency, workspace), 'row'
    )

    def aggregate(columns: Tensor, out_columns: Tensor) -> None:
        for _ in range(hops):
            columns = propagator(columns)
        out_columns.copy_(columns)

    workspace.map_column_chunks(aggregate, x[:, : out.size(1)], out)
    _normalize_rows([out], workspace)


def _normalize_rows(matrices: Sequence[Tensor], workspace: Workspace) -> None:
    for matrix in matrices:
        for rows in workspace.split_rows(matrix.size(1)):
            matrix[rows] = ops.normalize_rows(matrix[rows])
