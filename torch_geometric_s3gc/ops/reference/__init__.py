"""The definition of each operation, in plain torch, for any device.

The operations in a training step have static shapes and never synchronize.
"""

from .assign import add_cluster_sums, find_top_clusters
from .communities import contract_clusters, move_nodes
from .edges import (
    compute_intra_cluster_degree,
    convert_coo_to_csr,
    count_neighbor_labels,
    gather_segments,
    inspect_coo,
)
from .encoder import add_prelu_embedding, normalize_rows
from .loss import compute_contrastive_loss
from .neighbors import update_top_candidates
from .nodes import mask_duplicates, relabel_nodes
from .spmm import multiply_sparse
from .update import apply_rowwise_adagrad
from .walks import sample_random_walks

__all__ = [
    'add_cluster_sums',
    'add_prelu_embedding',
    'apply_rowwise_adagrad',
    'compute_contrastive_loss',
    'compute_intra_cluster_degree',
    'contract_clusters',
    'convert_coo_to_csr',
    'count_neighbor_labels',
    'find_top_clusters',
    'gather_segments',
    'inspect_coo',
    'mask_duplicates',
    'move_nodes',
    'multiply_sparse',
    'normalize_rows',
    'relabel_nodes',
    'sample_random_walks',
    'update_top_candidates',
]
