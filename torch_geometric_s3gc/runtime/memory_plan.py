"""Selects memory or disk for the per-node matrices, and the column chunk size,
before any long computation."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from ..io.disk import check_disk_space, format_bytes
from .communicator import Communicator
from .system_resources import (
    get_available_memory,
    get_process_memory,
    is_memory_backed,
)
from .workspace import UNLIMITED_COLUMNS, Workspace

COLUMN_CHUNK_SIZES = (UNLIMITED_COLUMNS, 256, 128, 64, 32, 16, 8)
MIN_EFFICIENT_COLUMNS = 32  # Narrower chunks are bound by reading the edges.
MAX_COLUMN_CHUNK_BYTES = 1e9  # Larger chunks are not measurably faster.
CPU_CACHE_BYTES = 3.4e7
# Unlike /tmp, it is on disk in distributions that mount /tmp as a tmpfs.
PERSISTENT_TEMPORARY_DIRECTORY = Path('/var/tmp')


class MemoryEstimate(NamedTuple):
    """The requirements of one rank.

    Args:
        resident_bytes: Memory that is required regardless of ``on_disk``.
        matrix_bytes: The per-node matrices and the vectors of edge weights, in
            memory or on disk.
        column_bytes: Memory for each column of a chunk during diffusion.
        column_count: The maximum number of columns to diffuse.
        extra_disk_bytes: Additional disk space, if the matrices are on disk.
    """

    resident_bytes: int
    matrix_bytes: int
    column_bytes: int
    column_count: int
    extra_disk_bytes: int

    def get_chunk_bytes(self, chunk_size: int) -> int:
        return self.column_bytes * min(chunk_size, self.column_count)


def plan_workspace(
    num_nodes: int,
    communicator: Communicator,
    estimate: MemoryEstimate,
    memory_limit: int | None,
    on_disk: bool | None,
    directory: Path,
    max_columns: int = UNLIMITED_COLUMNS,
    parameter_name: str = 'work_dir',
) -> Workspace:
    """Returns a CPU workspace within the limits, or raises
    :class:`MemoryError` or :class:`OSError` with the required size.

    Args:
        num_nodes: The number of nodes on all ranks.
        communicator: The process group.
        estimate: This rank's requirements.
        memory_limit: This process's limit in bytes. :obj:`None` divides the
            available memory among the ranks on this host.
        on_disk: Whether to store the matrices in ``directory``. :obj:`None`
            does so if they do not fit in memory.
        directory: The directory for matrices on disk. Files on a tmpfs count
            as memory.
        max_columns: An upper bound for the column chunk size.
        parameter_name: The user's parameter for ``directory``, for errors.
    """
    local_world_size = communicator.local_world_size
    process_bytes = get_process_memory()
    limit = memory_limit or (
        process_bytes + get_available_memory() // local_world_size
    )
    required_bytes = process_bytes + estimate.resident_bytes
    if on_disk is None:
        chunk_bytes = estimate.get_chunk_bytes(MIN_EFFICIENT_COLUMNS)
        on_disk = required_bytes + estimate.matrix_bytes + chunk_bytes > limit

    disk_bytes = estimate.matrix_bytes + estimate.extra_disk_bytes
    if not on_disk:
        required_bytes += estimate.matrix_bytes
        location = 'in memory'
    elif is_memory_backed(directory):
        required_bytes += disk_bytes
        location = f"in {parameter_name}='{directory}', which is a tmpfs"
    else:
        location = 'on disk'

    max_columns = min(
        max_columns,
        select_column_chunk_size(estimate.column_bytes, estimate.column_count),
    )
    chunk_sizes = [
        size
        for size in COLUMN_CHUNK_SIZES
        if size <= max_columns
        and required_bytes + estimate.get_chunk_bytes(size) <= limit
    ]
    if not chunk_sizes:
        required_bytes += estimate.get_chunk_bytes(COLUMN_CHUNK_SIZES[-1])
        limit_name = "'memory_limit'" if memory_limit else 'available memory'
        raise MemoryError(
            f'Insufficient memory: about {format_bytes(required_bytes)} is '
            f'required with the per-node matrices {location}, but '
            f'{limit_name} is {format_bytes(limit)}'
        )
    if on_disk:
        required_disk_bytes = disk_bytes * local_world_size
        check_disk_space(directory, required_disk_bytes, parameter_name)
        directory.mkdir(parents=True, exist_ok=True)
    chunk_size = int(min(communicator.all_gather_scalar(chunk_sizes[0])))
    return Workspace(
        num_nodes, communicator, directory if on_disk else None, chunk_size
    )


def select_column_chunk_size(column_bytes: int, column_count: int) -> int:
    """Returns the fastest column chunk size for diffusion on a CPU."""
    fits_in_cache = MIN_EFFICIENT_COLUMNS * column_bytes < CPU_CACHE_BYTES
    max_bytes = CPU_CACHE_BYTES if fits_in_cache else MAX_COLUMN_CHUNK_BYTES
    chunk_sizes = [
        chunk_size
        for chunk_size in COLUMN_CHUNK_SIZES
        if min(chunk_size, column_count) * column_bytes <= max_bytes
    ]
    return max([MIN_EFFICIENT_COLUMNS, *chunk_sizes])


def find_disk_directory(preferred: Path | None = None) -> Path:
    """Returns ``preferred`` or a temporary directory: the first that is not on
    a tmpfs, or the first of all if there is none."""
    candidates = [Path(tempfile.gettempdir())]
    if preferred is not None:
        candidates.insert(0, preferred)
    if PERSISTENT_TEMPORARY_DIRECTORY.is_dir():
        candidates.append(PERSISTENT_TEMPORARY_DIRECTORY)
    disk_directories = (
        path for path in candidates if not is_memory_backed(path)
    )
    return next(disk_directories, candidates[0])
