from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from torch_geometric_s3gc import DiffusionTransform, S3GCClustering
from torch_geometric_s3gc.runtime import Workspace, memory_plan
from torch_geometric_s3gc.utils import chunking


def is_shared_mapping(address):
    for line in Path('/proc/self/maps').read_text().splitlines():
        address_range, permissions = line.split()[:2]
        start, stop = (int(bound, 16) for bound in address_range.split('-'))
        if start <= address < stop:
            return permissions.endswith('s')


def test_store_and_data_give_equal_embeddings(data, store):
    model = S3GCClustering(5, device='cpu', random_state=0)
    assert np.array_equal(model.fit_transform(store), model.fit_transform(data))
    with pytest.raises(ValueError, match='edge_index'):
        model.fit(store, edge_index=data.edge_index)
    with pytest.raises(ValueError, match="built with duplicates='sum'"):
        model.set_params(duplicates='max').fit(store)


@pytest.mark.parametrize(
    'params',
    [
        {},
        {'feature_weight': 0.3},
        {'preset': 'paper', 'steps': 60, 'out_channels': 32},
    ],
)
def test_matrices_on_disk(store, params, monkeypatch):
    model = S3GCClustering(5, random_state=0, **params)
    expected, store_files = model.fit_predict(store), set(store.path.iterdir())
    monkeypatch.setattr(memory_plan, 'COLUMN_CHUNK_SIZES', (16,))
    model.set_params(on_disk=True).fit(store)
    assert adjusted_rand_score(model.labels_, expected) > 0.9
    assert set(store.path.iterdir()) == store_files
    if psutil.LINUX:
        assert is_shared_mapping(model.model_.table.data_ptr())
        assert is_shared_mapping(model.embedding_.ctypes.data)
        assert not is_shared_mapping(model.labels_.ctypes.data)


@pytest.mark.parametrize('max_columns', [2, 3, 7])
@pytest.mark.parametrize('on_disk', [False, True])
def test_map_column_chunks(tmp_path, on_disk, max_columns):
    directory = tmp_path if on_disk else None
    workspace = Workspace(5, directory=directory, max_columns=max_columns)
    x = torch.arange(35.0).view(5, 7)
    sums, doubled = workspace.allocate(7, x.dtype), x.clone()
    workspace.map_column_chunks(
        lambda chunk, out: out.copy_(chunk.cumsum(0)), x, sums
    )
    workspace.map_column_chunks(lambda chunk: chunk.mul_(2), doubled)
    assert torch.equal(sums, x.cumsum(0))
    assert torch.equal(doubled, 2 * x)


@pytest.mark.parametrize(
    ('on_disk', 'read_order'), [(False, [4, 0, 4, 2]), (True, [0, 2, 4, 4])]
)
def test_gather_rows(tmp_path, on_disk, read_order):
    workspace = Workspace(5, directory=tmp_path if on_disk else None)
    x, n_id = torch.arange(35.0).view(5, 7), torch.tensor([4, 0, 4, 2])

    def get_rows(index):
        assert index.tolist() == read_order
        return x[index]

    assert torch.equal(workspace.gather_rows(get_rows, n_id), x[n_id])


@pytest.mark.parametrize('source', ['data', 'sparse', 'store'])
def test_diffusion_to_disk(data, store, source, tmp_path, monkeypatch):
    monkeypatch.setattr(memory_plan, 'COLUMN_CHUNK_SIZES', (16,))
    data, out_dir = data.clone(), tmp_path / 'out'
    if source == 'sparse':
        data.x = (data.x - 1).clamp(min=0).to_sparse()
    expected = DiffusionTransform()(data)
    transform = DiffusionTransform(out_dir=out_dir)
    actual = transform(store if source == 'store' else data)
    assert {path.name for path in out_dir.iterdir()} == {'ax.npy', 'sx.npy'}
    for name in 'ax', 'sx':
        assert torch.allclose(actual[name], expected[name], atol=1e-6)
        assert np.array_equal(np.load(out_dir / f'{name}.npy'), actual[name])
    with pytest.raises(FileExistsError, match='ax.npy'):
        transform(data)


def test_failed_diffusion_leaves_no_file(data, tmp_path):
    transform = DiffusionTransform(
        40, [1] * 41, normalization=None, out_dir=tmp_path
    )
    with pytest.raises(ValueError, match='overflows'):
        transform(data)
    assert not list(tmp_path.iterdir())


def test_embeddings_are_independent_of_chunk_size(data, monkeypatch):
    model = S3GCClustering(5, device='cpu', table_lr=0.1, random_state=0)
    expected = model.fit_transform(data)
    monkeypatch.setattr(chunking, 'CPU_CHUNK_ELEMENTS', 2**16)
    cosine_similarity = (model.fit_transform(data) * expected).sum(1)
    assert cosine_similarity.mean() > 0.99
