"""Enforces the minimum and the maximum size of a cluster."""

import itertools

import torch
from torch import Tensor

from ..utils.chunking import split_rows
from .assigner import ClusterAssigner
from .embeddings import NodeEmbeddings
from .labels import count_clusters, rank_within_clusters

# After these rounds, the remaining moves ignore the targets' scores; cost.
MAX_REBALANCING_ROUNDS = 16

# Iterations of 2-means; cost.
BISECTION_ITERATIONS = 8
# Each half has at least this fraction of a cluster, which bounds the depth.
MIN_HALF_FRACTION = 1 / 8


def rebalance_clusters(
    embeddings: NodeEmbeddings,
    assigner: ClusterAssigner,
    labels: Tensor,
    min_size: int,
    max_size: int,
) -> Tensor:
    """Moves the nodes that lose the least score until each cluster of
    ``assigner`` has ``min_size`` to ``max_size`` nodes, which must be feasible.

    For either limit, nodes move from clusters above it to clusters below it
    until either set of clusters is empty.
    """
    for limit in (max_size, min_size):
        for round_index in itertools.count():
            sizes = torch.bincount(labels, minlength=assigner.n_clusters)
            surplus = (sizes - limit).clamp_(min=0)
            deficit = (limit - sizes).clamp_(min=0)
            if not (surplus.any() and deficit.any()):
                break
            nodes, targets = _propose_moves(
                embeddings, assigner, labels, surplus > 0, deficit > 0
            )
            is_last_round = round_index >= MAX_REBALANCING_ROUNDS
            if not is_last_round:
                is_accepted = rank_within_clusters(targets) < deficit[targets]
                nodes, targets = nodes[is_accepted], targets[is_accepted]
            sources = labels[nodes]
            is_accepted = rank_within_clusters(sources) < surplus[sources]
            nodes, targets = nodes[is_accepted], targets[is_accepted]
            if is_last_round:
                nodes = nodes[: int(deficit.sum())]
                index = torch.arange(len(nodes), device=nodes.device)
                targets = torch.searchsorted(deficit.cumsum(0), index + 1)
            labels = labels.index_put((nodes,), targets.to(labels.dtype))
    return labels


def _propose_moves(
    embeddings: NodeEmbeddings,
    assigner: ClusterAssigner,
    labels: Tensor,
    is_source: Tensor,
    is_target: Tensor,
) -> tuple[Tensor, Tensor]:
    """Returns the nodes of the source clusters by ascending loss of score, and
    the best target cluster of each."""
    workspace, targets = embeddings.workspace, is_target.nonzero().squeeze(1)
    target_assigner = assigner.select_clusters(targets)
    local_labels = labels[workspace.local_slice]
    best = torch.zeros_like(local_labels, dtype=torch.int64)
    loss = torch.zeros_like(local_labels, dtype=torch.float32)
    local_nodes = is_source[local_labels].nonzero().squeeze(1)
    for chunk in split_rows(local_nodes, len(targets) + embeddings.num_columns):
        index = local_nodes[chunk]
        rows = embeddings.get_local_rows(index)
        best[index], score = target_assigner.predict_best(rows)
        loss[index] = assigner.score_labels(rows, local_labels[index]) - score
    best, loss = workspace.all_gather(best), workspace.all_gather(loss)
    loss.masked_fill_(~embeddings.informative_mask, -torch.inf)
    nodes = is_source[labels].nonzero().squeeze(1)
    nodes = nodes[loss[nodes].argsort(stable=True)]
    return nodes, targets[best[nodes]]


def split_large_clusters(
    embeddings: NodeEmbeddings,
    labels: Tensor,
    min_size: int,
    max_size: int,
    generator: torch.Generator,
) -> Tensor:
    """Bisects clusters until none has more than ``max_size`` nodes."""
    while (is_large := torch.bincount(labels) > max_size).any():
        labels = bisect_clusters(
            embeddings, labels, is_large, min_size, generator
        )
    return labels


def bisect_clusters(
    embeddings: NodeEmbeddings,
    labels: Tensor,
    is_selected: Tensor,
    min_size: int,
    generator: torch.Generator,
) -> Tensor:
    """Splits each selected cluster by 2-means, all at once. Where the size of
    a cluster allows it, each half has at least ``min_size`` nodes."""
    # Group 0 holds the clusters that are not selected.
    groups = (is_selected.cumsum(0) * is_selected)[labels]
    group_count = int(is_selected.sum()) + 1
    direction = torch.randn(embeddings.num_columns, generator=generator)
    direction = direction.to(labels.device).expand(group_count, -1)
    midpoint = embeddings.compute_means(groups, group_count)
    for iteration in range(BISECTION_ITERATIONS + 1):
        hyperplanes = ClusterAssigner(direction, -(direction * midpoint).sum(1))
        score = _score_nodes(embeddings, hyperplanes, groups)
        if iteration < BISECTION_ITERATIONS:
            halves = 2 * groups + (score > 0)
            means = embeddings.compute_means(halves, 2 * group_count)
            direction = means[1::2] - means[::2]
            midpoint = (means[1::2] + means[::2]) / 2

    sizes = torch.bincount(groups, minlength=group_count)
    lower = (sizes * MIN_HALF_FRACTION).long().clamp_(min=min_size)
    lower = lower.minimum(sizes // 2)
    counts = torch.bincount(groups[score > 0], minlength=group_count)
    counts = counts.clamp(lower, sizes - lower)
    counts[:1] = 0
    order = score.argsort(descending=True, stable=True)
    move_index = order[
        rank_within_clusters(groups[order]) < counts[groups[order]]
    ]
    new_labels = groups[move_index] + count_clusters(labels) - 1
    return labels.index_put((move_index,), new_labels.to(labels.dtype))


def _score_nodes(
    embeddings: NodeEmbeddings, assigner: ClusterAssigner, labels: Tensor
) -> Tensor:
    local_labels = labels[embeddings.workspace.local_slice]

    def score_chunk(rows: slice) -> tuple[Tensor]:
        chunk = embeddings.get_local_rows(rows)
        return (assigner.score_labels(chunk, local_labels[rows]),)

    return embeddings.map_nodes(score_chunk)[0]
