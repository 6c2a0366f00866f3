import numpy as np
import pytest

from torch_geometric_s3gc.store import store_from_ogb

pytestmark = pytest.mark.usefixtures('small_chunks')

NUM_NODES = 200
# The last node is isolated.
PATH_EDGES = np.stack([np.arange(NUM_NODES - 2), np.arange(1, NUM_NODES - 1)])
X = np.arange(NUM_NODES * 3, dtype=np.float32).reshape(NUM_NODES, 3) / 4
Y = np.tile([np.nan, 2], NUM_NODES // 2)[:, None]


def write_dataset(directory, layout):
    raw_directory = directory / 'raw'
    raw_directory.mkdir()
    if layout == 'text':
        tables = {
            'edge': (PATH_EDGES.T, '%d'),
            'node-feat': (X, '%g'),
            'node-label': (Y, '%g'),
            'num-node-list': ([NUM_NODES], '%d'),
            'num-edge-list': ([NUM_NODES - 2], '%d'),
        }
        for name, (table, number_format) in tables.items():
            np.savetxt(
                raw_directory / f'{name}.csv.gz', table, number_format, ','
            )
    else:
        np.savez_compressed(
            raw_directory / 'data.npz',
            edge_index=np.array(PATH_EDGES, order=layout),
            node_feat=np.array(X, order=layout),
        )
        np.savez_compressed(raw_directory / 'node-label.npz', node_label=Y)
    return raw_directory


@pytest.mark.parametrize('layout', ['text', 'C', 'F'])
def test_file_layouts_give_the_same_store(layout, store_path, tmp_path):
    write_dataset(tmp_path, layout)
    store = store_from_ogb(tmp_path, store_path)
    expected = np.eye(NUM_NODES, k=1) + np.eye(NUM_NODES, k=-1)
    expected[-1] = expected[:, -1] = 0
    assert np.array_equal(store.graph().adjacency.to_dense(), expected)
    assert np.array_equal(store.graph().x, X)
    assert store.y.tolist() == [-1, 2] * (NUM_NODES // 2)
    names = {file.stem for file in store_path.iterdir()}
    assert names == {'manifest', 'rowptr', 'col', 'x', 'y'}


@pytest.mark.parametrize(
    'layout, name', [('text', 'node-feat.csv.gz'), ('C', 'data.npz')]
)
def test_truncated_download_raises(layout, name, store_path, tmp_path):
    file = write_dataset(tmp_path, layout) / name
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(ValueError, match='Download the dataset again'):
        store_from_ogb(tmp_path, store_path)
    assert not list(store_path.parent.iterdir())


def test_missing_edges_raise(store_path, tmp_path):
    np.savetxt(
        write_dataset(tmp_path, 'text') / 'edge.csv.gz', [[0, 1]], '%d', ','
    )
    with pytest.raises(ValueError, match=r'has 1 rows \(expected 198'):
        store_from_ogb(tmp_path, store_path)


def test_missing_dataset_raises(store_path, tmp_path):
    with pytest.raises(FileNotFoundError, match='Extract the OGB dataset'):
        store_from_ogb(tmp_path, store_path)
