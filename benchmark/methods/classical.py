"""Baselines without a neural network."""

import random

import numpy as np
import scipy.sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import to_scipy_sparse_matrix


def cluster_rows(
    z: Tensor | np.ndarray, k: int, seed: int, n_init: int = 10
) -> np.ndarray:
    """Clusters the rows of ``z`` with scikit-learn's ``KMeans``."""
    model = KMeans(k, n_init=n_init, random_state=seed)
    return model.fit_predict(np.asarray(z))


def run_kmeans(data: Data, k: int, seed: int, n_init: int = 10) -> np.ndarray:
    """Runs k-means on the features.

    Non-negative integer features are first transformed by TF-IDF and a
    128-component SVD. Other features are used unchanged.
    """
    x = data.x.numpy()
    if x.min() >= 0 and np.array_equal(x, x.round()):
        x = TfidfTransformer().fit_transform(scipy.sparse.csr_array(x))
        if min(x.shape) > 128:
            x = TruncatedSVD(128, random_state=seed).fit_transform(x)
        else:
            x = x.toarray()
    return cluster_rows(x, k, seed, n_init)


def run_smoothed_kmeans(data: Data, k: int, seed: int) -> np.ndarray:
    """Runs k-means once, after two products with the normalized adjacency."""
    row, col = data.edge_index.numpy()  # Sorted by row.
    degree = np.bincount(row, minlength=data.num_nodes)
    adj = scipy.sparse.csr_array(
        (np.ones(len(col), np.float32), col, np.append(0, degree.cumsum())),
        shape=(data.num_nodes, data.num_nodes),
    )
    scale = (degree[:, None] + 1).astype(np.float32) ** -0.5
    x = data.x.numpy()
    for _ in range(2):
        x = scale * x
        x = scale * (adj @ x + x)
    return cluster_rows(x, k, seed, n_init=1)


def run_leiden(data: Data, k: int, seed: int) -> np.ndarray:
    """Runs 2 iterations of igraph's Leiden on modularity; ``k`` is ignored."""
    import igraph

    random.seed(seed)  # igraph uses Python's generator.
    graph = igraph.Graph(data.num_nodes, _get_unique_edges(data).T)
    clustering = graph.community_leiden('modularity', n_iterations=2)
    return np.array(clustering.membership)


def run_networkit(data: Data, k: int, seed: int, algorithm: str) -> np.ndarray:
    """Runs the class ``algorithm`` of ``networkit.community`` with its
    defaults, on all OpenMP threads; ``k`` is ignored."""
    import networkit

    networkit.setSeed(seed, useThreadId=True)
    row, col = np.ascontiguousarray(_get_unique_edges(data))
    graph = networkit.GraphFromCoo((row, col), n=data.num_nodes)
    detector = getattr(networkit.community, algorithm)(graph).run()
    return np.array(detector.getPartition().getVector())


def run_metis(data: Data, k: int, seed: int) -> np.ndarray:
    """Runs METIS's k-way partitioning with its default, balanced part sizes."""
    import pymetis

    adj = to_scipy_sparse_matrix(data.edge_index, None, data.num_nodes).tocsr()
    _, labels = pymetis.part_graph(
        k,
        pymetis.CSRAdjacency(adj.indptr, adj.indices),
        recursive=False,
        options=pymetis.Options(seed=seed + 1),  # Seeds 0 and 1 are equivalent.
    )
    return np.array(labels)


def _get_unique_edges(data: Data) -> np.ndarray:
    """Returns each undirected edge once, in an array of shape ``[2, E]``."""
    row, col = data.edge_index
    return data.edge_index[:, row < col].numpy()
