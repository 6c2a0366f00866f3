"""Builds and extends the ``Data`` objects that loaders yield."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.data import Data

_STRUCTURE_KEYS = ('edge_index', 'adj', 'adj_t', 'n_id', 'e_id', 'num_nodes')
_LOADER_KEYS = (
    'input_id',
    'seed_time',
    'num_sampled_nodes',
    'num_sampled_edges',
    'positives',
    'negatives',
)


class BatchBuilder:
    """Slices a graph's node and edge attributes into mini-batches."""

    def __init__(self, data: Data) -> None:
        self.node_attributes: dict[str, Any] = {}
        self.edge_attributes: dict[str, Any] = {}
        self.graph_attributes: dict[str, Any] = {}
        self.has_custom_n_id = 'n_id' in data and not torch.equal(
            data.n_id.cpu().long(), torch.arange(len(data.n_id))
        )
        for key, value in data.items():
            if key in _STRUCTURE_KEYS:
                continue
            dim = data.__cat_dim__(key, value)
            if isinstance(value, Tensor) and value.layout != torch.strided:
                value, dim = value.to_sparse_coo(), 0  # CSR cannot be indexed.
                is_node_attribute = len(value) == data.num_nodes
            else:
                is_node_attribute = data.is_node_attr(key)
            if is_node_attribute:
                self.node_attributes[key] = value, dim
            elif 'edge_index' in data and data.is_edge_attr(key):
                self.edge_attributes[key] = value, dim
            else:
                self.graph_attributes[key] = value

    def build_batch(
        self, n_id: Tensor, e_id: Tensor, edge_index: Tensor
    ) -> Data:
        """Returns the batch with the nodes ``n_id`` and the edges ``e_id``."""
        batch = Data(
            **self.graph_attributes, edge_index=edge_index, n_id=n_id, e_id=e_id
        )
        batch.num_nodes = len(n_id)
        for attributes, index in (
            (self.node_attributes, n_id),
            (self.edge_attributes, e_id),
        ):
            for key, (value, dim) in attributes.items():
                batch[key] = _select_rows(value, index, dim)
        return batch

    def extend_batch(self, batch: Data, n_id: Tensor) -> Data:
        """Returns a copy of ``batch`` extended to the nodes ``n_id``, of which
        ``batch.n_id`` is a prefix."""
        new_n_id = n_id[len(batch.n_id) :]
        out = copy.copy(batch)
        for key, value in batch.items():
            if key in self.node_attributes:
                source, dim = self.node_attributes[key]
                out[key] = _append_rows(value, source, new_n_id, dim)
            elif key == 'batch':  # New nodes belong to no subgraph.
                out[key] = _concatenate(value, torch.full_like(new_n_id, -1), 0)
            elif not self._has_attribute(key) and batch.is_node_attr(key):
                raise ValueError(
                    f"The batch has '{key}', but the sampler's graph does not; "
                    f'build the sampler after adding it'
                )
        out.n_id, out.num_nodes = n_id, len(n_id)
        if hop_sizes := batch.get('num_sampled_nodes'):
            out.num_sampled_nodes = [
                *hop_sizes[:-1],
                hop_sizes[-1] + len(new_n_id),
            ]
        if isinstance(batch.edge_index, EdgeIndex):
            out.edge_index = batch.edge_index.as_tensor()
        if 'adj_t' in batch:
            out.adj_t = batch.adj_t.sparse_resize((len(n_id), len(n_id)))
        return out

    def _has_attribute(self, key: str) -> bool:
        return key in (
            *self.edge_attributes,
            *self.graph_attributes,
            *_STRUCTURE_KEYS,
            *_LOADER_KEYS,
        )


def _select_rows(value: Any, index: Tensor, dim: int) -> Any:
    if isinstance(value, Tensor):
        return value.index_select(dim, index.to(value.device))
    if isinstance(value, np.ndarray):
        return value.take(index.cpu().numpy(), dim)
    return [value[i] for i in index.tolist()]


def _append_rows(head: Any, source: Any, index: Tensor, dim: int) -> Any:
    """Appends ``source[index]`` to ``head``, with one copy if possible."""
    if dim or not _are_compatible_dense_tensors(head, source):
        return _concatenate(head, _select_rows(source, index, dim), dim)
    out = head.new_empty(len(head) + len(index), *head.shape[1:])
    out[: len(head)] = head
    torch.index_select(source, 0, index.to(out.device), out=out[len(head) :])
    return out


def _are_compatible_dense_tensors(*values: Any) -> bool:
    """Returns whether all ``values`` are dense tensors without gradients, with
    the same dtype, device and row shape."""
    are_dense = all(
        type(value) is Tensor
        and value.layout == torch.strided
        and not value.requires_grad
        for value in values
    )
    row_types = (
        (value.dtype, value.device, value.shape[1:]) for value in values
    )
    return are_dense and len(set(row_types)) == 1


def _concatenate(head: Any, tail: Any, dim: int) -> Any:
    if isinstance(head, Tensor):  # PyG's loaders convert arrays to tensors.
        return torch.cat([head, torch.as_tensor(tail).to(head.device)], dim)
    if isinstance(head, np.ndarray):
        return np.concatenate([head, tail], dim)
    return [*head, *tail]
