"""Generates candidate mixtures for a view, and scores them without labels."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..utils.chunking import split_rows
from ..utils.sampling import sample_indices
from .agglomerative import merge_clusters
from .config import ReadoutConfig
from .edge_association import compute_edge_association
from .gaussian_mixture import MixtureParameters, TiedGaussianMixture
from .subsample import GraphSubsample

MIN_FACTOR = 1e-9  # Keeps the logarithm of a factor of the score finite.


class Candidate(NamedTuple):
    """A batch of one mixture on the rows of ``sample``, and the logarithm of
    the score by which views are compared."""

    sample: GraphSubsample
    parameters: MixtureParameters
    score: Tensor


def find_best_candidate(
    sample: GraphSubsample, n_clusters: int, config: ReadoutConfig
) -> Candidate:
    """Runs a few EM iterations from each initialization, and returns the best.

    The nodes and edges that score them depend only on the sample's seed, so
    that the scores of different views are comparable.
    """
    generator = torch.Generator().manual_seed(sample.generator.initial_seed())
    device = sample.rows.device
    node_count = max(
        config.min_trial_nodes, config.trial_nodes_per_cluster * n_clusters
    )
    edge_count = max(
        config.min_trial_edges, config.trial_edges_per_cluster * n_clusters
    )
    nodes = sample_indices(len(sample), node_count, generator, device)
    edges = sample_indices(
        len(sample.edge_weight), edge_count, generator, device
    )

    mixture = TiedGaussianMixture(sample.rows[nodes], config)
    labelings = _build_initial_labelings(sample, n_clusters, config)
    parameters = mixture.init_parameters(
        [labels[nodes] for labels in labelings], n_clusters
    )
    parameters = mixture.run_em(parameters, config.num_trial_iterations)
    log_separation = _compute_clamped_log(
        mixture.compute_separation(parameters, config.separation_ridge)
    )
    log_support = _compute_log_support(
        mixture, parameters, sample, edges, config
    )
    scores = log_support + log_separation
    best = scores.argmax(0, keepdim=True)
    # Smoothing raises the separation of any clusters, so between views the
    # entropy replaces it.
    entropy = -(parameters.prior * parameters.prior.log()).sum(1)
    view_scores = log_support + _compute_clamped_log(entropy)
    return Candidate(sample, parameters.select(best), view_scores[best])


def _compute_log_support(
    mixture: TiedGaussianMixture,
    parameters: MixtureParameters,
    sample: GraphSubsample,
    edges: Tensor,
    config: ReadoutConfig,
) -> Tensor:
    """Returns the logarithm of the explained variance of the nodes' own
    features times the edge association. Both are measured on the input, so they
    are comparable across views."""
    explained = mixture.compute_explained_variance(
        parameters, sample.feature_columns
    )
    log_support = _compute_clamped_log(
        explained + config.explained_variance_offset
    )
    if sample.edge_confidence and len(edges):
        association = compute_mixture_association(parameters, sample, edges)
        log_support += sample.edge_confidence * _compute_clamped_log(
            association
        )
    return log_support


def compute_mixture_association(
    parameters: MixtureParameters, sample: GraphSubsample, edges: Tensor | slice
) -> Tensor:
    """Returns each mixture's edge association on the sample's ``edges``."""
    endpoints = sample.edge_index[:, edges].flatten()
    labels = [
        parameters.compute_logits(sample.all_rows[endpoints[rows]]).max(1)[1]
        for rows in split_rows(endpoints, parameters.bias.numel())
    ]
    mixture_count, n_clusters = parameters.bias.shape
    return compute_edge_association(
        torch.cat(labels, 1).view(mixture_count, 2, -1),
        sample.edge_weight[edges],
        n_clusters,
    )


def _compute_clamped_log(factor: Tensor) -> Tensor:
    return factor.clamp(min=MIN_FACTOR).log()


def _build_initial_labelings(
    sample: GraphSubsample, n_clusters: int, config: ReadoutConfig
) -> list[Tensor]:
    """Returns label vectors for ``sample.rows``: over-clusterings by k-means,
    merged into ``n_clusters`` with each weight of the edges."""
    cluster_counts = [config.overcluster_factor * n_clusters]
    if len(sample) * n_clusters <= config.max_search_cost:
        cluster_counts = [
            factor * n_clusters + offset
            for factor, offset in config.overcluster_counts
        ]
    weights = {
        sample.edge_confidence * weight
        for weight in config.assortativity_weights
    }
    labelings = []
    for cluster_count in cluster_counts:
        labels = sample.compute_kmeans_labels(cluster_count)
        statistics = sample.compute_statistics(labels)
        merges = [
            merge_clusters(
                statistics, n_clusters, weight, sample.min_cluster_fraction
            )
            for weight in sorted(weights)
        ]
        mappings = dict.fromkeys(tuple(merge.merged_labels) for merge in merges)
        for mapping in mappings:
            labelings.append(labels.new_tensor(mapping)[labels[: len(sample)]])
    return labelings
