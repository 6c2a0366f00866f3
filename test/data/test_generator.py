import pytest
import torch
from torch.testing import assert_close

from torch_geometric_s3gc.data import generator, planted_graph


def test_graph_is_simple_undirected_and_of_the_requested_size(monkeypatch):
    monkeypatch.setattr(generator, 'CHUNK_SIZE', 999)
    data = planted_graph(3000, 3, avg_degree=12, num_features=8)
    assert data.validate()
    assert data.is_undirected() and data.is_coalesced()
    assert not data.has_self_loops()
    assert 11.5 < data.num_edges / 3000 <= 12
    assert (data.x.shape, data.x.dtype) == ((3000, 8), torch.float32)
    assert data.y.bincount().tolist() == pytest.approx([1714, 857, 429], abs=2)
    assert (data.y.diff() != 0).sum() > 1500  # Labels are not sorted.


@pytest.mark.parametrize('signal', [0, 0.6, 1])
def test_edge_signal(signal):
    data = planted_graph(4000, 4, edge_signal=signal, imbalance=1)
    source, target = data.y[data.edge_index]
    fraction = (source == target).float().mean()
    assert fraction == pytest.approx(signal + (1 - signal) / 4, abs=0.02)


@pytest.mark.parametrize('signal', [0, 3])
def test_feature_signal(signal, monkeypatch):
    monkeypatch.setattr(generator, 'CHUNK_SIZE', 999)
    data = planted_graph(4000, 2, num_features=4, feature_signal=signal)
    for cluster in range(2):
        std, mean = torch.std_mean(data.x[data.y == cluster], 0)
        assert mean.norm() == pytest.approx(signal, abs=0.15)
        assert std.tolist() == pytest.approx([1] * 4, abs=0.1)


def test_degree_tail():
    heavy_tail_max, light_tail_max = (
        planted_graph(4000, 2, degree_tail=tail).edge_index[0].bincount().max()
        for tail in (1.5, 50)
    )
    assert heavy_tail_max > 150 and light_tail_max < 30


def test_result_depends_only_on_the_seed():
    state = torch.get_rng_state()
    first, same_seed, other_seed = (
        planted_graph(50, 2, seed=s) for s in (1, 1, 2)
    )
    assert_close(first.to_dict(), same_seed.to_dict(), rtol=0, atol=0)
    assert not torch.equal(first.x, other_seed.x)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize('num_nodes', [1, 5])
def test_smallest_graphs(num_nodes):
    data = planted_graph(num_nodes, num_nodes, avg_degree=0, num_features=0)
    assert sorted(data.y.tolist()) == list(range(num_nodes))
    assert (data.x, data.num_edges) == (None, 0)


@pytest.mark.parametrize(
    ('name', 'value'),
    [
        ('num_nodes', 2),
        ('num_clusters', 0),
        ('avg_degree', -1),
        ('edge_signal', 1.5),
        ('imbalance', 0.5),
    ],
)
def test_invalid_settings_raise(name, value):
    with pytest.raises(ValueError, match=f"'{name}'.*got {value}"):
        planted_graph(**{'num_nodes': 9, 'num_clusters': 3, name: value})
