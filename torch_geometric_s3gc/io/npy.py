"""Reads and writes ``.npy`` files in chunks.

Neither class maps its file: mapped pages count as resident memory, and a write
through a mapping raises SIGBUS if the disk is full.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from .checksum import HASH_CONSTRUCTORS

CHUNK_BYTES = 2**22


def compute_chunk_row_count(shape: tuple[int, ...], itemsize: int = 8) -> int:
    """Returns the number of rows in about ``CHUNK_BYTES`` of an array."""
    return CHUNK_BYTES // max(math.prod(shape[1:]) * itemsize, 1) + 1


def write_npy_header(
    file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype
) -> None:
    """Writes a header whose length does not depend on ``shape[0]``."""
    header = {'descr': dtype.str, 'fortran_order': False, 'shape': shape}
    np.lib.format.write_array_header_1_0(file, header)


class NpyReader:
    """Iterates over chunks of rows of a C-order or Fortran-order array.

    Args:
        name: The file's name in error messages.
        open_file: Returns a new binary stream of the file.
    """

    def __init__(self, name: str, open_file: Callable[[], IO[bytes]]) -> None:
        self.name, self._open_file = name, open_file
        with open_file() as file:
            try:
                if np.lib.format.read_magic(file) == (1, 0):
                    header = np.lib.format.read_array_header_1_0(file)
                else:
                    header = np.lib.format.read_array_header_2_0(file)
            except ValueError:
                raise ValueError(f"'{name}' is not a .npy file") from None
            self._data_offset = file.tell()
        self.shape, self.fortran_order, self.dtype = header
        if self.dtype.hasobject:
            raise ValueError(
                f"'{name}' contains pickled objects, which are never loaded"
            )
        if len(self.shape) not in (1, 2):
            raise ValueError(
                f"'{name}' must have one or two dimensions (got shape "
                f'{list(self.shape)})'
            )

    def transpose(self) -> None:
        self.shape = self.shape[::-1]
        self.fortran_order = not self.fortran_order

    def __iter__(self) -> Iterator[np.ndarray]:
        row_count, column_count = self.shape[0], math.prod(self.shape[1:])
        chunk_row_count = compute_chunk_row_count(
            self.shape, max(self.dtype.itemsize, 8)
        )
        with ExitStack() as stack:
            # Seeking backward in a compressed stream is slow, so the sources
            # and the targets of an edge list have separate streams.
            files = [stack.enter_context(self._open_file()) for _ in range(2)]
            for start in range(0, row_count, chunk_row_count):
                length = min(chunk_row_count, row_count - start)
                if self.fortran_order and column_count > 1:
                    columns = [
                        self._read_values(
                            files[i % 2], i * row_count + start, length
                        )
                        for i in range(column_count)
                    ]
                    yield np.stack(columns).T
                else:
                    values = self._read_values(
                        files[0], start * column_count, length * column_count
                    )
                    yield values.reshape(length, *self.shape[1:])

    def _read_values(
        self, file: IO[bytes], start: int, value_count: int
    ) -> np.ndarray:
        file.seek(self._data_offset + start * self.dtype.itemsize)
        data = file.read(value_count * self.dtype.itemsize)
        if len(data) < value_count * self.dtype.itemsize:
            raise ValueError(f"'{self.name}' is truncated")
        return np.frombuffer(data, self.dtype)


class NpyWriter:
    """Appends rows to a file whose final length is not known in advance."""

    def __init__(
        self, path: Path, dtype: Any, row_shape: tuple[int, ...] = ()
    ) -> None:
        self.path, self.dtype, self.row_shape = path, np.dtype(dtype), row_shape
        self.row_count = 0
        self._hashes = {
            algorithm: create_hash()
            for algorithm, create_hash in HASH_CONSTRUCTORS.items()
        }
        with path.open('wb') as file:
            write_npy_header(file, self.shape, self.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.row_count, *self.row_shape

    @property
    def checksums(self) -> dict[str, str]:
        """The digest of the data, without the header, for each algorithm."""
        return {
            algorithm: state.hexdigest()
            for algorithm, state in self._hashes.items()
        }

    def append(self, rows: np.ndarray) -> None:
        data = np.ascontiguousarray(rows, self.dtype).reshape(-1).view(np.uint8)
        with self.path.open('ab') as file:
            file.write(data.data)
        for state in self._hashes.values():
            state.update(data.data)
        self.row_count += len(rows)

    def update_header(self) -> None:
        """Makes the file valid for the rows that were appended so far."""
        with self.path.open('r+b') as file:
            write_npy_header(file, self.shape, self.dtype)
