"""Tables that are not edge lists."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from torch_geometric_s3gc.tables import read_graph


@pytest.fixture
def path(tmp_path):
    return tmp_path / 'graph.csv'


@pytest.fixture
def incidence(memberships):
    """An 18 x 6 matrix whose labels are integers from 1."""
    return pd.crosstab(*np.transpose(memberships)).rename_axis(
        index=None, columns=None
    )


def test_adjacency_data_frame_keeps_its_labels(list_edges):
    frame = pd.DataFrame([[2, 0], [0, 0]], index=[7, 'b'], columns=['b', 7])
    assert list_edges(read_graph(frame)) == [(7, 'b', 2)]
    graph = read_graph(frame, format='adjacency', keep_order=True)
    assert graph.ids.tolist() == [7, 'b']


@pytest.mark.parametrize(
    'options',
    [
        {},
        {'index': False},
        {'header': False},
        {'index_label': 'gene'},
        {'index_label': False},
        {'sep': ';', 'decimal': ',', 'na_rep': 'NA'},
    ],
)
def test_labeled_adjacency_matrix(path, named_clique_ring, list_edges, options):
    frame = nx.to_pandas_adjacency(named_clique_ring, nonedge=np.nan) / 2
    frame.to_csv(path, **options)
    expected = [(*sorted(edge), 0.5) for edge in named_clique_ring.edges]
    assert sorted(list_edges(read_graph(path))) == sorted(expected)


def test_adjacency_matrix_with_r_column_names(path, clique_ring, get_size):
    frame = nx.to_pandas_adjacency(clique_ring)
    frame.rename(columns='V{}'.format).to_csv(path)
    assert get_size(read_graph(path)) == (18, 48)


def test_adjacency_matrix_wider_than_a_sample(path, get_size):
    nx.to_pandas_adjacency(nx.path_graph(1100), dtype=int).to_csv(path)
    assert get_size(read_graph(path)) == (1100, 1099)


@pytest.mark.parametrize('number_format', ['%d', '%.18e'])
@pytest.mark.parametrize('options', [{}, {'weight': 'none'}])
def test_unlabeled_adjacency_matrix(
    path, clique_ring, list_edges, number_format, options
):
    np.savetxt(path, nx.to_numpy_array(clique_ring), number_format)
    expected = {tuple(map(str, sorted(edge))) for edge in clique_ring.edges}
    assert set(list_edges(read_graph(path, **options))) == expected


@pytest.mark.parametrize(
    'corrupt_frame, message',
    [
        (lambda frame: frame.replace(2, '#DIV/0!'), 'is not a number'),
        (lambda frame: frame.replace(2, '1,200.5'), '--decimal'),
        (lambda frame: frame.assign(a='x', b='y', c='z'), 'of a matrix'),
        (lambda frame: frame.assign(Total=frame.sum()), "'Total' has the tot"),
    ],
)
def test_corrupt_matrix_is_not_an_edge_list(
    path, named_clique_ring, corrupt_frame, message
):
    named_clique_ring.edges['xa', 'xb']['weight'] = 2
    corrupt_frame(nx.to_pandas_adjacency(named_clique_ring)).to_csv(path)
    with pytest.raises(ValueError, match=message):
        read_graph(path)


def test_incidence_matrix(path, incidence, get_size):
    incidence.rename(index='u{}'.format, columns='e{}'.format).to_csv(path)
    graph = read_graph(path)
    assert get_size(graph) == (24, 36) and graph.ids[0] == 'e1'
    incidence.to_csv(path, header=False, index=False)
    graph = read_graph(path)
    assert get_size(graph) == (24, 36) and graph.ids[0] == 'column:0'


def test_cross_tabulation_of_edges(path, clique_ring, named_clique_ring):
    pd.crosstab(*np.transpose(named_clique_ring.edges)).to_csv(path)
    assert sorted(read_graph(path).ids) == sorted(named_clique_ring)
    pd.crosstab(*(2 * np.transpose(clique_ring.edges))).to_csv(path)
    with pytest.raises(ValueError, match='--bipartite or --no-bipartite'):
        read_graph(path)
    assert len(read_graph(path, bipartite=False).ids) == 18


def test_incidence_matrix_of_nodes_and_edges(path, clique_ring, get_size):
    matrix = nx.incidence_matrix(clique_ring, oriented=True).toarray()
    np.savetxt(path, matrix, '%d')
    with pytest.raises(ValueError, match='--bipartite or --no-bipartite'):
        read_graph(path)
    assert get_size(read_graph(path, bipartite=False)) == (18, 48)


@pytest.mark.parametrize('scale', [1, 0.37])
def test_dense_matrix_is_not_an_edge_list(path, get_size, scale):
    values = scale * np.random.default_rng(0).integers(1, 9, (20, 6))
    pd.DataFrame(values).add_prefix('e').to_csv(path)
    with pytest.raises(ValueError, match='--format incidence'):
        read_graph(path)
    assert get_size(read_graph(path, format='incidence')) == (26, 120)


def test_edge_index_in_two_rows(path, clique_ring, list_edges):
    edge_index = np.transpose(clique_ring.edges)
    assert list_edges(read_graph(edge_index)) == list(clique_ring.edges)
    expected = [tuple(map(str, edge)) for edge in clique_ring.edges]
    for has_labels in False, True:
        frame = pd.DataFrame(edge_index)
        frame.to_csv(path, header=has_labels, index=has_labels)
        assert list_edges(read_graph(path)) == expected

    np.savetxt(path, [*edge_index, [2] * 48], '%d')
    with pytest.raises(ValueError, match='--format edge-index'):
        read_graph(path)
    graph = read_graph(path, format='edge-index')
    assert list_edges(graph) == [(*edge, 2) for edge in expected]


def test_edge_index_with_string_ids(write_rows, named_clique_ring, list_edges):
    path = write_rows(np.transpose(named_clique_ring.edges))
    assert list_edges(read_graph(path)) == list(named_clique_ring.edges)


def test_trailing_delimiter_is_not_a_column(write_file, clique_ring, get_size):
    for has_labels in False, True:
        text = nx.to_pandas_adjacency(clique_ring).to_csv(
            header=has_labels, index=has_labels, lineterminator='\n'
        )
        text = text.replace('\n', ',\n')
        assert get_size(read_graph(write_file('graph.csv', text))) == (18, 48)


@pytest.mark.parametrize('format_list', [list, str, ';'.join, ' '.join])
def test_neighbors_in_one_value(path, named_clique_ring, get_size, format_list):
    lists = nx.to_dict_of_lists(named_clique_ring)
    frame = pd.DataFrame(
        {'node': list(lists), 'neighbors': map(format_list, lists.values())}
    )
    frame.to_csv(path, index=False)
    for source in frame, path:
        assert get_size(read_graph(source)) == (18, 48)


def test_neighbor_table(write_rows, get_size):
    rows = [[(node + step) % 18 for step in range(3)] for node in range(18)]
    named_rows = [[chr(97 + node) for node in row] for row in rows]
    assert get_size(read_graph(write_rows(named_rows, ';'))) == (18, 36)
    header = ['node', 'neighbor_1', 'neighbor_2']
    assert get_size(read_graph(write_rows([header, *rows]))) == (18, 36)
    with pytest.raises(ValueError, match='--format adjlist'):
        read_graph(write_rows(rows))
    assert get_size(read_graph(write_rows(rows), format='adjlist')) == (18, 36)


@pytest.mark.parametrize(
    'text, message',
    [
        (',a,b\na,0,-1\nb,1,0\n', "entry -1.0 in row 'a' and column 'b'"),
        (',a,b\na,0,x\nb,1,0\n', "'x' is not a number"),
        (',a,b\na,0,1\n', 'must be square'),
        (',a,a\na,0,1\nb,1,0\n', "duplicate column label 'a'"),
        (';a;b\na;0;1,250\nb;1;0\n', '--decimal'),
    ],
)
def test_invalid_adjacency_matrix_raises(write_file, text, message):
    with pytest.raises(ValueError, match=message):
        read_graph(write_file('graph.csv', text), format='adjacency')
