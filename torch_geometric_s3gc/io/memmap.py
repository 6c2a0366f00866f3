"""File-backed tensors."""

import contextlib
import math
import mmap
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import torch
from torch import Tensor

from .atomic import create_atomically
from .npy import write_npy_header


def create_temporary_tensor(
    directory: Path, shape: tuple[int, ...], dtype: torch.dtype
) -> Tensor:
    """Returns a zero tensor backed by an unlinked file in ``directory``. Its
    disk space is freed with the tensor, or when the process terminates."""
    with tempfile.TemporaryFile(dir=directory) as file:
        return _allocate_tensor(file, 0, shape, dtype)


@contextlib.contextmanager
def create_npy_tensor(path: Path, shape: tuple[int, ...]) -> Iterator[Tensor]:
    """Yields a float32 zero tensor, which is committed to ``path`` on exit."""
    error_hint = 'delete it or choose another directory'
    with (
        create_atomically(path, error_hint) as temporary_path,
        temporary_path.open('w+b') as file,
    ):
        write_npy_header(file, tuple(shape), np.dtype(np.float32))
        yield _allocate_tensor(file, file.tell(), shape, torch.float32)


def _allocate_tensor(
    file: IO[bytes], offset: int, shape: tuple[int, ...], dtype: torch.dtype
) -> Tensor:
    """Extends ``file`` by a tensor that starts at ``offset``, and maps it."""
    if math.prod(shape) == 0:
        return torch.empty(shape, dtype=dtype)
    file_size = offset + math.prod(shape) * dtype.itemsize
    file.truncate(file_size)
    if hasattr(os, 'posix_fallocate'):
        # A full disk then raises OSError here, instead of SIGBUS on a write.
        os.posix_fallocate(file.fileno(), 0, file_size)
    mapping = mmap.mmap(file.fileno(), file_size)
    return torch.frombuffer(mapping, dtype=dtype, offset=offset).view(shape)
