"""Writes a graph in each input format, with the usual reader of that format."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import networkx as nx
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

MAX_MATRIX_NODES = 1000  # A dense matrix grows quadratically.


class FormatCase(NamedTuple):
    """The ``edges`` of ``read_graph``, and a baseline that parses them."""

    name: str
    source: Any
    baseline_name: str
    read_baseline: Callable[[Any], Any]


def write_format_cases(
    edges: pd.DataFrame, directory: Path
) -> Iterator[FormatCase]:
    """``edges`` has a ``source`` and a ``target`` column of strings."""
    weighted = edges.assign(weight=1.5 + edges.index % 7)
    graph = nx.from_pandas_edgelist(weighted, edge_attr='weight')
    yield from _write_tables(weighted, directory)
    yield from _write_matrices(graph, directory)
    yield from _write_graph_files(graph, directory)


def _write_tables(edges: pd.DataFrame, directory: Path) -> Iterator[FormatCase]:
    for name, file_name, separator in (
        ('CSV', 'weights.csv', ','),
        ('gzipped CSV', 'weights.csv.gz', ','),
        ('text with spaces', 'spaces.txt', ' '),
    ):
        edges.to_csv(path := directory / file_name, sep=separator, index=False)
        read_csv = partial(pd.read_csv, sep=separator)
        yield FormatCase(name, path, '`pd.read_csv`', read_csv)

    text = edges.to_csv(sep=' ', index=False, header=False)
    (path := directory / 'out.konect').write_text(f'% sym posweighted\n{text}')
    read_csv = partial(pd.read_csv, sep=' ', comment='%', header=None)
    yield FormatCase('KONECT', path, '`pd.read_csv`', read_csv)

    typed = edges.assign(type='pp')[['source', 'type', 'target']]
    path = directory / 'edges.sif'
    typed.to_csv(path, sep='\t', index=False, header=False)
    read_csv = partial(pd.read_csv, sep='\t', header=None)
    yield FormatCase('SIF', path, '`pd.read_csv`', read_csv)

    edges.to_excel(path := directory / 'edges.xlsx', index=False)
    yield FormatCase('Excel', path, '`pd.read_excel`', pd.read_excel)

    edges.to_json(path := directory / 'records.json', orient='records')
    yield FormatCase('JSON records', path, '`pd.read_json`', pd.read_json)

    path = directory / 'edges.parquet'
    with duckdb.connect() as connection:
        connection.from_df(edges).write_parquet(str(path))
    yield FormatCase('Parquet', path, 'DuckDB to a DataFrame', _read_parquet)
    yield FormatCase('a DataFrame', edges, '`pd.factorize`', _factorize_ids)


def _write_matrices(graph: nx.Graph, directory: Path) -> Iterator[FormatCase]:
    matrix = nx.to_scipy_sparse_array(graph, format='coo')
    scipy.io.mmwrite(path := directory / 'graph.mtx', matrix)
    yield FormatCase('Matrix Market', path, '`scipy.io.mmread`', _read_mtx)

    scipy.sparse.save_npz(path := directory / 'graph.npz', matrix)
    yield FormatCase('`.npz`', path, '`load_npz`', scipy.sparse.load_npz)

    np.save(path := directory / 'edges.npy', np.stack(matrix.coords, 1))
    yield FormatCase('`.npy`', path, '`np.load` and `np.unique`', _read_npy)

    frame = nx.to_pandas_adjacency(graph, list(graph)[:MAX_MATRIX_NODES])
    frame.to_csv(path := directory / 'adjacency.csv')
    name = f'CSV adjacency matrix of {len(frame):,} nodes'
    yield FormatCase(name, path, '`pd.read_csv`', pd.read_csv)


def _write_graph_files(
    graph: nx.Graph, directory: Path
) -> Iterator[FormatCase]:
    for name, suffix in {
        'GraphML': 'graphml',
        'GEXF': 'gexf',
        'GML': 'gml',
        'Pajek': 'pajek',
        'adjacency list': 'adjlist',
        'NetworkX edge list': 'edgelist',
    }.items():
        path = directory / f'graph.{suffix}'
        getattr(nx, f'write_{suffix}')(graph, path)
        reader_name = f'read_{suffix}'
        yield FormatCase(
            name, path, f'`nx.{reader_name}`', getattr(nx, reader_name)
        )

    path = directory / 'graph.json'
    path.write_text(json.dumps(nx.node_link_data(graph, edges='edges')))
    yield FormatCase(
        'node-link JSON', path, '`nx.node_link_graph`', _read_node_link_data
    )
    yield FormatCase(
        'a NetworkX graph',
        graph,
        '`nx.to_scipy_sparse_array`',
        nx.to_scipy_sparse_array,
    )


def _read_parquet(path: Path) -> pd.DataFrame:
    with duckdb.connect() as connection:
        return connection.read_parquet(str(path)).df()


def _factorize_ids(edges: pd.DataFrame) -> Any:
    return pd.factorize(pd.concat([edges.source, edges.target]), sort=True)


def _read_mtx(path: Path) -> Any:
    return scipy.io.mmread(path, spmatrix=False)


def _read_npy(path: Path) -> Any:
    return np.unique(np.load(path), return_inverse=True)


def _read_node_link_data(path: Path) -> nx.Graph:
    return nx.node_link_graph(json.loads(path.read_bytes()), edges='edges')
