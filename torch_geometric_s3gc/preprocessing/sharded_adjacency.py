from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from ..data.csr import Csr
from ..data.edge_sample import EdgeSample
from ..runtime import Workspace
from ..utils.chunking import Buffer


@dataclass(frozen=True)
class ShardedAdjacency:
    """One rank's rows of an adjacency matrix.

    ``held_out_edges`` are subtracted from each product, which avoids a second
    copy of the graph. They still count toward the degrees.
    """

    local_rows: Csr
    workspace: Workspace
    held_out_edges: EdgeSample | None = None
    gather_buffer: Buffer = field(default_factory=Buffer)

    @classmethod
    def from_adjacency(
        cls, adjacency: Csr, workspace: Workspace
    ) -> 'ShardedAdjacency':
        rows = workspace.local_slice
        return cls(adjacency.slice_rows(rows.start, rows.stop), workspace)

    def sum_rows(self) -> Tensor:
        return self.local_rows.sum_rows()

    def multiply(
        self, x: Tensor, out: Tensor, row_scale: Tensor | None, **fused: Any
    ) -> None:
        """Like :meth:`Csr.multiply`, for this rank's rows of all matrices."""
        if (communicator := self.workspace.communicator).world_size > 1:
            num_nodes = self.local_rows.num_cols
            gathered = self.gather_buffer.allocate_like(x, num_nodes)
            x = communicator.all_gather_into(gathered, x)
        self.local_rows.multiply(x, out, row_scale=row_scale, **fused)
        if self.held_out_edges is None:
            return
        # An accumulator would omit the subtraction of held_out_edges.
        assert 'accumulator' not in fused
        edge_index, weight = self.held_out_edges
        row = edge_index.flatten() - self.workspace.local_slice.start
        weight = weight.repeat(2) * ((row >= 0) & (row < len(out)))
        row = row.clamp(0, len(out) - 1)
        if row_scale is not None:
            weight *= row_scale[row]
        terms = x.index_select(0, edge_index.flip(0).flatten())
        out.index_add_(0, row, (terms * -weight[:, None]).to(out.dtype))
