"""Selects the nodes and edges on which an encoding is fitted."""

from typing import Any

import numpy as np
import torch

from ..data.edge_list import EdgeList
from ..data.edge_sample import EdgeSample


def sample_subgraph(
    num_nodes: int, edge_index: Any, sample_size: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Samples up to ``sample_size`` nodes and about as many distinct edges.

    Returns the ascending indices of those nodes and of the edges' endpoints,
    and the edges as indices into that array. The order, direction and
    multiplicity of the edges in ``edge_index`` do not affect the result.
    """
    rng = np.random.default_rng(seed)
    nodes = rng.choice(num_nodes, min(num_nodes, sample_size), replace=False)
    endpoints = np.zeros((2, 0), np.int64)
    if edge_index is not None and num_nodes:
        edges = EdgeList.from_index(edge_index, None, num_nodes)
        adjacency = edges.to_adjacency(duplicates='max')
        generator = torch.Generator().manual_seed(seed)
        sample = EdgeSample.sample(adjacency, sample_size, generator)
        endpoints = sample.edge_index.cpu().numpy()
    nodes = np.union1d(nodes, endpoints)
    return nodes, np.searchsorted(nodes, endpoints)
