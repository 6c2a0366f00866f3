"""``S3GC.from_data``, ``S3GC.embed`` and dropout."""

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GC, S3GCTransform
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.nn import s3gc


@pytest.fixture(scope='module')
def transform():
    return S3GCTransform(0.5, seed=0).fit(planted_graph(300, 3))


@pytest.fixture
def data(transform):
    return transform(planted_graph(300, 3))


def get_learning_rates(optimizer):
    return [group['lr'] for group in optimizer.param_groups]


@pytest.mark.parametrize(('batch_size', 'batch_count'), [(4096, 1), (100, 3)])
def test_total_learning_rate_is_the_estimators(data, batch_size, batch_count):
    model, config = S3GC.from_data(data, batch_size), data.s3gc_config
    assert model.num_epochs == config.steps
    expected = [config.lr / batch_count, config.table_lr]
    assert get_learning_rates(model.optimizer()) == pytest.approx(expected)


def test_arguments_replace_the_defaults(data):
    model = S3GC.from_data(data, out_channels=8, sparse=False)
    assert model.table.shape == (300, 8) and not model.sparse
    assert get_learning_rates(model.optimizer(0.1, 0.2)) == [0.1, 0.2]
    assert S3GC.from_data(data, num_nodes=None).table is None


def test_no_epochs_if_the_edges_are_unused():
    data = S3GCTransform(1)(planted_graph(300, 3))
    assert S3GC.from_data(data).num_epochs == 0


def test_untransformed_graph_raises():
    graph = planted_graph(30, 3)
    with pytest.raises(ValueError, match='S3GCTransform'):
        S3GC.from_data(graph)
    with pytest.raises(ValueError, match="no 'ax' and 'sx'"):
        S3GC(4, 4).embed(graph)


def test_embed_in_chunks_equals_forward_without_dropout(data, monkeypatch):
    chunks = [slice(0, 7), slice(7, 200), slice(200, 400)]
    monkeypatch.setattr(s3gc, 'split_range', lambda *_: chunks)
    model = S3GC.from_data(data, table_std=1, dropout=0.5)
    z = model.embed(data)
    assert model.training and not z.requires_grad
    assert not data.s3gc_isolated.any()
    assert_close(z, model.eval()(data.ax, data.sx))


def test_embed_skips_the_table_on_another_graph(data, transform):
    model = S3GC.from_data(data, table_std=1)
    expected_model = S3GC.from_data(data, num_nodes=None)
    for num_nodes in 300, 100:
        other = transform(planted_graph(num_nodes, 3, seed=1))
        assert_close(model.embed(other), expected_model.embed(other))


def test_embed_accepts_any_diffused_graph():
    data = Data(ax=torch.randn(5, 3).double(), sx=torch.randn(5, 3).double())
    model = S3GC(-1, 4, num_nodes=5, table_std=1)
    assert_close(model.embed(data), model(data.ax.float(), data.sx.float()))
    with pytest.raises(ValueError, match='5 nodes.*6 rows'):
        S3GC(3, 4, num_nodes=6).embed(data)


def test_dropout_zeroes_whole_columns_in_training():
    model = S3GC(200, 200, sim='dot', init='identity', dropout=0.5)
    x = torch.ones(2, 200)
    first_row, second_row = model(x, x)
    assert torch.equal(first_row, second_row)
    assert set(first_row.tolist()) == {0, 4}
    assert (model.eval()(x, x) == 2).all()
