"""Builds a clustering of a changed graph from the labels of a previous fit.

In this module, the label -1 marks a node whose cluster is to be predicted.
"""

from dataclasses import replace

import torch
from torch import Tensor

from ..utils.chunking import split_rows
from .assigner import ClusterAssigner
from .assignment import apply_assigner, apply_centers
from .clustering import Clustering
from .context import ClusteringContext
from .gaussian_mixture import TiedGaussianMixture
from .model_selection import Selection
from .partition import build_partition
from .scoring import ClusteringScorer
from .size_limits import rebalance_clusters

# Previous clusters are retained down to this fraction of the score of newly
# computed ones; empirical.
MIN_RELATIVE_SCORE = 0.97


def complete_labels(
    context: ClusteringContext,
    labels: Tensor,
    assigner: ClusterAssigner,
    selection: Selection,
) -> Clustering | None:
    """Keeps the given ``labels``, and predicts the others with ``assigner``.

    Clusters without a labeled node are dropped. Returns :obj:`None` if the
    remaining number violates ``selection`` or the size limits.
    """
    embeddings, config = context.embeddings, context.config
    is_labeled = labels >= 0
    clusters, labeled = labels[is_labeled].unique(return_inverse=True)
    count, num_nodes = len(clusters), len(labels)
    min_size, max_size = config.min_cluster_size, context.max_cluster_size
    if (
        count < (2 if selection.scores else selection.n_clusters)
        or not count * min_size <= num_nodes <= count * max_size
    ):
        return None

    assigner = assigner.select_clusters(clusters)
    labels = labels.int().masked_scatter(is_labeled, labeled.int())
    n_id = (~is_labeled).nonzero().squeeze(1)
    for chunk in split_rows(n_id, count + embeddings.num_columns):
        best, _ = assigner.predict_best(embeddings.gather_rows(n_id[chunk]))
        labels[n_id[chunk]] = best.int()
    if count > config.max_merged_clusters:
        assignment = apply_centers(context, labels)
    else:
        # The labels are near a fixed point of the block model already.
        iteration_count = min(config.max_block_model_iterations, 1)
        assignment = apply_assigner(
            replace(
                context,
                config=replace(
                    config, max_block_model_iterations=iteration_count
                ),
            ),
            context.draw_subsample(count, num_sample_edges=0),
            assigner,
            labels,
        )
    labels = torch.where(is_labeled, labels, assignment.labels)
    labels = rebalance_clusters(
        embeddings, assigner, labels, min_size, max_size
    )
    if scores := selection.scores:
        other_scores = dict(list(scores.items())[1:])
        scores = {count: 1.0} | other_scores | {count: 1.0}
    return Clustering(
        context,
        build_partition(context, assignment._replace(labels=labels)),
        selection._replace(n_clusters=count, scores=scores),
    )


def prefer_previous_labels(
    clustering: Clustering, labels: Tensor
) -> Clustering:
    """Returns a clustering from the previous ``labels`` if it scores almost as
    high as ``clustering``, which was computed from scratch. Otherwise it
    returns ``clustering``.

    The first candidate reassigns the nodes by their new embeddings, and the
    second keeps ``labels``.
    """
    context = clustering.context
    count = int(labels.max()) + 1
    if not 2 <= count <= context.config.max_merged_clusters:
        return clustering
    sample = context.draw_subsample(count, num_sample_edges=0)
    sample_labels = labels[sample.n_id[: len(sample)]].long()
    if clustering.partition.n_clusters == 1 or (sample_labels < 0).all():
        return clustering
    is_labeled = sample_labels >= 0
    mixture = TiedGaussianMixture(sample.rows[is_labeled], context.config)
    parameters = mixture.init_parameters([sample_labels[is_labeled]], count)
    assigner = parameters.to_assigner().shift_input(sample.mean)

    scorer = ClusteringScorer(context)
    min_score = MIN_RELATIVE_SCORE * scorer.score_labels(
        clustering.partition.labels
    )
    for candidate_labels in (
        apply_assigner(context, sample, assigner).labels,
        labels,
    ):
        candidate = complete_labels(
            context, candidate_labels, assigner, clustering.selection
        )
        if (
            candidate
            and scorer.score_labels(candidate.partition.labels) >= min_score
        ):
            return candidate
    return clustering
