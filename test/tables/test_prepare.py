import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from torch_geometric_s3gc.columns import ColumnEncoder
from torch_geometric_s3gc.tables import (
    _prepare_store,
    prepare_store,
    read_graph,
)

NUM_NODES = 300


@pytest.fixture
def csv_paths(tmp_path):
    rng = np.random.default_rng(0)
    ids = np.array([f'n{node}' for node in rng.permutation(NUM_NODES)])
    source, target = ids[rng.integers(NUM_NODES, size=(2, 900))]
    weight = rng.integers(4, size=900)
    edges = pd.DataFrame({'from': source, 'to': target, 'weight': weight})
    nodes = pd.DataFrame(
        {
            'id': ids,
            'age': rng.normal(40, 9, NUM_NODES).round(1),
            'team': rng.choice(['red', 'blue', ''], NUM_NODES),
            'group': rng.choice(list('abc'), NUM_NODES),
        }
    )
    edges.to_csv(tmp_path / 'edges.csv', index=False)
    nodes[5:].to_csv(tmp_path / 'nodes.csv', index=False)
    return tmp_path / 'edges.csv', tmp_path / 'nodes.csv'


def test_store_written_in_chunks_equals_read_graph(
    tmp_path, csv_paths, monkeypatch
):
    monkeypatch.setattr(_prepare_store, 'BYTES_PER_FIELD', 10**6)
    graph = read_graph(*csv_paths, label='group')
    store = prepare_store(tmp_path / 'a[1]', *csv_paths, label='group')
    assert store.ids.tolist() == graph.ids.tolist()
    assert store.y.tolist() == graph.y.tolist()
    assert (store.counts, store.notes) == (graph.counts, graph.notes)
    assert store.classes == graph.classes

    entries = graph.edge_weight, tuple(np.asarray(graph.edge_index))
    directed = scipy.sparse.coo_array(entries, (NUM_NODES, NUM_NODES)).toarray()
    expected = np.maximum(directed, directed.T) * (1 - np.eye(NUM_NODES))
    assert np.array_equal(store.graph().adjacency.to_dense(), expected)
    encoder = ColumnEncoder.from_json(store.columns)
    assert encoder.uses == {'age': 'number', 'team': 'category'}
    assert np.allclose(store.graph().x, encoder.transform(graph.table))
    assert store.graph().scaled
    assert all(path.is_file() for path in store.path.iterdir())


def test_dense_matrix_is_stored_unchanged(tmp_path, write_file):
    np.save(tmp_path / 'x.npy', np.float16([[3], [1], [2]]))
    edges = write_file('edges.csv', 'a,b\nb,c\n')
    nodes = [write_file('ids.csv', 'id\nc\na\nb\n'), tmp_path / 'x.npy']
    store = prepare_store(tmp_path / 'store', edges, nodes)
    x = np.load(store.path / 'x.npy')
    assert x.dtype == np.float16 and x.tolist() == [[1], [2], [3]]
    assert store.columns is None and not store.graph().scaled


def test_store_without_features(tmp_path, csv_paths):
    edges_only = prepare_store(tmp_path / 'a', csv_paths[0])
    all_columns = ['age', 'team', 'group']
    ignored = prepare_store(tmp_path / 'b', *csv_paths, ignore=all_columns)
    assert edges_only.graph().x is None and ignored.graph().x is None
    assert edges_only.num_edges == ignored.num_edges > 0


def test_nodes_without_edges(tmp_path, csv_paths):
    store = prepare_store(tmp_path / 'store', None, csv_paths[1])
    assert (store.num_nodes, store.num_edges) == (NUM_NODES - 5, 0)


def test_text_is_stored_as_sparse_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(_prepare_store, 'BYTES_PER_FIELD', 10**6)  # 3 chunks.
    rng = np.random.default_rng(0)
    words = rng.integers(900, size=(NUM_NODES, 12)).astype(str)
    texts = [' '.join(row) for row in np.char.add('word', words)]
    nodes = pd.DataFrame({'id': range(NUM_NODES), 'text': ['', *texts[1:]]})
    store = prepare_store(tmp_path / 'store', pd.DataFrame([[0, 1]]), nodes)
    expected = ColumnEncoder.fit(nodes[['text']]).transform(nodes[['text']])
    x = store.graph().x.to_scipy()
    assert x.shape == expected.shape and x.shape[1] > 600
    assert x.has_canonical_format and x.nnz == expected.nnz
    assert np.allclose(x.toarray(), expected.toarray())


def test_sparse_matrix_keeps_its_entries(tmp_path):
    x = scipy.sparse.random(NUM_NODES, 2000, 0.02, 'csr', random_state=0)
    store = prepare_store(tmp_path / 'store', pd.DataFrame([[0, 1]]), x)
    assert np.array_equal(store.graph().x.to_dense() != 0, x.toarray() != 0)


def test_long_texts_are_read_in_smaller_chunks(tmp_path, monkeypatch):
    row_counts, transform = [], ColumnEncoder.transform

    def count_rows(encoder, table, matrix):
        row_counts.append(len(table))
        return transform(encoder, table, matrix)

    monkeypatch.setattr(ColumnEncoder, 'transform', count_rows)
    texts = [f'word{i % 7} id{i} ' + ' ' * 10**5 + 'end' for i in range(60)]
    nodes = pd.DataFrame({'id': range(60), 'text': texts})
    prepare_store(tmp_path / 'store', None, nodes, memory_limit='256MB')
    assert sum(row_counts) == 60 > max(row_counts)


def test_invalid_number_outside_the_sample_is_missing(tmp_path, monkeypatch):
    sample = np.arange(100), np.zeros((2, 0), int)
    monkeypatch.setattr(_prepare_store, '_sample_subgraph', lambda *_: sample)
    ages = [*np.linspace(20, 60, NUM_NODES - 2).round(1), 'withheld', '']
    nodes = pd.DataFrame({'id': range(NUM_NODES), 'age': map(str, ages)})
    store = prepare_store(tmp_path / 'store', None, nodes)
    x = store.graph().x
    assert x[-2] == x[-1] != x[-3]
    encoder = ColumnEncoder.from_json(store.columns)
    assert encoder.transform(nodes[-2:]).tolist() == x[-2:].tolist()


def test_bipartite_ids_and_duplicates_option(tmp_path, write_file):
    path = write_file('edges.csv', 'user,item\n1,1\n1,1\n2,1\n')
    for duplicates, expected in ('sum', [2, 1]), ('max', [1, 1]):
        store = prepare_store(
            tmp_path / duplicates, path, duplicates=duplicates
        )
        assert store.ids.tolist() == ['item:1', 'user:1', 'user:2']
        assert store.graph().adjacency.to_dense()[0, 1:].tolist() == expected
