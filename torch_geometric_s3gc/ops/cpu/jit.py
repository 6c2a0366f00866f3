"""Compiles numba kernels and runs them on torch's number of threads.

The kernels are serial and release the GIL, and each thread runs a slice.
"""

import functools
import itertools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import torch
from torch import Tensor

from ...utils import chunking
from .threads import run_tasks

MIN_WORK_PER_THREAD = 500_000  # Float additions; amortizes thread wake-up.


def hash_sources(directory: Path) -> int:
    """Returns a checksum of the Python files under ``directory``."""
    paths = sorted(directory.rglob('*.py'))
    return zlib.crc32(b''.join(path.read_bytes() for path in paths))


SOURCE_HASH = hash_sources(Path(__file__).parents[1])


def compile_kernel(function: Callable[..., Any], fastmath: bool = True) -> Any:
    """Returns a kernel that is compiled on its first call, and cached on disk.

    numba invalidates its cache only for changes to the kernel's own file. The
    cache is keyed by name, so ``SOURCE_HASH`` in the name covers the helpers.
    """
    function.__qualname__ += f'_{SOURCE_HASH:08x}'
    compiler = functools.partial(
        numba.njit, nogil=True, fastmath=fastmath, error_model='numpy'
    )
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # No cache directory is writable.
        return compiler()(function)


compile_exact_kernel = functools.partial(compile_kernel, fastmath=False)
compile_inline = numba.njit(
    forceinline=True, fastmath=True, error_model='numpy'
)
compile_exact_inline = numba.njit(forceinline=True, error_model='numpy')


def as_array(value: Any) -> Any:
    """Views a tensor as an array, with bfloat16 as int16."""
    if not isinstance(value, Tensor):
        return value
    if value.dtype == torch.bfloat16:
        value = value.view(torch.int16)
    return value.detach().numpy()


def run_serial(kernel: Any, *args: Any) -> Any:
    """Calls ``kernel`` with array views of the tensors in ``args``."""
    return kernel(*map(as_array, args))


def run_parallel(
    kernel: Any, item_count: int, operation_count: int, *args: Any
) -> list[Any]:
    """Calls ``kernel(start, stop, *args)`` on slices of ``range(item_count)``.

    ``operation_count`` is the cost of the entire range, in float additions.
    """
    args = tuple(map(as_array, args))
    thread_count = min(
        torch.get_num_threads(), operation_count // MIN_WORK_PER_THREAD
    )
    thread_count = max(thread_count, 1)
    ranges = itertools.pairwise(
        item_count * index // thread_count for index in range(thread_count + 1)
    )
    return run_tasks(
        [functools.partial(kernel, *bounds, *args) for bounds in ranges]
    )


def run_parallel_over_rows(
    kernel: Any, rowptr: Tensor, operation_count: int, *args: Any
) -> None:
    """Calls ``kernel(start, stop, rowptr, *args)`` on ranges of the rows of a
    CSR matrix that have equal numbers of entries.

    It returns to Python after each chunk of entries, to handle signals.
    """

    def run_entries(
        start: int, stop: int, first: int, offsets: Any, *args: Any
    ) -> None:
        rows = offsets[:-1].searchsorted((first + start, first + stop))
        kernel(*rows.tolist(), offsets, *args)

    entry_count = int(rowptr[-1]) + 1  # Includes any trailing empty rows.
    for first in range(0, entry_count, chunking.MAX_CHUNK_ENTRIES):
        count = min(entry_count - first, chunking.MAX_CHUNK_ENTRIES)
        run_parallel(run_entries, count, operation_count, first, rowptr, *args)


def check_index_bounds(name: str, index: Tensor, row_count: int) -> None:
    """Raises ``ValueError`` if ``index`` exceeds ``row_count - 1``."""
    if index.numel() and (maximum := int(as_array(index).max())) >= row_count:
        raise ValueError(
            f"'{name}' contains {maximum}, but there are {row_count} rows"
        )
