"""Updates a fit for a slightly changed graph, without training."""

import copy
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import Parameter

from .. import ops
from ..cluster import NodeEmbeddings, complete_labels
from ..data import Graph
from ..data.csr import Csr
from ..nn import S3GC
from ..runtime import Workspace
from .graph_change import GraphChange
from .new_nodes import embed_new_nodes
from .result import FitResult


def update_result(
    previous: FitResult, graph: Graph, change: GraphChange, workspace: Workspace
) -> FitResult | None:
    """Returns ``previous`` for ``graph``, or :obj:`None` if its clusters no
    longer satisfy the parameters.

    Changed nodes are embedded and assigned as new nodes that attach to the
    others, which keep their embeddings and labels.
    """
    fitted, previous_index = previous.embeddings, change.previous_index
    n_id = change.is_changed.nonzero().squeeze(1)
    changed = _embed_changed_nodes(previous, graph, previous_index, n_id)
    # In a component of only changed nodes, the previous rows are the best.
    has_edges = graph.adjacency.rowptr.diff()[n_id] > 0
    is_updated = (
        changed.informative_mask | ~has_edges | (previous_index[n_id] < 0)
    )
    n_id = n_id[is_updated]

    z = _select_rows(fitted.z, previous_index, workspace)
    x = _select_rows(fitted.x, previous_index, workspace)
    informative_mask = fitted.informative_mask[previous_index]
    z[n_id], x[n_id] = changed.z[is_updated].to(z), changed.x[is_updated].to(x)
    informative_mask[n_id] = changed.informative_mask[is_updated]
    if not informative_mask.any():
        return None
    embeddings = replace(
        fitted, workspace=workspace, z=z, x=x, informative_mask=informative_mask
    )
    context = replace(
        previous.clustering.context,
        embeddings=embeddings,
        adjacency=graph.adjacency,
    )
    clustering = complete_labels(
        context,
        previous.partition.labels[previous_index].index_fill_(0, n_id, -1),
        previous.partition.assigner,
        previous.clustering.selection,
    )
    if clustering is None:
        return None
    return replace(
        previous,
        encoder=_reindex_encoder(previous.encoder, previous_index, workspace),
        embeddings=embeddings,
        adjacency=graph.adjacency,
        clustering=clustering,
        weight_transform=graph.weight_transform,
    )


def _embed_changed_nodes(
    previous: FitResult, graph: Graph, previous_index: Tensor, n_id: Tensor
) -> NodeEmbeddings:
    rows = graph.adjacency.select_rows(n_id)
    columns, col = ops.relabel_nodes(n_id, rows.col.long())
    shape = len(n_id), len(columns)
    adjacency = Csr.from_coo(
        rows.get_row_indices().long(), col, rows.value, shape
    )
    x = graph.x if len(n_id) else None
    if isinstance(x, Csr):
        x = x.select_rows(n_id)
    elif x is not None:
        x = x[n_id.to(x.device)]
    fitted_n_id = previous_index[columns[len(n_id) :]].clamp_(min=0)
    return embed_new_nodes(previous, x, adjacency, fitted_n_id)


def _reindex_encoder(
    encoder: S3GC, previous_index: Tensor, workspace: Workspace
) -> S3GC:
    """Returns a copy whose embedding table has a row for each node."""
    if encoder.table is None:
        return encoder
    table = _select_rows(encoder.table.detach(), previous_index, workspace)
    encoder = copy.deepcopy(encoder, {id(encoder.table): Parameter(table)})
    encoder.num_nodes = len(table)
    return encoder


def _select_rows(matrix: Tensor, index: Tensor, workspace: Workspace) -> Tensor:
    """Returns the rows at ``index``, and zeros where it is -1."""
    out = workspace.allocate(matrix.size(1), matrix.dtype)
    torch.index_select(matrix, 0, index.clamp(min=0), out=out)
    return out.index_fill_(0, (index < 0).nonzero().squeeze(1), 0)
