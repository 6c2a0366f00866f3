import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize, scale
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.transforms import Compose

from torch_geometric_s3gc import CompressFeatures, DiffusionTransform
from torch_geometric_s3gc.cluster import kmeans
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.transforms import compress_features


def sample_counts(rate):
    rng = np.random.default_rng(0)
    topics = rate * rng.gamma(0.3, 3, (4, 200))
    return rng.poisson(topics[np.arange(400) % 4]).astype(np.float32)


def assert_components(x, scaled, device='cpu'):
    """Dot products do not depend on the components' signs."""
    actual = CompressFeatures(3)(
        Data(torch.as_tensor(x, device=device))
    ).x.cpu()
    exact_components = torch.as_tensor(
        PCA(3, svd_solver='full').fit_transform(scaled)
    ).float()
    expected = exact_components @ exact_components.t()
    assert (actual @ actual.t() - expected).norm() < 0.02 * expected.norm()
    assert (actual.var(0).diff() < 0).all()


@pytest.mark.parametrize('rate', [0.2, 1])  # Sparse and dense storage.
def test_counts_are_tf_idf_weighted(rate, device):
    x = sample_counts(rate)
    tf_idf = TfidfTransformer(sublinear_tf=True).fit_transform(x).toarray()
    assert_components(x, tf_idf, device)


def test_sparse_non_counts_are_only_l2_normalized():
    x = np.sqrt(sample_counts(0.2))
    assert_components(x, normalize(x))


def test_mixed_scales_are_standardized():
    x = planted_graph(500, 4, num_features=20, feature_signal=5).x.numpy()
    assert_components(x * np.logspace(-3, 3, 20) + 5, scale(x))


def test_similar_scales_are_preserved():
    x = planted_graph(500, 4, num_features=20, feature_signal=4).x.numpy()
    assert_components(x, x / np.sort(x.std(0))[9:11].mean())


def test_new_rows_use_the_fitted_basis():
    x, transform = sample_counts(0.2), CompressFeatures(8)
    with pytest.raises(ValueError, match='first'):
        transform.transform(x)
    fitted_x = transform(Data(torch.as_tensor(x))).x
    for row in range(3):
        assert torch.allclose(
            transform.transform(x[[row]]), fitted_x[row], atol=1e-5
        )
    with pytest.raises(ValueError, match='5 columns, .* fitted on 200'):
        transform.transform(x[:, :5])


class GraphListDataset(InMemoryDataset):
    processed_file_names = ['data.pt']

    def __init__(self, root, graphs, pre_transform):
        self.graphs = graphs
        super().__init__(root, pre_transform=pre_transform, log=False)
        self.load(self.processed_paths[0])

    def process(self):
        graphs = map(self.pre_transform, self.graphs)
        self.save(list(graphs), self.processed_paths[0])


@pytest.fixture
def overlapping_graphs():
    """Two graphs. The last 100 rows of one are the first 100 of the other."""
    x = torch.as_tensor(sample_counts(0.2))
    return [Data(x[:250]), Data(x[150:])]


@pytest.mark.parametrize('fit_first', [False, True])
def test_pre_transform_uses_one_feature_space(
    fit_first, overlapping_graphs, tmp_path
):
    transform = CompressFeatures(8)
    if fit_first:
        assert transform.fit(overlapping_graphs) is transform
    first, second = GraphListDataset(
        tmp_path, overlapping_graphs, pre_transform=transform
    )
    torch.testing.assert_close(first.x[150:], second.x[:100])
    assert repr(transform) == 'CompressFeatures(8, seed=0)'


@pytest.mark.parametrize('convert', [torch.clone, torch.Tensor.to_sparse])
def test_fit_concatenates_graphs_and_replaces_the_basis(convert):
    x = torch.as_tensor(sample_counts(0.2))
    transform = CompressFeatures(8).fit(Data(torch.randn(50, 3)))
    transform.fit([Data(convert(rows)) for rows in x.split(150)])
    assert torch.equal(transform(Data(x)).x, CompressFeatures(8)(Data(x)).x)


def test_fitted_transform_raises_for_a_graph_without_x(overlapping_graphs):
    transform = CompressFeatures(8).fit(overlapping_graphs)
    with pytest.raises(ValueError, match="no 'x'.* fitted on 200 columns"):
        transform(planted_graph(50, 2, num_features=0))


def test_unfitted_transform_raises_in_a_worker(overlapping_graphs, monkeypatch):
    monkeypatch.setattr(compress_features, 'get_worker_info', object)
    transform, (first, second) = CompressFeatures(8), overlapping_graphs
    with pytest.raises(ValueError, match='before starting loader workers'):
        transform(first)
    assert transform.fit(first)(second).x.shape == (250, 8)


def test_large_sparse_matrix_is_not_densified():
    num_nodes = 200_000  # 160 GB if dense.
    index = torch.stack([torch.arange(num_nodes), torch.arange(num_nodes) % 2])
    x = torch.sparse_coo_tensor(
        index,
        torch.ones(num_nodes),
        (num_nodes, num_nodes),
        check_invariants=True,
    )
    first_component = CompressFeatures(2)(Data(x)).x[:, 0]
    assert torch.allclose(
        first_component.abs(), torch.tensor(0.5**0.5), atol=1e-3
    )


def test_graph_without_x_gets_spectral_features(device):
    data = planted_graph(500, 4, num_features=0, edge_signal=0.9).to(device)
    data.num_nodes = 501
    out = Compose([CompressFeatures(3), DiffusionTransform()])(data)
    assert data.x is None
    assert out.sx.shape == (501, 3)
    assert not out.x[-1].any()
    assert (
        adjusted_rand_score(data.y.cpu(), kmeans(out.x[:-1], 4).labels.cpu())
        > 0.9
    )


def test_spectral_features_sum_duplicate_edges():
    data = planted_graph(100, 2, num_features=0)
    counts = 1 + data.edge_index.sum(0) % 3
    repeated = data.clone()
    repeated.edge_index = data.edge_index.repeat_interleave(counts, 1)
    unweighted_x = CompressFeatures(2, duplicates='max')(repeated).x
    assert torch.equal(unweighted_x, CompressFeatures(2)(data).x)
    data.weight = counts
    weighted_x = CompressFeatures(2)(repeated).x
    assert torch.equal(weighted_x, CompressFeatures(2)(data).x)
    assert not torch.equal(weighted_x, unweighted_x)


def test_repr():
    assert repr(CompressFeatures(16, seed=3)) == 'CompressFeatures(16, seed=3)'


@pytest.mark.parametrize('unit', [1e-12, 1e15])
def test_spectral_features_ignore_the_unit_of_the_weights(unit):
    data = planted_graph(600, 3, edge_signal=0.9, num_features=0)
    data.edge_weight = torch.full((data.num_edges,), unit)
    x = CompressFeatures(16)(data).x
    assert x.square().sum(1).mean() == pytest.approx(1, abs=0.05)
