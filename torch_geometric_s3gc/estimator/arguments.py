"""Identifies the form of the graph arguments of ``fit`` and ``predict``."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, Dataset, HeteroData

from ..data import Graph
from ..data.conversion import is_sparse
from ..data.graph import NO_WEIGHTS
from .diagnostics import warn_caller
from .heterogeneous import (
    build_bipartite_data,
    convert_hetero_data,
    is_rectangular,
)

if TYPE_CHECKING:
    from ..tables import NamedGraph

ROOT_PACKAGE = __name__.partition('.')[0]
# Matches a keyword of `read_graph` in its error messages, as in `(source=)`.
READ_OPTION_PATTERN = re.compile(r'\w=\S*\)')
SUPPORTED_TYPES = {
    'X': (
        "a graph (a PyG 'Data' or 'HeteroData', a NetworkX or igraph graph, an "
        "'AnnData', a 'Store' or the result of 'read_graph') or node features "
        '(an array, a tensor, a scipy sparse matrix or a DataFrame)'
    ),
    'edge_index': (
        'an array or a tensor of shape [2, num_edges], a DataFrame or a path'
    ),
    'adjacency': 'an array, a tensor, a scipy sparse matrix or a DataFrame',
}


@dataclass(frozen=True)
class EdgeArguments:
    """The keyword arguments of ``fit`` and ``predict`` for the graph."""

    edge_index: Any = None
    edge_weight: Any = None
    adjacency: Any = None
    num_nodes: int | None = None

    @classmethod
    def from_named_graph(cls, graph: 'NamedGraph') -> 'EdgeArguments':
        return cls(graph.edge_index, graph.edge_weight, None, len(graph.ids))

    def with_positional_edges(self, y: Any) -> 'EdgeArguments':
        """Uses ``y`` as ``edge_index`` if it is an integer array of shape
        ``[2, num_edges]``, as in PyG's argument order."""
        if not _is_edge_index(y):
            if len(getattr(y, 'shape', ())) == 2 and y.shape[1] > 1:
                warn_caller(
                    f"'y' of shape {list(y.shape)} is ignored, since it is not "
                    'an integer array of shape [2, num_edges]. If it has the '
                    "edges, pass it as 'edge_index' or 'adjacency'"
                )
            return self
        if self.edge_index is not None:
            raise ValueError(
                "The edges were passed both in the position of 'y' and as "
                "'edge_index'"
            )
        return replace(self, edge_index=y)

    def check_unset(self, input_name: str, *allowed_names: str) -> None:
        """Raises :class:`ValueError` if any argument but ``allowed_names`` is
        set, for an input that includes its edges."""
        for field in fields(self):
            is_set = getattr(self, field.name) is not None
            if is_set and field.name not in allowed_names:
                raise ValueError(
                    f"'{field.name}' cannot be combined with this "
                    f'{input_name}, which defines the edges itself'
                )


def is_store(value: Any) -> bool:
    return _is_lazy_instance(value, 'store', 'Store')


def is_self_contained(value: Any) -> bool:
    """Whether ``predict`` treats ``value`` as a graph of its own."""
    return isinstance(value, Data | HeteroData) or _is_annotated_data(value)


def convert_to_named_graph(
    X: Any,
    edges: EdgeArguments,
    get_fitted_ids: Callable[[], np.ndarray] | None = None,
) -> 'NamedGraph | None':
    """Reads input whose edges reference node ids. Returns :obj:`None` if they
    reference node indices, and raises :class:`TypeError` for an unsupported
    type. With ``get_fitted_ids``, the result has only the other nodes."""

    def read_tables(*tables: Any, **options: Any) -> 'NamedGraph':
        from ..tables import read_graph

        known_ids = None if get_fitted_ids is None else get_fitted_ids()
        try:
            return read_graph(
                *tables, known=known_ids, keep_order=True, **options
            )
        except ValueError as error:
            if not READ_OPTION_PATTERN.search(str(error)):
                raise
            raise ValueError(
                f"{error}. To set that keyword, call 'tables.read_graph' and "
                "pass its result as 'X'"
            ) from None

    if _is_lazy_instance(X, 'tables', 'NamedGraph'):
        edges.check_unset('NamedGraph')
        return X
    if isinstance(X, HeteroData):
        edges.check_unset('HeteroData', 'edge_weight')
        return convert_hetero_data(X, edges.edge_weight)
    if _is_annotated_data(X):
        edges.check_unset('AnnData')
        return read_tables(X)
    if _is_graph_object(X):
        edges.check_unset('graph object', 'edge_weight')
        return read_tables(X, weight=edges.edge_weight)
    if isinstance(edges.edge_index, pd.DataFrame | str | os.PathLike):
        edges.check_unset('edge table', 'edge_index', 'edge_weight')
        return read_tables(edges.edge_index, X, weight=edges.edge_weight)
    _check_supported_types(X, edges, is_fit=get_fitted_ids is None)
    if not _is_labeled_frame(edges.adjacency):
        if not is_rectangular(edges.adjacency):
            return None
        edges.check_unset("rectangular 'adjacency'", 'adjacency')
        return convert_hetero_data(build_bipartite_data(edges.adjacency, X))
    edges.check_unset('adjacency DataFrame', 'adjacency')
    options: dict[str, Any] = {'format': 'adjacency'}
    if (
        is_rectangular(edges.adjacency)
        and edges.adjacency.index.intersection(edges.adjacency.columns).empty
    ):
        options = {'format': 'incidence', 'bipartite': True}
    if X is None or isinstance(X, pd.DataFrame):
        return read_tables(edges.adjacency, X, **options)
    return replace(read_tables(edges.adjacency, **options), matrix=X)


def warn_unused_edge_attr(data: Data | HeteroData) -> None:
    """Warns if ``data`` has ``edge_attr`` and no default edge weights."""
    if any(
        'edge_attr' in store
        and not ('edge_weight' in store or 'weight' in store)
        for store in data.edge_stores
    ):
        warn_caller(
            "'edge_attr' is not used. Pass edge_weight='edge_attr' if it has "
            f"the edge weights, or edge_weight='{NO_WEIGHTS}' if it does not"
        )


def _check_supported_types(X: Any, edges: EdgeArguments, is_fit: bool) -> None:
    if isinstance(X, str | os.PathLike):
        raise ValueError(
            "Pass a file of edges as 'edge_index', or open a store with "
            f"'Store' (got {str(X)!r} for 'X')"
        )
    is_graph = isinstance(X, Data | Graph) or is_store(X)
    if is_graph and not is_fit:
        raise TypeError(
            f"Pass a graph to predict as a 'Data' (got '{type(X).__name__}')"
        )
    arguments = {
        'X': None if is_graph else X,
        'edge_index': edges.edge_index,
        'adjacency': edges.adjacency,
    }
    for name, value in arguments.items():
        if value is not None and not _is_array_like(value):
            error_hint = ''
            if isinstance(value, Dataset):
                error_hint = "; try 'dataset[0]'"
            raise TypeError(
                f"'{name}' must be {SUPPORTED_TYPES[name]} "
                f"(got '{type(value).__name__}'){error_hint}"
            )
    has_edges = edges.edge_index is not None or edges.adjacency is not None
    if is_fit and not has_edges and _is_edge_index(X) and len(X[0]) > 2:
        raise ValueError(
            f"'X' is an integer array of shape [2, {len(X[0])}]. Pass edges as "
            "'edge_index', or convert the features of two nodes to floats"
        )


def _is_array_like(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        or hasattr(value, '__array__')
        or is_sparse(value)
    )


def _is_edge_index(value: Any) -> bool:
    """Whether ``value`` is a dense integer array of shape ``[2, *]``."""
    if isinstance(value, list | tuple) and len(value) == 2:
        value = np.asarray(value)
    if isinstance(value, torch.Tensor) and not is_sparse(value):
        dtype = value.dtype
        is_integer = not (
            dtype.is_floating_point or dtype.is_complex or dtype == torch.bool
        )
    else:
        is_integer = isinstance(value, np.ndarray) and value.dtype.kind in 'iu'
    return is_integer and value.ndim == 2 and len(value) == 2


def _is_labeled_frame(value: Any) -> bool:
    """Whether ``value`` is a DataFrame with labels other than 0, 1, ..."""
    return isinstance(value, pd.DataFrame) and not all(
        axis.equals(pd.RangeIndex(len(axis))) for axis in value.axes
    )


def _is_annotated_data(value: Any) -> bool:
    """Imports ``tables`` only if ``value`` may be an AnnData or its file."""
    if not isinstance(value, str | os.PathLike) and not hasattr(value, 'obsm'):
        return False
    from ..tables.annotated_data import is_annotated_data

    return is_annotated_data(value)


def _is_graph_object(value: Any) -> bool:
    """Whether ``value`` is a NetworkX or igraph graph, without an import."""
    return any(
        isinstance(value, getattr(sys.modules.get(library), 'Graph', ()))
        for library in ('networkx', 'igraph')
    )


def _is_lazy_instance(value: Any, subpackage: str, class_name: str) -> bool:
    """Like :func:`isinstance`, without importing ``subpackage``: no instance
    can exist before it is imported."""
    module = sys.modules.get(f'{ROOT_PACKAGE}.{subpackage}')
    return isinstance(value, getattr(module, class_name, ()))
