"""Converts the arguments of ``fit`` and ``predict`` to validated graphs.

``tables``, ``columns`` and ``store`` are imported only for inputs that require
them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, HeteroData

from ..data import Graph
from ..data.edge_list import EdgeList
from ..data.edge_sample import EdgeSample
from ..data.features import Features, read_features
from ..preprocessing.neighbor_graph import (
    build_feature_graph,
    build_spatial_graph,
    has_common_range,
)
from ..preprocessing.type_alignment import align_type_features
from ..utils.validation import check_integer
from .arguments import (
    EdgeArguments,
    convert_to_named_graph,
    is_store,
    warn_unused_edge_attr,
)

if TYPE_CHECKING:
    from ..columns import ColumnEncoder
    from ..store import Store
    from ..tables import NamedGraph

NUM_COLUMN_ENCODER_EDGES = 2**17


@dataclass(frozen=True)
class InputGraph:
    """The result of :func:`read_input`.

    Args:
        graph: The adjacency matrix and the numeric features.
        duplicates: The reduction that was applied to duplicate edges.
        node_ids: The id of each node, if the input has ids.
        column_encoder: The encoding of the node table, if there is one.
        store: The store that ``graph`` maps, if the input is one.
        weight_attribute: The attribute of a ``Data`` that the user selected as
            the edge weights.
        node_types: The type of each node, if the input has several types.
        n_features_in: The number of feature columns of the input, after any
            encoding. ``graph`` has different columns if ``graph.imputed``.
        n_neighbors: The number of neighbors of each node, if the edges were
            built by a nearest-neighbor search. Otherwise 0.
        edges_from_features: Whether the edges connect nodes by the similarity
            of their features, and are thus no evidence of clusters.
    """

    graph: Graph
    duplicates: str
    node_ids: np.ndarray | None = None
    column_encoder: 'ColumnEncoder | None' = None
    store: 'Store | None' = None
    weight_attribute: str | None = None
    node_types: pd.Categorical | None = None
    n_features_in: int = 0
    n_neighbors: int = 0
    edges_from_features: bool = False


@dataclass(frozen=True)
class NewNodes:
    """Nodes to attach to a fitted graph. ``edges`` indexes them from the
    fitted node count upward."""

    x: Features | None
    edges: EdgeList
    node_ids: np.ndarray


def read_input(
    X: Any,
    edges: EdgeArguments,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    duplicates: str = 'sum',
    device: torch.device | None = None,
    n_neighbors: int | None = 0,
    column_encoder: 'ColumnEncoder | None' = None,
) -> InputGraph:
    """Reads any input of ``fit``, and fits the encoding of a node table.

    Args:
        X: The graph or its features.
        edges: The other arguments of ``fit``.
        columns: The table columns to use.
        ignore: The table columns to exclude.
        duplicates: The reduction of duplicate edges, ``'sum'`` or ``'max'``.
        device: The device that builds the adjacency matrix.
        n_neighbors: The number of neighbors in the graph that is built for an
            input without edges: 0 for no graph, and :obj:`None` to select it.
        column_encoder: An encoding to reuse if the table has its columns.
    """
    named_graph = convert_to_named_graph(X, edges)
    source = _read_arguments(
        X,
        edges,
        named_graph,
        columns,
        ignore,
        duplicates,
        device,
        column_encoder,
    )
    if (x := source.graph.x) is not None:
        source = replace(source, n_features_in=x.shape[1])
    if named_graph is not None:
        source = replace(
            source, edges_from_features=named_graph.edges_from_features
        )
        if named_graph.node_types is not None:
            return _add_node_types(source, named_graph.node_types)
    has_edges = len(source.graph.adjacency.col) > 0
    if has_edges or n_neighbors == 0 or source.store is not None:
        return source
    return _add_neighbor_graph(source, named_graph, n_neighbors, device)


def _read_arguments(
    X: Any,
    edges: EdgeArguments,
    named_graph: 'NamedGraph | None',
    columns: Sequence[str] | None,
    ignore: Sequence[str] | None,
    duplicates: str,
    device: torch.device | None,
    column_encoder: 'ColumnEncoder | None',
) -> InputGraph:
    table, matrix, node_ids, weight_attribute = None, X, None, None
    if isinstance(X, Data | HeteroData):
        weight_attribute = edges.edge_weight
        if weight_attribute is None:
            warn_unused_edge_attr(X)
    if named_graph is not None:
        table, matrix = named_graph.table, named_graph.matrix
        node_ids = named_graph.ids
        edges = EdgeArguments.from_named_graph(named_graph)
    elif isinstance(X, pd.DataFrame):
        _check_node_table(X, edges)
        table, matrix, node_ids = X, None, X.index.to_numpy()

    if table is None and (columns is not None or ignore is not None):
        raise ValueError("'columns' and 'ignore' require a node table")
    if isinstance(X, Graph):
        edges.check_unset('Graph')
        return InputGraph(X, duplicates)
    if is_store(X):
        edges.check_unset('Store')
        return _read_store(X, duplicates)

    def read_graph(features: Any, num_nodes: int | None) -> Graph:
        return Graph.read(
            features,
            edge_index=edges.edge_index,
            edge_weight=edges.edge_weight,
            adjacency=edges.adjacency,
            num_nodes=num_nodes,
            duplicates=duplicates,
            device=device,
        )

    if table is None:
        graph = read_graph(matrix, edges.num_nodes)
        return InputGraph(
            graph, duplicates, node_ids, weight_attribute=weight_attribute
        )
    graph = read_graph(None, edges.num_nodes or len(table))
    graph, encoder = _encode_node_table(
        graph, table, matrix, columns, ignore, column_encoder
    )
    return InputGraph(graph, duplicates, node_ids, encoder)


def read_new_nodes(
    X: Any,
    edges: EdgeArguments,
    fitted_count: int,
    get_fitted_ids: Callable[[], np.ndarray],
    column_encoder: 'ColumnEncoder | None',
) -> NewNodes:
    """Reads nodes that attach to a fitted graph of ``fitted_count`` nodes."""
    table, matrix, node_ids = None, X, None
    named_graph = convert_to_named_graph(X, edges, get_fitted_ids)
    if named_graph is not None:
        table, matrix = named_graph.table, named_graph.matrix
        node_ids = named_graph.ids
        edges = EdgeArguments.from_named_graph(named_graph)
    elif isinstance(X, pd.DataFrame):
        table, matrix, node_ids = X, None, X.index.to_numpy()

    features = table if matrix is None else matrix
    if features is not None and column_encoder is not None:
        features = column_encoder.transform(table, matrix)
    x = None if features is None else read_features(features)

    new_count = edges.num_nodes
    if new_count is not None:
        new_count = check_integer('num_nodes', new_count, 0)
    if (node_rows := table if x is None else x) is not None:
        row_count = node_rows.shape[0]
        if new_count not in (None, row_count):
            raise ValueError(
                f"'X' has {row_count} rows, but there are {new_count} new nodes"
            )
        new_count = row_count

    edge_list = EdgeList.from_index(
        [] if edges.edge_index is None else edges.edge_index,
        edges.edge_weight,
        None if new_count is None else fitted_count + new_count,
    )
    edge_list.check_weights()
    total_count = max(edge_list.num_nodes, fitted_count)
    if node_ids is None:
        _check_references_new_node(edge_list, fitted_count)
        node_ids = np.arange(fitted_count, total_count)
    return NewNodes(x, edge_list._replace(num_nodes=total_count), node_ids)


def load_column_encoder(state: dict[str, Any] | None) -> 'ColumnEncoder | None':
    if state is None:
        return None
    from ..columns import ColumnEncoder

    return ColumnEncoder.from_json(state)


def _add_node_types(
    source: InputGraph, node_types: pd.Categorical
) -> InputGraph:
    graph = align_type_features(source.graph, torch.tensor(node_types.codes))
    return replace(source, graph=graph, node_types=node_types)


def _add_neighbor_graph(
    source: InputGraph,
    named_graph: 'NamedGraph | None',
    n_neighbors: int | None,
    device: torch.device | None,
) -> InputGraph:
    """Builds the edges from the positions, or else from the features."""
    graph, neighbor_graph, from_features = source.graph, None, False
    if named_graph is not None and named_graph.positions is not None:
        sections = named_graph.sections
        neighbor_graph = build_spatial_graph(
            torch.tensor(named_graph.positions),
            None if sections is None else torch.tensor(sections),
            n_neighbors,
        )
    elif graph.x is not None:
        from_features, x = True, graph.x
        graph = replace(graph, scaled=graph.scaled or has_common_range(x))
        neighbor_graph = build_feature_graph(
            x, n_neighbors, graph.scaled, device or x.device
        )
    if neighbor_graph is None:
        return source
    adjacency, count = neighbor_graph
    return replace(
        source,
        graph=replace(graph, adjacency=adjacency),
        n_neighbors=count,
        edges_from_features=from_features,
    )


def _read_store(store: 'Store', duplicates: str) -> InputGraph:
    # 'sum' is the default, so it defers to how the store was built.
    if duplicates not in ('sum', store.duplicates):
        raise ValueError(
            f"'duplicates' is '{duplicates}', but the store was built with "
            f"duplicates='{store.duplicates}'; build it again"
        )
    encoder = load_column_encoder(store.columns)
    return InputGraph(
        store.graph(), store.duplicates, store.ids, encoder, store
    )


def _encode_node_table(
    graph: Graph,
    table: pd.DataFrame,
    matrix: Any,
    columns: Sequence[str] | None,
    ignore: Sequence[str] | None,
    encoder: 'ColumnEncoder | None',
) -> tuple[Graph, 'ColumnEncoder']:
    """Adds the encoded features to ``graph``. Unless ``encoder`` was fitted to
    the same columns, it fits another one."""
    from ..columns import ColumnEncoder

    if graph.num_nodes != len(table):
        raise ValueError(
            f"'X' has {len(table)} rows, but the graph has {graph.num_nodes} "
            'nodes'
        )
    if encoder is None or not encoder.has_columns(table, matrix):
        # Sampled from the adjacency matrix, whose edge order is canonical.
        generator = torch.Generator().manual_seed(0)
        sample = EdgeSample.sample(
            graph.adjacency, NUM_COLUMN_ENCODER_EDGES, generator
        )
        encoder = ColumnEncoder.fit(
            table,
            matrix,
            columns=columns,
            ignore=() if ignore is None else ignore,
            edge_index=sample.edge_index.cpu().numpy(),
        )
    encoded = encoder.transform(table, matrix)
    x = None if encoded is None else read_features(encoded)
    return Graph(graph.adjacency, x, scaled=True), encoder


def _check_node_table(table: pd.DataFrame, edges: EdgeArguments) -> None:
    names = {str(name).lower() for name in table.columns}
    if names >= {'source', 'target'} and edges.edge_index is None:
        raise ValueError(
            "'X' must be a node table, but it has 'source' and 'target' "
            "columns; pass an edge table as 'edge_index'"
        )


def _check_references_new_node(edges: EdgeList, fitted_count: int) -> None:
    if len(edges.source) == 0:
        return
    max_index = int(max(edges.source.max(), edges.target.max()))
    if max_index < fitted_count:
        raise ValueError(
            "'edge_index' must reference at least one new node, with an index "
            f'>= {fitted_count} (got a maximum index of {max_index}). Use '
            "'labels_' for the nodes passed to fit, or pass a separate graph "
            "as a 'Data' object"
        )
