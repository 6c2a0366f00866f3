import gzip

import networkx as nx
import pytest


@pytest.fixture
def write_file(tmp_path):
    """Writes a string or bytes unchanged, with gzip for the suffix ``.gz``."""

    def write_file(name, content):
        data = content.encode() if isinstance(content, str) else content
        path = tmp_path / name
        path.write_bytes(gzip.compress(data) if name.endswith('.gz') else data)
        return path

    return write_file


@pytest.fixture
def write_rows(write_file):
    def write_rows(rows, delimiter=',', name='edges.csv'):
        lines = (delimiter.join(map(str, row)) + '\n' for row in rows)
        return write_file(name, ''.join(lines))

    return write_rows


@pytest.fixture(scope='session')
def list_edges():
    """Lists the edges of a graph by id, with their weights if there are any."""

    def list_edges(graph):
        columns = graph.ids[graph.edge_index].tolist()
        if graph.edge_weight is not None:
            columns.append(graph.edge_weight.tolist())
        return list(zip(*columns))

    return list_edges


@pytest.fixture(scope='session')
def get_size():
    """Returns the node count and the count of distinct undirected edges."""
    return lambda graph: (graph.counts['nodes'], graph.counts['edges'])


@pytest.fixture
def clique_ring():
    """Three 6-cliques in a ring, with 18 nodes and 48 edges."""
    return nx.ring_of_cliques(3, 6)


@pytest.fixture
def named_clique_ring(clique_ring):
    """``clique_ring`` with ids that have no digits."""
    return nx.relabel_nodes(clique_ring, lambda node: f'x{chr(97 + node)}')


@pytest.fixture
def memberships():
    """36 edges from the users 1 to 18 to the items 1 to 6."""
    return [
        (user + 1, user // 6 * 2 + offset)
        for user in range(18)
        for offset in (1, 2)
    ]
