"""The variance that clusters explain in features without structure."""

import warnings

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from .. import ops
from ..cluster import compute_cluster_sums, kmeans

# Empirical. A sample of the features cannot resolve more clusters than this.
MAX_EVALUATED_CLUSTERS = 16


def compute_explained_variance(x: Tensor, labels: Tensor) -> float:
    """Returns the between-cluster fraction of the variance of ``x``. Above
    ``MAX_EVALUATED_CLUSTERS``, it is that of k-means with this many clusters.
    """
    unique_labels, labels = labels.unique(return_inverse=True)
    if len(unique_labels) > MAX_EVALUATED_CLUSTERS:
        return compute_kmeans_explained_variance(x, len(unique_labels))
    x, sizes = x - x.mean(0), torch.bincount(labels)
    sums = compute_cluster_sums(x, labels, len(sizes))
    between_cluster = (sums.square().sum(1) / sizes).sum()
    return float(between_cluster / x.square().sum().clamp(min=1e-6))


def compute_kmeans_explained_variance(x: Tensor, n_clusters: int) -> float:
    """Returns the fraction of the variance of ``x`` that k-means explains."""
    n_clusters = min(n_clusters, MAX_EVALUATED_CLUSTERS, len(x))
    return compute_explained_variance(x, kmeans(x, n_clusters, n_init=2).labels)


def permute_ica_components(x: Tensor) -> Tensor:
    """Permutes each independent component of the unit rows ``x`` separately.

    This removes cluster structure, but preserves skewed and discrete marginal
    distributions, which k-means would also partition well.
    """
    from sklearn.decomposition import FastICA

    mean = x.mean(0)
    _, singular_values, axes = torch.linalg.svd(x - mean, full_matrices=False)
    # FastICA divides by the singular values.
    axes = axes[singular_values > 1e-3 * singular_values[0]]
    ica = FastICA(max_iter=30, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter('ignore', ConvergenceWarning)
        sources = ica.fit_transform(((x - mean) @ axes.t()).double().numpy())
    sources = np.random.default_rng(0).permuted(sources, axis=0)
    permuted = torch.from_numpy(ica.inverse_transform(sources)).float()
    return ops.normalize_rows(mean + permuted @ axes)
