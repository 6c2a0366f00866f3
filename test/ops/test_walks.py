import pytest
import torch
import torch.nn.functional as F

from torch_geometric_s3gc.ops import cpu, reference


@pytest.mark.parametrize('weighted', [False, True])
@pytest.mark.parametrize(('p', 'q'), [(1, 1), (4, 1), (0.5, 2), (1, 0.25)])
def test_walk_matches_reference(weighted, p, q, device, thread_count):
    for seed, (num_edges, num_walks, length) in enumerate(
        [(0, 3, 2), (1, 30, 2), (15, 41, 5), (90, 600, 4), (9, 1, 1), (9, 0, 3)]
    ):
        row, col = torch.randint(12, (2, num_edges))
        rowptr, col, _ = reference.convert_coo_to_csr(row, col, None, 13, False)
        cumulative = None
        if weighted:
            cumulative = F.pad(torch.rand(len(col)).double().cumsum(0), (1, 0))
        tensors = rowptr, col, cumulative, torch.randint(13, (num_walks,))
        device_inputs = (None if t is None else t.to(device) for t in tensors)
        settings = length, p, q, 2**62 - 1 - seed
        expected = reference.sample_random_walks(*device_inputs, *settings)
        assert expected.shape == (num_walks, length)
        assert torch.equal(
            cpu.sample_random_walks(*tensors, *settings), expected.cpu()
        )


@pytest.mark.parametrize('backend', [cpu, reference])
def test_walk_is_padded_after_a_sink(backend):
    rowptr, col = torch.tensor([0, 1, 2, 2]), torch.tensor([1, 2]).int()
    out = backend.sample_random_walks(
        rowptr, col, None, torch.arange(3), 3, 1, 1, 0
    )
    assert out.tolist() == [[1, 2, -1], [2, -1, -1], [-1, -1, -1]]
