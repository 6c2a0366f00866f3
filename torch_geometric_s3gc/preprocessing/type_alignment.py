"""Gives the node types of a graph a common feature space.

Features that only one type has would separate the types instead of the
clusters, so every node gets each type's features, from its neighbors.
"""

import dataclasses

import torch
from torch import Tensor

from ..data import Graph
from ..data.csr import Csr
from ..data.features import Features, read_features
from .components import compute_principal_components
from .imputation import has_missing_rows, mark_zero_rows

NUM_COMPONENTS_PER_TYPE = 64
MAX_HOPS = 3  # From a node to the nearest one with features of a type.


def align_type_features(graph: Graph, type_index: Tensor) -> Graph:
    """Replaces the features by the principal components of each type's, and
    imputes them for the other nodes.

    The features are unchanged if only one type has any, since a fit already
    treats the other rows as missing values.
    """
    type_count = len(type_index.unique())
    if graph.x is None:
        return graph
    x = graph.x.to(torch.device('cpu'))
    is_observed = ~mark_zero_rows(x)
    observed_types = type_index[is_observed].unique()
    if type_count == 1 or (len(observed_types) == 1 and has_missing_rows(x)):
        return graph

    blocks = []
    adjacency = graph.adjacency.to(x.device)
    for observed_type in observed_types:
        mask = is_observed & (type_index == observed_type)
        components = compute_principal_components(
            _extract_block(x, mask), NUM_COMPONENTS_PER_TYPE, graph.scaled
        )
        if components is not None:
            blocks.append(_propagate_rows(adjacency, components, mask))
    aligned = torch.cat(blocks, 1) if blocks else None
    return dataclasses.replace(graph, x=aligned, scaled=True, imputed=True)


def _extract_block(x: Features, mask: Tensor) -> Features:
    """Returns the rows in ``mask``, without the columns that are zero there."""
    if not isinstance(x, Csr):
        rows = x[mask]
        return read_features(rows[:, rows.any(0)])
    matrix = x.select_rows(mask.nonzero().squeeze(1))
    return read_features(matrix.to_scipy()[:, matrix.col.unique().numpy()])


def _propagate_rows(adjacency: Csr, rows: Tensor, mask: Tensor) -> Tensor:
    """Returns ``rows`` for the nodes in ``mask``. Each other node gets the mean
    of its neighbors that are one hop closer to ``mask``."""
    out = rows.new_zeros(len(mask), rows.size(1))
    out[mask] = rows
    for _ in range(MAX_HOPS):
        weight = adjacency @ mask.float()[:, None]
        is_reached = ~mask & (weight.squeeze(1) > 0)
        if not is_reached.any():
            break
        out[is_reached] = (adjacency @ out)[is_reached] / weight[is_reached]
        mask = mask | is_reached
    return out
