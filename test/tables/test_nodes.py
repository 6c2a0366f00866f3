import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from torch_geometric_s3gc.io.database import OFFLINE_CONFIG
from torch_geometric_s3gc.tables import read_graph
from torch_geometric_s3gc.tables.readers.files import MAX_COLUMN_COUNT

EDGES = 'source,target\nann,bo\nbo,cy\n'
INTEGER_EDGES = pd.DataFrame({'source': [0, 1], 'target': [1, 2]})


@pytest.fixture
def edge_path(write_file):
    return write_file('edges.csv', EDGES)


@pytest.mark.parametrize(
    'text',
    [
        'id,team\ncy,blue\nann,red\nbo,red\n',
        'cy\tblue\nann\tred\nbo\tred\n',
        'Staff;\r\n;\r\nteam;Name\r\nblue; cy\r\nred;ann \r\nred;bo\r\n',
        '# id team\ncy   blue\nann  red\nbo   red\n',
        'team,user_id\nblue,cy\nred,ann\nred,bo\nred,bo\n',
    ],
)
def test_node_file_dialects(write_file, edge_path, text):
    graph = read_graph(edge_path, write_file('nodes.txt', text))
    assert graph.ids.tolist() == ['ann', 'bo', 'cy']
    assert graph.table.to_numpy().tolist() == [['red'], ['red'], ['blue']]


def test_row_order_does_not_change_the_nodes(write_file, list_edges):
    rng = random.Random(0)
    ids = [*map(str, range(5, 15)), 'a', 'b']
    edges = list(zip(ids, ids[1:]))
    for _ in range(3):
        rng.shuffle(edges)
        rows = [
            f'{node},of {node},{len(node)}'
            for node in rng.sample(ids, len(ids))
        ]
        graph = read_graph(
            write_file(
                'edges.csv', '\n'.join(['from,to', *map(','.join, edges)])
            ),
            write_file('nodes.csv', '\n'.join(['id,text,size', *rows])),
            label='size',
        )
        assert graph.ids.tolist() == ids and list_edges(graph) == edges
        assert graph.table.to_dict('list') == {
            'text': [f'of {node}' for node in ids]
        }
        assert graph.y.tolist() == [0] * 5 + [1] * 5 + [0] * 2
        assert graph.classes == ['1', '2']


def test_unknown_ids_isolated_nodes_and_missing_values(write_file, edge_path):
    nodes = write_file(
        'nodes.csv', 'id,age,team\nann,NA,x\nbo, ,\ndi,"3\n#4",y\n'
    )
    graph = read_graph(edge_path, nodes, label='TEAM')
    assert graph.ids.tolist() == ['ann', 'bo', 'cy', 'di']
    assert graph.table['age'].tolist() == ['NA', None, None, '3\n#4']
    assert graph.y.tolist() == [0, -1, -1, 1]
    assert graph.counts['empty_cells'] == 2
    assert graph.counts['columns'] == {
        'source': 'source',
        'target': 'target',
        'weight': None,
        'id': 'id',
        'label': 'team',
    }
    notes = ' '.join(graph.notes)
    assert "lacks, kept: 1, such as 'cy'" in notes
    assert "without edges, kept: 1, such as 'di'" in notes


@pytest.mark.parametrize(
    'text, message',
    [
        ('id,age\nann,1\nbo,2\nann,3\n', "'ann' has different .* 1 and 3"),
        ('id,age\nx,1\ny,2\n', "None of the edges' ids.*--id"),
        ('id,age\nann,1\nBo,2\ncy,3\n', "'bo' differs from the id 'Bo'"),
        ('id,age\nann,1\n,2\n', 'Row 2 .* no id'),
        ('who,team\nann,red\nbo,blue\n', '--nodes-header'),
        ('id,age\n', 'lists no nodes'),
    ],
)
def test_invalid_node_file_raises(write_file, edge_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_graph(edge_path, write_file('nodes.csv', text))


@pytest.mark.parametrize(
    'edges, nodes',
    [
        ('7,8.0\n8,9.0\n', None),
        ('7,100000\n1e+05,9\n', None),
        ('from,to\nann,bo\nBO,cy\n', None),
        ('from,to\nann,Zo\u00eb\nZoe\u0308,cy\n', None),
        ('7,8\n8,9\n', 'id\n7.0\n8\n9\n'),
        ('7,8\n8,9\n', 'id\n007\n8\n9\n'),
    ],
)
def test_near_duplicate_ids_raise(write_file, edges, nodes):
    files = (
        write_file('edges.csv', edges),
        nodes and write_file('nodes.csv', nodes),
    )
    with pytest.raises(ValueError, match='--exact-ids'):
        read_graph(*files)
    assert len(read_graph(*files, exact_ids=True).ids) == 4


@pytest.mark.parametrize('column_count', [40, 100])
def test_wide_file_without_header(write_file, column_count):
    x = np.random.default_rng(0).integers(2, size=(3, column_count)).astype(str)
    rows = ['\t'.join([str(row), *x[row], 'ab'[row % 2]]) for row in (2, 0)]
    graph = read_graph(
        INTEGER_EDGES, write_file('nodes', '\n'.join(rows)), label=-1
    )
    assert list(graph.table) == [
        f'column{position}' for position in range(2, column_count + 2)
    ]
    assert graph.table.to_numpy().tolist() == [
        [*x[0]],
        [None] * column_count,
        [*x[2]],
    ]
    assert graph.y.tolist() == [0, -1, 0]


def test_tables_tokens_and_matrix_are_joined(write_file, edge_path, tmp_path):
    np.save(tmp_path / 'x.npy', [[3, 30], [1, 10]])
    nodes = [
        write_file('words.json', '{"bo": ["x", 12], "ann": [], "di": ["y"]}'),
        tmp_path / 'x.npy',
        write_file('teams.csv', 'id,team,words\ncy,red,c\nann,blue,a\n'),
    ]
    graph = read_graph(edge_path, nodes, label='team')
    assert graph.table.fillna('-').to_dict('list') == {
        'words': [[], ['x', '12'], '-', ['y']],
        'words (2)': ['a', '-', 'c', '-'],
    }
    assert graph.matrix.tolist() == [[1, 10], [2, 20], [3, 30], [2, 20]]
    assert graph.y.tolist() == [0, -1, 1, -1]


@pytest.mark.parametrize(
    'text, message',
    [
        ('{"ann": ["a"], "ann": ["b"]}', "'ann' has different values"),
        ('{"ann": [0.5, 1.5]}', "not for 'ann'"),
        ('{"ann": [0, 1, 0, 0], "bo": [1, 1, 0, 0]}', 'numeric vector'),
        ('[["ann"]]', 'must map each id'),
        ('{"ann": ["a"', 'not JSON'),
        pytest.param('[' * 100_000, 'nested more deeply', id='deep'),
    ],
)
def test_invalid_token_json_raises(write_file, edge_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_graph(edge_path, write_file('words.json', text))


def test_matrix_without_table_has_row_indices_as_ids(tmp_path):
    x = np.diag(np.arange(1.0, 13))
    scipy.sparse.save_npz(tmp_path / 'x.npz', scipy.sparse.coo_array(x))
    assert (read_graph(INTEGER_EDGES, x).matrix == x).all()
    graph = read_graph(INTEGER_EDGES, tmp_path / 'x.npz')
    assert (graph.matrix.toarray() == x).all()
    assert graph.ids.tolist() == list(range(12))


def test_invalid_matrix_raises(write_file, edge_path, tmp_path):
    with pytest.raises(ValueError, match="'ann' is not one of the 3 row"):
        read_graph(edge_path, np.eye(3))
    with pytest.raises(
        ValueError, match='3 rows, but they must correspond to the 2'
    ):
        read_graph(
            edge_path, [np.eye(3), write_file('ids.csv', 'id\nann\nbo\n')]
        )
    np.save(tmp_path / 'x.npy', np.array([{}, {}, {}]))
    with pytest.raises(ValueError, match='Pickles are never loaded'):
        read_graph(INTEGER_EDGES, tmp_path / 'x.npy')


def test_known_ids_keep_their_indices(write_file):
    edges = write_file('edges.csv', 'source,target\nnew,cy\nnew,also\nann,cy\n')
    nodes = write_file('nodes.csv', 'id,age\nnew,1\ncy,2\nisolated,3\n')
    graph = read_graph(edges, nodes, known=np.array(['cy', 'bo', 'ann']))
    assert graph.ids.tolist() == ['also', 'isolated', 'new']
    assert graph.edge_index.tolist() == [[5, 5, 2], [0, 3, 0]]
    assert graph.table['age'].tolist() == [None, '3', '1']
    assert graph.counts['known_rows'] == graph.counts['unknown_ids'] == 1

    graph = read_graph(None, nodes, known=['cy'])
    assert graph.ids.tolist() == ['isolated', 'new']
    assert graph.edge_index.shape == (2, 0)
    with pytest.raises(ValueError, match='no new nodes'):
        read_graph(None, nodes, known=['cy', 'new', 'isolated'])
    with pytest.raises(ValueError, match="'cy' differs from the id 'CY'"):
        read_graph(edges, known=['CY', 'ann'])


@pytest.mark.parametrize('x', [[[5.0]], [[3.0], [4.0], [5.0]]])
def test_matrix_with_known_ids_has_all_rows_or_the_new_rows(x):
    graph = read_graph(INTEGER_EDGES, np.array(x), known=np.arange(2))
    assert graph.ids.tolist() == [2] and graph.matrix.tolist() == [[5]]


def write_wide_table(write_rows, row_count, column_count):
    header = ['id', *(f'g{column}' for column in range(column_count))]
    rows = [[row, *[row % 3] * column_count] for row in range(row_count)]
    return write_rows([header, *rows], name='nodes.csv')


def test_memory_of_a_wide_file_is_proportional_to_its_size(
    write_rows, monkeypatch
):
    # One DuckDB chunk with a vector per column would take 320 MB.
    monkeypatch.setitem(OFFLINE_CONFIG, 'memory_limit', '100MB')
    path = write_wide_table(write_rows, 20, 10_000)
    tracemalloc.start()
    try:
        graph = read_graph(INTEGER_EDGES, path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 100 * path.stat().st_size
    assert graph.table['g9999'].tolist() == [str(row % 3) for row in range(20)]


def test_wide_file_with_quotes_comments_and_errors(write_file):
    header = ','.join(['id', *(f'g{column}' for column in range(100))])
    zeros = ',0' * 98
    text = f'{header}\n0,"a,\nb", {zeros}\n\n# Note\n1,c,d{zeros}\n'
    graph = read_graph(INTEGER_EDGES, write_file('nodes.csv', text))
    assert graph.table[['g0', 'g1']].to_numpy().tolist() == [
        ['a,\nb', None],
        ['c', 'd'],
        [None, None],
    ]
    for line, message in [('2,e', '101 fields'), (f'2,"e{zeros}', 'quote')]:
        with pytest.raises(ValueError, match=f'Line 7 .* {message}'):
            read_graph(INTEGER_EDGES, write_file('nodes.csv', text + line))


def test_column_count_limit(write_rows):
    path = write_wide_table(write_rows, 1, MAX_COLUMN_COUNT)
    with pytest.raises(ValueError, match='limit is 20,000'):
        read_graph(INTEGER_EDGES, path)


@pytest.mark.parametrize(('width', 'expected'), [(15, 3), (16, 0)])
def test_missing_matrix_row_is_zero_if_a_fit_imputes_it(
    write_file, edge_path, width, expected
):
    nodes = [
        write_file('ids.csv', 'id\nann\nbo\n'),
        np.outer([2, 4], [1] * width),
    ]
    assert read_graph(edge_path, nodes).matrix[2].tolist() == [expected] * width
