"""The weighted graph on which communities are found.

Its vectors with one element per entry are on disk in a fit on disk.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from .. import ops
from ..data.csr import Csr
from ..ops.random import RANDOM_RANGE, generate_random_bits
from ..runtime import Workspace
from ..utils.chunking import split_csr_rows, split_rows
from ..utils.reductions import sum_by_index
from .embeddings import NodeEmbeddings
from .labels import make_labels_consecutive

# An edge's weight is multiplied by exp(sharpness * (cosine - 1)); empirical.
SIMILARITY_SHARPNESS = 4.0

# Sampled entries per node, within bounds on their total; cost.
ENTRIES_PER_NODE, MIN_ENTRIES_PER_NODE = 12, 3
MIN_TOTAL_ENTRIES, MAX_TOTAL_ENTRIES = 2**21, 2**28


class AffinityGraph(NamedTuple):
    """A weighted graph without self-loops.

    Args:
        matrix: The weights. A row may be a sample, so it can be asymmetric,
            and its columns need not be sorted.
        volume: Each node's weighted degree, including contracted edges.
        workspace: Allocates the entries of derived graphs.
    """

    matrix: Csr
    volume: Tensor
    workspace: Workspace

    @classmethod
    def from_matrix(
        cls, matrix: Csr, workspace: Workspace | None = None
    ) -> 'AffinityGraph':
        if workspace is None:
            workspace = Workspace.on_device(matrix.num_cols, matrix.device)
        volume = matrix.sum_rows()
        if matrix.value is None:
            ones = workspace.allocate_tensor(matrix.col.shape, torch.float32)
            matrix = matrix.with_values(ones.fill_(1))
        return cls(matrix, volume, workspace)

    @classmethod
    def from_embeddings(
        cls,
        embeddings: NodeEmbeddings,
        adjacency: Csr,
        generator: torch.Generator,
    ) -> 'AffinityGraph':
        """Samples a bounded number of edges per node, and weights them by the
        similarity of their endpoints' embeddings."""
        matrix = sample_row_entries(adjacency, embeddings.workspace, generator)
        similarity = _compute_edge_similarity(embeddings, matrix)
        factor = similarity.sub_(1).mul_(SIMILARITY_SHARPNESS).exp_()
        if matrix.value is not None:
            factor *= matrix.value
        return cls.from_matrix(matrix.with_values(factor), embeddings.workspace)

    def resample_weights(self, generator: torch.Generator) -> 'AffinityGraph':
        """Returns a Bayesian bootstrap of the edges, which multiplies each
        weight by an exponential variable."""
        seed = torch.randint(2**62, (), generator=generator).item()
        value = self._copy_values()
        for rows, entries, row, col in _generate_coo_chunks(self.matrix):
            row = row.long() + rows.start
            key = row.minimum(col) * self.matrix.num_cols + row.maximum(col)
            uniform = (generate_random_bits(seed, key) + 1) / RANDOM_RANGE
            value[entries] *= uniform.log_().neg_()
        return self.from_matrix(self.matrix.with_values(value), self.workspace)

    def restrict_edges(self, labels: Tensor) -> 'AffinityGraph':
        """Returns the graph with weight 0 on the edges between clusters."""
        value = self._copy_values()
        for rows, entries, row, col in _generate_coo_chunks(self.matrix):
            value[entries] *= labels[rows][row] == labels[col]
        return self._replace(matrix=self.matrix.with_values(value))

    def move_nodes(
        self,
        labels: Tensor,
        resolution: float,
        round_count: int,
        generator: torch.Generator,
    ) -> Tensor:
        """Increases the modularity of the int32 ``labels`` at ``resolution``,
        and returns consecutive labels."""
        matrix, volume = self.matrix, self.volume.double()
        penalty = resolution / max(float(volume.sum()), 1e-30)
        seeds = torch.randint(2**62, (round_count,), generator=generator)
        for seed in seeds.tolist():
            labels = ops.move_nodes(
                matrix.rowptr,
                matrix.col,
                matrix.values(),
                labels,
                self.volume,
                sum_by_index(labels, volume).float(),
                penalty,
                seed,
            )
        return make_labels_consecutive(labels)

    def contract_clusters(self, labels: Tensor) -> 'AffinityGraph':
        """Returns the graph that has one node for each cluster."""
        matrix = self.matrix
        volume = sum_by_index(labels, self.volume.double()).float()
        col, value = (
            self.workspace.allocate_tensor(matrix.col.shape, dtype)
            for dtype in (torch.int32, torch.float32)
        )
        arrays = matrix.rowptr, matrix.col, matrix.values()
        rowptr = ops.contract_clusters(*arrays, labels, len(volume), col, value)
        entries = slice(int(rowptr[-1]))
        contracted = Csr(rowptr, col[entries], value[entries], len(volume))
        return AffinityGraph(contracted, volume, self.workspace)

    def _copy_values(self) -> Tensor:
        value = self.matrix.values()
        return self.workspace.allocate_tensor(value.shape, value.dtype).copy_(
            value
        )

    def create_singletons(self) -> Tensor:
        device = self.volume.device
        return torch.arange(len(self.volume), dtype=torch.int32, device=device)


def sample_row_entries(
    matrix: Csr, workspace: Workspace, generator: torch.Generator
) -> Csr:
    """Returns a systematic sample of each row of a large ``matrix``, scaled to
    keep the expected row sums. Short rows keep all their entries."""
    num_rows = matrix.shape[0]
    budget = max(ENTRIES_PER_NODE * num_rows, MIN_TOTAL_ENTRIES)
    budget = min(
        budget, max(MAX_TOTAL_ENTRIES, MIN_ENTRIES_PER_NODE * num_rows)
    )
    if len(matrix.col) <= budget:
        return matrix
    degree = matrix.rowptr.diff()
    counts = (degree * budget // len(matrix.col)).clamp_(min=budget // num_rows)
    rowptr = _compute_offsets(counts.minimum(degree))
    col = workspace.allocate_tensor((int(rowptr[-1]),), torch.int32)
    value = workspace.allocate_tensor(col.shape, torch.float32)
    for rows, entries in split_csr_rows(rowptr, len(col), 1):
        counts = rowptr[rows.start : rows.stop + 1].diff()
        row, position = _expand_counts(counts, entries)
        phase = torch.randint(2**62, counts.shape, generator=generator)
        phase = phase.to(col.device) % degree[rows].clamp(min=1)
        entry = (position * degree[rows][row] + phase[row]) // counts[row]
        entry += matrix.rowptr[rows][row]
        col[entries] = matrix.col[entry]
        value[entries] = (degree[rows] / counts)[row]
        if matrix.value is not None:
            value[entries] *= matrix.value[entry]
    return Csr(rowptr, col, value, matrix.num_cols)


def _compute_edge_similarity(embeddings: NodeEmbeddings, matrix: Csr) -> Tensor:
    """Returns the cosine similarity of the endpoints of each entry."""
    workspace, z = embeddings.workspace, embeddings.z
    products = workspace.allocate_tensor(
        matrix.col.shape, torch.float32
    ).zero_()
    squared_norm = z.new_zeros(len(embeddings), dtype=torch.float32)
    # Rows are read in random order, so these columns must be in memory.
    for columns in z.split(max(workspace.max_columns // 2, 1), 1):
        columns = workspace.all_gather(columns.contiguous())
        squared_norm += (
            torch.linalg.vector_norm(columns, dim=1).float().square_()
        )
        for rows, entries, row, col in _generate_coo_chunks(matrix):
            for chunk in split_rows(row, 4 * columns.size(1)):
                source = columns[rows].index_select(0, row[chunk]).float()
                source *= columns.index_select(0, col[chunk])
                products[entries][chunk] += source.sum(1)
    scale = squared_norm.clamp_(min=1e-30).rsqrt_()
    for rows, entries, row, col in _generate_coo_chunks(matrix):
        products[entries] *= scale[rows][row] * scale[col]
    return products


def _generate_coo_chunks(
    matrix: Csr,
) -> Iterator[tuple[slice, slice, Tensor, Tensor]]:
    """Yields the rows and the entries of each chunk, and each entry's row
    within the chunk and column."""
    for rows, entries in split_csr_rows(matrix.rowptr, len(matrix.col), 1):
        chunk = matrix.slice_rows(rows.start, rows.stop)
        yield rows, entries, chunk.get_row_indices(), chunk.col


def _compute_offsets(counts: Tensor) -> Tensor:
    return torch.cat([counts.new_zeros(1), counts.cumsum(0)])


def _expand_counts(counts: Tensor, entries: slice) -> tuple[Tensor, Tensor]:
    """Returns each entry's row and its position in that row, for rows with
    ``counts`` entries that add up to the length of ``entries``."""
    size = entries.stop - entries.start
    row = torch.repeat_interleave(counts, output_size=size)
    index = torch.arange(size, device=counts.device)
    return row, index.sub_((counts.cumsum(0) - counts)[row])
