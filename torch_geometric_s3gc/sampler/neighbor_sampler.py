from collections.abc import Sequence

import torch
from torch import Tensor

from .. import ops
from ..data.edge_list import EdgeList
from ..utils.validation import check_integer
from .stratified import sample_stratified


class NeighborSampler:
    """Samples incoming edges hop by hop, like PyG's ``NeighborLoader`` but
    without a compiled extension. A fan-out of -1 selects all edges."""

    def __init__(self, edges: EdgeList, num_neighbors: Sequence[int]) -> None:
        self.fan_outs = [
            check_integer('num_neighbors', fan_out, low=-1)
            for fan_out in num_neighbors
        ]
        self.source, self.weight = edges.source, edges.weight
        self.e_id = edges.target.argsort(stable=True)
        self.degree = torch.bincount(edges.target, minlength=edges.num_nodes)
        self.offset = self.degree.cumsum(0) - self.degree

    def __call__(
        self, n_id: Tensor, batch_size: int, seed: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the extended ``n_id``, ``e_id`` and local ``edge_index``."""
        # Expands every seed, and the first occurrence of each other node.
        seeds = torch.arange(batch_size, device=n_id.device)
        frontier = torch.cat([seeds, ops.relabel_nodes(n_id, n_id)[1]]).unique()
        e_ids, edge_indices = [n_id[:0]], [n_id.new_empty(2, 0)]
        for hop, fan_out in enumerate(self.fan_outs):
            nodes = n_id[frontier]
            degree = self.degree[nodes]
            sample_counts = (
                degree if fan_out == -1 else degree.clamp(max=fan_out)
            )
            target_index = torch.repeat_interleave(sample_counts)
            stratum = torch.arange(len(target_index), device=n_id.device)
            stratum -= (sample_counts.cumsum(0) - sample_counts)[target_index]
            neighbor_index = sample_stratified(
                target_index,
                stratum,
                sample_counts[target_index],
                degree[target_index],
                seed + hop,
            )
            e_ids.append(
                self.e_id[self.offset[nodes][target_index] + neighbor_index]
            )
            num_existing_nodes = len(n_id)
            n_id, source = ops.relabel_nodes(
                n_id, self.source[e_ids[-1]].long()
            )
            edge_indices.append(torch.stack([source, frontier[target_index]]))
            frontier = source[source >= num_existing_nodes].unique()
        return n_id, torch.cat(e_ids), torch.cat(edge_indices, 1)
