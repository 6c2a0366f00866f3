"""Embeds a self-contained graph with a fitted model."""

import torch
from torch import Tensor

from .. import ops
from ..cluster import NodeEmbeddings
from ..data import Graph
from ..preprocessing.bias_column import append_bias_column
from ..preprocessing.feature_blend import MIN_INFORMATIVE_WEIGHT
from ..preprocessing.imputation import impute_missing_rows
from ..runtime import Workspace
from ..training.diffusion import diffuse_features, smooth_columns
from ..training.encoder_input import (
    build_raw_input,
    compute_feature_block,
)
from ..training.feature_regressor import (
    gather_sample_rows,
    solve_ridge_regression,
)
from ..training.pipeline import embed_nodes
from .result import FitResult

FEATURE_TOLERANCE = 0.02  # A few bfloat16 roundings of a value of at most 1.


def is_fitted_graph(result: FitResult, graph: Graph) -> bool:
    """Whether ``graph`` has the fitted edges and, as far as the model uses
    them, the fitted features. The embedding table and the spectral features
    are valid only for that graph."""
    expected, actual = result.adjacency, graph.adjacency
    if not (
        torch.equal(actual.rowptr, expected.rowptr)
        and torch.equal(actual.col, expected.col)
        and torch.allclose(actual.values(), expected.values())
    ):
        return False
    if graph.x is None or result.regressor is None:
        return True
    embeddings = result.embeddings
    workspace = embeddings.workspace
    compressed = compress_graph_features(result, graph)
    feature_block = compute_feature_block(
        compressed[workspace.local_slice], result.blend
    )
    fitted_block = embeddings.x[:, : embeddings.num_feature_columns].float()
    tolerance = FEATURE_TOLERANCE * result.blend.feature_scale
    is_equal = torch.allclose(feature_block, fitted_block, 0, tolerance)
    return all(workspace.communicator.all_gather_scalar(is_equal))


@torch.no_grad()
def embed_new_graph(result: FitResult, graph: Graph) -> NodeEmbeddings:
    """Applies the fitted projection, diffusion and encoder to ``graph``.

    Its nodes have no rows in the embedding table. If the encoder's input
    includes spectral features, which have no counterpart in another graph, the
    regression estimates of the embeddings are diffused instead.
    """
    regressor, blend = result.regressor, result.blend
    if (
        regressor is None
        and blend.uses_features
        and result.node_types is not None
    ):
        raise ValueError(
            'This model cannot predict a different graph: it does not keep the '
            'projections of the features of its node types. Fit the new graph, '
            'or attach new nodes with predict(edge_index=...)'
        )
    if regressor is None or not blend.isolated_nodes_informative:
        raise ValueError(
            'This model cannot predict a different graph: its clusters are '
            'defined by the edges of the fitted graph (feature_weight_='
            f'{blend.feature_weight:.2f} < {MIN_INFORMATIVE_WEIGHT}). Fit the '
            'new graph, or attach new nodes with predict(x, edge_index=...)'
        )
    if graph.x is None:
        raise ValueError(
            "Predicting a different graph requires its features, 'x'. To "
            'attach new nodes to the fitted graph, use predict(edge_index=...)'
        )
    config = result.inference_config
    workspace = Workspace.on_device(graph.num_nodes, graph.adjacency.device)
    compressed = compress_graph_features(result, graph)
    if blend.uses_spectral_input:
        x = regressor.predict(compressed)
    elif config.use_raw_features:
        x = build_raw_input(graph.x, workspace).float()
    else:
        x = append_bias_column(compressed)
    ax, sx = diffuse_features(graph.adjacency, x, config.diffusion, workspace)

    def encode_rows(rows: slice) -> Tensor:
        if blend.uses_spectral_input:
            return ops.normalize_rows(ax[rows] + sx[rows])
        n_id = torch.full((len(ax[rows]),), -1, device=workspace.device)
        return result.encoder(ax[rows], sx[rows], n_id)

    has_edges = graph.adjacency.rowptr.diff() > 0
    z = embed_nodes(
        encode_rows,
        x,
        has_edges,
        blend if config.blend_embeddings else None,
        workspace,
    )
    fitted = result.embeddings
    blocks = [compute_feature_block(compressed, blend)]
    if fitted.view_widths:  # The first view is the smoothed features.
        blocks.append(workspace.allocate(fitted.view_widths[0], z.dtype))
        smooth_columns(
            graph.adjacency,
            append_bias_column(compressed),
            config.diffusion.smoothing_hops,
            workspace,
            blocks[-1],
        )
    start = sum(block.size(1) for block in blocks)
    blocks.append(_estimate_spectral_block(result, z, start))
    return NodeEmbeddings(
        workspace,
        z,
        torch.cat(blocks, 1),
        torch.ones_like(has_edges),
        fitted.num_feature_columns,
        fitted.view_widths,
    )


def compress_graph_features(result: FitResult, graph: Graph) -> Tensor:
    """Returns the features of all nodes of ``graph``, preprocessed as the
    fitted ones were."""
    assert result.regressor is not None and graph.x is not None
    compressed = result.regressor.compress_features(graph.x)
    if result.inference_config.impute_features:
        workspace = Workspace.on_device(graph.num_nodes, compressed.device)
        impute_missing_rows(compressed, graph.x, graph.adjacency, workspace)
    return compressed


def _estimate_spectral_block(
    result: FitResult, z: Tensor, start: int
) -> Tensor:
    """Estimates the refinement features from column ``start`` on, which are
    spectral, by a regression on the embeddings of the fitted nodes."""
    fitted = result.embeddings
    spectral_block = fitted.x[:, start:]
    if spectral_block.size(1) == 0:
        return z[:, :0]
    weight, bias = solve_ridge_regression(
        gather_sample_rows(fitted.z, fitted.workspace, result.seed),
        gather_sample_rows(spectral_block, fitted.workspace, result.seed),
    )
    return torch.addmm(bias, z, weight)
