import pytest
import torch
from torch.testing import assert_close

from torch_geometric_s3gc.ops import cpu, reference


@pytest.mark.parametrize('backend', [cpu, reference])
def test_top_clusters_known_values(backend):
    dots = torch.tensor([[1.0, -5, 2], [3, -2, 0], [0, -9, 0]])
    labels, scores = backend.find_top_clusters(
        dots, torch.tensor([0.0, -2, 0]), 2
    )
    # Ties select the lowest label.
    assert labels.tolist() == [[0, 1, 0], [1, 0, 2]]
    assert scores.tolist() == [[1, -4, 2], [1, -5, 0]]


@pytest.mark.parametrize('count', [1, 2])
@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16])
@pytest.mark.parametrize('shape', [(0, 3), (1, 1), (1100, 37)])
def test_top_clusters_match_reference(shape, dtype, count, thread_count):
    args = torch.randn(shape, dtype=dtype).t(), torch.randn(shape[1]), count
    assert_close(
        cpu.find_top_clusters(*args), reference.find_top_clusters(*args)
    )


@pytest.mark.parametrize('backend', [cpu, reference])
@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16])
@pytest.mark.parametrize('sizes', [(0, 3, 2), (5, 9, 0), (50, 7, 19)])
def test_cluster_sums(sizes, dtype, backend, thread_count):
    row_count, k, width = sizes
    x = torch.randn(width, row_count, dtype=dtype).t()
    labels = torch.randint(k, (row_count,), dtype=torch.int32)
    sums = torch.ones(k, width, dtype=torch.float64)
    backend.add_cluster_sums(x, labels, sums)
    expected = 1 + torch.eye(k).double()[:, labels] @ x.double()
    assert_close(sums, expected, rtol=0, atol=1e-5)
