"""Allocation of and access to matrices with one row per node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ..data.csr import Csr
from ..io.memmap import create_temporary_tensor
from ..utils.chunking import allocate_tensor, split_range
from ..utils.transfer import transfer_tensor
from .communicator import Communicator
from .devices import DevicePlacement

UNLIMITED_COLUMNS = 2**31


@dataclass(frozen=True)
class Workspace:
    """Allocates and processes matrices with one row per node of this rank.

    The stages of a fit access those matrices only through this class, so the
    same code runs in memory, on disk and across ranks.

    Args:
        num_nodes: The number of nodes on all ranks.
        communicator: The ranks over which the nodes are sharded.
        directory: The directory of memory-mapped matrices, or :obj:`None` to
            allocate them in memory.
        max_columns: The maximum number of columns in a column chunk.
        placement: The devices.
    """

    num_nodes: int
    communicator: Communicator = Communicator()
    directory: Path | None = None
    max_columns: int = UNLIMITED_COLUMNS
    placement: DevicePlacement = DevicePlacement()

    @classmethod
    def on_device(cls, num_nodes: int, device: torch.device) -> 'Workspace':
        """Returns the in-memory workspace of a single process."""
        return cls(num_nodes, placement=DevicePlacement(device, device))

    @property
    def device(self) -> torch.device:
        """The device of the matrices."""
        return self.placement.storage_device

    @property
    def local_slice(self) -> slice:
        """The global indices of this rank's nodes."""
        return self.communicator.get_shard_slice(self.num_nodes)

    def __len__(self) -> int:
        return self.local_slice.stop - self.local_slice.start

    def allocate(self, column_count: int, dtype: torch.dtype) -> Tensor:
        """Returns an uninitialized matrix for this rank's nodes."""
        return self.allocate_tensor((len(self), column_count), dtype)

    def allocate_tensor(
        self, shape: tuple[int, ...], dtype: torch.dtype
    ) -> Tensor:
        """Returns an uninitialized tensor that is stored like the matrices."""
        if self.directory is None:
            return allocate_tensor(shape, dtype, self.device)
        return create_temporary_tensor(self.directory, shape, dtype)

    def split_rows(self, column_count: int) -> list[slice]:
        """Splits this rank's rows into chunks of a size that suits the device,
        for rows of ``column_count`` elements."""
        return split_range(len(self), column_count, self.device)

    def map_row_chunks(
        self,
        compute_rows: Callable[[slice], Tensor],
        column_count: int,
        dtype: torch.dtype,
    ) -> Tensor:
        """Builds a matrix from ``compute_rows`` of each row chunk.
        ``column_count`` is the width of that function's largest temporary."""
        first_rows, *other_rows = self.split_rows(column_count) or [slice(0, 0)]
        first_chunk = compute_rows(first_rows)
        out = self.allocate(first_chunk.size(1), dtype)
        out[first_rows] = first_chunk
        for rows in other_rows:
            out[rows] = compute_rows(rows)
        return out

    def get_local_rows(self, x: Tensor | Csr, rows: slice) -> Tensor | Csr:
        """Returns the local ``rows`` from ``x``, a matrix of all nodes. A dense
        ``x`` may be on another device."""
        offset = self.local_slice.start
        start, stop, _ = rows.indices(len(self))
        if isinstance(x, Csr):
            return x.slice_rows(offset + start, offset + stop)
        local_rows = x[offset + start : offset + stop]
        return transfer_tensor(local_rows, self.device, torch.float32)

    def copy_dense(
        self, x: Tensor | Csr, dtype: torch.dtype, divisor: float = 1
    ) -> Tensor:
        """Returns this rank's rows of ``x / divisor`` as a dense matrix, where
        ``x`` is a matrix of all nodes."""
        return self.map_row_chunks(
            lambda rows: self.get_local_rows(x, rows).to_dense() / divisor,
            x.shape[1],
            dtype,
        )

    def map_column_chunks(
        self, function: Callable[..., object], x: Tensor, *outputs: Tensor
    ) -> None:
        """Calls ``function`` on each column chunk of ``x`` and ``outputs``. It
        writes ``outputs``, or modifies ``x`` if there are none.

        A sparse product reads rows in random order, so a chunk must fit in
        memory. On disk each chunk is copied to its own file, in one pass for
        all chunks; a strided view would read the entire matrix per chunk.
        """
        views = [matrix.split(self.max_columns, 1) for matrix in (x, *outputs)]
        if self.directory is None or len(views[0]) == 1:
            for chunks in zip(*views):
                function(*chunks)
            return
        copies = [
            [self.allocate(view.size(1), view.dtype) for view in matrix_views]
            for matrix_views in views
        ]
        self._copy_chunks(views[0], copies[0])
        for chunks in zip(*copies):
            function(*chunks)
        first_modified = 1 if outputs else 0
        for sources, targets in list(zip(copies, views))[first_modified:]:
            self._copy_chunks(sources, targets)

    def _copy_chunks(
        self, sources: Sequence[Tensor], targets: Sequence[Tensor]
    ) -> None:
        for rows in self.split_rows(self.max_columns * len(sources)):
            for source, target in zip(sources, targets):
                target[rows] = source[rows]

    def all_gather(self, shard: Tensor) -> Tensor:
        """Concatenates the ranks' rows into a tensor of all nodes."""
        return self.communicator.all_gather(shard, self.num_nodes)

    def gather_rows(
        self, get_rows: Callable[[Tensor], Tensor], n_id: Tensor
    ) -> Tensor:
        """Returns the rows of the global indices ``n_id``, differentiably.

        The rank that owns a node calls ``get_rows`` with local indices. On disk
        those are ascending per requesting rank, so that reads are sequential.
        ``get_rows`` may return a tensor on another device.
        """
        communicator = self.communicator
        if communicator.world_size == 1 and self.directory is None:
            return get_rows(n_id)
        sorted_n_id, permutation = n_id.sort()
        shard_stops = [
            communicator.get_shard_slice(self.num_nodes, rank).stop
            for rank in range(communicator.world_size)
        ]
        boundaries = n_id.new_tensor([0, *shard_stops])
        send_counts = torch.searchsorted(sorted_n_id, boundaries).diff()
        ones = [1] * communicator.world_size
        receive_counts = communicator.all_to_all(send_counts, ones, ones)
        counts = send_counts.tolist(), receive_counts.tolist()
        requested_n_id = communicator.all_to_all(sorted_n_id, *counts)
        rows = communicator.all_to_all(
            get_rows(requested_n_id - self.local_slice.start), *reversed(counts)
        )
        inverse = torch.empty_like(permutation)
        inverse[permutation] = torch.arange(len(n_id), device=n_id.device)
        return rows.index_select(0, inverse.to(rows.device))
