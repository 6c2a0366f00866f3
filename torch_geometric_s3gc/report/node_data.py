"""Reads the node features of any input of ``fit``, in the fitted node order."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from ..columns import ColumnEncoder
from ..columns.factorize import format_value
from ..columns.validation import get_columns_by_name
from ..data import Graph
from ..data.csr import Csr
from ..estimator import EdgeArguments, FitResult, convert_to_named_graph
from ..store import Store
from ..utils.text import find_column_name, quote_value
from .column_values import detect_name_column
from .node_positions import NodePositions


class NodeData(NamedTuple):
    """The ids, table, feature matrix and positions of the nodes; each can be
    ``None``. ``matrix_encoder`` is the encoder that computed ``matrix``."""

    ids: np.ndarray | None = None
    table: pd.DataFrame | None = None
    matrix: Any = None
    positions: NodePositions | None = None
    matrix_encoder: ColumnEncoder | None = None


def read_node_data(result: FitResult, X: Any, edges: EdgeArguments) -> NodeData:
    """Returns the features in ``X`` with one row per node of ``result``.

    Rows are matched by id if both have ids, and otherwise by index.
    """
    if (graph := convert_to_named_graph(X, edges)) is not None:
        positions = NodePositions.from_array(graph.positions, graph.sections)
        data = NodeData(graph.ids, graph.table, graph.matrix, positions)
    elif isinstance(X, Store):
        encoder = ColumnEncoder.from_json(X.columns) if X.columns else None
        data = NodeData(X.ids, matrix=X.graph().x, matrix_encoder=encoder)
    elif isinstance(X, Data):
        positions = NodePositions.from_array(X.pos, X.batch)
        data = NodeData(matrix=X.x, positions=positions)
    elif isinstance(X, Graph):
        data = NodeData(matrix=X.x)
    elif isinstance(X, pd.DataFrame):
        data = _read_node_table(result, X)
    else:
        data = NodeData(matrix=X)
    if data.matrix is not None and not hasattr(data.matrix, 'shape'):
        data = data._replace(matrix=np.asarray(data.matrix))

    coordinates = data.positions and data.positions.coordinates
    for array in data.ids, data.table, data.matrix, coordinates:
        if array is not None and array.shape[0] != result.num_nodes:
            raise ValueError(
                f"'graph' has {array.shape[0]} nodes, but the model was fitted "
                f'on {result.num_nodes}'
            )
    if data.ids is None or result.node_ids is None:
        return data._replace(
            ids=result.node_ids if data.ids is None else data.ids
        )
    if data.ids is result.node_ids or np.array_equal(data.ids, result.node_ids):
        return data
    index = _find_row_indices(data.ids, result.node_ids)
    if (index < 0).any():
        node_id = quote_value(result.node_ids[index.argmin()])
        raise ValueError(f"'graph' does not have the fitted node {node_id}")
    return NodeData(
        result.node_ids,
        None if data.table is None else data.table.iloc[index],
        None if data.matrix is None else select_rows(data.matrix, index),
        data.positions and data.positions.select_nodes(index),
        data.matrix_encoder,
    )


def select_rows(matrix: Any, index: np.ndarray) -> Any:
    if isinstance(matrix, Csr):
        return matrix.select_rows(torch.tensor(index, device=matrix.device))
    return matrix[index]


def find_name_column(
    result: FitResult, table: pd.DataFrame | None, name_column: str | None
) -> str | None:
    """Resolves ``name_column``, or detects one if it is ``None``."""
    if name_column is not None:
        return find_column_name(name_column, get_columns_by_name(table))
    if table is None or result.column_encoder is None:
        return None
    return detect_name_column(table, result.column_encoder)


def read_node_names(
    result: FitResult, X: Any, name_column: str | None
) -> list[str | None] | None:
    """Returns the name in ``X`` of each node of ``result``, if it has names."""
    table = read_node_data(result, X, EdgeArguments()).table
    if (name_column := find_name_column(result, table, name_column)) is None:
        return None
    return list(map(format_value, get_columns_by_name(table)[name_column]))


def find_positions(result: FitResult, data: NodeData) -> NodePositions | None:
    """Returns the positions of the input, or else those in its table."""
    encoder = result.column_encoder
    if data.positions is None and data.table is not None and encoder:
        return NodePositions.from_table(data.table, encoder)
    return data.positions


def _read_node_table(result: FitResult, table: pd.DataFrame) -> NodeData:
    """Reads a node table that was passed without its edge table.

    If ``fit`` took the ids from a column, the encoder does not have that
    column, and nodes that occur only in the edges have no row.
    """
    if result.column_encoder is None or result.node_ids is None:
        return NodeData(table=table)
    encoded_names = result.column_encoder.uses
    id_candidates = [
        column
        for name, column in get_columns_by_name(table).items()
        if name not in encoded_names
    ]
    index = max(
        (
            _find_row_indices(ids, result.node_ids)
            for ids in [*id_candidates, table.index]
        ),
        key=lambda index: (index >= 0).sum(),
    )
    match_count = (index >= 0).sum()
    if 2 * match_count <= len(table):
        raise ValueError(
            f"Only {match_count} of the {len(table)} rows of 'graph' have the "
            "id of a fitted node; pass the same 'edge_index' as to fit"
        )
    return NodeData(table=table.reset_index(drop=True).reindex(index))


def _find_row_indices(ids: Any, fitted_ids: np.ndarray) -> np.ndarray:
    """Returns the first index in ``ids`` of each of ``fitted_ids``, or -1."""
    if np.array_equal(
        ids, fitted_ids
    ):  # A DataFrame index can have duplicates.
        return np.arange(len(ids))
    row_indices: dict[str, int] = {}
    for index, node_id in enumerate(ids):
        row_indices.setdefault(_format_id(node_id), index)
    return np.array(
        [row_indices.get(_format_id(node_id), -1) for node_id in fitted_ids]
    )


def _format_id(node_id: Any) -> str:
    return format_value(node_id) or str(node_id)
