"""Opens a store and verifies its arrays."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..data.conversion import as_tensor
from ..data.csr import Csr
from ..data.features import Features
from ..data.graph import Graph
from ..io.checksum import verify_checksum
from ..io.output import read_manifest
from .id_arrays import ID_ARRAYS, decode_ids
from .manifest import (
    FORMAT_NAME,
    MANIFEST_FILE,
    SPARSE_FEATURE_ARRAYS,
    Manifest,
    get_array_path,
)

REBUILD_HINT = 'Copy the store again, or build it again in a new directory'


class Store:
    r"""A graph on disk, as a directory of memory-mapped arrays.

    :func:`build_store` creates one. Opening it reads only the headers; each
    array is verified against its checksum before its first use. A store is
    pickled as its path, so processes share its pages.

    Args:
        path (str or Path): The store's directory.

    Attributes:
        path (Path): The directory, as an absolute path.
        num_nodes (int): The number of nodes.
        num_edges (int): The number of edges, counting both directions.
        fingerprint (str): A hash of the arrays' checksums.
        duplicates (str): How duplicate edges were merged.
        columns (dict or None): The encoding that computed the features from a
            table, as the argument of ``ColumnEncoder.from_json``.
        counts (dict): The input statistics of ``prepare_store``; empty for
            other stores.
        notes (list): Log messages about the input.
        classes (list): The label of each class index in ``y``.
        read_options (dict): The input options of ``prepare_store``.
    """

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path).expanduser().absolute()
        if not self.path.is_dir():
            raise FileNotFoundError(f"There is no store at '{self.path}'")
        try:
            manifest = Manifest.read(self.path)
            self._entries = manifest.arrays
            self._arrays = {
                name: self._map_array(name) for name in self._entries
            }
        except FileNotFoundError as error:
            name = Path(error.filename).name
            raise self._make_error(f"'{name}' is missing") from None
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError):
            raise self._make_error(f"'{MANIFEST_FILE}' is corrupt") from None
        self._verified_signatures: dict[str, tuple[int, ...]] = {}
        self.fingerprint: str = manifest.compute_fingerprint()
        self.duplicates: str = manifest.duplicates
        self.columns: dict[str, Any] | None = manifest.metadata.columns
        self.counts: dict[str, Any] = manifest.metadata.counts
        self.notes: list[str] = manifest.metadata.notes
        self.classes: list[str] = manifest.metadata.classes
        self.read_options: dict[str, Any] = manifest.metadata.read_options
        self.num_nodes: int = len(self._arrays['rowptr']) - 1
        self.num_edges: int = len(self._arrays['col'])

    @property
    def y(self) -> np.ndarray | None:
        """The class index of each node, or -1 for an unlabeled node."""
        return self._get_verified_arrays('y').get('y')

    @cached_property
    def ids(self) -> np.ndarray | None:
        """The id of each node, if the edges were given as ids."""
        return decode_ids(self._get_verified_arrays(*ID_ARRAYS))

    def graph(self) -> Graph:
        """Verifies every array, and returns the memory-mapped graph. Its
        tensors are read-only, and a write to one crashes the process."""
        arrays = self._get_verified_arrays(*self._arrays)
        tensors = {
            name: as_tensor(name, arrays[name])
            for name in ('rowptr', 'col', 'value', 'x', *SPARSE_FEATURE_ARRAYS)
            if name in arrays
        }
        rowptr, col = tensors['rowptr'], tensors['col']
        adjacency = Csr(rowptr, col, tensors.get('value'), self.num_nodes)
        x: Features | None = tensors.get('x')
        if 'x_rowptr' in tensors:
            rowptr, col, value, num_cols = (
                tensors[name] for name in SPARSE_FEATURE_ARRAYS
            )
            x = Csr(rowptr, col, value, int(num_cols))
        return Graph(adjacency, x, self.columns is not None)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (str(self.path),)

    def __repr__(self) -> str:
        return (
            f"Store('{self.path}', num_nodes={self.num_nodes}, "
            f'num_edges={self.num_edges})'
        )

    def _map_array(self, name: str) -> np.memmap:
        path, entry = get_array_path(self.path, name), self._entries[name]
        try:
            array = np.lib.format.open_memmap(path, mode='r')
        except ValueError:
            reason = f"'{path.name}' is truncated or corrupt"
            raise self._make_error(reason) from None
        actual = array.shape, array.dtype.str, array.flags.c_contiguous
        if actual != (entry.shape, entry.dtype, True):
            raise self._make_error(f"'{path.name}' differs from the manifest")
        return array

    def _get_verified_arrays(self, *names: str) -> dict[str, np.ndarray]:
        """Verifies and returns the arrays in ``names`` that exist."""
        present_names = [name for name in names if name in self._arrays]
        for name in present_names:
            self._verify_array(name)
        return {name: self._arrays[name] for name in present_names}

    def _verify_array(self, name: str) -> None:
        """Verifies the checksum, once per version of the file."""
        path, entry = get_array_path(self.path, name), self._entries[name]
        status = path.stat()
        signature = status.st_ino, status.st_mtime_ns, status.st_ctime_ns
        if self._verified_signatures.get(name) == signature:
            return
        algorithm = 'xxh3_128' if entry.xxh3_128 else 'sha256'
        expected = entry.xxh3_128 or entry.sha256
        # Remaps the array, since its file may have been replaced.
        array = self._map_array(name)
        try:
            verify_checksum(path, expected, algorithm, array.offset)
        except ValueError as error:
            raise ValueError(f'{error}. {REBUILD_HINT}') from None
        self._arrays[name] = array
        self._verified_signatures[name] = signature

    def _make_error(self, reason: str) -> ValueError:
        return ValueError(
            f"'{self.path}' is not a valid store: {reason}. {REBUILD_HINT}"
        )


def is_store(path: Path) -> bool:
    """Whether ``path`` is a store, including one with a corrupt manifest."""
    return (
        get_array_path(path, 'rowptr').exists()
        or read_manifest(path / MANIFEST_FILE).get('format') == FORMAT_NAME
    )
