import pytest

from torch_geometric_s3gc.tables import read_graph


@pytest.fixture
def write_path_graph(write_rows):
    """Writes a path whose third column, ``name``, has ``values``."""

    def write_path_graph(values, name, delimiter=';'):
        rows = [('source', 'target', name)] if name else []
        rows += [(node, node + 1, value) for node, value in enumerate(values)]
        return write_rows(rows, delimiter)

    return write_path_graph


@pytest.mark.parametrize(
    'values, name, options, expected',
    [
        (['2', ' 1e-1'], 'Weight', {}, [2, 0.1]),
        (['0,5', '1,250'], 'weight', {}, [0.5, 1.25]),
        (['0,5', '2'], None, {}, [0.5, 2]),
        (['1,250', '3'], 'weight', {'decimal': 'point'}, [1250, 3]),
        (['1.250,5', '3'], 'weight', {'decimal': 'comma'}, [1250.5, 3]),
        (['1', '2'], None, {'weight': 3}, [1, 2]),
        (['1', '2'], '"a ""b""; --"', {'weight': 'a "b"; --'}, [1, 2]),
        (['1', '2'], 'weight', {'weight': 'none'}, None),
        (['1', '2'], 'type', {}, None),
        (['1700000000.5', '1700000009'], None, {}, None),
        (['friend', 'foe'], None, {}, None),
    ],
)
def test_weight_column(write_path_graph, values, name, options, expected):
    graph = read_graph(write_path_graph(values, name), **options)
    if expected is None:
        assert graph.edge_weight is None
        assert 'Not used' in ' '.join(graph.notes)
    else:
        assert graph.edge_weight.tolist() == pytest.approx(expected)


def test_decimal_commas_with_space_delimiter(write_path_graph, list_edges):
    graph = read_graph(write_path_graph(['0,5', '1,5'], None, ' '))
    assert list_edges(graph) == [('0', '1', 0.5), ('1', '2', 1.5)]


@pytest.mark.parametrize(
    'values, name, message',
    [
        (['1', '2'], None, '--weight 3 or --weight none'),
        (['1,250', '3'], 'weight', "'1,250'.*--decimal"),
        (['1,5', '2.5'], 'weight', "'1,5'.*--decimal"),
        (['1.250', '900'], 'weight', "'1.250'.*--decimal"),
        *(
            (['1', value], 'weight', rf"Row 2 .*\('1' to '2'\).* '{value}'")
            for value in ('-1', 'nan', 'inf', '1e39', '', 'heavy')
        ),
    ],
)
def test_invalid_or_ambiguous_weights_raise(
    write_path_graph, values, name, message
):
    with pytest.raises(ValueError, match=message):
        read_graph(write_path_graph(values, name))


def test_duplicate_and_dropped_edges_are_kept_and_counted(write_file):
    text = 'from,to,weight\na,b,1\nb,a,3\na,b,2\nb,c,1\nd,d,1\nc,e,0\n'
    graph = read_graph(write_file('edges.csv', text))
    expected = {
        'nodes': 5,
        'edge_rows': 6,
        'edges': 2,
        'duplicates': 2,
        'self_loops': 1,
        'zero_weights': 1,
        'isolated_nodes': 2,
    }
    assert {key: graph.counts[key] for key in expected} == expected
    assert 'Repeated edges, in either direction, merged: 2.' in graph.notes
    assert graph.edge_weight.tolist() == [1, 3, 2, 1, 1, 0]
