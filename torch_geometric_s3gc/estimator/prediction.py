"""Predicts the clusters of new nodes, or of the nodes of another graph."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from ..cluster import NodeEmbeddings
from ..data.csr import Csr
from ..data.edge_list import EdgeList
from ..data.features import Features
from ..utils.torch_modes import reset_torch_modes
from .arguments import EdgeArguments, is_self_contained
from .inputs import read_input, read_new_nodes
from .new_graph import embed_new_graph, is_fitted_graph
from .new_nodes import build_neighborhood, embed_new_nodes
from .new_points import connect_new_points
from .result import FitResult, build_node_frame


class Prediction(NamedTuple):
    """The id, label, second label, confidence and embedding of each node."""

    node_ids: np.ndarray
    labels: Tensor
    second_labels: Tensor
    confidence: Tensor
    z: Tensor

    def to_frame(self) -> pd.DataFrame:
        return build_node_frame(
            self.node_ids, self.labels, self.confidence, self.second_labels
        )


@reset_torch_modes()
def predict_nodes(
    result: FitResult,
    X: Any = None,
    *,
    edge_index: Any = None,
    edge_weight: Any = None,
    num_nodes: int | None = None,
) -> Prediction:
    """Implements :meth:`S3GCClustering.predict_frame`, which describes the
    arguments. ``result`` is not modified."""
    if is_self_contained(X):
        if edge_weight is None:
            edge_weight = result.weight_attribute
        edges = EdgeArguments(edge_index, edge_weight, num_nodes=num_nodes)
        return _predict_graph(result, X, edges)
    new_nodes = read_new_nodes(
        X,
        EdgeArguments(edge_index, edge_weight, num_nodes=num_nodes),
        result.num_nodes,
        result.get_node_ids,
        result.column_encoder,
    )
    x, node_ids = new_nodes.x, new_nodes.node_ids
    _check_feature_count(result, None if x is None else x.shape[1])
    if (
        x is not None
        and _searches_neighbors(result)
        and len(new_nodes.edges.source) == 0
    ):
        return _predict_points(result, node_ids, x)
    return _predict_attached_nodes(result, node_ids, x, new_nodes.edges)


def _predict_attached_nodes(
    result: FitResult, node_ids: np.ndarray, x: Features | None, edges: EdgeList
) -> Prediction:
    adjacency, fitted_n_id = build_neighborhood(result, edges)
    embeddings = embed_new_nodes(result, x, adjacency, fitted_n_id)
    fitted_labels = result.partition.labels[fitted_n_id]
    return _assign_clusters(
        result, node_ids, embeddings, adjacency, fitted_labels
    )


def _searches_neighbors(result: FitResult) -> bool:
    return result.edges_from_features and result.regressor is not None


def _predict_points(
    result: FitResult, node_ids: np.ndarray, x: Features
) -> Prediction:
    """Attaches each row to its nearest fitted points. A row that equals one of
    them gets its result."""
    edges, is_fitted, n_id = connect_new_points(result, x)
    prediction = _predict_attached_nodes(result, node_ids, x, edges)
    partition, z = result.partition, prediction.z
    prediction.labels[is_fitted], prediction.second_labels[is_fitted] = (
        result.get_cluster_numbers(labels[n_id])
        for labels in (partition.labels, partition.second_labels)
    )
    prediction.confidence[is_fitted] = partition.confidence[n_id]
    z[is_fitted] = result.embeddings.gather_rows(n_id)[:, : z.size(1)]
    return prediction


def _predict_graph(
    result: FitResult, data: Any, edges: EdgeArguments
) -> Prediction:
    n_neighbors: int | None = 0
    has_spatial_graph = not result.edges_from_features and (
        result.blend.uses_edges or result.n_neighbors > 0
    )
    if has_spatial_graph and not isinstance(data, Data | HeteroData):
        n_neighbors = result.n_neighbors or None
    source = read_input(
        data, edges, duplicates=result.duplicates, n_neighbors=n_neighbors
    )
    graph, node_ids = source.graph, source.node_ids
    _check_feature_count(result, source.n_features_in or None)
    if node_ids is None:
        node_ids = np.arange(graph.num_nodes)
    if (
        graph.x is not None
        and _searches_neighbors(result)
        and (source.edges_from_features or len(graph.adjacency.col) == 0)
    ):
        return _predict_points(result, node_ids, graph.x)
    fitted, partition = result.embeddings, result.partition
    graph = graph.to(fitted.z.device).with_unit_weights(
        result.inference_config.compress_weights
    )
    if is_fitted_graph(result, graph):
        return Prediction(
            node_ids,
            result.get_cluster_numbers(partition.labels),
            result.get_cluster_numbers(partition.second_labels),
            partition.confidence.clone(),
            fitted.workspace.all_gather(fitted.z.clone()),
        )
    embeddings = embed_new_graph(result, graph)
    return _assign_clusters(
        result, node_ids, embeddings, graph.adjacency, partition.labels[:0]
    )


def _assign_clusters(
    result: FitResult,
    node_ids: np.ndarray,
    embeddings: NodeEmbeddings,
    adjacency: Csr,
    fitted_labels: Tensor,
) -> Prediction:
    """Labels the rows of ``embeddings``. The columns of ``adjacency`` are those
    nodes, followed by fitted nodes with ``fitted_labels``."""
    partition, mask = result.partition, embeddings.informative_mask
    row_chunks = embeddings.workspace.split_rows(partition.n_clusters)
    chunk_predictions = [
        partition.assigner.predict_top2(embeddings.get_local_rows(rows))
        for rows in row_chunks or [slice(0)]
    ]
    top_labels, second_labels, _, margin = map(
        torch.cat, zip(*chunk_predictions)
    )
    labels = top_labels * mask  # Index 0 is the largest cluster.
    if result.clustering.context.edges_define_clusters:
        labels = _adopt_unanimous_labels(labels, adjacency, fitted_labels)
        margin *= labels == top_labels
    second_labels = torch.where(labels == top_labels, second_labels, top_labels)

    column_labels = torch.cat([labels, fitted_labels.int()])
    confidence = partition.confidence_model.compute_confidence(
        embeddings.z,
        labels,
        margin,
        adjacency.sum_rows(),
        adjacency.sum_intra_cluster(labels, column_labels),
        result.blend.edge_confidence,
    )
    confidence.masked_fill_(~mask, 1 / partition.n_clusters)
    return Prediction(
        node_ids,
        result.get_cluster_numbers(labels),
        result.get_cluster_numbers(second_labels),
        confidence,
        embeddings.z,
    )


def _adopt_unanimous_labels(
    labels: Tensor, adjacency: Csr, fitted_labels: Tensor
) -> Tensor:
    """Gives a node the cluster of its fitted neighbors, if they are all in one.
    A linear classifier cannot separate elongated clusters."""
    row, col = adjacency.get_row_indices().long(), adjacency.col - len(labels)
    row, neighbor_labels = row[col >= 0], fitted_labels[col[col >= 0]].int()
    low, high = (
        labels.scatter_reduce(0, row, neighbor_labels, name, include_self=False)
        for name in ('amin', 'amax')
    )
    return torch.where(low == high, low, labels)


def _check_feature_count(result: FitResult, count: int | None) -> None:
    if count not in (None, result.n_features_in):
        raise ValueError(
            f'X has {count} features, but S3GCClustering is expecting '
            f'{result.n_features_in} features as input'
        )
