import pytest
import torch

from torch_geometric_s3gc.ops import cpu, reference


@pytest.mark.parametrize('backend', [cpu, reference])
def test_mask_duplicates_known_values(backend):
    nodes = torch.tensor([[4, 0, 4, 2], [1, 1, -1, -1]])
    out = backend.mask_duplicates(nodes, torch.tensor([0, 3]))
    assert out.tolist() == [[4, -1, -1, 2], [1, -1, -1, -1]]


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('shape', [(0, 3), (3, 0), (1, 1), (9, 37)])
def test_mask_duplicates_matches_reference(shape, device, thread_count):
    nodes = torch.randint(-1, 12, shape[::-1]).t()
    seeds = torch.randint(12, (2 * shape[0],))[::2]
    expected = reference.mask_duplicates(nodes.to(device), seeds.to(device))
    assert torch.equal(cpu.mask_duplicates(nodes, seeds), expected.cpu())


@pytest.mark.parametrize('backend', [cpu, reference])
@pytest.mark.parametrize('sizes', [(0, 0), (0, 9), (9, 0), (1, 1), (40, 300)])
def test_relabel_returns_first_occurrences(backend, sizes):
    known = torch.randint(50, sizes[:1]) * 2**26
    sampled = (torch.randint(-5, 50, sizes[1:]) * 2**26).clamp(min=-1)
    n_id, row = backend.relabel_nodes(known, sampled)
    ids = n_id.tolist()
    assert ids[: len(known)] == known.tolist()
    assert min(ids, default=0) >= 0
    assert row.tolist() == [
        -1 if node < 0 else ids.index(node) for node in sampled.tolist()
    ]


def test_relabel_kernel_adds_each_node_once():
    known, sampled = torch.tensor([7, 3, 7]), torch.tensor([5, -1, 7, 5, 0])
    n_id, row = cpu.relabel_nodes(known, sampled)
    assert n_id.tolist() == [7, 3, 7, 5, 0]
    assert row.tolist() == [3, -1, 0, 3, 4]
