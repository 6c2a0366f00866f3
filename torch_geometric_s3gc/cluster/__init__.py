"""Computes cluster labels from node embeddings."""

from ..preprocessing.lloyd import compute_cluster_sums
from ._cluster_embeddings import ClusteringResult, cluster_embeddings
from ._kmeans import check_n_clusters, kmeans
from .assigner import ClusterAssigner
from .assignment import group_centers
from .clustering import Clustering
from .communities import maximize_modularity
from .confidence import ConfidenceModel
from .config import ReadoutConfig
from .context import ClusteringContext
from .embeddings import NodeEmbeddings
from .hierarchy import Hierarchy
from .label_transfer import complete_labels, prefer_previous_labels
from .lineage import ClusterChanges, Lineage
from .model_selection import Selection
from .null_model import sample_null_distribution
from .partition import Partition
from .readout import Readout, fit_kmeans_readout, fit_mixture_readout
from .validation import check_cluster_counts

__all__ = [
    'ClusterAssigner',
    'ClusterChanges',
    'Clustering',
    'ClusteringContext',
    'ClusteringResult',
    'ConfidenceModel',
    'Hierarchy',
    'Lineage',
    'NodeEmbeddings',
    'Partition',
    'Readout',
    'ReadoutConfig',
    'Selection',
    'check_cluster_counts',
    'check_n_clusters',
    'cluster_embeddings',
    'complete_labels',
    'compute_cluster_sums',
    'fit_kmeans_readout',
    'fit_mixture_readout',
    'group_centers',
    'kmeans',
    'maximize_modularity',
    'prefer_previous_labels',
    'sample_null_distribution',
]
