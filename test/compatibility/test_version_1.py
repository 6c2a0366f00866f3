"""Files of format version 1 still load, and give the results that they gave.

Commit c3e617a wrote everything in ``version_1/``, from generated data. Never
write those files again with later code.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.cli import main
from torch_geometric_s3gc.columns import ColumnEncoder
from torch_geometric_s3gc.store import Store
from torch_geometric_s3gc.training.trainer import Trainer
from torch_geometric_s3gc.utils.precision import get_storage_dtype

FIXTURES = Path(__file__).with_name('version_1')
EXPECTED = dict(np.load(FIXTURES / 'expected.npz'))
NODES = pd.read_csv(FIXTURES / 'nodes.csv')
NEW_NODES = pd.read_csv(FIXTURES / 'new_nodes.csv')


def assert_same_clusters(actual, directory):
    expected = pd.read_csv(directory / 'clusters.csv')
    pd.testing.assert_frame_equal(
        actual[expected.columns], expected, check_dtype=False, atol=2e-4
    )


def test_result_directory_loads():
    model = S3GCClustering.load(FIXTURES / 'result/model')
    assert_same_clusters(model.to_frame(), FIXTURES / 'result')
    embeddings = np.load(FIXTURES / 'result/embeddings.npy')
    assert np.array_equal(model.embedding_, embeddings)
    summary = json.loads((FIXTURES / 'result/summary.json').read_bytes())
    assert model.columns_.uses == summary['columns']
    assert model.recut(2).n_clusters_ == 2
    level = model.level_n_clusters_.index(model.n_clusters_)
    assert np.array_equal(model.get_labels(level), model.labels_)
    assert model.stability_.shape == (model.n_clusters_,)


def test_result_directory_predicts(tmp_path):
    arguments = ['predict', FIXTURES / 'result', '--out', tmp_path / 'out']
    arguments += ['--edges', FIXTURES / 'new_edges.csv']
    arguments += ['--nodes', FIXTURES / 'new_nodes.csv']
    assert not main(list(map(str, arguments)))
    actual = pd.read_csv(tmp_path / 'out/clusters.csv')
    assert_same_clusters(actual, FIXTURES / 'prediction')
    np.testing.assert_allclose(
        np.load(tmp_path / 'out/embeddings.npy'),
        np.load(FIXTURES / 'prediction/embeddings.npy'),
        atol=1e-5,
    )


@pytest.mark.parametrize('name', ['dense', 'sparse', 'paper'])
@pytest.mark.parametrize('save_again', [False, True])
def test_saved_model_predicts(name, save_again, tmp_path):
    model = S3GCClustering.load(FIXTURES / f'{name}_model')
    if save_again:
        model.save(tmp_path / 'model')
        model = S3GCClustering.load(tmp_path / 'model')
    assert np.array_equal(model.labels_, EXPECTED[f'{name}_fitted_labels'])
    x, edge_index = EXPECTED[f'{name}_x'], EXPECTED['edge_index']
    labels = model.predict(x, edge_index=edge_index)
    assert np.array_equal(labels, EXPECTED[f'{name}_labels'])
    z = model.transform(x, edge_index=edge_index)
    np.testing.assert_allclose(z, EXPECTED[f'{name}_z'], atol=1e-5)


@pytest.mark.parametrize('name', ['dense', 'sparse', 'paper'])
def test_migrated_model_predicts_a_graph(name):
    model = S3GCClustering.load(FIXTURES / f'{name}_model')
    assert model.duplicates == 'max'
    x = torch.from_numpy(EXPECTED[f'{name}_x'])
    z = model.transform(Data(x, torch.tensor([[0], [1]])))
    assert z.shape == (len(x), model.embedding_.shape[1])
    assert np.allclose(np.linalg.norm(z, axis=1), 1, atol=1e-5)


def test_column_encoding_transforms():
    saved = json.loads((FIXTURES / 'encoding.json').read_bytes())
    x = ColumnEncoder.from_json(saved).transform(
        pd.concat([NODES, NEW_NODES]), EXPECTED['encoding_matrix']
    )
    np.testing.assert_allclose(x, EXPECTED['encoding_x'], atol=1e-6)


def test_store_opens():
    store = Store(FIXTURES / 'store')
    edge_count = len(pd.read_csv(FIXTURES / 'edges.csv'))
    assert (store.num_nodes, store.num_edges) == (len(NODES), 2 * edge_count)
    nodes = NODES.sort_values('id')
    assert list(store.ids) == list(nodes['id'])
    x = ColumnEncoder.from_json(store.columns).transform(nodes)
    x = scipy.sparse.csr_array(x).toarray()
    np.testing.assert_allclose(store.graph().x, x, atol=1e-6)


@pytest.mark.skipif(
    get_storage_dtype(torch.device('cpu')) != torch.bfloat16,
    reason='the checkpoint has bfloat16 matrices',
)
def test_checkpoint_resumes(tmp_path, monkeypatch):
    batches, step = [], Trainer.step

    def record_step(self, batch):
        batches.append(batch)
        step(self, batch)

    monkeypatch.setattr(Trainer, 'step', record_step)
    model = S3GCClustering(
        3,
        steps=8,
        out_channels=8,
        feature_weight=0.4,
        device='cpu',
        checkpoint=shutil.copytree(FIXTURES / 'checkpoint', tmp_path / 'copy'),
        random_state=0,
    ).fit(Store(FIXTURES / 'store'))
    assert len(batches) == 8 - 5  # The checkpoint is of step 5.
    assert np.array_equal(model.labels_, EXPECTED['resumed_labels'])
    # Some CPUs multiply in bfloat16.
    assert np.allclose(model.embedding_, EXPECTED['resumed_z'], atol=0.03)
