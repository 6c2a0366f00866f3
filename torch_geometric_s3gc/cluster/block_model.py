"""Reassigns nodes by their neighbors' clusters, after the read-out."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..data.csr import Csr
from ..preprocessing.lloyd import compute_cluster_sums, count_cluster_sizes
from ..utils.chunking import split_rows
from .assigner import ClusterAssigner, Top2Prediction
from .config import ReadoutConfig
from .embeddings import NodeEmbeddings
from .labels import narrow_labels
from .subsample import GraphSubsample

PSEUDOCOUNT = 0.5  # Added to the edge weight between each two clusters.
FEATURE_RIDGE = 0.1  # Relative to the mean within-cluster variance.
MIN_VARIANCE = 1e-6
SPARSE_PRODUCT_COST = 6  # Per multiplication, relative to a dense product.


class BlockModel(NamedTuple):
    """A degree-corrected stochastic block model with Gaussian features.

    Args:
        log_affinity: Entry ``[a, b]`` is the log-probability that a neighbor of
            a node of cluster ``a`` is in cluster ``b``.
        features: The log-posteriors given only a node's own features.
        dispersion: The variance of the neighbor counts within a cluster,
            relative to that of the model. It exceeds 1 to the extent that the
            edges have structure that the clusters do not explain.
    """

    log_affinity: Tensor
    features: ClusterAssigner
    dispersion: Tensor

    @classmethod
    def fit(cls, x: Tensor, counts: Tensor, labels: Tensor) -> 'BlockModel':
        """Fits the model to nodes with features ``x``, the edge weight
        ``counts`` to each cluster, and ``labels``."""
        n_clusters = counts.size(1)
        totals = compute_cluster_sums(counts, labels, n_clusters) + PSEUDOCOUNT
        affinity = (totals / totals.sum(1, keepdim=True)).float()
        degree = counts.sum(1)
        error = sum(
            torch.addcmul(
                counts[rows],
                degree[rows, None],
                affinity[labels[rows]],
                value=-1,
            )
            .square_()
            .sum()
            for rows in split_rows(counts, n_clusters)
        )
        variance = degree @ (1 - affinity.square().sum(1))[labels]
        dispersion = error / variance.clamp(min=MIN_VARIANCE)
        features = _fit_linear_discriminant(x, labels, n_clusters)
        return cls(affinity.log(), features, dispersion)


def score_neighbors(
    adjacency: Csr, labels: Tensor, log_affinity: Tensor
) -> Tensor:
    """Returns the log-likelihood of each row's neighbors, which have
    ``labels``, in each cluster. The shape is ``[n_clusters, num_rows]``."""
    n_clusters, row_count = len(log_affinity), adjacency.shape[0]
    if SPARSE_PRODUCT_COST * len(adjacency.col) > n_clusters * row_count:
        return log_affinity @ adjacency.sum_by_cluster(labels, n_clusters).t()
    neighbor_labels = labels.index_select(0, adjacency.col).int()
    matrix = Csr(adjacency.rowptr, neighbor_labels, adjacency.value, n_clusters)
    return (matrix @ log_affinity.t()).t()


def refine_with_block_model(
    embeddings: NodeEmbeddings,
    adjacency: Csr,
    sample: GraphSubsample,
    assigner: ClusterAssigner,
    prediction: Top2Prediction,
    config: ReadoutConfig,
    initial_labels: Tensor | None = None,
) -> Top2Prediction:
    """Returns ``prediction``, the result of ``assigner`` for all nodes, after
    iterated conditional modes with a :class:`BlockModel`.

    A node's scores are a weighted mean of those of the block model and of
    ``assigner``. As in a quasi-likelihood, the model's weight is the reciprocal
    of its dispersion. That is about 1 if the edges are independent given the
    clusters, and much less on most real graphs. The model is fitted on the
    nodes of ``sample``, at first to ``initial_labels`` if they are given.
    """
    n_clusters, workspace = assigner.n_clusters, embeddings.workspace
    if (
        not (config.max_block_model_iterations and sample.edge_confidence)
        or len(adjacency.col) == 0
        or n_clusters > config.max_merged_clusters
    ):
        return prediction
    communicator, columns = workspace.communicator, embeddings.feature_columns
    n_id = sample.n_id[: len(sample)]
    sample_adjacency = adjacency.select_rows(n_id)
    sample_features = (sample.rows + sample.mean)[:, sample.feature_columns]
    local_adjacency = adjacency.slice_rows(
        workspace.local_slice.start, workspace.local_slice.stop
    )

    def fit_assigner(labels: Tensor) -> tuple[ClusterAssigner, Tensor, Tensor]:
        """Returns the weighted terms of the rows and of the neighbors, and the
        weight of the block model."""
        counts = sample_adjacency.sum_by_cluster(labels, n_clusters)
        model = BlockModel.fit(sample_features, counts, labels[n_id].long())
        model_weight = sample.edge_confidence / model.dispersion.clamp(min=1)
        weight = (1 - model_weight) * assigner.weight
        weight[:, columns] += model_weight * model.features.weight
        bias = assigner.bias.lerp(model.features.bias, model_weight)
        return (
            ClusterAssigner(weight, bias).broadcast(communicator),
            communicator.broadcast(model_weight * model.log_affinity),
            model_weight,
        )

    def predict_nodes(
        combined: ClusterAssigner, log_affinity: Tensor, labels: Tensor
    ) -> Top2Prediction:
        labels = narrow_labels(labels, n_clusters)

        def predict_chunk(rows: slice) -> Top2Prediction:
            neighbors = local_adjacency.slice_rows(rows.start, rows.stop)
            return combined.predict_top2(
                embeddings.get_local_rows(rows),
                score_neighbors(neighbors, labels, log_affinity),
            )

        return Top2Prediction(*embeddings.map_nodes(predict_chunk, n_clusters))

    labels = prediction.labels if initial_labels is None else initial_labels
    combined, log_affinity, model_weight = fit_assigner(labels)
    # With a low weight, few labels change after the first iteration.
    num_iterations = math.ceil(
        config.max_block_model_iterations
        * communicator.broadcast_scalar(float(model_weight))
    )
    for iteration in range(num_iterations):
        if iteration > 0:
            combined, log_affinity, _ = fit_assigner(labels)
        prediction = predict_nodes(combined, log_affinity, labels)
        change_count = (prediction.labels != labels).count_nonzero()
        labels = prediction.labels
        if iteration + 1 < num_iterations and change_count < (
            config.block_model_tolerance * len(labels)
        ):
            break
    return prediction


def _fit_linear_discriminant(
    x: Tensor, labels: Tensor, n_clusters: int
) -> ClusterAssigner:
    """Returns the classifier of Gaussians with a tied covariance. If ``x`` has
    no columns, its scores are the log-priors."""
    sizes = count_cluster_sizes(labels, n_clusters).double().clamp(min=1e-3)
    log_prior = (sizes / len(x)).log()
    if x.size(1) == 0:
        return ClusterAssigner(x.new_empty(n_clusters, 0), log_prior.float())
    means = compute_cluster_sums(x, labels, n_clusters) / sizes[:, None]
    residuals = x - means.float()[labels]
    covariance = (residuals.t() @ residuals / len(x)).double()
    ridge = FEATURE_RIDGE * covariance.diagonal().mean() + MIN_VARIANCE
    covariance.diagonal().add_(ridge)
    weight = torch.linalg.solve_ex(covariance, means.t()).result.t()
    bias = log_prior - (weight * means).sum(1) / 2
    return ClusterAssigner(weight.float(), bias.float())
