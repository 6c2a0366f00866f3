"""Validates edge input and converts it to an adjacency matrix."""

import contextlib
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..utils.chunking import allocate_tensor
from ..utils.transfer import transfer_tensor
from ..utils.validation import check_choice, check_node_ids
from .conversion import as_tensor, extract_entries
from .csr import MAX_INT32, Csr

DUPLICATE_REDUCTIONS = ('sum', 'max')
MIN_UPLOAD_EDGES = 2**18  # Fewer are sorted in milliseconds on a CPU.


class EdgeList(NamedTuple):
    """Edges in input order, each from ``source`` to ``target``."""

    source: Tensor
    target: Tensor
    weight: Tensor | None
    num_nodes: int

    @classmethod
    def from_index(
        cls, edge_index: Any, weight: Any, num_nodes: int | None
    ) -> 'EdgeList':
        index = as_tensor('edge_index', edge_index)
        if index.numel() == 0:
            index = index.reshape(2, 0).long()
        if index.dim() != 2 or len(index) != 2:
            raise ValueError(
                f"'edge_index' must have shape [2, num_edges] "
                f'(got {list(index.shape)})'
            )
        if num_nodes is None:
            num_nodes = max(int(index.max()), 0) + 1 if index.numel() else 0
        check_node_ids('edge_index', index, num_nodes)
        if index.dtype != torch.int32:
            index = index.long()
        if weight is not None:
            weight = as_tensor('edge_weight', weight).to(index.device)
            if weight.shape not in ((index.size(1),), (index.size(1), 1)):
                raise ValueError(
                    f"'edge_weight' has shape {list(weight.shape)}, but there "
                    f'are {index.size(1)} edges'
                )
            weight = weight.flatten()
        return cls(index[0], index[1], weight, int(num_nodes))

    @classmethod
    def from_matrix(cls, name: str, matrix: Any) -> 'EdgeList':
        source, target, weight, shape = extract_entries(name, matrix)
        if shape[0] != shape[1]:
            raise ValueError(f"'{name}' must be square (got shape {shape})")
        return cls(source, target, weight, shape[0])

    @classmethod
    def from_data(
        cls, data: Data, weight_name: str | None = None
    ) -> 'EdgeList':
        """Reads ``edge_index``, else ``adj_t`` or ``adj``.

        The weights of ``edge_index`` are the attribute ``weight_name``. By
        default they are ``edge_weight``, else an edge attribute ``weight``.
        """
        if not isinstance(data, Data):
            raise TypeError(
                f"Expected a 'Data' object (got '{type(data).__name__}')"
            )
        if weight_name is not None and weight_name not in data:
            raise ValueError(
                f"'edge_weight' is {weight_name!r}, but the attributes of the "
                f"'Data' object are {sorted(data.keys())}"
            )
        if 'edge_index' not in data and 'adj_t' in data:
            return cls.from_matrix('adj_t', data.adj_t).reverse()
        if 'edge_index' not in data and 'adj' in data:
            return cls.from_matrix('adj', data.adj)
        weight = data.get(weight_name or 'edge_weight')
        if weight is None and _has_edge_attribute(data, 'weight'):
            weight = data.weight
        index = data.edge_index if 'edge_index' in data else []
        return cls.from_index(index, weight, data.num_nodes)

    def to(self, device: torch.device) -> 'EdgeList':
        """Transfers the edges, with int32 indices if they change device."""
        if device == self.source.device:
            return self
        weight = self.weight
        return EdgeList(
            transfer_tensor(self.source, device, torch.int32),
            transfer_tensor(self.target, device, torch.int32),
            None if weight is None else transfer_tensor(weight, device),
            self.num_nodes,
        )

    def reverse(self) -> 'EdgeList':
        return self._replace(source=self.target, target=self.source)

    def to_adjacency(
        self,
        directed: bool = False,
        duplicates: str = 'sum',
        device: torch.device | None = None,
    ) -> Csr:
        """Returns the adjacency matrix, with a row per source.

        Self-loops and edges of weight 0 are dropped.

        Args:
            directed: If :obj:`False`, the two directions of an edge merge into
                the maximum of their weights.
            duplicates: Whether duplicates in one direction merge into the
                ``'sum'`` or the ``'max'`` of their weights.
            device: Where to build a matrix of more than ``MIN_UPLOAD_EDGES``
                edges, by default where they are. If that GPU runs out of
                memory, the CPU builds it.
        """
        check_choice('duplicates', duplicates, DUPLICATE_REDUCTIONS)
        if self.num_nodes > MAX_INT32:
            raise ValueError(
                f'At most {MAX_INT32} nodes are supported '
                f'(got {self.num_nodes})'
            )
        self.check_weights()
        if device is None or len(self.source) <= MIN_UPLOAD_EDGES:
            device = self.source.device
        with contextlib.suppress(torch.OutOfMemoryError):
            return self.to(device)._build_matrix(directed, duplicates)
        return self.to(torch.device('cpu'))._build_matrix(directed, duplicates)

    def _build_matrix(self, directed: bool, duplicates: str) -> Csr:
        source, target, weight, num_nodes = self
        mask = allocate_tensor(source.shape, torch.bool, source.device)
        torch.ne(source, target, out=mask)
        if weight is not None:
            weight = weight.float()
            mask &= weight > 0
        if not mask.all():
            source, target = source[mask], target[mask]
            weight = None if weight is None else weight[mask]
        if weight is not None and (weight == 1).all():
            weight = None
        return Csr.from_coo(
            source,
            target,
            weight,
            (num_nodes, num_nodes),
            symmetrize=not directed,
            sum_duplicates=duplicates == 'sum',
        )

    def check_weights(self) -> None:
        if self.weight is None:
            return
        weight = self.weight.float()
        if (is_invalid := ~((weight >= 0) & weight.isfinite())).any():
            edge = int(is_invalid.nonzero()[0])
            raise ValueError(
                f'Edge {edge} ({int(self.source[edge])} -> '
                f'{int(self.target[edge])}) has weight {weight[edge]:g}, but '
                f'weights must be finite in float32 and not negative'
            )


def _has_edge_attribute(data: Data, name: str) -> bool:
    """``from_networkx`` also stores node attributes under their own names."""
    value = data.get(name)
    return (getattr(value, 'ndim', 0) > 0 or isinstance(value, list)) and len(
        value
    ) == data.num_edges
