"""Splits large matrices into chunks of rows, and reuses their memory."""

import contextlib
import itertools
import math
import mmap
import sys
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

# A CPU chunk fits in the cache. A GPU chunk amortizes the kernel launches.
CPU_CHUNK_ELEMENTS, GPU_CHUNK_ELEMENTS = 2**20, 2**26
MIN_CHUNK_ROWS = 512
MAX_CHUNK_ENTRIES = 2**26  # Sparse entries; exceeded by at most one row.
MIN_HUGE_PAGE_BYTES = 2**22
CACHE_LINE_BYTES = 64


class Buffer:
    """A reusable allocation, which avoids repeated page faults."""

    def __init__(self) -> None:
        self.memory: Tensor | None = None
        self.matrix: Tensor | None = None

    def allocate_like(self, x: Tensor, row_count: int | None = None) -> Tensor:
        """Returns a contiguous matrix that overwrites the previous one."""
        shape = len(x) if row_count is None else row_count, x.size(1)
        element_count, memory = math.prod(shape), self.memory
        if (
            memory is None
            or len(memory) < element_count
            or memory.dtype != x.dtype
        ):
            self.memory = memory = allocate_tensor(
                (element_count,), x.dtype, x.device
            )
        self.matrix = memory[:element_count].view(shape)
        return self.matrix

    def holds(self, x: Tensor) -> bool:
        """Returns whether ``x`` is the last result of :meth:`allocate_like`."""
        return x is self.matrix


def allocate_tensor(
    shape: tuple[int, ...], dtype: torch.dtype, device: torch.device
) -> Tensor:
    """Like :func:`torch.empty`, but a large CPU tensor gets huge pages on
    Linux. They speed up the first write and random access."""
    byte_count = math.prod(shape) * dtype.itemsize
    if (
        device.type != 'cpu'
        or byte_count < MIN_HUGE_PAGE_BYTES
        or sys.platform != 'linux'
    ):
        return torch.empty(shape, dtype=dtype, device=device)
    try:  # malloc would reuse memory that already has small pages.
        memory = mmap.mmap(-1, byte_count, mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f'Cannot allocate {byte_count:,} bytes') from error
    with contextlib.suppress(OSError):  # The kernel may lack huge pages.
        memory.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(memory, dtype=dtype).view(shape)


def split_range(
    row_count: int, column_count: int, device: torch.device
) -> list[slice]:
    """Splits ``range(row_count)`` into chunks for ``column_count`` columns."""
    is_cpu = device.type == 'cpu'
    max_elements = CPU_CHUNK_ELEMENTS if is_cpu else GPU_CHUNK_ELEMENTS
    chunk_size = max(max_elements // max(column_count, 1), MIN_CHUNK_ROWS)
    return [
        slice(start, start + chunk_size)
        for start in range(0, row_count, chunk_size)
    ]


def split_rows(x: Tensor, column_count: int) -> list[slice]:
    return split_range(len(x), column_count, x.device)


def concatenate_chunks(
    function: Callable[[slice], Sequence[Tensor]],
    chunks: Sequence[slice],
    row_count: int,
) -> Sequence[Tensor]:
    """Concatenates each result of ``function`` over the ``chunks``.

    It keeps no chunk's results. They would fragment the heap, so that each
    later chunk would page in new memory for its temporaries.
    """
    results = function(chunks[0])
    if len(chunks) == 1:
        return results
    outputs = [part.new_empty(row_count, *part.shape[1:]) for part in results]
    for index, rows in enumerate(chunks):
        for output, part in zip(outputs, function(rows) if index else results):
            output[rows] = part
    return outputs


def split_csr_rows(
    rowptr: Tensor, entry_count: int, column_count: int
) -> list[tuple[slice, slice]]:
    """Returns the rows and the entries of each chunk of a CSR matrix.

    Both the row count and the entry count of a chunk are bounded. This
    synchronizes with the device only if there are several chunks.
    """
    row_count = len(rowptr) - 1
    chunks = split_range(row_count, column_count, rowptr.device)
    bounds = [*(rows.start for rows in chunks), row_count]
    max_entries = MAX_CHUNK_ENTRIES
    if rowptr.is_cpu:
        max_entries = min(max_entries, CPU_CHUNK_ELEMENTS)
    if entry_count > max_entries:
        limits = torch.arange(0, entry_count, max_entries, device=rowptr.device)
        bounds = sorted({*bounds, *torch.searchsorted(rowptr, limits).tolist()})
    offsets = [0, entry_count] if len(bounds) <= 2 else rowptr[bounds].tolist()
    return [
        (slice(*rows), slice(*entries))
        for rows, entries in zip(
            itertools.pairwise(bounds), itertools.pairwise(offsets)
        )
    ]
