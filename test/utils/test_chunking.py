import pytest
import torch

from torch_geometric_s3gc.utils import chunking, sampling


@pytest.mark.parametrize(
    ('row_count', 'chunk_count'), [(0, 0), (1024, 1), (2500, 3)]
)
def test_chunks_cover_each_row_once(row_count, chunk_count):
    x = torch.arange(row_count)
    chunks = [x[rows].tolist() for rows in chunking.split_rows(x, 1024)]
    assert len(chunks) == chunk_count
    assert sum(chunks, []) == x.tolist()


@pytest.mark.parametrize(
    ('row_count', 'sample_size'), [(0, 3), (3, 5), (5, 0), (99, 40)]
)
def test_sampled_rows_are_distinct(row_count, sample_size, device):
    x = torch.arange(row_count, device=device)
    out = sampling.sample_rows(x, sample_size, torch.Generator())
    assert len(out.unique()) == len(out) == min(row_count, sample_size)


def test_sample_indices_cover_every_row():
    generator = torch.Generator()
    ids = torch.cat(
        [sampling.sample_indices(10, 3, generator) for _ in range(50)]
    )
    assert ids.unique().tolist() == list(range(10))


@pytest.mark.parametrize('row_count', [5, 2**23])
def test_buffer_reuses_its_allocation(row_count):
    buffer = chunking.Buffer()
    x = torch.empty(row_count, 4, dtype=torch.bfloat16)
    first = buffer.allocate_like(x)
    assert (first.shape, first.dtype) == (x.shape, x.dtype)
    assert buffer.allocate_like(x[:, :3]).data_ptr() == first.data_ptr()
    assert buffer.allocate_like(x, row_count + 1).shape == (row_count + 1, 4)


def test_csr_chunks_cover_all_rows_within_the_entry_limit(monkeypatch):
    monkeypatch.setattr(chunking, 'MAX_CHUNK_ENTRIES', 10)
    rowptr = torch.tensor([0, 0, 4, 8, 12, 50, 50, 53, 53])
    assert chunking.split_csr_rows(rowptr, 53, 1) == [
        (slice(0, 4), slice(0, 12)),
        (slice(4, 5), slice(12, 50)),  # One row cannot be split.
        (slice(5, 8), slice(50, 53)),
    ]
