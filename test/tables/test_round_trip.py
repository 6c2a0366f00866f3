"""Random graphs, written by other libraries, are read back unchanged, or raise
an error that names an option with which they are."""

import itertools
import json
import os
from collections.abc import Callable
from typing import NamedTuple

import duckdb
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from torch_geometric_s3gc.tables import read_graph

SEED_COUNT = int(os.environ.get('S3GC_ROUND_TRIP_SEEDS', 4))
UNUSUAL_IDS = ['NA', '007', '7', 'Zoë', 'C#', '=1+1', "O'Hara", '<b>', '1e5']
IDS_WITH_DELIMITERS = ['Ann Lee', 'Acme, Inc', 'a;b']


class Writer(NamedTuple):
    """``write`` saves a graph, and returns the ids that it used for the nodes,
    or ``None`` if it kept them."""

    write: Callable
    keeps_isolated_nodes: bool = True
    keeps_weights: bool = True
    quotes_ids: bool = True
    options: dict = {}


def generate_graph(rng, quotes_ids):
    is_weighted, is_directed, is_bipartite = rng.random(3) < 0.5
    num_nodes = int(rng.integers(12, 40))
    unusual_ids = UNUSUAL_IDS + (IDS_WITH_DELIMITERS if quotes_ids else [])
    ids = [
        range(num_nodes),
        rng.choice(10**6, num_nodes, replace=False).tolist(),
        unusual_ids + [f'n{index}' for index in range(num_nodes)],
    ][rng.integers(3)]
    ids = [str(node) for node in ids[:num_nodes]]
    graph = nx.DiGraph() if is_directed else nx.Graph()
    graph.add_nodes_from(
        rng.permutation(ids).tolist() if rng.integers(2) else ids
    )

    isolated_count = rng.integers(3)
    nodes = list(graph)[: num_nodes - isolated_count]
    pairs = itertools.permutations(nodes, 2)
    if is_bipartite:
        pairs = itertools.product(nodes[:4], nodes[4:])
    density, weight_unit = rng.uniform(0.15, 0.6), rng.choice([1, 0.25, 1e-5])
    for edge in pairs:
        if rng.random() < density:
            weight = (weight_unit * rng.integers(1, 9)).item()
            weight = int(weight) if weight_unit == 1 else weight
            graph.add_edge(*edge, **({'weight': weight} if is_weighted else {}))
    return graph


def convert_to_igraph(graph):
    return igraph.Graph.from_networkx(graph, vertex_attr_hashable='name')


def get_indices(graph, start=0):
    return {node: str(index) for index, node in enumerate(graph, start)}


def write_with_igraph(method, **options):
    def write_graph(graph, path):
        getattr(convert_to_igraph(graph), method)(str(path), **options)

    return write_graph


def write_with_indices(write, start=0):
    def write_and_return_ids(graph, path):
        write(graph, path)
        return get_indices(graph, start)

    return write_and_return_ids


def write_igraph_ncol(graph, path):
    weights = 'weight' if nx.is_weighted(graph) else None
    ascii_ids = {'Zoë': 'Zoe'}  # NCOL allows only ASCII.
    ascii_graph = convert_to_igraph(nx.relabel_nodes(graph, ascii_ids))
    ascii_graph.write_ncol(str(path), weights=weights)
    return ascii_ids


def write_json(convert):
    def write_graph(graph, path):
        path.write_text(json.dumps(convert(graph)))

    return write_graph


def write_sif(graph, path):
    edges = nx.to_pandas_edgelist(graph).assign(type='pp')
    edges[['source', 'type', 'target']].to_csv(
        path, sep='\t', header=False, index=False
    )


def write_konect(graph, path):
    kind = 'posweighted' if nx.is_weighted(graph) else 'unweighted'
    with path.open('wb') as stream:
        stream.write(f'% asym {kind}\n'.encode())
        nx.write_weighted_edgelist(graph, stream)


def write_parquet(graph, path):
    with duckdb.connect() as connection:
        edges = nx.to_pandas_edgelist(graph).astype(
            {'source': object, 'target': object}
        )
        connection.from_df(edges).write_parquet(str(path))


def write_frame(convert, method='to_csv', **options):
    def write_graph(graph, path):
        getattr(convert(graph), method)(path, **options)

    return write_graph


def write_matrix(save, convert):
    return lambda graph, path: save(path, convert(graph))


EDGE_LIST = {'keeps_isolated_nodes': False}
UNQUOTED = {'keeps_isolated_nodes': False, 'quotes_ids': False}
WRITERS = {
    'networkx.graphml': Writer(nx.write_graphml),
    'networkx.gml': Writer(nx.write_gml),
    'networkx.gexf': Writer(nx.write_gexf),
    'networkx.net': Writer(nx.write_pajek),
    'networkx.json': Writer(write_json(nx.node_link_data)),
    'cytoscape.cyjs': Writer(write_json(nx.cytoscape_data)),
    'networkx_adjlist.txt': Writer(
        nx.write_adjlist, keeps_weights=False, quotes_ids=False
    ),
    'multiline.adjlist': Writer(nx.write_multiline_adjlist, quotes_ids=False),
    'networkx.edgelist.bz2': Writer(nx.write_edgelist, **UNQUOTED),
    'weighted.edgelist': Writer(nx.write_weighted_edgelist, **UNQUOTED),
    'out.konect': Writer(write_konect, **UNQUOTED),
    'igraph.graphml': Writer(
        write_with_igraph('write_graphml'), options={'id': 'name'}
    ),
    'igraph.graphmlz': Writer(
        write_with_igraph('write_graphmlz'), options={'id': 'name'}
    ),
    'igraph.gml': Writer(
        write_with_igraph('write_gml'), options={'id': 'name'}
    ),
    'igraph.net': Writer(write_with_igraph('write_pajek')),
    'igraph.ncol': Writer(write_igraph_ncol, **UNQUOTED),
    'igraph.edges': Writer(
        write_with_indices(write_with_igraph('write_edgelist')),
        keeps_weights=False,
        **EDGE_LIST,
    ),
    'igraph.adjacency': Writer(
        write_with_indices(write_with_igraph('write_adjacency')),
        keeps_weights=False,
    ),
    'sparse.mtx': Writer(
        write_with_indices(
            write_matrix(scipy.io.mmwrite, nx.to_scipy_sparse_array), start=1
        )
    ),
    'dense.mtx': Writer(
        write_with_indices(
            write_matrix(scipy.io.mmwrite, nx.to_numpy_array), start=1
        )
    ),
    'scipy.npz': Writer(
        write_with_indices(
            write_matrix(scipy.sparse.save_npz, nx.to_scipy_sparse_array)
        )
    ),
    'numpy.npy': Writer(
        write_with_indices(write_matrix(np.save, nx.to_numpy_array))
    ),
    'numpy.txt': Writer(
        write_with_indices(write_matrix(np.savetxt, nx.to_numpy_array))
    ),
    'edges.csv.xz': Writer(write_frame(nx.to_pandas_edgelist), **EDGE_LIST),
    'edges.tsv.zip': Writer(
        write_frame(nx.to_pandas_edgelist, sep='\t', index=False, header=False),
        **EDGE_LIST,
    ),
    'edges.json': Writer(
        write_frame(nx.to_pandas_edgelist, 'to_json', orient='records'),
        **EDGE_LIST,
    ),
    'edges.parquet': Writer(write_parquet, **EDGE_LIST),
    'edges.sif': Writer(write_sif, keeps_weights=False, **EDGE_LIST),
    'adjacency.csv.gz': Writer(write_frame(nx.to_pandas_adjacency)),
    'edges.xlsx': Writer(
        write_frame(nx.to_pandas_edgelist, 'to_excel'), **EDGE_LIST
    ),
    'adjacency.xlsx': Writer(write_frame(nx.to_pandas_adjacency, 'to_excel')),
}


def read_with_suggested_options(path, options, true_options):
    """Adds each of ``true_options`` only once an error names its flag."""
    try:
        return read_graph(path, **options)
    except ValueError as error:
        for flag, suggested in true_options.items():
            if flag in str(error) and not suggested.items() <= options.items():
                options = options | suggested
                return read_with_suggested_options(path, options, true_options)
        raise


def sum_weights(edges, is_directed):
    """Maps each edge to its weight. Parallel edges add up, and the directions
    of an undirected edge merge by their maximum, as in a fit."""
    weights = {}
    for source, target, weight in edges:
        weights[source, target] = weights.get((source, target), 0) + weight
    if is_directed:
        return weights
    return {
        frozenset(edge): max(weight, weights.get(edge[::-1], 0))
        for edge, weight in weights.items()
    }


def assert_same_graph(graph, expected):
    assert sorted(graph.ids) == sorted(expected)
    weights = graph.edge_weight
    weights = itertools.repeat(1) if weights is None else weights.tolist()
    # A symmetric matrix is read as undirected.
    is_directed = expected.is_directed() and nx.reciprocity(expected) < 1
    assert sum_weights(
        zip(*graph.ids[graph.edge_index], weights), is_directed
    ) == pytest.approx(
        sum_weights(expected.edges(data='weight', default=1), is_directed)
    )


@pytest.mark.parametrize('name', WRITERS)
def test_round_trip(tmp_path, name):
    writer = WRITERS[name]
    for seed in range(SEED_COUNT):
        rng = np.random.default_rng([seed, *name.encode()])
        graph = generate_graph(rng, writer.quotes_ids)
        if not writer.keeps_weights:
            graph = type(graph)(nx.to_dict_of_lists(graph))
        if name.endswith('xlsx'):  # Excel would evaluate this id as a formula.
            graph = nx.relabel_nodes(graph, {'=1+1': '1+1'})
        path = tmp_path / f'{seed}_{name}'
        expected = nx.relabel_nodes(graph, writer.write(graph, path) or {})
        if not writer.keeps_isolated_nodes:
            expected.remove_nodes_from(list(nx.isolates(expected)))
        true_options = {
            '--weight 3': {'weight': 3},
            '--header no': {'header': False},
            '--no-bipartite': {'bipartite': False},
            '--exact-ids': {'exact_ids': True},
        }
        actual = read_with_suggested_options(path, writer.options, true_options)
        assert_same_graph(actual, expected)


def write_user_item_rows(frame, path):
    edges = frame.rename_axis(index='user_id', columns='item_id').stack()
    edges[edges > 0].rename('weight').to_csv(path)


BIPARTITE_WRITERS = {
    'user_item.csv': write_user_item_rows,
    'labeled.csv': lambda frame, path: frame.to_csv(path),
    'labeled.xlsx': lambda frame, path: frame.to_excel(path),
    'unlabeled.txt': lambda frame, path: np.savetxt(path, frame),
    'sparse.mtx': lambda frame, path: scipy.io.mmwrite(
        path, scipy.sparse.coo_array(frame)
    ),
}


@pytest.mark.parametrize('name', BIPARTITE_WRITERS)
def test_round_trip_with_colliding_ids(tmp_path, name):
    """Both node types are numbered from 0."""
    for seed in range(SEED_COUNT):
        rng = np.random.default_rng([seed, *name.encode()])
        shape = rng.choice(np.arange(5, 30), 2, replace=False)
        weights = rng.integers(1, rng.choice([2, 9]), shape)
        matrix = weights * (rng.random(shape) < rng.uniform(0.2, 0.6))
        path = tmp_path / f'{seed}_{name}'
        BIPARTITE_WRITERS[name](pd.DataFrame(matrix), path)
        true_options = {
            '--bipartite': {'bipartite': True},
            '--format incidence': {'format': 'incidence'},
        }
        graph = read_with_suggested_options(path, {}, true_options)

        assert not set(graph.edge_index[0]) & set(graph.edge_index[1])
        first_id = 1 if name.endswith('mtx') else 0
        indices = np.array([int(node.split(':')[1]) for node in graph.ids])
        actual = np.zeros(shape)
        weights = 1 if graph.edge_weight is None else graph.edge_weight
        np.add.at(actual, tuple(indices[graph.edge_index] - first_id), weights)
        assert np.array_equal(actual, matrix)
