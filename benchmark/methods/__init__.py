"""Every method that the benchmark can run, by name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from . import classical, embedding, pooling, pyagc, s3gc

Settings = dict[str, Any]


@dataclass(frozen=True)
class Method:
    """A clustering method and its settings.

    Args:
        title (str): The name in tables and plots.
        function (callable): Takes the graph, the true k and a seed.
        package (str, optional): The optional package that it imports.
        requires_features (bool): Whether it requires :obj:`x`.
        per_graph_settings (dict): The settings that its authors published, by
            graph.
        warmup_settings (dict): Settings that shorten training, for the warm-up.
    """

    title: str
    function: Callable[..., Any]
    package: str | None = None
    requires_features: bool = True
    per_graph_settings: dict[str, Settings] = field(default_factory=dict)
    warmup_settings: Settings = field(default_factory=dict)

    @property
    def is_installed(self) -> bool:
        return self.package is None or find_spec(self.package) is not None

    def __call__(
        self, data: Data, k: int, seed: int, **settings: Any
    ) -> np.ndarray:
        torch.manual_seed(seed)
        return np.asarray(self.function(data, k, seed, **settings))


REFERENCE_METHOD = 'ours'  # The denominator of the time ratios.

METHODS = {
    REFERENCE_METHOD: Method('Ours', s3gc.run_s3gc, requires_features=False),
    'ours-auto': Method(
        'Ours, automatic k', s3gc.run_s3gc_auto, requires_features=False
    ),
    'ours-paper': Method(
        "Ours, preset='paper'", partial(s3gc.run_s3gc, preset='paper')
    ),
    'pyagc-s3gc': Method(
        'PyAGC S3GC',
        pyagc.run_pyagc_s3gc,
        package='pyagc',
        per_graph_settings={
            'photo': {'walk_length': 5, 'hops': 2},
            'physics': {'walk_length': 5, 'hops': 2, 'epochs': 50},
        },
        warmup_settings={'epochs': 2},
    ),
    'ms2cag': Method('PyAGC MS2CAG', pyagc.run_ms2cag, package='pyagc'),
    'leiden': Method(
        'Leiden',
        classical.run_leiden,
        package='igraph',
        requires_features=False,
    ),
    'networkit-louvain': Method(
        'NetworKit Louvain (PLM)',
        partial(classical.run_networkit, algorithm='PLM'),
        package='networkit',
        requires_features=False,
    ),
    'networkit-leiden': Method(
        'NetworKit Leiden',
        partial(classical.run_networkit, algorithm='ParallelLeiden'),
        package='networkit',
        requires_features=False,
    ),
    'kmeans': Method('k-means', classical.run_kmeans),
    'metis': Method(
        'METIS', classical.run_metis, package='pymetis', requires_features=False
    ),
    'node2vec': Method(
        'Node2vec',
        embedding.run_node2vec,
        package='pyg_lib',
        requires_features=False,
        warmup_settings={'epochs': 1},
    ),
    'mincutpool': Method(
        'MinCutPool', pooling.run_mincut_pool, warmup_settings={'steps': 2}
    ),
    'dmon': Method('DMoN', pooling.run_dmon, warmup_settings={'steps': 2}),
    'dgi': Method(
        'DGI',
        embedding.run_dgi,
        per_graph_settings={'pubmed': {'channels': 256}},
        warmup_settings={'steps': 2},
    ),
    'grace': Method(
        'GRACE',
        embedding.run_grace,
        per_graph_settings={
            'pubmed': {
                'steps': 300,
                'channels': 256,
                'lr': 1e-3,
                'temperature': 0.7,
                'drop_rates': ((0.4, 0.0), (0.1, 0.2)),
            }
        },
        warmup_settings={'steps': 2},
    ),
    'bgrl': Method('BGRL', embedding.run_bgrl, warmup_settings={'steps': 2}),
    'mvgrl': Method('MVGRL', embedding.run_mvgrl, warmup_settings={'steps': 2}),
}
