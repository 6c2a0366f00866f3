import json
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from safetensors.torch import load_file
from sklearn.linear_model import LinearRegression
from torch.testing import assert_close

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.estimator import serialization

NEW_EDGES = {'edge_index': [[0, 1, 600], [600, 601, 601]]}
LOAD_SCRIPT = """
import pickle, sys
import numpy as np, torch
from torch_geometric_s3gc import S3GCClustering
pickle.load = pickle.loads = pickle.Unpickler = torch.load = None
model = S3GCClustering.load(sys.argv[1])
del pickle.load, pickle.loads, pickle.Unpickler
import _pickle; pickle.loads = _pickle.loads  # numba reads its own cache.
pickle.load = _pickle.load
print(model.predict(np.load(sys.argv[2])).tolist())
"""


@pytest.fixture
def model(separable_graph):
    return S3GCClustering(4, device='cpu', random_state=0).fit(separable_graph)


@pytest.mark.parametrize(
    ('params', 'features'),
    [
        ({}, 'dense'),
        ({'n_clusters': 1, 'table_lr': 0}, 'counts'),
        ({'on_disk': True, 'n_clusters': np.int64(4)}, None),
        ({'preset': 'paper', 'steps': 2, 'n_clusters': 4}, 'dense'),
    ],
    ids=str,
)
def test_loaded_estimator_equals_saved(
    separable_graph, params, features, tmp_path
):
    x = {
        'dense': separable_graph.x,
        'counts': (separable_graph.x > 1.5).float(),
    }.get(features)
    weight = 1 + separable_graph.edge_index.sum(0) % 3
    model = S3GCClustering(device='cpu', random_state=0, **params)
    model.fit(
        x,
        edge_index=separable_graph.edge_index,
        edge_weight=weight,
        num_nodes=600,
    )
    model.save(tmp_path / 'fit')
    loaded = S3GCClustering.load(tmp_path / 'fit')

    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.get_params() == model.get_params()
    assert loaded.n_clusters_scores_ == model.n_clusters_scores_
    assert repr(loaded.model_) == repr(model.model_)
    assert_close(loaded.model_.state_dict(), model.model_.state_dict())
    assert np.array_equal(loaded.embedding_, model.embedding_)
    new_nodes = {
        'X': None if x is None else x[:2],
        'edge_weight': [1, 2, 3],
        **NEW_EDGES,
    }
    for get_frame in (
        lambda estimator: estimator.to_frame(),
        lambda estimator: estimator.recut(3).to_frame(),
        lambda estimator: estimator.predict_frame(**new_nodes),
    ):
        assert_frame_equal(get_frame(loaded), get_frame(model))


def test_new_process_loads_without_pickle(model, separable_graph, tmp_path):
    model.save(tmp_path)
    np.save(tmp_path / 'x.npy', separable_graph.x[:50])
    command = [sys.executable, '-c', LOAD_SCRIPT, tmp_path, tmp_path / 'x.npy']
    stdout = subprocess.run(command, check=True, capture_output=True).stdout
    assert json.loads(stdout) == model.predict(separable_graph.x[:50]).tolist()


def test_tuple_ids_round_trip(tmp_path):
    model = S3GCClustering(2, random_state=0).fit(nx.grid_2d_graph(3, 4))
    model.save(tmp_path)
    ids = S3GCClustering.load(tmp_path).node_ids_
    assert set(ids) == {(i, j) for i in range(3) for j in range(4)}
    assert list(ids) == list(model.node_ids_)


def test_save_replaces_only_with_overwrite(model, tmp_path):
    (tmp_path / 'notes.txt').write_text('user data')
    model.save(tmp_path)
    loaded = S3GCClustering.load(tmp_path).recut(2)
    with pytest.raises(FileExistsError, match='overwrite=True'):
        loaded.save(tmp_path)
    assert S3GCClustering.load(tmp_path).n_clusters_ == 4
    loaded.save(tmp_path, overwrite=True)
    assert S3GCClustering.load(tmp_path).n_clusters_ == 2
    assert (tmp_path / 'notes.txt').read_text() == 'user data'


@pytest.mark.parametrize('name', ['model.safetensors', 'model.json', 'ids.npy'])
@pytest.mark.parametrize('corruption', ['truncated', 'zeroed'])
def test_corrupt_file_is_named(separable_graph, name, corruption, tmp_path):
    table = pd.DataFrame(separable_graph.x[:, :3].numpy())
    S3GCClustering(4, steps=0).fit(table, separable_graph.edge_index).save(
        tmp_path
    )
    content = (tmp_path / name).read_bytes()
    middle = len(content) // 2
    tail = bytes(16) + content[middle + 16 :] if corruption == 'zeroed' else b''
    (tmp_path / name).write_bytes(content[:middle] + tail)
    with pytest.raises(ValueError, match=f"Cannot load.*{name}' is corrupt"):
        S3GCClustering.load(tmp_path)


def test_stored_tensor_keys(model, tmp_path):
    model.save(tmp_path)
    expected = """
        z x informed model.weight model.slope model.table adjacency.rowptr
        adjacency.col partition.labels partition.second partition.confidence
        rule.weight rule.bias rule.centers rule.volume guess.weight guess.bias
        projection.mean projection.basis projection.variance projection.center
        projection.weight projection.limit partition.stability
        hierarchy.leaf_labels hierarchy.ancestors
    """
    assert set(load_file(tmp_path / 'model.safetensors')) == set(
        expected.split()
    )


def test_docstring_discloses_recoverable_features(separable_graph, tmp_path):
    x = torch.rand(600, 3)
    model = S3GCClustering(4, feature_weight=0.5, steps=0)
    model.fit(x, separable_graph.edge_index).save(tmp_path)
    stored = load_file(tmp_path / 'model.safetensors')['x']
    components = stored[:, :3] / stored[:, 3:4]
    assert LinearRegression().fit(components, x).score(components, x) > 0.999
    assert 'can be reconstructed' in S3GCClustering.save.__doc__


def test_newer_version_raises(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(serialization, 'VERSION', 99)
        model.save(tmp_path)
    with pytest.raises(ValueError, match='version 99.*up to version'):
        S3GCClustering.load(tmp_path)


def test_missing_model_raises(tmp_path):
    with pytest.raises(FileNotFoundError, match='no saved model'):
        S3GCClustering.load(tmp_path)


def test_fitted_estimator_is_picklable(model, separable_graph):
    loaded = pickle.loads(pickle.dumps(model))
    assert np.array_equal(
        loaded.predict(separable_graph.x), model.predict(separable_graph.x)
    )


def test_load_preserves_the_global_generator(model, tmp_path):
    model.save(tmp_path)
    expected = torch.get_rng_state()
    S3GCClustering.load(tmp_path)
    assert torch.equal(torch.get_rng_state(), expected)
