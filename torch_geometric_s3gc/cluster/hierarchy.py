"""Builds coarser and finer levels around a clustering."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..preprocessing.lloyd import run_lloyd
from ._kmeans import init_kmeans_plusplus
from .affinity_graph import AffinityGraph
from .agglomerative import generate_merge_path
from .communities import (
    REFINEMENT_ROUNDS,
    generate_communities,
    list_resolutions,
)
from .context import ClusteringContext
from .labels import (
    compute_entropy,
    count_clusters,
    intersect_labels,
    make_labels_consecutive,
    rank_clusters_by_size,
)
from .scoring import ClusteringScorer
from .size_limits import bisect_clusters

# The entropies of two levels differ by at least this many nats, and by at least
# the range of the candidates divided by the maximum number of such levels.
MIN_ENTROPY_GAP = math.log(1.2)
MAX_COARSER_LEVELS, MAX_FINER_LEVELS = 6, 3

# More clusters are grouped by k-means before they are merged; cost.
MAX_MERGED_CLUSTERS = 128

# Without significant edges, this many finer levels each bisect the clusters of
# at least this size.
BISECTION_LEVELS, MIN_BISECTED_SIZE = 3, 16


class Hierarchy(NamedTuple):
    """Strictly nested clusterings, each numbered by descending size.

    Args:
        leaf_labels: The int32 cluster of each node at the finest level.
        ancestors: Shape ``[num_levels, num_leaves]``. The int32 cluster of each
            finest cluster at each level, from the coarsest.
    """

    leaf_labels: Tensor
    ancestors: Tensor

    @property
    def level_n_clusters(self) -> list[int]:
        return (self.ancestors.amax(1) + 1).tolist()

    def get_labels(self, level: int) -> Tensor:
        return self.ancestors[level].long()[self.leaf_labels]


def build_hierarchy(context: ClusteringContext, labels: Tensor) -> Hierarchy:
    """Returns a hierarchy that has ``labels`` as one level. All ranks must call
    it."""
    labels, scorer = labels.int(), ClusteringScorer(context)
    levels = [*_merge_clusters(context, scorer, labels), labels]
    if context.modularity_weight >= 0.5:
        levels += _split_by_edges(context, scorer, labels)
    elif count_clusters(labels) > 1:
        levels += _split_by_rows(context, labels)

    leaf_labels = levels[-1]
    ancestors = labels.new_empty(len(levels), count_clusters(leaf_labels))
    for row, level in zip(ancestors, levels):
        size_rank = rank_clusters_by_size(level, count_clusters(level))
        row[leaf_labels] = size_rank.int()[level]
    return Hierarchy(leaf_labels, ancestors)


def _merge_clusters(
    context: ClusteringContext, scorer: ClusteringScorer, labels: Tensor
) -> list[Tensor]:
    """Returns the merges of ``labels`` at the sharpest elbows of the explained
    variance, from the coarsest."""
    if count_clusters(labels) <= 2:
        return []
    initial_labels = labels.long()
    if count_clusters(labels) > MAX_MERGED_CLUSTERS:
        initial_labels = _group_clusters(context, labels)
    sizes = torch.bincount(initial_labels)
    means = context.embeddings.compute_means(initial_labels, len(sizes))
    sums = (means - scorer.sample.mean) * sizes[:, None]
    if context.embeddings.view_columns:
        # Training separates the components, which the smoothed view does not.
        sums = torch.cat(
            [sums[:, scorer.view_columns[1]], sums[:, scorer.shared_columns]], 1
        )
    sample_labels = initial_labels[scorer.sample.n_id]
    statistics = scorer.sample.build_statistics(sample_labels, sizes, sums)
    weight = context.modularity_weight
    steps = list(generate_merge_path(statistics, 0, weight))
    # The increase of the cost after each step, relative to that step's cost.
    cost = -np.diff([step.explained_variance for step in steps]).clip(
        max=-1e-12
    )
    scores = [0.0, *(cost[1:] / np.maximum.accumulate(cost)[:-1]).tolist()]
    if not (steps := steps[:-1]):
        return []
    mappings = torch.stack(
        [initial_labels.new_tensor(step.merged_labels) for step in steps]
    )
    mappings = context.communicator.broadcast(mappings)
    entropies = [compute_entropy(mapping, sizes) for mapping in mappings]
    selected = _select_levels(
        context, scores, entropies, labels, MAX_COARSER_LEVELS
    )
    return [
        mappings[index].int()[initial_labels] for index in reversed(selected)
    ]


def _group_clusters(context: ClusteringContext, labels: Tensor) -> Tensor:
    """Returns node labels that join clusters by k-means on their centers."""
    centers = context.embeddings.compute_means(labels, count_clusters(labels))
    generator = context.create_generator()
    initial = init_kmeans_plusplus(centers, MAX_MERGED_CLUSTERS, generator)
    groups = run_lloyd(centers, initial, max_iter=10).labels
    groups = make_labels_consecutive(context.communicator.broadcast(groups))
    return groups[labels]


def _split_by_edges(
    context: ClusteringContext, scorer: ClusteringScorer, labels: Tensor
) -> Iterator[Tensor]:
    """Yields the best communities inside ``labels``, from the coarsest."""
    communicator, generator = context.communicator, context.create_generator()
    graph = AffinityGraph.from_embeddings(
        context.embeddings, context.adjacency, generator
    ).restrict_edges(labels)
    resolutions = list_resolutions(len(labels))
    candidates = [
        _absorb_singletons(communicator.broadcast(candidate), labels)
        for candidate in generate_communities(graph, resolutions, generator)
    ]
    scores = [scorer.score_labels(candidate) for candidate in candidates]
    entropies = [compute_entropy(candidate) for candidate in candidates]
    selected = _select_levels(
        context, scores, entropies, labels, MAX_FINER_LEVELS
    )
    for index in reversed(selected):
        # Local moving absorbs the fragments that the intersection leaves.
        graph = graph.restrict_edges(labels)
        children = graph.move_nodes(
            intersect_labels(labels, candidates[index]),
            resolutions[index],
            REFINEMENT_ROUNDS,
            generator,
        )
        children = _absorb_singletons(communicator.broadcast(children), labels)
        if count_clusters(children) > count_clusters(labels):
            yield (labels := children)


def _absorb_singletons(labels: Tensor, parents: Tensor) -> Tensor:
    """Moves each singleton to the largest cluster of ``labels`` that has the
    same parent."""
    sizes = torch.bincount(labels)
    key = sizes[labels] * len(sizes) + labels
    largest = key.new_zeros(count_clusters(parents))
    largest.scatter_reduce_(0, parents.long(), key, 'amax')
    largest = (largest % len(sizes)).int()
    labels = torch.where(sizes[labels] > 1, labels, largest[parents])
    return make_labels_consecutive(labels)


def _split_by_rows(
    context: ClusteringContext, labels: Tensor
) -> Iterator[Tensor]:
    generator = context.create_generator()
    for _ in range(BISECTION_LEVELS):
        is_large = torch.bincount(labels) >= MIN_BISECTED_SIZE
        if is_large.any():
            labels = bisect_clusters(
                context.embeddings, labels, is_large, 1, generator
            )
            yield labels


def _select_levels(
    context: ClusteringContext,
    scores: list[float],
    entropies: list[float],
    labels: Tensor,
    max_count: int,
) -> list[int]:
    """Returns the ascending indices of the candidates that, by descending
    score, differ enough in entropy from ``labels`` and from one another."""
    values = torch.tensor([scores, entropies], device=labels.device)
    scores, entropies = context.communicator.broadcast(values).tolist()
    selected, used_entropies = [], [compute_entropy(labels)]
    entropy_range = max(abs(value - used_entropies[0]) for value in entropies)
    min_gap = max(MIN_ENTROPY_GAP, entropy_range / max_count)
    for index in sorted(range(len(scores)), key=lambda i: -scores[i]):
        gap = min(abs(entropies[index] - used) for used in used_entropies)
        if gap >= min_gap:
            selected.append(index)
            used_entropies.append(entropies[index])
    return sorted(selected)
