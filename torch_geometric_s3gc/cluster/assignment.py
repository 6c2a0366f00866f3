"""Assigns every node to a cluster, within the size limits."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..runtime import Workspace
from ..utils.chunking import split_rows
from .assigner import ClusterAssigner, Top2Prediction
from .block_model import refine_with_block_model
from .components import exclude_small_components, find_missed_components
from .context import ClusteringContext
from .embeddings import NodeEmbeddings
from .labels import count_clusters, make_labels_consecutive
from .model_selection import Selection
from .size_limits import rebalance_clusters, split_large_clusters
from .subsample import GraphSubsample

# A node is compared with at most this many communities, so that the time does
# not grow with their number; cost.
MAX_COMPARED_CLUSTERS = 1024


class Assignment(NamedTuple):
    """The clusters of all nodes, in any order.

    Args:
        labels: The cluster of each node.
        assigner: Predicts the cluster of a row.
        prediction: The output of ``assigner`` per node, which can differ from
            ``labels``.
    """

    labels: Tensor
    assigner: ClusterAssigner
    prediction: Top2Prediction


def assign_nodes(
    context: ClusteringContext, selection: Selection, communities: Tensor | None
) -> Assignment | None:
    """Applies ``selection``, with its labels ``communities`` if it has
    any. Returns :obj:`None` for a single cluster."""
    embeddings, config = context.embeddings, context.config
    num_nodes, min_size = len(embeddings), config.min_cluster_size
    max_size = context.max_cluster_size
    assignment = None
    if communities is not None:
        labels = _dissolve_small_clusters(
            context, communities, max(min_size, 2)
        )
    elif selection.n_clusters > 1:
        assignment = _apply_readout(context, selection.n_clusters)
        labels = assignment.labels
        if missed := find_missed_components(
            context, labels, selection.n_clusters
        ):
            labels, assignment = (
                _dissolve_small_clusters(context, *missed),
                None,
            )
    elif max_size < num_nodes:
        labels = torch.zeros_like(
            embeddings.informative_mask, dtype=torch.int32
        )
    else:
        return None

    is_automatic = selection.scores is not None
    if is_automatic and torch.bincount(labels).max() > max_size:
        labels = split_large_clusters(
            embeddings, labels, min_size, max_size, context.create_generator()
        )
        labels, assignment = make_labels_consecutive(labels), None
        if count_clusters(labels) * min_size > num_nodes:
            assignment = _apply_readout(context, num_nodes // min_size)
    assignment = assignment or apply_centers(context, labels)
    labels = rebalance_clusters(
        embeddings, assignment.assigner, assignment.labels, min_size, max_size
    )
    return assignment._replace(labels=labels)


def _apply_readout(context: ClusteringContext, n_clusters: int) -> Assignment:
    """Fits the read-out on a sample, and applies it to all nodes."""
    embeddings, adjacency = context.embeddings, context.adjacency
    sampled = exclude_small_components(embeddings, adjacency, n_clusters)
    sample = replace(context, embeddings=sampled).draw_subsample(n_clusters)
    assigner = context.readout(sample, n_clusters, context.config)
    assigner = assigner.shift_input(sample.mean).broadcast(context.communicator)
    return apply_assigner(context, sample, assigner)


def apply_assigner(
    context: ClusteringContext,
    sample: GraphSubsample,
    assigner: ClusterAssigner,
    initial_labels: Tensor | None = None,
) -> Assignment:
    """Predicts all nodes, and refines the result with the block model, which
    starts from any int32 ``initial_labels``."""
    embeddings, adjacency = context.embeddings, context.adjacency
    used_embeddings, weight = embeddings.drop_unused_columns(assigner.weight)
    used_assigner = ClusterAssigner(weight, assigner.bias)
    prediction = Top2Prediction(
        *used_embeddings.map_nodes(
            lambda rows: used_assigner.predict_top2(
                used_embeddings.get_local_rows(rows)
            ),
            assigner.n_clusters,
        )
    )
    prediction = refine_with_block_model(
        used_embeddings,
        adjacency,
        sample,
        used_assigner,
        prediction,
        context.config,
        initial_labels,
    )
    mask = embeddings.informative_mask
    largest_cluster = torch.bincount(prediction.labels[mask]).argmax()
    labels = torch.where(mask, prediction.labels, largest_cluster.int())
    return Assignment(labels, assigner, prediction)


def apply_centers(context: ClusteringContext, labels: Tensor) -> Assignment:
    """Keeps ``labels``, and predicts the nearest center.

    Many clusters are grouped by their centers, and a node is compared only with
    the group of its own cluster.
    """
    embeddings, workspace = context.embeddings, context.embeddings.workspace
    centers = embeddings.compute_means(labels, count_clusters(labels))
    assigner = ClusterAssigner.from_centers(
        centers, _estimate_variance(context, labels, centers)
    )
    local_labels = labels[workspace.local_slice]
    groups = context.communicator.broadcast(
        _label_center_groups(centers, context.create_generator())
    )
    local_groups = groups[local_labels]
    result = [
        torch.empty_like(local_groups, dtype=dtype)
        for dtype in (torch.int32, torch.int32, torch.float32, torch.float32)
    ]
    group_count = count_clusters(groups)
    for clusters, nodes in zip(
        _list_members(groups, group_count),
        _list_members(local_groups, group_count),
    ):
        group_assigner, clusters = (
            assigner.select_clusters(clusters),
            clusters.int(),
        )
        for chunk in split_rows(nodes, len(clusters) + embeddings.num_columns):
            rows = embeddings.get_local_rows(nodes[chunk])
            first, second, *scores = group_assigner.predict_top2(rows)
            values = clusters[first], clusters[second], *scores
            for vector, value in zip(result, values):
                vector[nodes[chunk]] = value
    prediction = Top2Prediction(*map(workspace.all_gather, result))
    return Assignment(labels, assigner, prediction)


def group_centers(
    centers: Tensor, generator: torch.Generator
) -> tuple[Tensor, ...]:
    """Returns the indices of each group of similar ``centers``."""
    groups = _label_center_groups(centers, generator)
    return _list_members(groups, count_clusters(groups))


def _label_center_groups(centers: Tensor, generator: torch.Generator) -> Tensor:
    """Labels groups of 2 to ``MAX_COMPARED_CLUSTERS`` similar ``centers``."""
    labels = torch.zeros(len(centers), dtype=torch.int64, device=centers.device)
    workspace = Workspace.on_device(len(centers), centers.device)
    rows = NodeEmbeddings(workspace, centers, centers[:, :0], labels == 0, 0)
    return split_large_clusters(
        rows, labels, 2, MAX_COMPARED_CLUSTERS, generator
    )


def _list_members(labels: Tensor, n_clusters: int) -> tuple[Tensor, ...]:
    sizes = torch.bincount(labels, minlength=n_clusters)
    return labels.argsort(stable=True).split(sizes.tolist())


def _estimate_variance(
    context: ClusteringContext, labels: Tensor, centers: Tensor
) -> float:
    """Returns the mean variance of a column within the clusters."""
    sample = context.draw_subsample(1, num_sample_edges=0)
    residuals = sample.rows + sample.mean - centers[labels[sample.n_id]]
    variance = residuals.square().mean() + 1e-4 * centers.square().mean()
    return context.communicator.all_gather_scalar(float(variance))[0]


def _dissolve_small_clusters(
    context: ClusteringContext, labels: Tensor, min_size: int
) -> Tensor:
    """Moves the nodes of clusters below ``min_size`` to the nearest of
    the largest clusters, and nodes without information to the largest."""
    embeddings, sizes = context.embeddings, torch.bincount(labels)
    is_valid = sizes >= min_size
    if is_valid.all():
        return labels
    target_count = min(max(int(is_valid.sum()), 1), MAX_COMPARED_CLUSTERS)
    targets = sizes.argsort(descending=True, stable=True)[:target_count]
    centers = embeddings.compute_means(labels, len(sizes))[targets]
    assigner = ClusterAssigner.from_centers(centers, 1.0)
    local_labels = labels[embeddings.workspace.local_slice]

    def relabel_chunk(rows: slice) -> tuple[Tensor]:
        result = local_labels[rows].clone()
        index = (~is_valid[result]).nonzero().squeeze(1)
        best, _ = assigner.predict_best(
            embeddings.get_local_rows(index + rows.start)
        )
        result[index] = targets[best].to(result.dtype)
        return (result,)

    (labels,) = embeddings.map_nodes(relabel_chunk, target_count)
    labels = torch.where(embeddings.informative_mask, labels, targets[0].int())
    return make_labels_consecutive(labels)
