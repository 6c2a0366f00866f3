"""Builds a store from the raw files of an OGB node property dataset."""

import gzip
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from ..io.npy import CHUNK_BYTES, NpyReader
from .build import write_graph
from .chunks import ChunkedArray
from .store import Store
from .writer import create_store


def store_from_ogb(
    folder: str | os.PathLike,
    path: str | os.PathLike,
    *,
    memory_limit: int | str = '2GB',
) -> Store:
    r"""Streams ogbn-papers100M, ogbn-products or ogbn-arxiv into a store.

    It requires neither the ogb package nor network access, and does not modify
    :obj:`folder`. The graph is unweighted, and :obj:`y` is -1 for unlabeled
    nodes.

    Args:
        folder (str or Path): The dataset's directory, which contains ``raw``.
        path (str or Path): The directory to create.
        memory_limit (int or str, optional): As for :func:`build_store`.
            (default: :obj:`'2GB'`)
    """
    raw_directory = Path(folder).expanduser() / 'raw'
    is_binary = (raw_directory / 'data.npz').exists()
    if not is_binary and not (raw_directory / 'edge.csv.gz').exists():
        raise FileNotFoundError(
            f"'{folder}' has neither 'raw/data.npz' nor 'raw/edge.csv.gz'. "
            'Extract the OGB dataset into it'
        )
    try:
        with (
            create_store(path, memory_limit, 'max') as writer,
            ExitStack() as stack,
        ):
            edges, x, y = (
                _open_npz_files(raw_directory, writer.directory, stack)
                if is_binary
                else _open_csv_files(raw_directory)
            )
            write_graph(writer, edges, x, y)
    except (BadZipFile, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(
            f"A file in '{raw_directory}' is truncated or corrupt ({error}). "
            'Download the dataset again'
        ) from error
    return Store(path)


def _open_npz_files(
    raw_directory: Path, temporary_directory: Path, stack: ExitStack
) -> tuple[Any, Any, Any]:
    graph_archive, label_archive = (
        stack.enter_context(ZipFile(raw_directory / name))
        for name in ('data.npz', 'node-label.npz')
    )
    x = _open_member(graph_archive, 'node_feat.npy')
    chunks = (
        _iterate_extracted(graph_archive, 'node_feat.npy', temporary_directory)
        if x.fortran_order
        else x
    )
    return (
        _open_member(graph_archive, 'edge_index.npy'),
        ChunkedArray(chunks, x.shape, x.dtype),
        _open_member(label_archive, 'node_label.npy'),
    )


def _open_member(archive: ZipFile, name: str) -> NpyReader:
    if name not in archive.namelist():
        raise ValueError(f"'{archive.filename}' has no '{name}'")
    return NpyReader(f'{archive.filename}/{name}', lambda: archive.open(name))


def _iterate_extracted(
    archive: ZipFile, name: str, temporary_directory: Path
) -> Iterator[np.ndarray]:
    """Yields chunks of a Fortran-order matrix from an extracted copy, since
    they require random access, which a compressed stream lacks."""
    with tempfile.NamedTemporaryFile(dir=temporary_directory) as extracted_file:
        with archive.open(name) as member:
            shutil.copyfileobj(member, extracted_file)
        extracted_file.flush()
        path = Path(extracted_file.name)
        yield from NpyReader(name, lambda: path.open('rb'))


def _open_csv_files(raw_directory: Path) -> tuple[Any, Any, Any]:
    num_nodes, num_edges = (
        int(np.loadtxt(raw_directory / f'num-{name}-list.csv.gz', np.int64))
        for name in ('node', 'edge')
    )

    def open_csv(name: str, dtype: type, row_count: int) -> ChunkedArray:
        path = raw_directory / f'{name}.csv.gz'
        with gzip.open(path) as file:
            column_count = file.readline().count(b',') + 1
        chunks = _iterate_csv_chunks(path, dtype, row_count)
        return ChunkedArray(chunks, (row_count, column_count))

    edges = open_csv('edge', np.int64, num_edges)
    return (
        edges._replace(chunks=(chunk.T for chunk in edges.chunks)),
        open_csv('node-feat', np.float32, num_nodes),
        open_csv('node-label', np.float64, num_nodes),
    )


def _iterate_csv_chunks(
    path: Path, dtype: type, expected_row_count: int
) -> Iterator[np.ndarray]:
    row_count = 0
    with gzip.open(path, 'rt') as file:
        while lines := file.readlines(CHUNK_BYTES // 4):
            try:
                chunk: np.ndarray = np.loadtxt(
                    lines, dtype, delimiter=',', ndmin=2
                )
            except ValueError as error:
                raise ValueError(
                    f"In '{path}', counting from row {row_count}: {error}"
                ) from None
            row_count += len(chunk)
            yield chunk
    if row_count != expected_row_count:
        raise ValueError(
            f"'{path}' has {row_count} rows (expected {expected_row_count})"
        )
