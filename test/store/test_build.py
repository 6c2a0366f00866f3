import operator
from collections import Counter

import numpy as np
import pytest
import torch

from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.store import build_store, planted_store

pytestmark = pytest.mark.usefixtures('small_chunks')

SINGLE_EDGE = [[0], [1]]
CYCLE_EDGES = np.stack([np.arange(300), (np.arange(300) + 1) % 300])


def assert_same_adjacency(store, edge_index, weight=None, duplicates='sum'):
    """Compares the store with a reference that uses a dictionary."""
    pairs = np.asarray(edge_index).T.tolist()
    weights = [1] * len(pairs) if weight is None else weight.tolist()
    reduction = operator.add if duplicates == 'sum' else max
    directed = Counter()
    for (source, target), value in zip(pairs, weights):
        if source != target and value > 0:
            directed[source, target] = reduction(
                directed[source, target], value
            )
    expected = directed | Counter({(j, i): w for (i, j), w in directed.items()})

    adjacency = store.graph().adjacency
    rows = np.repeat(np.arange(store.num_nodes), np.diff(adjacency.rowptr))
    assert list(zip(rows.tolist(), adjacency.col.tolist())) == sorted(expected)
    if set(expected.values()) <= {1}:
        assert adjacency.value is None
    else:
        assert adjacency.value.tolist() == [
            expected[k] for k in sorted(expected)
        ]


def replace_element(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ('duplicates', 'merged_weight'), [('sum', 5), ('max', 4)]
)
def test_small_graph_has_expected_arrays(duplicates, merged_weight, store_path):
    edges = np.array([[3, 1, 1, 2, 4, 3], [1, 3, 2, 2, 1, 1]])
    weight = np.array([2, 4, 1, 9, 0, 3])
    store = build_store(
        store_path,
        (edges, weight),
        y=[0, np.nan, 2, -7, 1, 1],
        duplicates=duplicates,
    )
    graph = store.graph()
    assert (store.num_nodes, store.num_edges, store.path) == (6, 4, store_path)
    assert graph.adjacency.rowptr.tolist() == [0, 0, 2, 3, 4, 4, 4]
    assert graph.adjacency.col.tolist() == [2, 3, 1, 1]
    assert graph.adjacency.value.tolist() == [
        1,
        merged_weight,
        1,
        merged_weight,
    ]
    assert store.y.tolist() == [0, -1, 2, -1, 1, 1]
    assert graph.x is None and store.ids is None
    assert list(store_path.parent.iterdir()) == [store_path]
    names = {file.stem for file in store_path.iterdir()}
    assert names == {'manifest', 'rowptr', 'col', 'value', 'y'}


@pytest.mark.parametrize('duplicates', ['sum', 'max'])
@pytest.mark.parametrize('weight_bound', [None, 2, 5])
def test_duplicate_edges_merge(weight_bound, duplicates, store_path):
    edges = 7 * torch.randint(30, (2, 700), dtype=torch.int32)
    edges[:, :250] = torch.tensor([[7], [14]])  # These fill entire chunks.
    weight = weight_bound and torch.randint(weight_bound, (700,))
    store = build_store(
        store_path, (edges, weight), num_nodes=500, duplicates=duplicates
    )
    assert_same_adjacency(store, edges, weight, duplicates)
    assert store.duplicates == duplicates


def test_only_the_last_edge_is_duplicated(store_path):
    edges = np.concatenate(
        [CYCLE_EDGES, CYCLE_EDGES[::-1], [[298], [299]]], axis=1
    )
    assert_same_adjacency(build_store(store_path, edges), edges)


def test_int32_edges_with_large_indices(store_path, monkeypatch):
    monkeypatch.undo()
    edges = torch.randint(200_000, (2, 1000), dtype=torch.int32)
    assert_same_adjacency(build_store(store_path, edges), edges)


def test_chunks_with_and_without_weights(store_path):
    chunks = (
        CYCLE_EDGES[:, :200],
        np.empty((2, 0)),
        (CYCLE_EDGES[:, 200:], np.full(100, 3)),
    )
    weight = np.repeat([1, 3], [200, 100])
    assert_same_adjacency(
        build_store(store_path, iter(chunks)), CYCLE_EDGES, weight
    )


@pytest.mark.parametrize('order', 'CF')
@pytest.mark.parametrize('transpose', [False, True])
@pytest.mark.parametrize('on_disk', [False, True])
def test_memory_layouts_give_the_same_store(
    order, transpose, on_disk, store_path, tmp_path
):
    x = np.arange(1500).reshape(300, 5)
    arrays = {
        'edges': np.array(
            CYCLE_EDGES.T if transpose else CYCLE_EDGES, '>u2', order=order
        ),
        'x': np.array(x, np.float64, order=order),
        'y': x[:, :1],
    }
    if on_disk:
        for name, array in arrays.items():
            arrays[name] = tmp_path / f'{name}.npy'
            np.save(arrays[name], array)
    store = build_store(store_path, **arrays)
    assert_same_adjacency(store, CYCLE_EDGES)
    assert store.graph().x.equal(torch.tensor(x, dtype=torch.float32))
    assert store.y.tolist() == list(range(0, 1500, 5))


@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16, torch.int8])
def test_only_float16_is_preserved(dtype, store_path):
    x = torch.arange(12).view(4, 3).to(dtype)
    actual = build_store(store_path, SINGLE_EDGE, iter(x.split(3))).graph().x
    assert actual.dtype == (dtype if dtype == torch.float16 else torch.float32)
    assert actual.tolist() == x.tolist()


def test_no_edges_and_no_columns(store_path):
    graph = build_store(store_path, [], np.ones((2, 0))).graph()
    assert graph.adjacency.rowptr.tolist() == [0, 0, 0]
    assert len(graph.adjacency.col) == 0 and graph.x is None


@pytest.mark.parametrize(
    'ids',
    [
        ['null', 'NA', '007', '7', 'Acme, Inc', '', 'Zürich'],
        ['', 'é' * 500, 'a', '😀', 'b', 'c', 'Zürich'],
        [2**63 - 1, 2**63 - 2, -5, 0, 7, 1, 2],
    ],
)
@pytest.mark.parametrize('dtype', [None, object])
def test_ids_map_to_indices(ids, dtype, store_path, tmp_path):
    edge_index = np.array([[0, 2, 4, 1], [1, 3, 0, 0]])
    edges, weight = np.array(ids, dtype)[edge_index], np.array([1, 2, 3, 4])
    store = build_store(store_path, (edges, weight), np.eye(7), ids=ids)
    assert store.ids.tolist() == ids
    assert_same_adjacency(store, edge_index, weight)

    store = build_store(tmp_path / 'sorted', edges, ids=True)
    assert store.ids.tolist() == sorted(ids[:5])
    assert_same_adjacency(store, np.argsort(np.argsort(ids[:5]))[edge_index])


@pytest.mark.parametrize('max_length', [4, 2000])
def test_id_size_is_proportional_to_input(max_length, store_path):
    ids = np.char.add('n', torch.randperm(300).numpy().astype(str))
    ids = replace_element(ids.astype(object), 150, 'x' * max_length)
    store = build_store(
        store_path, ids[CYCLE_EDGES], ids=iter([ids[:7], ids[7:]])
    )
    assert store.ids.tolist() == ids.tolist()
    assert_same_adjacency(store, CYCLE_EDGES)
    assert sum(file.stat().st_size for file in store_path.glob('id*')) < 6000


ONES = np.ones((300, 3))
INVALID_ARGUMENTS = {
    r'Edge 200 \(-1 -> 201\)': {
        'edges': replace_element(CYCLE_EDGES, (0, 200), -1)
    },
    r'Edge 298 .* node 299, .* 0 to 298': {'num_nodes': 299},
    r'Edge 298 .* node 299, .* 0 to 9\b': {'x': iter([ONES[:10]])},
    r"node 4294967296, .* pass 'ids'": {'edges': [[0], [2**32]]},
    r'node indices \(got float64': {'edges': CYCLE_EDGES / 1},
    r"node indices \(got <U1.*pass 'ids'": {'edges': [['a'], ['b']]},
    r'\[num_edges, 2\] \(got \[300, 3\]': {'edges': ONES},
    r'Each chunk .* \(got \[300, 2\]': {'edges': [CYCLE_EDGES.T]},
    r'300 edges has weights of shape \[1\]': {'edges': (CYCLE_EDGES, [1])},
    r'Edge 250 \(250 -> 251\) has weight nan': {
        'edges': (CYCLE_EDGES, replace_element(ONES[:, 0], 250, np.nan))
    },
    r'Edge 0 \(0 -> 1\) has weight -1': {'edges': (SINGLE_EDGE, [-1])},
    r'nodes 0 and 1 sum to 6e\+38': {'edges': ([[0, 0], [1, 1]], [3e38] * 2)},
    "'duplicates' must be one of": {'duplicates': 'mean'},
    'has weight inf': {'edges': (SINGLE_EDGE, [1e39])},
    'NaN at row 280, column 2': {'x': replace_element(ONES, (280, 2), np.nan)},
    r'1e\+39 at row 0, column 1': {'x': replace_element(ONES, (0, 1), 1e39)},
    '2 columns of float32 from row 300': {'x': [ONES, ONES[:, :2]]},
    "'x' must have one row per node": {'x': ONES[:, 0]},
    "'x' is sparse": {'x': torch.eye(300).to_sparse()},
    "'y' has 2 rows, but the graph has 300": {'x': ONES, 'y': [0, 1]},
    "'y' is 0.5 at row 200": {'y': replace_element(ONES[:, 0], 200, 0.5)},
    "'y' must contain real numbers": {'y': ['a'] * 300},
    'no nodes': {'edges': []},
    'At most 2147483647 nodes': {'num_nodes': 2**31},
    'at least 256MB': {'memory_limit': '1MB'},
    "'ids' has the duplicate 5 in rows 0 and 2": {'ids': [5, 6, 5]},
    "Edge 198 references 199, which is not in 'ids'": {'ids': np.arange(199)},
    "'edges' has 0 after ids of the other type": {'ids': ['a', 'b']},
    "'ids' has None": {'ids': ['a', None]},
    "'ids' has 9223372036854775808": {'ids': np.array([1, 2**63], 'u8')},
    "'ids' must list": {'ids': True, 'x': ONES},
}


@pytest.mark.parametrize('message', INVALID_ARGUMENTS)
def test_invalid_arguments_raise(message, store_path):
    with pytest.raises(ValueError, match=message):
        build_store(
            store_path, **{'edges': CYCLE_EDGES, **INVALID_ARGUMENTS[message]}
        )
    assert not list(store_path.parent.iterdir())


def test_invalid_npy_files_raise(store_path, tmp_path):
    file = tmp_path / 'edges.npy'
    np.save(file, CYCLE_EDGES)
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(ValueError, match="edges.npy' is truncated"):
        build_store(store_path, file)
    np.save(file, CYCLE_EDGES.astype(object))
    with pytest.raises(ValueError, match='pickled objects'):
        build_store(store_path, file)
    file.write_text('source,target')
    with pytest.raises(ValueError, match='not a .npy file'):
        build_store(store_path, file)


@pytest.mark.parametrize('options', [{'seed': 3}, {'num_features': 0}])
def test_planted_store(options, store_path):
    data = planted_graph(200, 3, **options)
    store = planted_store(store_path, 200, 3, **options)
    assert_same_adjacency(store, data.edge_index)
    assert store.y.tolist() == data.y.tolist()
    torch.testing.assert_close(store.graph().x, data.x, rtol=0, atol=0)
