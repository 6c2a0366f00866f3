"""Converts a ``HeteroData`` or a rectangular matrix to a graph with typed
nodes."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType, SparseTensor

from ..data.conversion import as_tensor, extract_entries, is_sparse
from ..data.csr import Csr
from ..data.edge_list import EdgeList
from ..data.features import read_features
from ..data.graph import NO_WEIGHTS
from ..utils.validation import check_node_ids

if TYPE_CHECKING:
    from ..tables import NamedGraph


def convert_hetero_data(
    data: HeteroData, weight_name: Any = None
) -> 'NamedGraph':
    """Concatenates the nodes in the order of ``data.node_types``.

    The ids are ``'TYPE:INDEX'``, and each type's features have their own
    columns. Edge types without the attribute ``weight_name`` have weight 1.
    """
    from ..tables import NamedGraph

    _check_weight_name(data, weight_name)
    sizes = _count_nodes(data)
    if not any(sizes.values()):
        raise ValueError("The 'HeteroData' has no nodes")
    offsets = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist()))
    indices, weights = [torch.empty(2, 0, dtype=torch.long)], [torch.empty(0)]
    for edge_type in data.edge_types:
        index, weight = _read_edges(data, edge_type, weight_name, sizes)
        shift = [[offsets[edge_type[0]]], [offsets[edge_type[2]]]]
        indices.append(index + torch.tensor(shift))
        weights.append(weight)
    ids = [
        f'{name}:{index}'
        for name, size in sizes.items()
        for index in range(size)
    ]
    codes = np.repeat(np.arange(len(sizes)), list(sizes.values()))
    return NamedGraph(
        ids=np.array(ids, object),
        edge_index=torch.cat(indices, 1).numpy(),
        edge_weight=torch.cat(weights).numpy(),
        matrix=_stack_features(data, sizes),
        node_types=pd.Categorical.from_codes(codes, list(sizes)),
    )


def is_rectangular(matrix: Any) -> bool:
    is_torch_sparse = isinstance(matrix, SparseTensor)
    shape = matrix.sizes() if is_torch_sparse else np.shape(matrix)
    return len(shape) == 2 and shape[0] != shape[1]


def build_bipartite_data(adjacency: Any, X: Any) -> HeteroData:
    """Returns the graph between the rows and the columns of ``adjacency``.
    ``X`` has the features of the rows, or is a tuple with those of both."""
    row, col, weight, shape = extract_entries('adjacency', adjacency)
    if 2 in shape and not is_sparse(adjacency) and (weight > 1).any():
        raise ValueError(
            f"'adjacency' has shape {shape}, like a list of edges. Pass edges "
            "as 'edge_index', or a bipartite graph as a sparse matrix"
        )
    data = HeteroData()
    pair = X if isinstance(X, tuple) and len(X) == 2 else (X, None)
    for name, size, x in zip(('row', 'column'), shape, pair):
        data[name].num_nodes = size
        data[name].x = x
    data['row', 'column'].edge_index = torch.stack([row, col])
    data['row', 'column'].edge_weight = weight
    return data


def _check_weight_name(data: HeteroData, name: Any) -> None:
    names = {key for store in data.edge_stores for key in store}
    if not isinstance(name, str | None) or name not in {
        None,
        NO_WEIGHTS,
        *names,
    }:
        raise ValueError(
            f"With a 'HeteroData', 'edge_weight' must be '{NO_WEIGHTS}' or one "
            f'of the edge attributes {sorted(names)} (got {name!r:.80})'
        )


def _count_nodes(data: HeteroData) -> dict[str, int]:
    """Returns the size of each type. Types that occur only in the edges, whose
    size is their largest index plus 1, come last."""
    index_sizes = dict.fromkeys(data.node_types, 0)
    for (source, _, target), store in data.edge_items():
        for name, index in zip((source, target), store.get('edge_index', ())):
            size = int(index.max()) + 1 if len(index) else 0
            index_sizes[name] = max(index_sizes.get(name, 0), size)
    stores = dict(data.node_items())
    return {
        name: stores[name].num_nodes or size if name in stores else size
        for name, size in index_sizes.items()
    }


def _read_edges(
    data: HeteroData,
    edge_type: EdgeType,
    weight_name: str | None,
    sizes: dict[str, int],
) -> tuple[Tensor, Tensor]:
    """Returns the indices within each type, and the weights, on the CPU."""
    store, weight = data[edge_type], None
    if 'edge_index' in store:
        index = as_tensor('edge_index', store.edge_index)
        names = [weight_name] if weight_name else ['edge_weight', 'weight']
        weight = next((store[name] for name in names if name in store), None)
    elif 'adj_t' in store:
        target, source, weight, _ = extract_entries('adj_t', store.adj_t)
        index = torch.stack([source, target])
    else:
        raise ValueError(
            f"The edge type {edge_type} has no 'edge_index' or 'adj_t'"
        )
    edges = EdgeList.from_index(index, weight, None)
    for name, endpoints in zip(edge_type[::2], edges[:2]):
        check_node_ids(f'{edge_type}', endpoints, sizes.get(name, 0))
    weight = torch.ones(len(edges.source))
    if edges.weight is not None and weight_name != NO_WEIGHTS:
        weight = edges.weight.float().cpu()
    return torch.stack(edges[:2]).long().cpu(), weight


def _stack_features(data: HeteroData, sizes: dict[str, int]) -> Any:
    """Returns a block-diagonal matrix, which is sparse if any block is."""
    stores = dict(data.node_items())
    blocks: list[Any] = []
    for name, size in sizes.items():
        x = stores[name].get('x') if name in stores else None
        try:
            x = torch.empty(size, 0) if x is None else read_features(x)
        except ValueError as error:
            raise ValueError(f"Node type '{name}': {error}") from None
        if x.shape[0] != size:
            raise ValueError(
                f"The features of node type '{name}' have {x.shape[0]} rows, "
                f'but it has {size} nodes'
            )
        blocks.append(x.to_scipy() if isinstance(x, Csr) else x.cpu())
    if not any(block.shape[1] for block in blocks):
        return None
    if not any(map(is_sparse, blocks)):
        return torch.block_diag(*blocks).numpy()
    return scipy.sparse.block_diag(
        [scipy.sparse.coo_array(block) for block in blocks], 'csr'
    )
