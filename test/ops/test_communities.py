import pytest
import torch

from torch_geometric_s3gc.data.csr import Csr
from torch_geometric_s3gc.ops import cpu, reference
from torch_geometric_s3gc.utils import chunking


def move_nodes(backend, matrix, labels, penalty, seed):
    matrix = Csr.from_scipy(matrix.numpy())
    volume = matrix.sum_rows()
    return backend.move_nodes(
        matrix.rowptr,
        matrix.col,
        matrix.values(),
        labels.int(),
        volume,
        torch.bincount(labels, volume),
        penalty,
        seed,
    )


@pytest.mark.parametrize('backend', [cpu, reference])
@pytest.mark.parametrize('penalty, expected', [(0, 1), (0.1, 2), (1, 0)])
def test_move_nodes_known_values(backend, penalty, expected):
    # Node 0 has volume 5. Its scores are 0 alone, 3 - 50 * penalty in cluster 1
    # and 2 - 10 * penalty in cluster 2.
    matrix = torch.tensor([[0.0, 3, 2], [10, 0, 0], [2, 0, 0]])
    results = {
        int(move_nodes(backend, matrix, torch.arange(3), penalty, seed)[0])
        for seed in range(16)
    }
    assert results == {0, expected}  # A node is inactive for some seeds.


@pytest.mark.parametrize('penalty', [0, 2**-12, 2**-8])
@pytest.mark.parametrize('num_nodes', [1, 40, 700])
def test_move_nodes_matches_reference(
    num_nodes, penalty, thread_count, monkeypatch
):
    monkeypatch.setattr(chunking, 'CPU_CHUNK_ELEMENTS', 1)
    shape = num_nodes, num_nodes
    # Integer weights give exact sums, and many ties.
    matrix = torch.randint(1, 3, shape) * (torch.rand(shape) < 4 / num_nodes)
    labels = torch.randint(num_nodes // 3 + 1, (num_nodes,))
    args = matrix.float().fill_diagonal_(0), labels, penalty, 7
    assert torch.equal(move_nodes(cpu, *args), move_nodes(reference, *args))


@pytest.mark.parametrize('backend', [cpu, reference])
@pytest.mark.parametrize('n_clusters', [1, 7, 700])
def test_contraction_matches_dense_product(
    n_clusters, backend, thread_count, monkeypatch
):
    monkeypatch.setattr(chunking, 'CPU_CHUNK_ELEMENTS', 1)
    matrix = Csr.from_scipy((torch.rand(300, 300) < 0.02).numpy())
    matrix = matrix.with_values(torch.randint(3, matrix.col.shape).float())
    labels = torch.randint(n_clusters, (300,), dtype=torch.int32)
    col, value = torch.empty_like(matrix.col), torch.empty_like(matrix.value)
    rowptr = backend.contract_clusters(
        matrix.rowptr, matrix.col, matrix.value, labels, n_clusters, col, value
    )
    arrays = rowptr, col[: rowptr[-1]], value[: rowptr[-1]]
    membership = torch.eye(n_clusters)[labels]
    expected = (membership.t() @ matrix.to_dense() @ membership).fill_diagonal_(
        0
    )
    assert torch.equal(Csr(*arrays, n_clusters).to_dense(), expected)
    assert len(arrays[1]) == expected.count_nonzero()
