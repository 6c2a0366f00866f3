"""Selects the number of clusters.

Merges of small k-means clusters are compared with the communities of the edges,
under one score.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..utils.sampling import sample_indices
from ._kmeans import kmeans
from .affinity_graph import AffinityGraph
from .agglomerative import ClusterStatistics, generate_merge_path
from .communities import (
    generate_communities,
    list_resolutions,
)
from .components import label_components
from .config import ReadoutConfig
from .context import ClusteringContext
from .embeddings import NodeEmbeddings
from .null_model import sample_null_distribution
from .scoring import ClusteringScorer

# A merge path starts from each of these numbers of k-means clusters, until the
# best count is not limited by it; cost.
INITIAL_CLUSTER_COUNTS = (96, 384)
# A merge path is scored at its elbows, and at these counts up to the square
# root of the number of nodes; cost.
GRID_COUNTS = (*range(2, 14), 15, 18, 21, 25, 30, 37, 48, 64, 96, 128, 192)
ELBOW_COUNT = 2
# Scores within this fraction of the best are averaged with a second merge path,
# which makes the choice among them more reproducible; empirical.
SHORTLIST_FRACTION = 0.8
# With features, the score of communities is divided by this, unless the merge
# path is too short. The read-out then improves on its merge; empirical.
COMMUNITY_PENALTY = 1.5

# With fewer nodes or less total variance, the gap test is negative.
MIN_GAP_TEST_NODES, MIN_GAP_TEST_VARIANCE = 4, 1e-9


class Selection(NamedTuple):
    """How the clusters are found, which is equal on all ranks.

    Args:
        n_clusters: The number of clusters, before any are split for their size.
        scores: The score of each number of clusters, descending from 1; or
            :obj:`None` if the user has set ``n_clusters``.
        is_communities: Whether the clusters are communities of the edges.
            Otherwise the read-out fits ``n_clusters``.
    """

    n_clusters: int
    scores: dict[int, float] | None = None
    is_communities: bool = False


def select_clusters(
    context: ClusteringContext,
) -> tuple[Selection, Tensor | None]:
    """Returns the best candidate, and its labels if it is a community level.

    It has one cluster if neither edges nor features have cluster structure.
    """
    communicator = context.communicator
    has_structure = context.edges_significant or _run_gap_test(
        context.embeddings, context.config, context.seed
    )
    if not communicator.all_gather_scalar(has_structure)[0]:
        return _select_components(context)

    scorer = ClusteringScorer(context)
    scores = _score_merges(context, scorer)
    n_clusters, communities = next(iter(scores), 1), None
    best_score = scores.get(n_clusters, 0.0)
    if context.modularity_weight > 0 and context.config.use_communities:
        has_penalty = context.embeddings.num_feature_columns > 0
        has_penalty &= 3 * n_clusters < INITIAL_CLUSTER_COUNTS[-1]
        for labels in _generate_community_levels(context):
            score = scorer.score_labels(labels, context.config.min_cluster_size)
            score /= COMMUNITY_PENALTY if has_penalty else 1
            count = _count_valid_clusters(context, labels)
            scores[count] = max(score, scores.get(count, 0))
            if communicator.all_gather_scalar(score > best_score)[0]:
                n_clusters, communities, best_score = count, labels, score
    n_clusters = int(communicator.all_gather_scalar(n_clusters)[0])
    scores = _rank_scores(scores)
    scores = {
        key: score / max(scores.values()) for key, score in scores.items()
    }
    return Selection(n_clusters, scores, communities is not None), communities


def _generate_community_levels(context: ClusteringContext) -> Iterator[Tensor]:
    """Yields the communities at each resolution, equal on all ranks."""
    generator = context.create_generator()
    graph = AffinityGraph.from_embeddings(
        context.embeddings, context.adjacency, generator
    )
    if context.config.resampling_fraction < 1:
        graph = graph.resample_weights(generator)
    resolutions = list_resolutions(len(context.embeddings))
    levels = generate_communities(graph, resolutions, generator)
    return map(context.communicator.broadcast, levels)


def _select_components(
    context: ClusteringContext,
) -> tuple[Selection, Tensor | None]:
    """Selects the connected components, unless one has most non-isolated nodes,
    as in a random graph. Disjoint trees are clusters, but fail the test on
    held-out edges."""
    labels = label_components(context)
    sizes = torch.bincount(labels)
    n_clusters = _count_valid_clusters(context, labels)
    if n_clusters < 2 or 2 * sizes.max() > sizes[sizes > 1].sum():
        return Selection(1, {}), None
    return Selection(n_clusters, {n_clusters: 1.0}, True), labels


def _count_valid_clusters(context: ClusteringContext, labels: Tensor) -> int:
    min_size = max(context.config.min_cluster_size, 2)
    return int((torch.bincount(labels) >= min_size).sum())


def _score_merges(
    context: ClusteringContext, scorer: ClusteringScorer
) -> dict[int, float]:
    """Returns the positive scores of a merge path's steps, the best first."""
    max_count = math.isqrt(len(context.embeddings))
    grid = [count for count in GRID_COUNTS if count <= max(max_count, 2)]
    scores: dict[int, float] = {}
    for initial_count in INITIAL_CLUSTER_COUNTS:
        initial_labels, path = _compute_merge_path(
            context, scorer, initial_count
        )
        for count in {*grid, *_find_elbows(path)} & path.keys():
            scores[count] = scorer.score_merge(path[count], initial_labels)
        best = max(scores, key=scores.__getitem__, default=1)
        is_limited = 3 * best >= initial_count or best == grid[-1]
        if not is_limited or initial_count >= len(scorer.sample):
            break
    min_score = SHORTLIST_FRACTION * scores.get(best, 0)
    shortlist = [count for count in scores if scores[count] >= min_score]
    if len(shortlist) > 1:
        initial_labels, path = _compute_merge_path(
            context, scorer, initial_count
        )
        for count in path.keys() & shortlist:
            scores[count] += scorer.score_merge(path[count], initial_labels)
            scores[count] /= 2
    return _rank_scores(scores)


def _rank_scores(scores: dict[int, float]) -> dict[int, float]:
    ranking = sorted(scores.items(), key=lambda item: -item[1])
    return {count: score for count, score in ranking if score > 0}


def _compute_merge_path(
    context: ClusteringContext, scorer: ClusteringScorer, initial_count: int
) -> tuple[Tensor, dict[int, ClusterStatistics]]:
    """Returns k-means labels of the sample, and by count their merges that
    satisfy ``min_cluster_size``."""
    sample, num_nodes = scorer.sample, len(context.embeddings)
    min_size = context.config.min_cluster_size
    min_fraction = (min_size - 0.5) / num_nodes
    max_count = max(min(initial_count, len(sample)) // 2, 2)
    max_count = min(max_count, num_nodes // min_size)
    initial_labels = sample.compute_kmeans_labels(
        initial_count, use_all_columns=True
    )
    path = generate_merge_path(
        sample.compute_statistics(initial_labels), min_fraction
    )
    return initial_labels, {
        len(step): step
        for step in path
        if 1 < len(step) <= max_count
        and step.node_fractions.min() >= min_fraction
    }


def _find_elbows(path: dict[int, ClusterStatistics]) -> list[int]:
    """Returns the counts after which the explained variance has the sharpest
    elbows."""
    counts = np.array(sorted(path))
    variance = np.array([path[count].explained_variance for count in counts])
    gain = np.diff(variance, prepend=0) / np.diff(counts, prepend=1)
    ratio = gain[:-1] / gain[1:].clip(1e-12)
    return counts[np.argsort(-ratio)[:ELBOW_COUNT]].tolist()


def _run_gap_test(
    embeddings: NodeEmbeddings, config: ReadoutConfig, seed: int
) -> bool:
    """Returns whether k-means has a lower relative inertia on the feature
    block than on their null model, as in the gap statistic."""
    generator = torch.Generator().manual_seed(seed)
    n_id = sample_indices(len(embeddings), config.num_gap_test_nodes, generator)
    rows = embeddings.gather_rows(n_id.to(embeddings.z.device))
    x = rows[:, embeddings.feature_columns]
    if x.size(1) == 0 or len(x) < MIN_GAP_TEST_NODES:
        return False
    if x.var(0).sum() < MIN_GAP_TEST_VARIANCE:
        return False
    null_sample = sample_null_distribution(x, generator)

    def compute_relative_inertia(points: Tensor, n_clusters: int) -> float:
        inertia = kmeans(points, n_clusters, n_init=1, seed=seed).inertia
        return inertia / max(float(points.var(0).sum()), 1e-30)

    margin = config.inertia_ratio_margin / math.sqrt(x.numel())
    max_ratio = config.max_inertia_ratio - margin
    return any(
        compute_relative_inertia(x, n_clusters)
        < max_ratio * compute_relative_inertia(null_sample, n_clusters)
        for index, n_clusters in enumerate(config.gap_test_cluster_counts)
        if index == 0 or config.min_gap_test_cluster_size * n_clusters <= len(x)
    )
