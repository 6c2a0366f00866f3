"""Computes the label and the confidence of every node."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..preprocessing.lloyd import compute_cluster_sums
from ..utils.reductions import sum_by_index
from .assigner import ClusterAssigner
from .assignment import Assignment, assign_nodes
from .confidence import ConfidenceModel
from .context import ClusteringContext
from .embeddings import NodeEmbeddings
from .labels import narrow_labels, rank_clusters_by_size
from .model_selection import Selection, select_clusters


class Partition(NamedTuple):
    """A clustering of all nodes, replicated on every rank.

    Args:
        labels: The cluster of each node.
        second_labels: The next most probable cluster, or -1 if there is none.
        confidence: The confidence in each label, in ``[0, 1]``.
        assigner: Predicts the labels of new nodes.
        confidence_model: Predicts the confidence of new nodes.
    """

    labels: Tensor
    second_labels: Tensor
    confidence: Tensor
    assigner: ClusterAssigner
    confidence_model: ConfidenceModel

    @property
    def n_clusters(self) -> int:
        return self.assigner.n_clusters


def compute_partition(
    context: ClusteringContext, n_clusters: int | None
) -> tuple[Partition, Selection]:
    """Returns clusters within the size limits, numbered by descending size.

    There are exactly ``n_clusters``; :obj:`None` selects their number.
    """
    selection, communities = Selection(n_clusters or 1), None
    if n_clusters is None:
        selection, communities = select_clusters(context)
    assignment = assign_nodes(context, selection, communities)
    if assignment is None:
        return _build_single_cluster_partition(context.embeddings), selection
    if scores := selection.scores:  # The size limits can change the count.
        count = assignment.assigner.n_clusters
        scores = {count: 1.0} | {
            other: score
            for other, score in list(scores.items())[1:]
            if other != count
            and other * context.max_cluster_size >= len(context.embeddings)
        }
        selection = selection._replace(scores=scores)
    return build_partition(context, assignment), selection


def build_partition(
    context: ClusteringContext, assignment: Assignment
) -> Partition:
    """Numbers the clusters by descending size, and adds the confidence."""
    labels, assigner, prediction = assignment
    n_clusters = assigner.n_clusters
    is_predicted = labels == prediction.labels
    second_labels = torch.where(
        is_predicted, prediction.second_labels, prediction.labels
    )
    size_rank = rank_clusters_by_size(labels, n_clusters)
    labels, second_labels = size_rank[labels], size_rank[second_labels]
    confidence_model, confidence = _fit_confidence_model(
        context, labels, n_clusters, prediction.margin * is_predicted
    )
    confidence.masked_fill_(
        ~context.embeddings.informative_mask, 1 / n_clusters
    )
    assigner = assigner.select_clusters(size_rank.argsort())
    return Partition(
        labels, second_labels, confidence, assigner, confidence_model
    )


def _build_single_cluster_partition(embeddings: NodeEmbeddings) -> Partition:
    labels = torch.zeros_like(embeddings.informative_mask, dtype=torch.int64)
    weight = 0 * embeddings.get_local_rows(slice(1))
    centers = _compute_centers(embeddings, labels, 1)
    return Partition(
        labels=labels,
        second_labels=labels - 1,
        confidence=torch.ones_like(labels).float(),
        assigner=ClusterAssigner(weight, embeddings.z.new_ones(1)),
        confidence_model=ConfidenceModel(centers, embeddings.z.new_ones(1)),
    )


def _compute_centers(
    embeddings: NodeEmbeddings, labels: Tensor, n_clusters: int
) -> Tensor:
    workspace = embeddings.workspace
    local_labels = labels[workspace.local_slice]
    sums = compute_cluster_sums(embeddings.z, local_labels, n_clusters)
    sizes = torch.bincount(labels, minlength=n_clusters)[:, None]
    return (workspace.communicator.all_reduce(sums) / sizes).float()


def _fit_confidence_model(
    context: ClusteringContext, labels: Tensor, n_clusters: int, margin: Tensor
) -> tuple[ConfidenceModel, Tensor]:
    """Returns the model for ``labels``, and the confidence of every node."""
    embeddings, adjacency = context.embeddings, context.adjacency
    workspace = embeddings.workspace
    local_slice = workspace.local_slice
    centers = _compute_centers(embeddings, labels, n_clusters)
    labels = labels.int()
    local_labels = labels[local_slice]
    local_adjacency = adjacency.slice_rows(local_slice.start, local_slice.stop)
    degree = local_adjacency.sum_rows()
    intra_degree = local_adjacency.sum_intra_cluster(
        local_labels, narrow_labels(labels, n_clusters)
    )
    volume = sum_by_index(local_labels, degree.double(), n_clusters)
    volume = workspace.communicator.all_reduce(volume.double())
    volume_fractions = (volume / volume.sum().clamp(min=1e-30)).float()
    model = ConfidenceModel(centers, volume_fractions)

    def compute_chunk_confidence(rows: slice) -> tuple[Tensor]:
        confidence = model.compute_confidence(
            embeddings.z[rows],
            local_labels[rows],
            margin[local_slice][rows],
            degree[rows],
            intra_degree[rows],
            context.edge_confidence,
        )
        return (confidence,)

    return model, embeddings.map_nodes(compute_chunk_confidence)[0].float()
