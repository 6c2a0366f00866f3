"""numba kernels for the operations of :mod:`..reference`."""

from .assign import assign_clusters
from .communities import move_nodes
from .edges import compute_intra_cluster_degree, convert_coo_to_csr, inspect_coo
from .encoder import add_prelu_embedding, normalize_rows
from .loss import compute_contrastive_loss
from .nodes import mask_duplicates, relabel_nodes
from .spmm import multiply_sparse, supports_matrices
from .update import apply_rowwise_adagrad
from .walks import sample_random_walks

__all__ = [
    'add_prelu_embedding',
    'apply_rowwise_adagrad',
    'assign_clusters',
    'compute_contrastive_loss',
    'compute_intra_cluster_degree',
    'convert_coo_to_csr',
    'inspect_coo',
    'mask_duplicates',
    'move_nodes',
    'multiply_sparse',
    'normalize_rows',
    'relabel_nodes',
    'sample_random_walks',
    'supports_matrices',
]
