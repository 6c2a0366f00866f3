"""Converts arrays, ``.npy`` files and iterables to iterators of chunks."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.conversion import as_tensor, is_sparse
from ..io.npy import NpyReader, compute_chunk_row_count

EdgeChunk = tuple[np.ndarray, np.ndarray | None]


class ChunkedArray(NamedTuple):
    """Chunks, with the complete array's shape and dtype if they are known."""

    chunks: Iterable[Any]
    shape: tuple[int, ...] | None = None
    dtype: np.dtype | None = None


def split_edges(edges: Any) -> ChunkedArray:
    """Returns chunks of a ``[2, n]`` edge index with optional weights."""
    if isinstance(edges, ChunkedArray):
        return edges._replace(chunks=_iterate_edge_chunks(edges.chunks))
    if isinstance(edges, str | os.PathLike | NpyReader):
        reader = _open_reader(edges)
        if not _has_row_per_edge(reader.shape):
            reader.transpose()
        chunks = (rows.T for rows in reader)
        return ChunkedArray(_iterate_edge_chunks(chunks), reader.shape)
    weight = None
    if _is_weighted(edges):
        edges, weight = edges
    elif not _is_array(edges, 2):
        return ChunkedArray(_iterate_edge_chunks(edges))
    edge_index = _convert_to_array('edges', edges)
    if edge_index.size == 0:
        edge_index = edge_index.reshape(2, 0)
    if _has_row_per_edge(edge_index.shape):
        edge_index = edge_index.T
    chunk = edge_index if weight is None else (edge_index, weight)
    return ChunkedArray(_iterate_edge_chunks([chunk]), edge_index.shape[::-1])


def split_rows(name: str, value: Any, ndim: int) -> ChunkedArray:
    """Returns chunks of the rows of an array with ``ndim`` dimensions."""
    if isinstance(value, ChunkedArray):
        return value._replace(
            chunks=_iterate_row_chunks(name, value.chunks, ndim)
        )
    if isinstance(value, str | os.PathLike | NpyReader):
        array: NpyReader | np.ndarray = _open_reader(value)
        chunks: Iterable[Any] = array
    elif _is_array(value, ndim):
        array = _convert_to_array(name, value)
        chunks = [array]
    else:
        return ChunkedArray(_iterate_row_chunks(name, value, ndim))
    _check_shape(name, array.shape, ndim)
    return ChunkedArray(
        _iterate_row_chunks(name, chunks, ndim), array.shape, array.dtype
    )


def _convert_to_array(name: str, value: Any) -> np.ndarray:
    if is_sparse(value):
        raise ValueError(
            f"A store supports only dense arrays, but '{name}' is sparse"
        )
    if not isinstance(value, Tensor):
        return np.asarray(value)
    tensor = as_tensor(name, value).cpu()
    return (
        tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    ).numpy()


def _open_reader(value: str | os.PathLike | NpyReader) -> NpyReader:
    if isinstance(value, NpyReader):
        return value
    path = Path(value).expanduser()
    return NpyReader(str(path), lambda: path.open('rb'))


def _is_array(value: Any, ndim: int) -> bool:
    """Distinguishes an array or nested list from an iterable of chunks."""
    if isinstance(value, list | tuple | range):
        return _get_ndim(value) <= ndim
    return hasattr(value, 'shape') or not isinstance(value, Iterable)


def _is_weighted(value: Any) -> bool:
    if not isinstance(value, tuple) or len(value) != 2:
        return False
    return _get_ndim(value[0]) == 2 and _get_ndim(value[1]) < 2


def _get_ndim(value: Any) -> int:
    """Inspects only the first items, so lists may be long or ragged."""
    if isinstance(value, list | tuple | range):
        return 1 + (_get_ndim(value[0]) if value else 0)
    return getattr(value, 'ndim', 0)


def _has_row_per_edge(shape: tuple[int, ...]) -> bool:
    if len(shape) != 2 or 2 not in shape:
        raise ValueError(
            f"'edges' must have shape [2, num_edges] or [num_edges, 2] (got "
            f'{list(shape)})'
        )
    return shape[0] != 2


def _iterate_edge_chunks(chunks: Iterable[Any]) -> Iterator[EdgeChunk]:
    chunk_size = compute_chunk_row_count((0, 2))
    for chunk in chunks:
        edge_index, weight = chunk if _is_weighted(chunk) else (chunk, None)
        edge_index = _convert_to_array('edges', edge_index)
        if edge_index.size == 0:
            continue
        # [n, 2] is not accepted, since a [2, 2] chunk would be ambiguous.
        if edge_index.ndim != 2 or len(edge_index) != 2:
            raise ValueError(
                f"Each chunk of 'edges' must have shape [2, num_edges] (got "
                f'{list(edge_index.shape)})'
            )
        if weight is not None:
            weight = _convert_to_array('edge_weight', weight)
            if weight.shape != edge_index.shape[1:]:
                raise ValueError(
                    f'A chunk of {edge_index.shape[1]} edges has weights of '
                    f'shape {list(weight.shape)}'
                )
        for start in range(0, edge_index.shape[1], chunk_size):
            chunk_slice = slice(start, start + chunk_size)
            yield (
                edge_index[:, chunk_slice],
                None if weight is None else weight[chunk_slice],
            )


def _iterate_row_chunks(
    name: str, chunks: Iterable[Any], ndim: int
) -> Iterator[np.ndarray]:
    for chunk in chunks:
        rows = _convert_to_array(name, chunk)
        _check_shape(name, rows.shape, ndim)
        rows = rows[:, 0] if rows.ndim > ndim else rows
        chunk_size = compute_chunk_row_count(rows.shape)
        for start in range(0, len(rows), chunk_size):
            yield rows[start : start + chunk_size]


def _check_shape(name: str, shape: tuple[int, ...], ndim: int) -> None:
    if len(shape) != ndim and (ndim, shape[1:]) != (1, (1,)):
        expected = 'one value' if ndim == 1 else 'one row'
        raise ValueError(
            f"'{name}' must have {expected} per node (got shape {list(shape)})"
        )
