"""DataFrames, Parquet and Excel."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from torch_geometric_s3gc.tables import read_graph

LARGE_ID = 1234567890123456789


def test_data_frames_keep_their_ids_and_types(list_edges):
    edges = pd.DataFrame(
        {'a': [7.0, 8.0], 'b': ['8', str(LARGE_ID)], 'w': [1, 2]}
    )
    nodes = pd.DataFrame(
        {'age': [1.5, 2.5, 3.5], 'day': pd.date_range('2024-01-01', periods=3)},
        index=[LARGE_ID, 8, 7],
    )
    copies = edges.copy(), nodes.copy()
    graph = read_graph(edges, nodes)
    assert graph.ids.dtype == np.int64 and graph.ids.tolist() == [
        7,
        8,
        LARGE_ID,
    ]
    assert list_edges(graph) == [(7, 8, 1), (8, LARGE_ID, 2)]
    pd.testing.assert_frame_equal(
        graph.table, nodes[::-1].reset_index(drop=True)
    )
    assert edges.equals(copies[0]) and nodes.equals(copies[1])


@pytest.mark.parametrize(
    'nodes',
    [
        pd.DataFrame({'x': [2, 0, 1], 'Node ID': [2, 0, 1]}),
        pd.DataFrame({'x': [2, 0, 1]}, pd.Index([2, 0, 1], name='who')),
        pd.DataFrame({'who': [2, 0, 1], 'x': [2, 0, 1]}),
        pd.DataFrame({'name': list('abc'), 'x': [0, 1, 2]}),
        pd.DataFrame({'y': [0.5, 1, 2], 'x': [0, 1, 2]}),
    ],
)
def test_id_column_of_a_data_frame(nodes):
    graph = read_graph(pd.DataFrame([[0, 1], [1, 2]]), nodes)
    assert graph.ids.tolist() == graph.table['x'].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    'targets, message',
    [
        ([1.0, float(LARGE_ID)], 'too large to be exact'),
        (np.float32([1, 2**24]), 'too large to be exact'),
        ([1.0, np.nan], 'Row 2 .* empty endpoint'),
    ],
)
def test_inexact_or_missing_float_ids_raise(tmp_path, targets, message):
    edges = pd.DataFrame({'source': [0, 1], 'target': targets})
    duckdb.connect().from_df(edges).write_parquet(str(tmp_path / 'e.parquet'))
    for source in edges, tmp_path / 'e.parquet':
        with pytest.raises(ValueError, match=message):
            read_graph(source)


def test_endpoints_in_the_index_of_a_data_frame(list_edges):
    edges = pd.DataFrame({'source': ['a', 'a'], 'target': 'b', 'year': 2024})
    assert list_edges(read_graph(edges.set_index('source'))) == [('a', 'b')] * 2
    counts = edges.groupby(['source', 'target'])['year'].agg(['min', 'count'])
    assert list_edges(read_graph(counts)) == [('a', 'b', 2)]


def test_parquet_file(tmp_path, write_file, list_edges):
    with duckdb.connect() as connection:
        connection.sql(f"""
            FROM (VALUES (7.0::DOUBLE, {LARGE_ID}, 0.5)) t(src, dst, weight)
        """).write_parquet(str(tmp_path / 'e'))
        connection.sql(f"""
            FROM (VALUES ({LARGE_ID}, ['a'], 2, '2024-01-02'::TIMESTAMPTZ))
            t(id, tags, "a ""b"" c", day)
        """).write_parquet(str(tmp_path / 'n1.parquet'))
    edges = (tmp_path / 'e').rename(tmp_path / '[e]*')
    graph = read_graph(edges, tmp_path / 'n1.parquet')
    assert list_edges(graph) == [('7', str(LARGE_ID), 0.5)]
    assert graph.table.iloc[0].isna().all()
    assert graph.table.iloc[1].tolist()[:2] == [['a'], 2]
    assert graph.table['day'].dtype.kind == 'M'
    with pytest.raises(ValueError, match='cannot be read as Parquet'):
        read_graph(write_file('truncated.parquet', edges.read_bytes()[:-9]))


def test_directory_of_parquet_parts(tmp_path, list_edges):
    directory = tmp_path / 'edges.parquet'
    parts = {
        'day=1/part-0.parquet': "SELECT 'a' AS source, 'b' AS target",
        'day=2/part-0': "SELECT 'c' AS target, 'b' AS source",
        '_temporary/part-1.parquet': "SELECT 'x' AS source, 'y' AS target",
    }
    with duckdb.connect() as connection:
        for name, query in parts.items():
            (directory / name).parent.mkdir(parents=True)
            connection.sql(query).write_parquet(str(directory / name))
    (directory / '_SUCCESS').touch()
    graph = read_graph(directory, weight='day')
    assert list_edges(graph) == [('a', 'b', 1), ('b', 'c', 2)]


def test_parquet_null_element_and_infinite_date_are_missing(tmp_path):
    path = tmp_path / 'nodes.parquet'
    with duckdb.connect() as connection:
        connection.sql("""
            SELECT id, vector::FLOAT[] AS vector, day::DATE AS day,
                day::TIMESTAMPTZ AS time
            FROM (VALUES
                (0, [0.5, NULL], 'infinity'), (1, [1.5, 2], '2024-01-02'),
                (2, NULL, '-infinity')
            ) t(id, vector, day)
        """).write_parquet(str(path))
    table = read_graph(pd.DataFrame([[0, 1], [1, 2]]), path).table
    assert table['vector'].tolist() == [[0.5, None], [1.5, 2], None]
    for name in 'day', 'time':
        assert table[name].isna().tolist() == [True, False, True]


def write_workbook(path, sheets, **options):
    with pd.ExcelWriter(path) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, **options)
    return path


def test_workbook_with_edges_and_nodes(tmp_path, list_edges):
    edges = pd.DataFrame({'from': [1, 2], 'to': [2, 'NA'], 'weight': [0.5, 2]})
    nodes = pd.DataFrame({'id': ['NA', 1, 2], 'age': [30, None, 7.5]})
    sheets = {'Nodes': nodes, 'Edges': edges}
    path = write_workbook(tmp_path / 'g.xlsx', sheets, startrow=2, startcol=1)
    graph = read_graph(path, path, exact_ids=True)
    assert list_edges(graph) == [('1', '2', 0.5), ('2', 'NA', 2)]
    assert graph.table['age'].tolist() == [None, '7.5', '30']


def test_ambiguous_worksheet_requires_the_option(tmp_path, list_edges):
    sheets = {
        name: pd.DataFrame({'source': ['a'], 'target': [name]})
        for name in ('May', 'June')
    }
    path = write_workbook(tmp_path / 'g.xlsx', sheets)
    with pytest.raises(ValueError, match="'May', 'June'.*--sheet"):
        read_graph(path)
    assert list_edges(read_graph(path, sheet='june')) == [('a', 'June')]


def test_ids_beyond_the_precision_of_excel_raise(tmp_path):
    edges = pd.DataFrame({'source': [LARGE_ID], 'target': [LARGE_ID + 1]})
    with pytest.raises(ValueError, match='rounded'):
        read_graph(write_workbook(tmp_path / 'g.xlsx', {'Sheet1': edges}))
