"""Builds a store from arrays, files or iterators of chunks."""

import math
import os
from typing import Any

from ..utils.validation import check_integer
from .adjacency_writer import validate_weights
from .chunks import ChunkedArray, split_edges, split_rows
from .id_mapping import ID_QUERY, map_ids
from .node_writer import select_feature_dtype
from .store import Store
from .writer import StoreWriter, create_store


def build_store(
    path: str | os.PathLike,
    edges: Any,
    x: Any = None,
    y: Any = None,
    *,
    num_nodes: int | None = None,
    ids: Any = None,
    memory_limit: int | str = '2GB',
    duplicates: str = 'sum',
) -> Store:
    r"""Writes a graph to a new :class:`Store`, in chunks.

    Edges are symmetrized, and self-loops and edges of weight 0 are dropped.
    The store is created atomically. If another process is building it, this
    one waits, and then raises :class:`FileExistsError`, as it does for any
    :obj:`path` that exists.

    Args:
        path (str or Path): The directory to create. Temporary files are
            written to its parent.
        edges: An array or ``.npy`` file of shape ``[2, E]`` or ``[E, 2]``
            (``[2, 2]`` is the former), a tuple ``(edge_index, edge_weight)``,
            or an iterable of chunks, each a ``[2, n]`` array or such a tuple.
        x (optional): Dense features: an array, a ``.npy`` file or an iterable
            of chunks of rows. Every dtype but float16 is converted to float32.
        y (optional): Class indices for evaluation, in the same forms. NaN and
            negative values become -1.
        num_nodes (int, optional): The number of nodes. The default is the row
            count of :obj:`x`, :obj:`y` or :obj:`ids`, or else the highest node
            index plus one.
        ids (optional): For endpoints that are arbitrary integers or strings:
            the id of each node, in the same forms and order as :obj:`x`; or
            :obj:`True` to use the sorted endpoints.
        memory_limit (int or str, optional): The memory that the build may add
            to the process. (default: :obj:`'2GB'`)
        duplicates (str, optional): How duplicate edges in one direction are
            merged, :obj:`'sum'` or :obj:`'max'`. The two directions then merge
            by their maximum. (default: :obj:`'sum'`)
    """
    with create_store(path, memory_limit, duplicates) as writer:
        write_graph(writer, edges, x, y, num_nodes, ids)
    return Store(path)


def write_graph(
    writer: StoreWriter,
    edges: Any,
    x: Any,
    y: Any,
    num_nodes: int | None = None,
    ids: Any = None,
) -> None:
    """Writes the edges first, so that the temporary files of their sort are
    deleted before the features need disk space."""
    if ids is True and (x is not None or y is not None):
        raise ValueError("'ids' must list the id of each row of 'x' and 'y'")
    edge_array = split_edges(edges)
    arguments = {'ids': None if ids is True else ids, 'x': x, 'y': y}
    node_arrays = {
        name: split_rows(name, value, 2 if name == 'x' else 1)
        for name, value in arguments.items()
        if value is not None
    }
    if num_nodes is not None:
        num_nodes = check_integer('num_nodes', num_nodes)
    for name, array in node_arrays.items():
        if array.shape is not None:
            num_nodes = _check_row_count(name, array.shape[0], num_nodes)
    writer.check_capacity(
        num_nodes or 0,
        edge_array.shape[0] if edge_array.shape else 0,
        _estimate_node_bytes(node_arrays, num_nodes or 0),
    )

    with writer.open_database() as database:
        edge_chunks = validate_weights(edge_array.chunks)
        if ids is not None:
            id_chunks = None if ids is True else node_arrays['ids'].chunks
            edge_chunks = map_ids(database, edge_chunks, id_chunks)
            row_count = writer.write_ids(database, ID_QUERY)
            num_nodes = _check_row_count('ids', row_count, num_nodes)
        writer.write_edges(database, edge_chunks, num_nodes)
    appenders = {'y': writer.append_labels, 'x': writer.append_features}
    for name, append_chunk in appenders.items():
        if name in node_arrays:
            row_count = 0
            for chunk in node_arrays[name].chunks:
                append_chunk(chunk)
                row_count += len(chunk)
            num_nodes = _check_row_count(name, row_count, num_nodes)
    if num_nodes is None:
        num_nodes = _check_row_count('edges', writer.min_num_nodes, None)
    writer.finish_edges(num_nodes)


def _check_row_count(name: str, row_count: int, num_nodes: int | None) -> int:
    if num_nodes not in (None, row_count):
        raise ValueError(
            f"'{name}' has {row_count} rows, but the graph has {num_nodes} "
            'nodes'
        )
    if row_count == 0:
        raise ValueError('The graph has no nodes')
    return row_count


def _estimate_node_bytes(
    node_arrays: dict[str, ChunkedArray], num_nodes: int
) -> int:
    byte_count = 8 * num_nodes * len(node_arrays.keys() - {'x'})
    if (x := node_arrays.get('x')) is not None and x.shape is not None:
        itemsize = select_feature_dtype(x.dtype).itemsize
        byte_count += math.prod(x.shape) * itemsize
    return byte_count
