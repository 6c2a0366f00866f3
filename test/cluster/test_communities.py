import numpy as np
import pytest
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score
from torch.testing import assert_close

from torch_geometric_s3gc.cluster import (
    NodeEmbeddings,
    affinity_graph,
    communities,
)
from torch_geometric_s3gc.cluster.affinity_graph import AffinityGraph
from torch_geometric_s3gc.data.csr import Csr
from torch_geometric_s3gc.runtime import Workspace
from torch_geometric_s3gc.utils import chunking


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch):
    monkeypatch.setattr(chunking, 'CPU_CHUNK_ELEMENTS', 1)
    monkeypatch.setattr(chunking, 'MIN_CHUNK_ROWS', 37)


def build_random_matrix(mean_degree, num_nodes=200):
    shape, density = (num_nodes, num_nodes), mean_degree / num_nodes
    matrix = scipy.sparse.random_array(shape, density=density, rng=0)
    matrix = scipy.sparse.triu(matrix, 1)
    return Csr.from_scipy(matrix + matrix.T)


def test_edges_are_weighted_by_cosine_similarity():
    matrix, z = build_random_matrix(6), torch.randn(200, 10)
    workspace = Workspace(200, max_columns=8)
    embeddings = NodeEmbeddings(workspace, z, z[:, :0], torch.ones(200) > 0, 0)
    graph = AffinityGraph.from_embeddings(embeddings, matrix, torch.Generator())
    cosine = torch.cosine_similarity(z[:, None], z[None], 2)
    expected = matrix.to_dense() * (4 * (cosine - 1)).exp()
    assert_close(graph.matrix.to_dense(), expected)


def test_contraction_sums_the_weights_between_clusters():
    matrix, labels = build_random_matrix(6), torch.randperm(200).int() % 90
    graph = AffinityGraph.from_matrix(matrix).contract_clusters(labels)
    membership = torch.eye(90)[labels]
    expected = membership.t() @ matrix.to_dense() @ membership
    assert_close(graph.volume, expected.sum(1))
    assert_close(graph.matrix.to_dense(), expected.fill_diagonal_(0))


@pytest.mark.parametrize('mean_degree', [0, 1, 3])
def test_components_match_scipy(mean_degree):
    matrix = build_random_matrix(mean_degree)
    graph = AffinityGraph.from_matrix(matrix)
    labels = communities.find_components(graph, torch.Generator())
    _, expected = connected_components(matrix.to_scipy())
    assert adjusted_rand_score(expected, labels) == 1


def test_row_sample_is_bounded_and_keeps_the_degrees(monkeypatch):
    monkeypatch.setattr(affinity_graph, 'MIN_TOTAL_ENTRIES', 1)
    dense = np.tril(np.ones((200, 200)), -1)
    matrix = Csr.from_scipy(dense).with_values(None)
    sample = affinity_graph.sample_row_entries(
        matrix, Workspace(200), torch.Generator()
    )
    assert len(sample.col) <= 2 * affinity_graph.ENTRIES_PER_NODE * 200
    assert (sample.col < sample.get_row_indices()).all()
    assert_close(sample.to_dense().sum(1), torch.arange(200.0))
    assert sample.rowptr.diff()[:12].tolist() == list(range(12))
