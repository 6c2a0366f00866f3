"""Sorts edges externally into the CSR matrix of ``EdgeList.to_adjacency``.

An entry's key is ``row << 32 | col << 1 | is_reversed``, so that a sort puts
the two directions of an edge next to each other.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..data.csr import MAX_INT32
from ..io.database import TemporaryDatabase
from ..io.npy import NpyWriter, compute_chunk_row_count
from .chunks import EdgeChunk

COLUMN_MASK = 2**31 - 1
ID_HINT = "For ids that are not node indices, pass 'ids'"


def validate_weights(chunks: Iterable[EdgeChunk]) -> Iterator[EdgeChunk]:
    """Yields the chunks with finite, non-negative float32 weights."""
    edge_offset = 0
    for edge_index, weight in chunks:
        if weight is not None:
            with np.errstate(over='ignore'):
                weight = np.ascontiguousarray(weight, np.float32)
            if (is_invalid := ~(np.isfinite(weight) & (weight >= 0))).any():
                edge = int(is_invalid.argmax())
                raise ValueError(
                    f'{_format_edge(edge_index, edge, edge_offset)} has weight '
                    f'{weight[edge]:g}, but weights must be finite in float32 '
                    'and non-negative'
                )
        yield edge_index, weight
        edge_offset += edge_index.shape[1]


class AdjacencyWriter:
    """Writes ``rowptr``, ``col`` and, unless all weights are 1, ``value``.

    Args:
        create_array: Returns the writer of an array, given its name and dtype.
        duplicates: ``'sum'`` or ``'max'``, the reduction of duplicates in one
            direction. The two directions then merge by their maximum.
    """

    def __init__(
        self, create_array: Callable[[str, Any], NpyWriter], duplicates: str
    ) -> None:
        self.min_num_nodes = 0
        self._max_index_edge = ''  # The edge that determines `min_num_nodes`.
        self._create_array = create_array
        self._reduction = np.add if duplicates == 'sum' else np.maximum
        self._rowptr = create_array('rowptr', np.int64)
        self._col = create_array('col', np.int32)
        self._value: NpyWriter | None = None

    def write_edges(
        self,
        database: TemporaryDatabase,
        chunks: Iterable[EdgeChunk],
        num_nodes: int | None,
    ) -> None:
        is_weighted = self._insert_edges(database, chunks, num_nodes)
        reversed_key = (
            f'(((key >> 1) & {COLUMN_MASK}) << 32) | ((key >> 32) << 1) | 1'
        )
        # Sorting by weight makes the sums independent of the input order.
        query = f"""
            SELECT {'key, weight' if is_weighted else 'key'} FROM (
                SELECT key, weight FROM edge
                UNION ALL SELECT {reversed_key}, weight FROM edge
            ) ORDER BY ALL
        """
        key, weight = np.empty(0, np.int64), np.empty(0, np.float64)
        for columns in database.iterate_arrays(query):
            new_key = columns['key']
            new_weight = columns.get('weight', np.ones(len(new_key), np.int8))
            key, weight = _reduce_by_key(
                self._reduction,
                np.concatenate([key, new_key]),
                np.concatenate([weight, new_weight]),
            )
            # The last entry may have more duplicates in the next chunk.
            stop = key.searchsorted(key[-1] & ~1) if len(key) else 0
            self._append_entries(key[:stop], weight[:stop])
            key, weight = key[stop:], weight[stop:]
        self._append_entries(key, weight)

    def finish_rows(self, num_nodes: int) -> None:
        """Writes the offsets of the rows after the last entry."""
        self._check_max_index(num_nodes)
        self._append_offsets(num_nodes + 1, np.empty(0, np.int64))

    def _insert_edges(
        self,
        database: TemporaryDatabase,
        chunks: Iterable[EdgeChunk],
        num_nodes: int | None,
    ) -> bool:
        """Fills the table ``edge``; returns whether any weight is not 1."""
        database.execute(
            'CREATE TABLE edge (key BIGINT, weight FLOAT DEFAULT 1)'
        )
        edge_offset, is_weighted = 0, False
        for edge_index, weight in chunks:
            if edge_index.size == 0:
                continue
            self._check_endpoints(edge_index, edge_offset)
            self._check_max_index(MAX_INT32 if num_nodes is None else num_nodes)
            edge_offset += edge_index.shape[1]
            source, target = edge_index.astype(np.int64, copy=False)
            mask = source != target
            columns = {}
            if weight is not None:
                mask &= weight > 0
                columns['weight'] = weight[mask]
                is_weighted |= bool((columns['weight'] != 1).any())
            columns['key'] = (source << 32 | target << 1)[mask]
            database.insert_arrays('edge', columns)
        return is_weighted

    def _append_entries(self, key: np.ndarray, weight: np.ndarray) -> None:
        """Merges the two directions of each edge, and writes the entries."""
        if len(key) == 0:
            return
        key, weight = _reduce_by_key(np.maximum, key & ~1, weight)
        if weight.max() > np.finfo(np.float32).max:
            max_key = key[weight.argmax()]
            raise ValueError(
                f'The weights of the edges between nodes {max_key >> 32} and '
                f'{max_key >> 1 & COLUMN_MASK} sum to {weight.max():g}, but '
                'weights must be finite in float32'
            )
        self._append_values(weight.astype(np.float32))
        self._append_offsets(int(key[-1] >> 32) + 1, key)
        self._col.append(key >> 1 & COLUMN_MASK)

    def _append_values(self, weight: np.ndarray) -> None:
        if self._value is None:
            if (weight == 1).all():
                return
            self._value = self._create_array('value', np.float32)
            entry_count = self._col.row_count
            chunk_size = compute_chunk_row_count(())
            for start in range(0, entry_count, chunk_size):
                self._value.append(
                    np.ones(min(chunk_size, entry_count - start))
                )
        self._value.append(weight)

    def _append_offsets(self, stop: int, key: np.ndarray) -> None:
        """Writes the offsets of the rows before ``stop``, given the keys of
        the entries that are written next."""
        chunk_size = compute_chunk_row_count(())
        for start in range(self._rowptr.row_count, stop, chunk_size):
            rows = np.arange(
                start, min(start + chunk_size, stop), dtype=np.int64
            )
            offsets = self._col.row_count + key.searchsorted(rows << 32)
            self._rowptr.append(offsets)

    def _check_endpoints(
        self, edge_index: np.ndarray, edge_offset: int
    ) -> None:
        if edge_index.dtype.kind not in 'iu':
            raise ValueError(
                f"'edges' must contain node indices (got {edge_index.dtype}). "
                f'{ID_HINT}'
            )
        if edge_index.min() < 0:
            edge = int((edge_index < 0).any(0).argmax())
            raise ValueError(
                f'{_format_edge(edge_index, edge, edge_offset)} has a negative '
                f'node index. {ID_HINT}'
            )
        if (max_index := int(edge_index.max())) >= self.min_num_nodes:
            edge = int((edge_index == max_index).any(0).argmax())
            self.min_num_nodes = max_index + 1
            self._max_index_edge = _format_edge(edge_index, edge, edge_offset)

    def _check_max_index(self, num_nodes: int) -> None:
        if self.min_num_nodes > num_nodes:
            raise ValueError(
                f'{self._max_index_edge} references node '
                f'{self.min_num_nodes - 1}, but the node indices are 0 to '
                f'{num_nodes - 1}. {ID_HINT}'
            )


def _reduce_by_key(
    reduction: np.ufunc, key: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Reduces ``weight`` over each run of equal values in ``key``."""
    starts = np.flatnonzero(np.diff(key, prepend=-1))
    if len(starts) == len(key):
        return key, weight
    return key[starts], reduction.reduceat(weight, starts)


def _format_edge(edge_index: np.ndarray, edge: int, edge_offset: int) -> str:
    source, target = edge_index[:, edge]
    return f'Edge {edge_offset + edge} ({source} -> {target})'
