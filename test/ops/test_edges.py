import pytest
import torch

from torch_geometric_s3gc import ops
from torch_geometric_s3gc.ops import cpu, reference
from torch_geometric_s3gc.utils import chunking


@pytest.mark.parametrize('backend', [ops, reference])
def test_coo_to_csr_known_values(backend, device):
    row, col = torch.tensor([[2, 0, 0, 1], [0, 1, 1, 0]], device=device)
    weight = torch.tensor([4.0, 1, 3, 2], device=device)

    out = backend.convert_coo_to_csr(row, col, weight, 4, False)
    assert [t.tolist() for t in out] == [[0, 1, 2, 3, 3], [1, 0, 0], [3, 2, 4]]

    rowptr, col, value = backend.convert_coo_to_csr(row, col, weight, 4, True)
    assert rowptr.tolist() == [0, 2, 3, 4, 4]
    assert (col.tolist(), value.tolist()) == ([1, 2, 0, 0], [3, 4, 3, 4])


def generate_edge_lists():
    """Yields lists in each order that has a fast path."""
    for size in (0, 1, 2, 5, 200):
        index, weight = torch.randint(9, (2, size)), torch.randn(size)
        yield index, weight
        yield index[:, index[0].argsort()], weight
        symmetric = torch.cat([index, index.flip(0)], 1)
        yield symmetric, weight.repeat(2)
        yield symmetric, torch.randn(2 * size)  # Only the pattern is symmetric.
        for edges in (index, symmetric):
            key = (9 * edges[0] + edges[1]).unique()
            ordered = torch.stack([key // 9, key % 9])
            for weight in (torch.randn(len(key)), ordered.sum(0).float()):
                yield ordered, weight
                yield ordered.flip(0), weight


@pytest.mark.parametrize('sum_duplicates', [False, True])
@pytest.mark.parametrize('symmetrize', [False, True])
@pytest.mark.parametrize('dtype', [torch.int32, torch.int64])
def test_coo_to_csr_matches_reference(symmetrize, sum_duplicates, dtype):
    for index, weight in generate_edge_lists():
        for value in (weight, None):
            entries = *index.to(dtype), value
            is_sorted_by_col = reference.inspect_coo(*entries)[1]
            args = *entries, 11, symmetrize, sum_duplicates, is_sorted_by_col
            torch.testing.assert_close(
                cpu.convert_coo_to_csr(*args),
                reference.convert_coo_to_csr(*args),
                rtol=0,
                atol=0,
            )


@pytest.mark.parametrize('backend', [cpu, reference])
def test_inspect_coo_matches_its_definition(backend, thread_count, monkeypatch):
    monkeypatch.setattr(chunking, 'CPU_CHUNK_ELEMENTS', 1)
    monkeypatch.setattr(chunking, 'MIN_CHUNK_ROWS', 2)
    unsorted_between_chunks = torch.tensor([[2, 3, 0, 1], [0, 1, 2, 3]])
    for index, weight in [
        *generate_edge_lists(),
        (unsorted_between_chunks, torch.ones(4)),
    ]:
        pairs = list(map(tuple, index.t().tolist()))
        transposed = [pair[::-1] for pair in pairs]
        values = weight.tolist()
        assert backend.inspect_coo(*index, weight) == (
            pairs == sorted(set(pairs)),
            transposed == sorted(set(transposed)),
            sorted(zip(pairs, values)) == sorted(zip(transposed, values)),
        )


@pytest.mark.parametrize('weighted', [False, True])
@pytest.mark.parametrize('backend', [ops, reference])
def test_intra_cluster_degree(backend, weighted, device, monkeypatch):
    monkeypatch.setattr(chunking, 'MAX_CHUNK_ENTRIES', 7)
    dense = torch.rand(20, 20) * (torch.rand(20, 20) < 0.3)
    dense = (dense if weighted else dense.ceil()).to(device)
    labels, matrix = torch.randint(3, (20,)).to(device), dense.to_sparse_csr()
    value = matrix.values() if weighted else None
    arrays = matrix.crow_indices(), matrix.col_indices().int(), value
    torch.testing.assert_close(
        backend.compute_intra_cluster_degree(*arrays, labels, labels),
        (dense * (labels[:, None] == labels)).sum(1),
    )


@pytest.mark.parametrize('dtype', [torch.uint8, torch.int32])
@pytest.mark.parametrize('weighted', [False, True])
@pytest.mark.parametrize('backend', [ops, reference])
def test_neighbor_labels(backend, weighted, dtype, device, monkeypatch):
    monkeypatch.setattr(chunking, 'MAX_CHUNK_ENTRIES', 7)
    dense = torch.rand(20, 20) * (torch.rand(20, 20) < 0.3)
    dense = (dense if weighted else dense.ceil()).to(device)
    labels, matrix = torch.randint(200, (20,)).to(device), dense.to_sparse_csr()
    value = matrix.values() if weighted else None
    arrays = matrix.crow_indices(), matrix.col_indices().int(), value
    torch.testing.assert_close(
        backend.count_neighbor_labels(*arrays, labels.to(dtype), 200),
        dense @ torch.eye(200).to(device)[labels],
    )


@pytest.mark.parametrize('backend', [ops, reference])
def test_gather_segments(backend, thread_count):
    starts, offsets = torch.tensor([7, 3, 0, 8]), torch.tensor([0, 3, 3, 5, 6])
    values = backend.gather_segments(torch.arange(10), starts, offsets)
    assert values.tolist() == [7, 8, 9, 0, 1, 8]
