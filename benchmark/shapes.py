"""Generated graphs with the dimensions of large public datasets, cached on
disk."""

import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.store import Store, planted_store

ARRAY_NAMES = ['edge_index', 'x', 'y']


@dataclass(frozen=True)
class GraphSpec:
    """The arguments of :func:`planted_graph`."""

    num_nodes: int
    num_clusters: int
    avg_degree: float
    num_features: int
    edge_signal: float
    feature_signal: float
    imbalance: float = 20.0

    def scale_nodes(self, fraction: float) -> 'GraphSpec':
        num_nodes = max(round(self.num_nodes * fraction), 2 * self.num_clusters)
        return replace(self, num_nodes=num_nodes)

    def describe(self) -> str:
        return (
            f'Generated: {self.num_nodes:,} nodes, a mean degree of '
            f'{self.avg_degree:g}, {self.num_features} features and '
            f'{self.num_clusters} clusters.'
        )

    def write(self, cache_directory: Path, as_store: bool) -> None:
        """Generates the graph, unless ``cache_directory`` already contains
        it."""
        if (path := self._get_path(cache_directory, as_store)).exists():
            return
        if as_store:
            planted_store(path, **asdict(self))
            return
        data = planted_graph(**asdict(self))
        temporary_directory = path.with_suffix('.part')
        temporary_directory.mkdir(exist_ok=True)
        for key in ARRAY_NAMES:
            np.save(temporary_directory / f'{key}.npy', data[key].numpy())
        temporary_directory.rename(path)

    def read(self, cache_directory: Path, as_store: bool) -> Data | Store:
        path = self._get_path(cache_directory, as_store)
        if as_store:
            return Store(path)
        arrays = {key: np.load(path / f'{key}.npy') for key in ARRAY_NAMES}
        return Data(
            **{key: torch.from_numpy(array) for key, array in arrays.items()}
        )

    def _get_path(self, cache_directory: Path, as_store: bool) -> Path:
        prefix = 'store' if as_store else 'graph'
        checksum = zlib.crc32(repr(self).encode())
        return cache_directory / f'{prefix}-{self.num_nodes}-{checksum:08x}'


# The signals give an NMI of about 30 to 60 with only edges or only features.
REDDIT = GraphSpec(232_965, 41, 494, 602, edge_signal=0.066, feature_signal=3.0)
PRODUCTS = GraphSpec(
    2_449_029, 47, 50.5, 100, edge_signal=0.2, feature_signal=3.0
)
PAPERS_TENTH = GraphSpec(
    11_105_996, 172, 29, 128, edge_signal=0.257, feature_signal=3.5
)
