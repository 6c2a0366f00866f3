"""Seeded generation of a graph and options, valid or with one error."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch_geometric.data import Data

from torch_geometric_s3gc.data import planted_graph

from . import graphs
from .graphs import choose_item

NODE_COUNTS = 1, 2, 3, 4, 5, 8, 13, 20, 40, 70, 150
PLANTED_NODE_COUNTS = 30, 120, 300, 700
BASIC_SCENARIO = 'basic'
NUM_NEW_NODES = 3  # The last nodes are held out for prediction.
NAN, INF, ARRAY_VALUE = float('nan'), float('inf'), np.arange(1, 3)

VALID_OPTIONS: dict[str, list[Any]] = {
    'feature_weight': [0, 1e-9, 0.1, 0.25, 0.5, 0.9, 1],
    'out_channels': [1, 2, 17, 200],
    'hops': [1, 9, np.int64(3)],
    'steps': [0, 1, 3],
    'table_lr': [0, 1e-9, 1, 1000],
    'refine': [False, np.True_],
    'backend': ['torch'],
    'memory_limit': ['64GB', 10**11],
    'on_disk': [True, False],
    'checkpoint': ['checkpoint', None],
    'checkpoint_every': [0, INF],
    'distributed': [True],
}
INVALID_OPTIONS: dict[str, list[Any]] = {
    'n_clusters': [0, -1, 2.5, 'many', True, 10**30, ARRAY_VALUE],
    'min_cluster_size': [0, 0.5, 10**6, 'two'],
    'random_state': [-1, 2**32, 0.5, 'seven'],
    'feature_weight': [-0.1, 2, NAN, 'half', ARRAY_VALUE],
    'preset': ['fast', 1, ARRAY_VALUE],
    'columns': [['absent'], 'absent', 404],
    'ignore': [['absent'], 'absent', 404],
    'device': ['tpu', 'cuda:99', ''],
    'backend': ['numba', ARRAY_VALUE],
    'memory_limit': ['lots', 0, -1, NAN, '0GB'],
    'max_cluster_size': [0, 0.5, 'two'],
    'duplicates': ['mean', ARRAY_VALUE],
    'n_neighbors': [-1, 0.5, 'few', ARRAY_VALUE],
    'warm_start': ['yes', None, ARRAY_VALUE],
    'out_channels': [0, 1.5, 'wide'],
    'hops': [0, -2, INF],
    'steps': [-1, 0.5],
    'table_lr': [-1, NAN, INF, '0.1'],
    'refine': ['no', None, ARRAY_VALUE],
    'on_disk': ['yes', None, ARRAY_VALUE],
    'work_dir': [3, True],
    'checkpoint': [False, 3],
    'checkpoint_every': [-1, NAN, None],
    'distributed': ['no', ARRAY_VALUE],
    'verbose': ['no', ARRAY_VALUE],
}
CLI_OPTIONS = list(INVALID_OPTIONS)[:12]  # These have CLI flags.


@dataclass
class Case:
    """One test case. ``x`` has ``num_nodes`` rows followed by those of the new
    nodes. For an invalid case, the error message must match
    ``error_pattern``."""

    rng: Generator
    uses_cli: bool
    title: str
    num_nodes: int
    edges: np.ndarray
    weight: np.ndarray | None
    x: Any
    options: dict[str, Any]
    error_pattern: str | None = None
    scenario: str = BASIC_SCENARIO
    is_planted: bool = False

    def make_data(self) -> Data:
        """Returns the graph, with ``x`` only if that is a matrix."""
        data = Data(
            edge_index=torch.tensor(self.edges), num_nodes=self.num_nodes
        )
        if isinstance(self.x, np.ndarray):
            data.x = torch.tensor(self.x[: self.num_nodes])
        if self.weight is not None:
            data.edge_weight = torch.tensor(self.weight)
        return data

    def sample_new_edges(self) -> np.ndarray:
        num_nodes, num_edges = self.num_nodes, choose_item(self.rng, [0, 1, 8])
        return self.rng.integers(
            [[num_nodes], [0]], num_nodes + NUM_NEW_NODES, (2, num_edges)
        )


def generate_case(case_index: int, scenario: str = BASIC_SCENARIO) -> Case:
    """Only the basic scenario has invalid cases. In the others, half of the
    graphs have planted clusters, so that fits find structure."""
    if scenario == BASIC_SCENARIO:
        rng = np.random.default_rng(case_index)
        case = _sample_case(rng, uses_cli=case_index % 10 == 0)
        if rng.random() < 0.3:
            _inject_error(case)
        return case
    rng = np.random.default_rng([case_index, zlib.crc32(scenario.encode())])
    case = _sample_case(rng, uses_cli=False)
    case.scenario = scenario
    if rng.random() < 0.5:
        _plant_clusters(case)
    case.options |= sample_size_limits(rng, case.num_nodes)
    case.options['duplicates'] = choose_item(rng, ['sum', 'max'])
    return case


def _sample_case(rng: Generator, uses_cli: bool) -> Case:
    num_nodes = choose_item(rng, NODE_COUNTS)
    topology = choose_item(rng, graphs.TOPOLOGIES)
    edges = graphs.sample_edges(rng, topology, num_nodes)
    weight_type = choose_item(rng, [*graphs.WEIGHT_SAMPLERS, *['no'] * 7])
    weight = None
    if weight_type != 'no':
        weight = graphs.WEIGHT_SAMPLERS[weight_type](rng, edges.shape[1])
    feature_type = choose_item(
        rng, [*graphs.FEATURE_TRANSFORMS, *['no', 'mixed'] * 6]
    )
    x = None
    if feature_type == 'mixed':
        x = graphs.sample_table(rng, num_nodes + NUM_NEW_NODES)
    elif feature_type != 'no':
        x = graphs.sample_matrix(rng, feature_type, num_nodes + NUM_NEW_NODES)

    title = (
        f'{num_nodes} nodes, {topology}, {weight_type} weights, '
        f'{feature_type} features'
    )
    options = _sample_options(rng, num_nodes)
    if uses_cli:
        options = {key: options[key] for key in CLI_OPTIONS if key in options}
    return Case(rng, uses_cli, title, num_nodes, edges, weight, x, options)


def _plant_clusters(case: Case) -> None:
    """Replaces the graph of ``case`` with a block model."""
    rng = case.rng
    num_nodes = choose_item(rng, PLANTED_NODE_COUNTS)
    settings = {
        'num_clusters': choose_item(rng, [2, 4, 12]),
        'avg_degree': choose_item(rng, [2, 10, 10]),
        'num_features': choose_item(rng, [0, 3, 20, 150]),
        'edge_signal': choose_item(rng, [0, 0.7, 0.7, 1]),
        'feature_signal': choose_item(rng, [0, 3, 3, 8]),
    }
    data = planted_graph(
        num_nodes + NUM_NEW_NODES, **settings, seed=int(rng.integers(2**31))
    )
    case.edges = data.subgraph(torch.arange(num_nodes)).edge_index.numpy()
    case.x = None if data.x is None else data.x.numpy()
    if case.weight is not None:
        case.weight = rng.lognormal(0, rng.integers(4), case.edges.shape[1])
    case.num_nodes, case.is_planted = num_nodes, True
    case.title = f'{num_nodes} nodes, planted with {settings}'


def sample_cluster_params(rng: Generator, num_nodes: int) -> dict[str, Any]:
    """Samples an ``n_clusters`` and a ``min_cluster_size`` that are feasible
    for ``num_nodes``."""
    k = min(choose_item(rng, [1, 2, 2, 3, 3, 5, 9, num_nodes]), num_nodes)
    min_cluster_size = choose_item(
        rng, [1, 1, 1, min(2, num_nodes // k), num_nodes // k]
    )
    return {
        'n_clusters': choose_item(rng, [k, k, 'auto']),
        'min_cluster_size': min_cluster_size,
    }


def sample_size_limits(rng: Generator, num_nodes: int) -> dict[str, Any]:
    """Also samples a feasible ``max_cluster_size``, often the tightest one."""
    params = sample_cluster_params(rng, num_nodes)
    count = params['n_clusters']
    if count == 'auto':
        count = min(num_nodes // params['min_cluster_size'], 7)
    size = -(-num_nodes // count)
    max_size = choose_item(rng, [None, None, None, size, size + 1, 2 * size])
    return params | {'max_cluster_size': max_size}


def _sample_options(rng: Generator, num_nodes: int) -> dict[str, Any]:
    options = {
        name: choose_item(rng, values)
        for name, values in VALID_OPTIONS.items()
        if rng.random() < 0.2
    }
    if rng.random() < 0.1:
        options.pop('feature_weight', None)
        options |= {'preset': 'paper', 'steps': choose_item(rng, [0, 2, 5])}
    return (
        options
        | sample_cluster_params(rng, num_nodes)
        | {'random_state': int(rng.integers(2**32))}
    )


def _inject_error(case: Case) -> None:
    rng, num_edges = case.rng, case.edges.shape[1]
    error_source = choose_item(
        rng, ['weight', 'feature', 'edge', *['option'] * 5]
    )
    if error_source == 'weight' and num_edges:
        case.weight = np.full(num_edges, choose_item(rng, [-1, NAN, INF, 1e39]))
        case.error_pattern = 'weight'
    elif error_source == 'feature':
        case.x = graphs.sample_matrix(
            rng, 'float64', case.num_nodes + NUM_NEW_NODES
        )
        case.x[0, 0] = choose_item(rng, [NAN, -INF, 1e39])
        case.error_pattern = 'finite'
    elif error_source == 'edge' and num_edges and not case.uses_cli:
        case.edges[0, 0] = case.num_nodes
        case.error_pattern = f'node {case.num_nodes}'
    else:
        name = choose_item(
            rng, CLI_OPTIONS if case.uses_cli else INVALID_OPTIONS
        )
        case.options[name] = choose_item(rng, INVALID_OPTIONS[name])
        aliases = {
            'n_clusters': '-k',
            'random_state': '--seed',
            'device': 'cuda:99',
        }
        case.error_pattern = (
            f'{name.replace("_", ".")}|{aliases.get(name, "no column")}'
        )
