"""A validated graph with its node features."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..utils.chunking import split_rows
from ..utils.validation import check_integer
from .csr import Csr
from .edge_list import EdgeList
from .features import Features, read_features
from .weight_transform import WeightTransform

NO_WEIGHTS = 'none'  # The value of `edge_weight` that ignores stored weights.


@dataclass(frozen=True)
class Graph:
    """An undirected graph without self-loops or duplicate edges.

    Args:
        adjacency: The symmetric adjacency matrix.
        x: The node features, if there are any.
        scaled: Whether the columns of ``x`` are already scaled relative to one
            another, as encoded table columns are. A fit then preserves that.
        imputed: Whether rows of ``x`` are means of their neighbors' rows, so
            that they correlate across any edges.
        weight_transform: Maps the input weights to those of ``adjacency``.
        allocator: Returns a CPU tensor of a shape and a dtype, for the vectors
            with one element per edge. By default they are allocated in memory.
    """

    adjacency: Csr
    x: Features | None = None
    scaled: bool = False
    imputed: bool = False
    weight_transform: WeightTransform = WeightTransform()
    allocator: Callable[[tuple[int, ...], torch.dtype], Tensor] | None = None

    @property
    def num_nodes(self) -> int:
        return self.adjacency.num_cols

    def to(self, device: torch.device) -> 'Graph':
        """Transfers the graph. Dense features stay on the CPU if they are
        there, since a fit streams them."""
        x = self.x
        if isinstance(x, Csr) or (x is not None and not x.is_cpu):
            x = x.to(device)
        return replace(self, adjacency=self.adjacency.to(device), x=x)

    def allocate_vector(self, length: int, dtype: torch.dtype) -> Tensor:
        """Returns an uninitialized vector on the device of ``adjacency``."""
        if self.allocator is None:
            return self.adjacency.col.new_empty(length, dtype=dtype)
        return self.allocator((length,), dtype)

    def with_unit_weights(self, compress: bool = False) -> 'Graph':
        """Scales the edge weights to a mean of 1, with ``compress`` after
        compressing heavy-tailed ones; see :meth:`WeightTransform.fit`."""
        if (value := self.adjacency.value) is None:
            return self
        transform = WeightTransform.fit(value, self.num_nodes, compress)
        out = self.allocate_vector(len(value), value.dtype)
        for entries in split_rows(value, 1):
            out[entries] = transform.apply(value[entries]).clamp_(min=1e-20)
        adjacency = self.adjacency.with_values(out)
        return replace(self, adjacency=adjacency, weight_transform=transform)

    def iterate_tensors(self) -> Iterator[Tensor]:
        for matrix in self.adjacency, self.x:
            tensors = (
                (matrix.rowptr, matrix.col, matrix.value)
                if isinstance(matrix, Csr)
                else (matrix,)
            )
            yield from (tensor for tensor in tensors if tensor is not None)

    def compute_fingerprint(self) -> str:
        """Returns the SHA-256 digest of the edges and the features."""
        digest = hashlib.sha256()
        for tensor in self.iterate_tensors():
            digest.update(tensor.contiguous().cpu().numpy().data)
        return digest.hexdigest()

    @classmethod
    def read(
        cls,
        X: Any = None,
        *,
        edge_index: Any = None,
        edge_weight: Any = None,
        adjacency: Any = None,
        num_nodes: int | None = None,
        duplicates: str = 'sum',
        device: torch.device | None = None,
    ) -> 'Graph':
        """Reads the arguments of :meth:`S3GCClustering.fit` that reference
        nodes by index. ``device`` builds the adjacency matrix."""
        if num_nodes is not None:
            check_integer('num_nodes', num_nodes)
        data = X if isinstance(X, Data) else None
        if (
            sum(edges is not None for edges in (data, edge_index, adjacency))
            > 1
        ):
            raise ValueError(
                "Pass the edges once: in a 'Data' object, as 'edge_index' or "
                "as 'adjacency'"
            )
        x = X if data is None else data.x
        x = None if x is None else read_features(x)

        if data is not None:
            edges = _read_data_edges(data, edge_weight)
        elif edge_weight is not None and edge_index is None:
            raise ValueError("'edge_weight' requires 'edge_index'")
        elif adjacency is not None:
            edges = EdgeList.from_matrix('adjacency', adjacency)
        else:
            edges = EdgeList.from_index(
                [] if edge_index is None else edge_index,
                edge_weight,
                num_nodes or (None if x is None else x.shape[0]),
            )

        if edges.num_nodes == 0:
            raise ValueError('The graph has no nodes')
        if num_nodes not in (None, edges.num_nodes):
            raise ValueError(
                f"'num_nodes' is {num_nodes}, but the graph has "
                f'{edges.num_nodes} nodes'
            )
        if x is not None and x.shape[0] != edges.num_nodes:
            raise ValueError(
                f"'x' has {x.shape[0]} rows, but the graph has "
                f'{edges.num_nodes} nodes'
            )
        return cls(
            edges.to_adjacency(duplicates=duplicates, device=device),
            x if x is not None and x.shape[1] else None,
        )


def _read_data_edges(data: Data, edge_weight: Any) -> EdgeList:
    if not isinstance(edge_weight, str | None):
        raise ValueError(
            "With a 'Data' object, 'edge_weight' must be the name of an "
            f"attribute or '{NO_WEIGHTS}' (got '{type(edge_weight).__name__}')"
        )
    if edge_weight == NO_WEIGHTS:
        return EdgeList.from_data(data)._replace(weight=None)
    if edge_weight is not None and 'edge_index' not in data:
        raise ValueError("'edge_weight' requires a 'Data' with an 'edge_index'")
    return EdgeList.from_data(data, edge_weight)
