"""Compares a clustering with null models."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..cluster import sample_null_distribution
from ..estimator import FitResult
from ..preprocessing.feature_blend import MIN_TESTED_EDGES
from ..utils.sampling import sample_indices
from .baselines import (
    compute_explained_variance,
    compute_kmeans_explained_variance,
    permute_ica_components,
)
from .null_graphs import estimate_knn_modularity, estimate_null_modularity

HEADLINES = {  # From the highest level to the lowest.
    'strong': 'These clusters are well beyond chance',
    'weak': 'The evidence for these clusters is weak',
    'none': 'These clusters are not distinguishable from chance',
}
NUM_SAMPLE_NODES = 4096


class Margin(NamedTuple):
    """The excess over a null score that a level requires: a ``relative``
    fraction of the score's remaining range, and an ``absolute`` difference."""

    relative: float
    absolute: float


# The thresholds are empirical. test/report/test_verdict.py checks that they
# reject random graphs and noise features.

# Edges are 'strong' if the modularity exceeds the null modularity q by this
# fraction of min(q, 1 - q), plus this multiple of 1 / sqrt(num_edges), or 1 - q
# times that if it is less.
STRONG_MODULARITY_MARGIN, MODULARITY_SAMPLING_MARGIN = 0.1, 0.5
# Significant edges are 'weak' above this fraction of q.
WEAK_MODULARITY_RATIO = 0.5
# In fractions of the feature variance. The relative margins increase by
# VARIANCE_SAMPLING_MARGIN / num_nodes.
WEAK_VARIANCE_MARGIN = Margin(relative=0.02, absolute=0.02)
STRONG_VARIANCE_MARGIN = Margin(relative=0.15, absolute=0.07)
VARIANCE_SAMPLING_MARGIN = 8
# 'strong' requires this mean Jaccard index, which is Hennig's (2007) threshold
# for a stable cluster.
MIN_STRONG_STABILITY = 0.75


@dataclass(frozen=True)
class Verdict:
    """Whether the clusters are stable and exceed a null model.

    Attributes:
        level: ``'strong'``, ``'weak'`` or ``'none'``.
        headline: The level as a sentence.
        reasons: Messages on the edges, the features and the stability.
        feature_weight: From 0 (edges only) to 1 (features only).
        modularity: The modularity of the clusters, if there are edges.
        chance_modularity: The estimated maximum modularity of a random graph
            with the same degrees and weights, or of the nearest-neighbor graph
            of one Gaussian if the graph resembles that and it is higher.
        explained: The between-cluster fraction of the feature variance. It is
            computed if ``feature_weight`` is at least 0.5 and the edges do not
            give the level ``'strong'``.
        chance_explained: That fraction under a null model of the features.
        stability: The mean over the nodes of their cluster's ``stability_``.
    """

    level: str
    headline: str
    reasons: tuple[str, ...]
    feature_weight: float
    modularity: float | None = None
    chance_modularity: float | None = None
    explained: float | None = None
    chance_explained: float | None = None
    stability: float | None = None

    @property
    def trustworthy(self) -> bool:
        return self.level == 'strong'

    def to_json(self) -> dict[str, Any]:
        """Returns the value of the key ``verdict`` in ``summary.json``."""
        return {
            'level': self.level,
            'headline': self.headline,
            'reasons': list(self.reasons),
            'feature_weight': self.feature_weight,
            'modularity': self.modularity,
            'chance_modularity': self.chance_modularity,
            'explained': self.explained,
            'chance_explained': self.chance_explained,
            'stability': self.stability,
        }

    def __str__(self) -> str:
        return ' '.join([f'{self.headline}.', *self.reasons])


class Evidence(NamedTuple):
    """The comparison of the edges, or the features, with their null model."""

    level: str
    reason: str
    score: float
    null_score: float


def evaluate_clustering(result: FitResult, modularity: float) -> Verdict:
    """Evaluates the inputs that ``result`` used, edges and features, and
    returns the higher of their levels; at most 'weak' if it is unstable."""
    blend = result.blend
    feature_weight = float(blend.feature_weight)
    if result.partition.n_clusters == 1:
        reason = (
            'All nodes are in one cluster, so there is nothing to evaluate.'
        )
        headline = 'No cluster structure was found'
        return Verdict('none', headline, (reason,), feature_weight)

    evidence: list[Evidence] = []
    scores: dict[str, float] = {}
    if len(result.adjacency.col) and not result.edges_from_features:
        edges = _evaluate_edges(result, modularity)
        scores.update(
            modularity=edges.score, chance_modularity=edges.null_score
        )
        if blend.uses_edges:
            evidence.append(edges)
    is_strong = any(item.level == 'strong' for item in evidence)
    has_features = result.embeddings.num_feature_columns > 0
    if has_features and not blend.uses_spectral_input and not is_strong:
        features = _evaluate_features(result)
        scores.update(
            explained=features.score, chance_explained=features.null_score
        )
        evidence.append(features)

    levels = [item.level for item in evidence]
    level = min(levels, key=list(HEADLINES).index, default='none')
    reasons = tuple(item.reason for item in evidence)
    reasons = reasons or ('No edges or features distinguish the nodes.',)
    stability = result.clustering.stability[result.partition.labels]
    scores['stability'] = mean_stability = float(stability.double().mean())
    reason = (
        f'Under resampling, a cluster overlaps its best match by '
        f'{mean_stability:.0%} on average'
    )
    if mean_stability < MIN_STRONG_STABILITY:
        level = 'weak' if level == 'strong' else level
        reason += ', so another seed would give other clusters'
    reasons += (f'{reason}.',)
    return Verdict(level, HEADLINES[level], reasons, feature_weight, **scores)


def _evaluate_edges(result: FitResult, modularity: float) -> Evidence:
    adjacency = result.adjacency
    num_edges = len(adjacency.col) // 2
    null_score = estimate_null_modularity(
        adjacency, result.partition.n_clusters
    )
    null_model = 'a random graph with the same degrees'
    knn_score = estimate_knn_modularity(adjacency, result.partition.labels)
    if knn_score > null_score:
        null_score = knn_score
        null_model = 'a nearest-neighbor graph of points without clusters'
    reason = (
        f'Modularity is {modularity:.2f}; the best partition of {null_model} '
        f'would reach about {null_score:.2f}.'
    )
    margin = STRONG_MODULARITY_MARGIN * min(null_score, 1 - null_score)
    margin += min(MODULARITY_SAMPLING_MARGIN, 1 - null_score) / num_edges**0.5
    # With fewer edges, fit assumes that they are significant without a test.
    is_significant = result.edges_significant and num_edges >= MIN_TESTED_EDGES
    level = 'none'
    if modularity > null_score + margin:
        level = 'strong'
    elif is_significant and modularity > WEAK_MODULARITY_RATIO * null_score:
        level = 'weak'
        reason += (
            ' The edges are not random, but the modularity alone does not '
            'confirm this partition.'
        )
    return Evidence(level, reason, modularity, null_score)


def _evaluate_features(result: FitResult) -> Evidence:
    """Evaluates a sample of this rank's features, before diffusion."""
    x, labels = _sample_features(result)
    score = compute_explained_variance(x, labels)
    n_clusters = len(labels.unique())

    def exceeds_null_score(null_score: float, margin: Margin) -> bool:
        relative = margin.relative + VARIANCE_SAMPLING_MARGIN / len(x)
        return score - null_score > max(
            relative * (1 - null_score), margin.absolute
        )

    null_sample = sample_null_distribution(x, torch.Generator().manual_seed(0))
    null_score = compute_kmeans_explained_variance(null_sample, n_clusters)
    # Two clusters lie in one independent component, which permuting preserves.
    if n_clusters > 2 and exceeds_null_score(null_score, WEAK_VARIANCE_MARGIN):
        permuted = permute_ica_components(x)
        null_score = max(
            null_score, compute_kmeans_explained_variance(permuted, n_clusters)
        )
    level = 'none'
    if exceeds_null_score(null_score, STRONG_VARIANCE_MARGIN):
        level = 'strong'
    elif exceeds_null_score(null_score, WEAK_VARIANCE_MARGIN):
        level = 'weak'
    reason = (
        f'The clusters explain {score:.0%} of the feature variance; k-means on '
        f'features without cluster structure would explain {null_score:.0%}.'
    )
    return Evidence(level, reason, score, null_score)


def _sample_features(result: FitResult) -> tuple[Tensor, Tensor]:
    """Returns sampled local rows of the feature block, and their labels."""
    embeddings, generator = result.embeddings, torch.Generator().manual_seed(0)
    x = embeddings.x[:, : embeddings.num_feature_columns]
    index = sample_indices(len(x), NUM_SAMPLE_NODES, generator).to(x.device)
    labels = result.partition.labels[embeddings.workspace.local_slice]
    return x[index].float().cpu(), labels[index].cpu()
