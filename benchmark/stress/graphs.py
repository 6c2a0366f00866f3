"""Small random graphs and features, in all supported input formats."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from numpy.random import Generator
from torch_geometric.data import Data

# Each function returns whether nodes i and j are adjacent, given one uniform
# random value per pair and a small integer modulus.
TOPOLOGIES = {
    'no edges': lambda i, j, uniform, modulus: uniform < 0,
    'self-loops': lambda i, j, uniform, modulus: i == j,
    'one edge': lambda i, j, uniform, modulus: (i == 0) & (j == 1),
    'pairs': lambda i, j, uniform, modulus: i == j ^ 1,
    'star': lambda i, j, uniform, modulus: (i == 0) & (j > 0),
    'chain': lambda i, j, uniform, modulus: i + 1 == j,
    'tree': lambda i, j, uniform, modulus: i == (j - 1) // modulus,
    'clique': lambda i, j, uniform, modulus: i < j,
    'cliques': lambda i, j, uniform, modulus: i % modulus == j % modulus,
    'bipartite': lambda i, j, uniform, modulus: i % 2 > j % 2,
    'components': lambda i, j, uniform, modulus: (
        (i % modulus == j % modulus) & (uniform < 0.1)
    ),
    'block model': lambda i, j, uniform, modulus: (
        uniform < 0.01 + 0.3 * (i % modulus == j % modulus)
    ),
    'noise': lambda i, j, uniform, modulus: (
        uniform < modulus / len(uniform) / 2
    ),
}
WEIGHT_SAMPLERS = {
    'counts': lambda rng, num_edges: rng.integers(0, 4, num_edges),
    'zeros': lambda rng, num_edges: np.zeros(num_edges),
    'constant': lambda rng, num_edges: np.full(num_edges, 2.5),
    'fractions': lambda rng, num_edges: rng.random(num_edges, np.float32),
    'tiny': lambda rng, num_edges: 1e-42 * rng.random(num_edges),
    'huge': lambda rng, num_edges: 3e38 * rng.random(num_edges),
    'log-uniform': lambda rng, num_edges: 10 ** rng.uniform(-30, 30, num_edges),
}
# Each function transforms standard normal features.
FEATURE_TRANSFORMS = {
    'float64': lambda x: x,
    'float16': lambda x: x.astype(np.float16),
    'bytes': lambda x: (40 * abs(x)).astype(np.uint8),
    'flags': lambda x: x > 1.5,
    'zeros': lambda x: 0 * x,
    'constant': lambda x: 0 * x + 7,
    'two rows': lambda x: x[np.arange(len(x)) % 2],
    'one row': lambda x: x * (np.arange(len(x)) == 0)[:, None],
    'one direction': lambda x: x[:, :1] * np.arange(x.shape[1]),
    'tiny': lambda x: 1e-39 * x,
    'huge': lambda x: 3e38 * np.tanh(x),
    'huge and sparse': lambda x: 3e38 * (x > 1.5),
    'offset': lambda x: 1e6 + x,
    'log-uniform': lambda x: np.sign(x) * 10 ** (30 * np.tanh(x)),
}
TOKENS = np.array(['oak', 'Elm', 'naïve', '=1+1', '<b>', 'a,b', '東京', 'NA'])
COLUMN_SAMPLERS = {
    'amount': lambda rng, num_nodes: rng.lognormal(3, 3, num_nodes).round(2),
    'extreme': lambda rng, num_nodes: rng.choice(
        [-1e300, 0, 1e-300, 1e300], num_nodes
    ),
    'count': lambda rng, num_nodes: rng.poisson(2, num_nodes),
    'flag': lambda rng, num_nodes: rng.random(num_nodes) < 0.2,
    'kind': lambda rng, num_nodes: rng.choice(TOKENS, num_nodes),
    'grade': lambda rng, num_nodes: pd.Categorical(
        rng.integers(0, 3, num_nodes)
    ),
    'note': lambda rng, num_nodes: list(
        map(' '.join, rng.choice(TOKENS, (num_nodes, 5)))
    ),
    'tags': lambda rng, num_nodes: [
        TOKENS[:k].tolist() for k in rng.integers(0, 4, num_nodes)
    ],
    'joined': lambda rng, num_nodes: (
        np.datetime64('2020-01-13') + rng.poisson(99, num_nodes)
    ),
    'mail': lambda rng, num_nodes: [
        f'u{i}@example.org' for i in range(num_nodes)
    ],
    'same': lambda rng, num_nodes: ['x'] * num_nodes,
    'blank': lambda rng, num_nodes: [None] * num_nodes,
}


def choose_item(rng: Generator, choices: Any) -> Any:
    return list(choices)[rng.integers(len(choices))]


def sample_edges(rng: Generator, topology: str, num_nodes: int) -> np.ndarray:
    """Returns edges of ``topology``, with permuted nodes and some
    duplicates."""
    uniform, modulus = rng.random((num_nodes, num_nodes)), rng.integers(2, 7)
    edges = np.stack(
        TOPOLOGIES[topology](
            *np.indices((num_nodes, num_nodes)), uniform, modulus
        ).nonzero()
    )
    duplicate_edges = edges[::-1, : choose_item(rng, [0, 3])]
    return rng.permutation(num_nodes)[np.hstack([edges, duplicate_edges])]


def sample_matrix(
    rng: Generator, feature_type: str, num_nodes: int
) -> np.ndarray:
    num_features = choose_item(rng, [1, 2, 3, 15, 16, 40, 150])
    return FEATURE_TRANSFORMS[feature_type](
        rng.normal(size=(num_nodes, num_features))
    )


def sample_table(rng: Generator, num_nodes: int) -> pd.DataFrame:
    names = rng.choice(list(COLUMN_SAMPLERS), rng.integers(1, 6), replace=False)
    table = pd.DataFrame(
        {str(name): COLUMN_SAMPLERS[name](rng, num_nodes) for name in names}
    )
    return table.mask(rng.random(table.shape) < choose_item(rng, [0, 0.1, 0.6]))


def build_fit_arguments(
    rng: Generator, num_nodes: int, edges: np.ndarray, weight: Any, x: Any
) -> dict[str, Any]:
    """Returns keyword arguments for ``fit``, in a random input format."""
    input_format = choose_item(rng, ['arrays', 'data', 'adjacency'])
    if isinstance(x, np.ndarray) and input_format == 'data':
        x, edge_index = torch.from_numpy(x), torch.from_numpy(edges)
        weight = None if weight is None else torch.from_numpy(weight)
        x = x.to_sparse() if rng.random() < 0.3 else x
        return {
            'X': Data(x, edge_index, edge_weight=weight, num_nodes=num_nodes)
        }
    if isinstance(x, np.ndarray) and x.itemsize != 2 and rng.random() < 0.3:
        x = scipy.sparse.csc_array(x)
    if input_format == 'adjacency' and edges.max(initial=0) < num_nodes:
        matrix = np.zeros((num_nodes, num_nodes))
        matrix[tuple(edges)] = 1 if weight is None else weight
        sparse = scipy.sparse.coo_array(matrix)
        return {'X': x, 'adjacency': choose_item(rng, [matrix, sparse])}
    edges = edges.astype(choose_item(rng, [np.int64, np.int32, np.uint16]))
    return {
        'X': x,
        'edge_index': edges,
        'edge_weight': weight,
        'num_nodes': num_nodes,
    }
