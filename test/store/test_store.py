import hashlib
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.store import Store, build_store

EDGES = np.array([[0, 1], [1, 2]]), np.array([2.0, 3.0])
VERSION_1_STORE = Path(__file__).parents[1] / 'compatibility/version_1/store'
X = np.arange(6.0).reshape(3, 2)


@pytest.fixture
def valid_store_path(store_path):
    build_store(store_path, EDGES, X, [1, 0, 1], ids=[0, 1, 2])
    return store_path


def edit_manifest(path, update_manifest):
    manifest = json.loads((path / 'manifest.json').read_text())
    update_manifest(manifest)
    (path / 'manifest.json').write_text(json.dumps(manifest))


def test_pickles_as_its_path(valid_store_path, monkeypatch):
    monkeypatch.chdir(valid_store_path.parent)
    data = pickle.dumps(Store('store'))
    assert len(data) < len(str(valid_store_path)) + 100
    monkeypatch.chdir(valid_store_path)
    store = pickle.loads(data)
    assert (
        repr(store) == f"Store('{valid_store_path}', num_nodes=3, num_edges=4)"
    )
    assert store.graph().x.tolist() == X.tolist()


@pytest.mark.skipif(not psutil.LINUX, reason='reads Linux memory maps')
def test_mappings_are_shared_and_read_only(valid_store_path):
    graph = Store(valid_store_path).graph()
    maps = {m.path: m for m in psutil.Process().memory_maps(grouped=False)}
    for name, tensor in {'x': graph.x, **vars(graph.adjacency)}.items():
        if name != 'num_cols':
            mapping = maps[str(valid_store_path / f'{name}.npy')]
            start, stop = (
                int(address, 16) for address in mapping.addr.split('-')
            )
            assert mapping.perms == 'r--s'
            assert start <= tensor.data_ptr() < stop


def test_fingerprint_depends_only_on_content(valid_store_path, tmp_path):
    reordered_edges = [(np.array([[2], [1]]), [3]), (np.array([[1], [0]]), [2])]
    builds = [
        (reordered_edges, [X[:1], X[1:]], [1, 0, 1]),
        (EDGES[0], X, [1, 0, 1]),
        (EDGES, X + 1, [1, 0, 1]),
        (EDGES, X, [1, 1, 1]),
    ]
    fingerprints = [
        build_store(tmp_path / str(i), *args, ids=[0, 1, 2]).fingerprint
        for i, args in enumerate(builds)
    ]
    assert fingerprints[0] == Store(valid_store_path).fingerprint
    assert len(set(fingerprints)) == 4


@pytest.mark.parametrize(
    'name', ['manifest.json', 'rowptr.npy', 'col.npy', 'value.npy', 'x.npy']
)
def test_truncated_or_missing_file_raises(name, valid_store_path):
    content = (valid_store_path / name).read_bytes()
    for length in (len(content) - 2, 20, 0):
        (valid_store_path / name).write_bytes(content[:length])
        with pytest.raises(ValueError, match=f"'{name}'.*build it again"):
            Store(valid_store_path)
    (valid_store_path / name).unlink()
    with pytest.raises(ValueError, match=f"'{name}' is missing"):
        Store(valid_store_path)


def test_replaced_file_raises(valid_store_path):
    np.save(valid_store_path / 'y.npy', np.zeros(4, np.int64))
    with pytest.raises(ValueError, match="'y.npy' differs from the manifest"):
        Store(valid_store_path)
    np.save(valid_store_path / 'y.npy', np.array([{}, {}, {}]))
    with pytest.raises(ValueError, match="'y.npy' is truncated or corrupt"):
        Store(valid_store_path)


def test_newer_version_raises(valid_store_path):
    edit_manifest(valid_store_path, lambda manifest: manifest.update(version=4))
    with pytest.raises(ValueError, match='version 4.*up to 3. Upgrade'):
        Store(valid_store_path)


def test_missing_store_raises(store_path):
    with pytest.raises(FileNotFoundError, match='no store at'):
        Store(store_path)


def test_row_offsets_above_int32(valid_store_path, monkeypatch):
    """The files are sparse, and too large to compute checksums of."""
    monkeypatch.setattr(Store, '_verify_array', lambda *_: None)
    num_edges = 2**31 + 8
    arrays = {
        'rowptr': ('<i8', [4], [0, num_edges - 3, num_edges - 2, num_edges]),
        'col': ('<i4', [num_edges], [2, 0, 1]),
        'x': ('<f2', [3, num_edges], [5, 6]),
    }
    entries = {}
    for name, (dtype, shape, last_values) in arrays.items():
        file = valid_store_path / f'{name}.npy'
        array = np.lib.format.open_memmap(file, 'w+', dtype, tuple(shape))
        array.reshape(-1)[-len(last_values) :] = last_values
        entries[name] = {'dtype': dtype, 'shape': shape, 'sha256': ''}
    edit_manifest(
        valid_store_path, lambda manifest: manifest.update(arrays=entries)
    )

    store = Store(valid_store_path)
    assert store.num_edges == num_edges
    graph = store.graph()
    last_rows = graph.adjacency.slice_rows(1, 3).to_dense()
    assert last_rows.tolist() == [[0, 0, 1], [1, 1, 0]]
    assert graph.x[2, -3:].tolist() == [0, 5, 6]


@pytest.mark.parametrize('version', [1, 2])
@pytest.mark.parametrize('name', ['rowptr', 'col', 'value', 'x', 'ids'])
def test_zeroed_bytes_raise(name, version, valid_store_path, tmp_path):
    path = valid_store_path
    if version == 1:
        path = shutil.copytree(VERSION_1_STORE, tmp_path / 'version_1')
    array = np.load(path / f'{name}.npy', 'r+')
    array[-1:] = np.zeros_like(array[-1:])
    array.flush()
    with pytest.raises(ValueError, match=f"{name}.npy' is corrupt"):
        S3GCClustering(2).fit(Store(path))


def test_array_modified_after_first_use_raises(valid_store_path):
    store = Store(valid_store_path)
    store.graph()
    np.save(valid_store_path / 'x.npy', np.float32(X + 1))
    np.save(valid_store_path / 'y.npy', np.int64([0, 0, 0]))
    with pytest.raises(ValueError, match="x.npy' is corrupt or was modified"):
        store.graph()
    with pytest.raises(ValueError, match="y.npy' is corrupt or was modified"):
        _ = store.y


def test_restored_file_replaces_the_corrupt_mapping(valid_store_path, tmp_path):
    backup_path = shutil.copy(valid_store_path / 'x.npy', tmp_path / 'x.npy')
    np.save(valid_store_path / 'x.npy', np.float32(X + 1))
    store = Store(valid_store_path)
    backup_path.replace(valid_store_path / 'x.npy')
    assert store.graph().x.tolist() == X.tolist()


def test_checkpoint_is_not_resumed_with_replaced_features(store_path, tmp_path):
    shutil.copytree(VERSION_1_STORE, store_path)
    checkpoint = shutil.copytree(
        VERSION_1_STORE.with_name('checkpoint'), tmp_path / 'checkpoint'
    )
    np.save(store_path / 'x.npy', np.load(store_path / 'x.npy')[::-1])
    model = S3GCClustering(
        3,
        steps=8,
        out_channels=8,
        feature_weight=0.4,
        checkpoint=checkpoint,
        random_state=0,
    )
    with pytest.raises(ValueError, match="x.npy' is corrupt or was modified"):
        model.fit(Store(store_path))


def test_manifest_matches_documentation(valid_store_path):
    for path in (VERSION_1_STORE, valid_store_path):
        manifest = json.loads((path / 'manifest.json').read_bytes())
        arrays = json.dumps(manifest['arrays'], sort_keys=True).encode()
        assert hashlib.sha256(arrays).hexdigest() == manifest['fingerprint']
        assert Store(path).fingerprint == manifest['fingerprint']
        digest = hashlib.sha256(np.load(path / 'x.npy').tobytes()).hexdigest()
        assert manifest['arrays']['x']['sha256'] == digest
    assert Store(VERSION_1_STORE).duplicates == 'max'
