"""Writes the arrays and the manifest of a new store."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch

from ..data.csr import MAX_INT32
from ..data.edge_list import DUPLICATE_REDUCTIONS
from ..io.atomic import create_atomically
from ..io.database import TemporaryDatabase, open_disk_database
from ..io.disk import check_disk_space
from ..io.npy import NpyWriter
from ..utils.validation import check_bytes, check_choice
from .adjacency_writer import AdjacencyWriter
from .chunks import EdgeChunk
from .id_arrays import write_ids
from .manifest import ArrayEntry, Manifest, StoreMetadata, get_array_path
from .node_writer import append_features, append_labels, select_feature_dtype

MIN_MEMORY_BYTES = 256 * 10**6
SORT_BYTES_PER_EDGE = 32  # Temporary disk space; twice as much with weights.


class StoreWriter:
    """Writes a store into ``directory``; :func:`create_store` creates one.

    Attributes:
        memory_limit: The memory limit in bytes.
        metadata: The metadata for the manifest, which the caller may replace.
    """

    def __init__(
        self, directory: Path, memory_limit: int, duplicates: str
    ) -> None:
        self.directory, self.memory_limit = directory, memory_limit
        self.metadata = StoreMetadata()
        self._duplicates = duplicates
        self._writers: dict[str, NpyWriter] = {}
        self._adjacency = AdjacencyWriter(self._create_array, duplicates)

    @property
    def min_num_nodes(self) -> int:
        """The highest node index in the edges, plus one."""
        return self._adjacency.min_num_nodes

    def open_database(self) -> AbstractContextManager[TemporaryDatabase]:
        """Opens a database that is within the memory limit."""
        return open_disk_database(
            self.directory / 'database',
            self.memory_limit,
            torch.get_num_threads(),
        )

    def check_capacity(
        self, num_nodes: int, num_edges: int, node_bytes: int = 0
    ) -> None:
        """Raises :class:`ValueError` if ``num_nodes`` exceeds ``MAX_INT32``,
        and :class:`OSError` if disk space is insufficient. ``node_bytes`` is
        the total size of the features, labels and ids."""
        if num_nodes > MAX_INT32:
            raise ValueError(
                f'At most {MAX_INT32} nodes are supported (got {num_nodes})'
            )
        adjacency_bytes = 8 * (num_edges + num_nodes)
        other_bytes = max(node_bytes, SORT_BYTES_PER_EDGE * num_edges)
        check_disk_space(
            self.directory.parent, adjacency_bytes + other_bytes, 'path'
        )

    def write_edges(
        self,
        database: TemporaryDatabase,
        chunks: Iterable[EdgeChunk],
        num_nodes: int | None,
    ) -> None:
        """Sorts and writes all edges; :meth:`finish_edges` must follow."""
        self._adjacency.write_edges(database, chunks, num_nodes)

    def finish_edges(self, num_nodes: int) -> None:
        self._adjacency.finish_rows(num_nodes)

    def write_ids(self, database: TemporaryDatabase, query: str) -> int:
        """Writes the column ``id`` of ``query``, and returns its row count."""
        return write_ids(database, query, self._create_array)

    def append_features(self, chunk: np.ndarray) -> None:
        if 'x' not in self._writers:
            dtype = select_feature_dtype(chunk.dtype)
            self._create_array('x', dtype, chunk.shape[1:])
        append_features(self._writers['x'], chunk)

    def append_sparse_features(self, chunk: scipy.sparse.csr_array) -> None:
        """Appends finite rows, whose entries it sorts in place."""
        writers = self._writers
        if 'x_rowptr' not in writers:
            self._create_array('x_rowptr', np.int64).append(np.zeros(1))
            self._create_array('x_col', np.int32)
            self._create_array('x_value', np.float32)
            num_cols = np.array(chunk.shape[1:])
            self._create_array('x_num_cols', np.int64).append(num_cols)
        chunk.sum_duplicates()
        chunk.eliminate_zeros()
        offsets = chunk.indptr[1:].astype(np.int64)
        writers['x_rowptr'].append(offsets + writers['x_col'].row_count)
        writers['x_col'].append(chunk.indices)
        writers['x_value'].append(chunk.data)

    def append_labels(self, chunk: np.ndarray) -> None:
        if 'y' not in self._writers:
            self._create_array('y', np.int64)
        append_labels(self._writers['y'], chunk)

    def read_array(self, name: str) -> np.ndarray:
        """Maps the rows that were written to the array ``name``."""
        self._writers[name].update_header()
        return np.load(self._writers[name].path, mmap_mode='r')

    def write_manifest(self) -> None:
        entries = {}
        for name, writer in self._writers.items():
            if writer.row_shape == (0,):  # A feature matrix without columns.
                writer.path.unlink()
            else:
                writer.update_header()
                entries[name] = ArrayEntry.from_writer(writer)
        Manifest(entries, self._duplicates, self.metadata).write(self.directory)

    def _create_array(
        self, name: str, dtype: Any, row_shape: tuple[int, ...] = ()
    ) -> NpyWriter:
        path = get_array_path(self.directory, name)
        self._writers[name] = NpyWriter(path, dtype, row_shape)
        return self._writers[name]


@contextmanager
def create_store(
    path: str | os.PathLike, memory_limit: int | str, duplicates: str
) -> Iterator[StoreWriter]:
    """Yields a writer, and atomically commits its store to ``path`` on exit."""
    check_choice('duplicates', duplicates, DUPLICATE_REDUCTIONS)
    memory_bytes = check_bytes('memory_limit', memory_limit)
    if memory_bytes < MIN_MEMORY_BYTES:
        raise ValueError(
            f"'memory_limit' must be at least {MIN_MEMORY_BYTES // 10**6}MB to "
            f'build a store (got {memory_limit!r})'
        )
    with create_atomically(
        Path(path).expanduser().absolute(),
        "open it with 'Store', delete it, or choose another path",
    ) as directory:
        directory.mkdir()
        writer = StoreWriter(directory, memory_bytes, duplicates)
        yield writer
        writer.write_manifest()
