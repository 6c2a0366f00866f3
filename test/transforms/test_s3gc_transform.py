import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset

from torch_geometric_s3gc import (
    S3GC,
    RandomWalkPositiveSampler,
    S3GCClustering,
    S3GCTransform,
)
from torch_geometric_s3gc.cluster import cluster_embeddings
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.estimator import get_fit_result
from torch_geometric_s3gc.transforms import s3gc_transform


def make_graph(num_nodes=300, **options):
    defaults = {'edge_signal': 0.8, 'feature_signal': 3, 'num_features': 32}
    return planted_graph(num_nodes, 3, **defaults | options)


def make_variant(name):
    data = make_graph(
        num_features=3 if name == 'narrow' else 32,
        edge_signal=0 if name == 'random_edges' else 0.8,
    )
    data.edge_index = data.edge_index[:, (data.edge_index >= 5).all(0)]
    if name == 'no_features':
        data.x, data.num_nodes = None, 300
    elif name == 'missing_features':
        data.x[::3] = 0
    elif name == 'sparse':
        data.x = (data.x > 1).float().to_sparse()
    elif name == 'heavy_weights':
        data.edge_weight = torch.randn(data.num_edges).mul(3).exp()
    return data


@pytest.mark.parametrize(
    'name',
    [
        'dense',
        'sparse',
        'narrow',
        'no_features',
        'missing_features',
        'random_edges',
        'heavy_weights',
    ],
)
def test_untrained_parts_equal_the_untrained_estimator(name):
    graph = make_variant(name)
    estimator = S3GCClustering(3, steps=0, device='cpu').fit(graph)
    seed = get_fit_result(estimator).seed
    expected_z = torch.from_numpy(estimator.embedding_)

    data = S3GCTransform(seed=seed)(graph)
    assert data.s3gc_config.feature_weight == estimator.feature_weight_
    # The estimator may multiply in bfloat16.
    z = S3GC.from_data(data).embed(data)
    assert_close(z, expected_z, atol=0.01, rtol=0)
    result = cluster_embeddings(expected_z, data, 3, seed=seed)
    assert result.labels.tolist() == estimator.labels_.tolist()
    assert_close(result.confidence.numpy(), estimator.confidence_)


def test_input_is_unchanged():
    graph = make_graph()
    original = graph.clone()
    with torch.inference_mode(), torch.autocast('cpu'):
        data = S3GCTransform(seed=0)(graph)
    assert set(graph.keys()) == set(original.keys())
    assert all(torch.equal(data[key], original[key]) for key in ('x', 'y'))
    assert data.ax.dtype == data.sx.dtype == torch.float32
    assert torch.equal(data.sx, S3GCTransform(seed=0)(original).sx)


@pytest.mark.parametrize(
    ('num_features', 'calls_fit'), [(32, True), (32, False), (3, True)]
)
def test_graphs_share_the_feature_space(num_features, calls_fit):
    """A component's rows do not depend on the rest of the graph."""
    first = make_graph(num_features=num_features)
    second = make_graph(200, num_features=num_features, avg_degree=3, seed=1)
    second.x = 3 * second.x + 1
    transform = S3GCTransform()
    if calls_fit:
        assert transform.fit(first) is transform
    expected = [transform(graph) for graph in (first, second)]
    union = transform(Batch.from_data_list([first, second]))
    for key in 'ax', 'sx':
        rows = torch.cat([data[key] for data in expected])
        assert_close(union[key], rows, atol=0.02, rtol=0)


def test_fit_on_several_graphs_equals_fit_on_their_union():
    graphs = [make_graph(100, seed=seed) for seed in range(3)]
    first, second = (
        S3GCTransform(seed=0).fit(data)(graphs[0])
        for data in (graphs, Batch.from_data_list(graphs))
    )
    assert torch.equal(first.sx, second.sx)


def test_spectral_inputs_are_not_reused_for_another_graph():
    transform, graph = S3GCTransform(), make_graph(num_features=3)
    data = transform(graph)
    assert 0 < data.s3gc_config.feature_weight < 0.5
    assert torch.equal(transform(graph).sx, data.sx)
    with pytest.raises(ValueError, match="spectral embedding.*call 'fit'"):
        transform(make_graph(num_features=3, seed=1))


@pytest.mark.parametrize('x', [None, torch.eye(300, 5)])
def test_another_feature_count_raises(x):
    transform = S3GCTransform().fit(make_graph())
    with pytest.raises(ValueError, match='columns.*was fitted on 32'):
        transform(Data(x, make_graph().edge_index, num_nodes=300))


def test_unfitted_transform_raises_in_a_worker(monkeypatch):
    monkeypatch.setattr(s3gc_transform, 'get_worker_info', object)
    with pytest.raises(ValueError, match='before starting loader workers'):
        S3GCTransform()(make_graph())


def test_dataset_cache_preserves_the_graphs(tmp_path):
    graphs = [make_graph(size, num_features=3) for size in (300, 20, 100)]
    transform = S3GCTransform().fit(graphs)
    graphs = [transform(graph) for graph in graphs]
    path = str(tmp_path / 'data.pt')
    InMemoryDataset.save(graphs, path)
    dataset = InMemoryDataset()
    dataset.load(path)
    model = S3GC.from_data(graphs[0])
    for actual, expected in zip(dataset, graphs, strict=True):
        assert actual.s3gc_config == expected.s3gc_config
        labels = (
            cluster_embeddings(model.embed(data), data, 3, seed=0).labels
            for data in (actual, expected)
        )
        assert torch.equal(*labels)
    with pytest.raises(ValueError, match="apply 'S3GCTransform' to the batch"):
        model.embed(Batch.from_data_list(graphs))


def test_sampler_defaults_follow_the_graph():
    index = torch.arange(500)
    ring = Data(edge_index=torch.stack([index, index.roll(1)]), num_nodes=500)
    data = S3GCTransform()(ring)
    samplers = (
        RandomWalkPositiveSampler(ring),
        RandomWalkPositiveSampler(data),
        RandomWalkPositiveSampler(data, walk_length=3),
    )
    assert [sampler.walk_length for sampler in samplers] == [2, 5, 3]


def test_sampler_compresses_heavy_tailed_weights():
    graph = make_graph()
    source, target = graph.edge_index[:, 0].tolist()
    graph.edge_weight = torch.ones(graph.num_edges)
    graph.edge_weight[0] = 1e9

    def sample_neighbors(data):
        sampler = RandomWalkPositiveSampler(data, 1, 100, seed=0)
        return set(sampler.sample([source])[0].flatten().tolist()) - {-1}

    assert sample_neighbors(graph) == {target}
    assert sample_neighbors(S3GCTransform()(graph)) > {target}


@pytest.mark.parametrize(
    'options', [{'feature_weight': 2}, {'seed': -1}, {'duplicates': 'min'}]
)
def test_invalid_arguments_raise(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        S3GCTransform(**options)


def test_other_graph_types_raise():
    with pytest.raises(TypeError, match='HeteroData'):
        S3GCTransform()(HeteroData())


def test_repr_shows_the_arguments():
    assert repr(S3GCTransform(0.5, seed=1)) == (
        "S3GCTransform(feature_weight=0.5, seed=1, duplicates='sum')"
    )


def test_weak_features_do_not_exclude_clustered_edges():
    graph = planted_graph(
        800, 4, edge_signal=0.7, feature_signal=1.2, imbalance=2
    )
    for seed in range(6):
        config = S3GCTransform(seed=seed)(graph).s3gc_config
        assert config.feature_weight <= 0.5
