import pytest
import torch
from sklearn.cluster import KMeans

from torch_geometric_s3gc.cluster import kmeans
from torch_geometric_s3gc.cluster._kmeans import init_kmeans_plusplus
from torch_geometric_s3gc.data import planted_graph


@pytest.mark.parametrize('offset', [0, 1e5])
def test_points_on_a_line(device, offset):
    x = torch.tensor([10.0, 0, 12, 1, 2], device=device)[:, None] + offset
    labels, centers, inertia = kmeans(x, 2)
    assert labels.tolist() == [1, 0, 1, 0, 0]
    assert (centers.flatten() - offset).tolist() == pytest.approx([1, 11])
    assert inertia == pytest.approx(4)


@pytest.mark.parametrize('n_clusters', [5, 80])
def test_inertia_matches_scikit_learn(n_clusters):
    x = planted_graph(4000, n_clusters, num_features=16, feature_signal=4).x
    reference_inertia = (
        KMeans(n_clusters, n_init=3, random_state=0).fit(x).inertia_
    )
    assert kmeans(x, n_clusters, n_init=3).inertia < 1.02 * reference_inertia


def test_no_cluster_is_empty():
    assert kmeans(torch.ones(5, 2), 4).labels.bincount().tolist() == [
        2,
        1,
        1,
        1,
    ]
    with pytest.raises(ValueError, match='is 6, but there are only 5'):
        kmeans(torch.ones(5, 2), 6)


def test_init_with_more_rows_than_float32_can_count():
    x = torch.zeros(2**24 + 1, 1)
    x[-1] = 1
    centers = init_kmeans_plusplus(x, 2, torch.Generator().manual_seed(0))
    assert centers.flatten().tolist() == [0, 1]
    assert kmeans(x, 2, n_init=1).labels.bincount().tolist() == [2**24, 1]


@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16])
def test_half_precision_center(dtype):
    x = torch.rand(100_000, 4, generator=torch.Generator().manual_seed(0)) + 3
    center = kmeans(x.to(dtype), 1).centers[0]
    assert torch.allclose(
        center.double(), x.to(dtype).double().mean(0), atol=1e-5
    )
