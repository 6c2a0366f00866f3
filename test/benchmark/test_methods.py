import pytest
import torch
from torch_geometric.nn import DMoNPooling, GCNConv, dense_mincut_pool
from torch_geometric.utils import to_dense_adj

from benchmark.methods import METHODS
from benchmark.methods.pooling import compute_dmon_loss, compute_mincut_loss
from benchmark.methods.training import Adjacency, train_model
from benchmark.suites import PUBLISHED_NMI, SUITES
from torch_geometric_s3gc.metrics import label_scores

SHORT_TRAINING_SETTINGS = {
    'pyagc-s3gc': {'epochs': 20},
    'node2vec': {'epochs': 15},
    'mincutpool': {'steps': 1000},
    'dmon': {'steps': 200},
    'dgi': {'steps': 10},
    'grace': {'steps': 10},
    'bgrl': {'steps': 10},
    'mvgrl': {'steps': 10},
}


@pytest.mark.parametrize('name', METHODS)
def test_method_recovers_separable_clusters(name, separable_graph):
    method = METHODS[name]
    if not method.is_installed:
        pytest.skip(f'{method.package} is not installed')
    data = separable_graph.clone()
    del data.y
    if not method.requires_features:
        del data.x
    labels = method(data, 3, 0, **SHORT_TRAINING_SETTINGS.get(name, {}))
    assert label_scores(separable_graph.y, labels)['nmi'] > 0.7


@pytest.mark.parametrize('name', ['dmon', 'grace', 'mvgrl'])
def test_seed_makes_labels_deterministic(name, separable_graph):
    first, second = (
        METHODS[name](separable_graph, 9, 1, steps=2) for _ in 'ab'
    )
    assert first.tolist() == second.tolist()


def test_kmeans_normalizes_count_features(separable_graph):
    data = separable_graph.clone()
    lengths = torch.tensor([1.0, 100.0]).repeat(60)
    data.x = torch.eye(3)[data.y] * lengths[:, None]
    labels = METHODS['kmeans'](data, 3, 0)
    assert label_scores(data.y, labels)['accuracy'] == 1


def test_suites_and_published_scores_reference_known_methods():
    for names in [
        *PUBLISHED_NMI.values(),
        *(suite.methods for suite in SUITES.values()),
    ]:
        assert set(names) <= set(METHODS)


def test_sparse_product_matches_gcn_conv(separable_graph, pyg_layers):
    x = separable_graph.x.clone().requires_grad_()
    conv = GCNConv(16, 16)
    actual = Adjacency(separable_graph.edge_index, 120) @ conv.lin(x)
    expected = conv(x, separable_graph.edge_index)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(z.sin().sum(), x) for z in [actual, expected])
    )


def test_sparse_losses_match_the_dense_pyg_losses(separable_graph):
    x, edge_index = separable_graph.x, separable_graph.edge_index
    pool = DMoNPooling(16, 3)
    assignments, _, _, spectral, _, collapse = pool(
        x, to_dense_adj(edge_index, None, None, 120)
    )
    torch.testing.assert_close(
        compute_dmon_loss(assignments[0], edge_index), spectral + collapse
    )

    adj = Adjacency(edge_index, 120, self_loops=False)
    *_, cut_loss, orthogonality_loss = dense_mincut_pool(
        x, adj @ torch.eye(120), assignments.log()
    )
    torch.testing.assert_close(
        compute_mincut_loss(assignments[0], adj), cut_loss + orthogonality_loss
    )


def test_early_stopping_restores_the_best_weights():
    model, bias_history = torch.nn.Linear(1, 1), []

    def compute_loss(step):
        bias_history.append(model.bias.item())
        return model.bias.sum() + 100 * abs(step - 3)

    train_model(model, compute_loss, steps=50, lr=0.1, early_stopping_steps=2)
    assert len(bias_history) == 6
    assert model.bias.item() == bias_history[3]
