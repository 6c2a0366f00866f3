"""Writes a graph as the raw files that each dataset class would download."""

import json
import pickle
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from torch_geometric.data import Data


def write_reddit(data: Data, root: Path) -> None:
    raw_directory = _create_directory(root / 'Reddit' / 'raw')
    np.savez(
        raw_directory / 'reddit_data.npz',
        feature=data.x.numpy(),
        label=data.y.numpy(),
        node_types=1 + np.arange(data.num_nodes) % 3,
    )
    sp.save_npz(
        raw_directory / 'reddit_graph.npz',
        _to_scipy_adjacency(data),
        compressed=False,
    )


def write_reddit2(data: Data, root: Path) -> None:
    raw_directory = _create_directory(root / 'Reddit2' / 'raw')
    sp.save_npz(
        raw_directory / 'adj_full.npz', _to_scipy_adjacency(data).tocsr()
    )
    np.save(raw_directory / 'feats.npy', data.x.numpy())
    classes = dict(enumerate(data.y.tolist()))
    (raw_directory / 'class_map.json').write_text(json.dumps(classes))
    nodes = list(classes)
    roles = {'tr': nodes[::3], 'va': nodes[1::3], 'te': nodes[2::3]}
    (raw_directory / 'role.json').write_text(json.dumps(roles))


def write_cora(data: Data, root: Path) -> None:
    """Requires 520 nodes, since Planetoid reserves 500 for validation."""
    raw_directory = _create_directory(root / 'Planetoid' / 'Cora' / 'raw')
    x = sp.csr_matrix(data.x.numpy())
    y = np.eye(int(data.y.max()) + 1)[data.y.numpy()]
    contents = {
        'graph': dict(enumerate(_to_scipy_adjacency(data).tolil().rows))
    }
    splits = {'': slice(10), 'all': slice(-10), 't': slice(-10, None)}
    for prefix, rows in splits.items():
        contents[f'{prefix}x'], contents[f'{prefix}y'] = x[rows], y[rows]
    for name, value in contents.items():
        (raw_directory / f'ind.cora.{name}').write_bytes(pickle.dumps(value))
    test_index = np.arange(data.num_nodes)[splits['t']]
    np.savetxt(raw_directory / 'ind.cora.test.index', test_index, '%d')


def write_ogbn(data: Data, directory: Path) -> None:
    """Lists each edge once, as both arxiv and products do."""
    raw_directory = _create_directory(directory / 'raw')
    (directory / 'RELEASE_v1.txt').touch()
    edges = data.edge_index.numpy().T
    edges = edges[edges[:, 0] < edges[:, 1]]
    tables = {
        'edge': edges,
        'node-label': data.y.numpy(),
        'node_year': np.full(data.num_nodes, 2020),
        'num-node-list': [data.num_nodes],
        'num-edge-list': [len(edges)],
    }
    for name, table in tables.items():
        np.savetxt(raw_directory / f'{name}.csv.gz', table, '%d', ',')
    np.savetxt(raw_directory / 'node-feat.csv.gz', data.x.numpy(), '%.3f', ',')


def _create_directory(directory: Path) -> Path:
    directory.mkdir(parents=True)
    return directory


def _to_scipy_adjacency(data: Data) -> sp.coo_matrix:
    ones = np.ones(data.num_edges, np.int8)
    shape = (data.num_nodes, data.num_nodes)
    return sp.coo_matrix((ones, tuple(data.edge_index.numpy())), shape)
