"""Read-outs: functions that fit a classifier to a sample of embeddings."""

import dataclasses
from collections.abc import Callable, Iterator

import torch.nn.functional as F

from ._kmeans import kmeans
from .assigner import ClusterAssigner
from .candidates import (
    Candidate,
    compute_mixture_association,
    find_best_candidate,
)
from .config import ReadoutConfig
from .gaussian_mixture import MixtureParameters, TiedGaussianMixture
from .subsample import GraphSubsample

#: Maps ``(sample, n_clusters, config)`` to an assigner for ``sample.rows``.
Readout = Callable[[GraphSubsample, int, ReadoutConfig], ClusterAssigner]

# Above this number of clusters, k-means runs once, to bound the run time.
MAX_MULTI_INIT_CLUSTERS = 256


def fit_kmeans_readout(
    sample: GraphSubsample, n_clusters: int, config: ReadoutConfig
) -> ClusterAssigner:
    """Runs k-means on the embeddings, without the refinement features."""
    if len(sample) < n_clusters:  # k-means requires a row for each cluster.
        return fit_mixture_readout(sample, n_clusters, config)
    z = sample.z[: len(sample)]
    _, centers, inertia = kmeans(
        z,
        n_clusters,
        n_init=10 if n_clusters <= MAX_MULTI_INIT_CLUSTERS else 1,
        seed=sample.generator.initial_seed(),
    )
    centers = F.pad(centers, (0, sample.rows.size(1) - z.size(1)))
    return ClusterAssigner.from_centers(centers, inertia / z.numel())


def fit_mixture_readout(
    sample: GraphSubsample, n_clusters: int, config: ReadoutConfig
) -> ClusterAssigner:
    """Fits a Gaussian mixture to the embeddings and the feature block, or to
    another view in place of the embeddings if its candidate scores higher.

    If the features draw EM away from the clusters of the edges, it starts again
    without the feature block.
    """
    views = sample.iterate_views()
    if n_clusters > config.max_merged_clusters:
        view = next(views)
        mixture = TiedGaussianMixture(view.rows, config)
        labels = view.compute_kmeans_labels(n_clusters)[: len(view)]
        parameters = mixture.init_parameters([labels], n_clusters)
    else:
        view, parameters, _ = _select_view(views, n_clusters, config)
        mixture = TiedGaussianMixture(view.rows, config)
    num_iterations = min(
        config.max_final_iterations,
        config.max_refinement_cost // (len(view) * n_clusters) + 1,
    )
    refined = mixture.run_em(parameters, num_iterations)
    is_compared = n_clusters <= config.max_merged_clusters
    if is_compared and _loses_edge_association(
        parameters, refined, view, config
    ):
        sample = sample.mask_feature_block()
        return fit_mixture_readout(sample, n_clusters, config)
    assigner = refined.to_assigner()
    weight = assigner.weight.new_zeros(n_clusters, sample.rows.size(1))
    weight.index_copy_(1, view.columns, assigner.weight)
    return ClusterAssigner(weight, assigner.bias)


def _loses_edge_association(
    initial: MixtureParameters,
    refined: MixtureParameters,
    sample: GraphSubsample,
    config: ReadoutConfig,
) -> bool:
    """Returns whether EM has moved away from the clusters of the edges. A
    column with few values has that effect, since splitting by it raises the
    likelihood most."""
    has_features = sample.rows[:, sample.feature_columns].any()
    if not (
        sample.edge_confidence and len(sample.edge_weight) and has_features
    ):
        return False
    edges = slice(
        None, None, len(sample.edge_weight) // config.min_trial_edges + 1
    )
    initial_association, refined_association = (
        compute_mixture_association(parameters, sample, edges)
        for parameters in (initial, refined)
    )
    return bool(
        refined_association < config.min_kept_association * initial_association
    )


def _select_view(
    views: Iterator[GraphSubsample], n_clusters: int, config: ReadoutConfig
) -> Candidate:
    """Returns the best candidate of all ``views``; they are ``z``, the
    smoothed features and the spectral features, in that order."""
    best = find_best_candidate(next(views), n_clusters, config)
    constant, factor = config.view_margin
    margin = constant + factor / max(best.sample.mean_degree, 1) ** 2
    min_score = best.score + margin
    spectral_config = dataclasses.replace(
        config, explained_variance_offset=config.spectral_variance_offset
    )
    settings = (config, 0), (spectral_config, config.spectral_margin)
    for view, (view_config, extra_margin) in zip(views, settings):
        candidate = find_best_candidate(view, n_clusters, view_config)
        if candidate.score > min_score + extra_margin:
            best, min_score = candidate, candidate.score
    return best
