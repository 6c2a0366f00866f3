"""Embeds new nodes that attach to the fitted graph."""

import torch
from torch import Tensor

from .. import ops
from ..cluster import NodeEmbeddings
from ..data.csr import Csr
from ..data.edge_list import EdgeList
from ..data.features import Features
from ..preprocessing.bias_column import append_bias_column
from ..preprocessing.imputation import mark_zero_rows
from ..runtime import Workspace
from ..training.encoder_input import compute_feature_block
from .result import FitResult

NUM_ITERATIONS = 8  # The number of hops over edges between new nodes.
# Within these relative edge weights, a weighted sum's norm fits in float32.
MIN_WEIGHT, MAX_WEIGHT = 1e-12, 1e12
# The weight of a node's own features in the view of smoothed features, relative
# to one neighbor's row, which has less noise; empirical.
UNSMOOTHED_WEIGHT = 0.25


def build_neighborhood(
    result: FitResult, edges: EdgeList
) -> tuple[Csr, Tensor]:
    """Returns the new nodes' adjacency rows, and the fitted nodes that
    ``edges`` references. The columns are the new nodes, followed by those
    fitted nodes."""
    fitted_count = result.num_nodes
    new_count = edges.num_nodes - fitted_count
    edges = edges.to(result.embeddings.z.device)
    weight = edges.weight
    if weight is not None:
        relative = result.weight_transform.apply(weight.double())
        weight = (relative.clamp(MIN_WEIGHT, MAX_WEIGHT) * (weight > 0)).float()
    edge_index = torch.stack([edges.source, edges.target]).long()
    is_fitted = edge_index < fitted_count
    fitted_n_id = edge_index[is_fitted].unique()
    source, target = torch.where(
        is_fitted,
        new_count + torch.searchsorted(fitted_n_id, edge_index),
        edge_index - fitted_count,
    )
    local_edges = EdgeList(source, target, weight, new_count + len(fitted_n_id))
    adjacency = local_edges.to_adjacency(duplicates=result.duplicates)
    return adjacency.slice_rows(0, new_count), fitted_n_id


def embed_new_nodes(
    result: FitResult, x: Features | None, adjacency: Csr, fitted_n_id: Tensor
) -> NodeEmbeddings:
    """Embeds each new node as the weighted mean of its neighbors' embeddings
    and the regression estimate from ``x``, which counts as one neighbor.

    ``adjacency`` and ``fitted_n_id`` are from :func:`build_neighborhood`. The
    cost is independent of the size of the fitted graph.
    """
    fitted, blend = result.embeddings, result.blend
    new_count, out_channels = adjacency.shape[0], fitted.z.size(1)
    fitted_rows = fitted.gather_rows(fitted_n_id)
    fitted_rows = fitted_rows * fitted.informative_mask[fitted_n_id, None]
    estimates = fitted_rows.new_zeros(new_count, fitted_rows.size(1))
    feature_block = None
    is_observed = estimates.new_ones(new_count, dtype=torch.bool)
    if x is not None and result.regressor is not None:
        compressed = result.regressor.compress_features(x)
        estimates[:, :out_channels] = result.regressor.predict(compressed)
        feature_block = compute_feature_block(compressed, blend)
        if fitted.view_widths:  # The first view is the smoothed features.
            view = append_bias_column(compressed)[:, : fitted.view_widths[0]]
            view = UNSMOOTHED_WEIGHT * ops.normalize_rows(view)
            estimates[:, fitted.view_columns[0]] = view
        if result.inference_config.impute_features:
            is_observed = ~mark_zero_rows(x).to(compressed.device)
        estimates *= is_observed[:, None]

    rows = torch.cat([estimates, fitted_rows])
    has_internal_edges = (adjacency.col < new_count).any()
    for _ in range(NUM_ITERATIONS if has_internal_edges else 1):
        sums = (adjacency @ rows).add_(estimates)
        norm = sums[:, :out_channels].norm(dim=1, keepdim=True)
        rows[:new_count] = sums / norm.clamp(min=1e-20) * (norm > 0)

    for columns in fitted.view_columns:
        rows[:new_count, columns] = ops.normalize_rows(
            rows[:new_count, columns]
        )
    z = rows[:new_count, :out_channels]
    refinement_features = rows[:new_count, out_channels:]
    informative_mask = z.any(1)
    if feature_block is not None:
        has_edges = adjacency.sum_rows() > 0
        informative_mask &= has_edges | blend.isolated_nodes_informative
        target = ops.normalize_rows(estimates[:, :out_channels])
        z = ops.normalize_rows(z.lerp(target, blend.interpolation_weight))
        neighbor_block = refinement_features[:, : feature_block.size(1)]
        neighbor_block.copy_(
            feature_block.where(is_observed[:, None], neighbor_block)
        )
    return NodeEmbeddings(
        Workspace.on_device(new_count, z.device),
        z.contiguous(),
        refinement_features,
        informative_mask,
        fitted.num_feature_columns,
        fitted.view_widths,
    )
