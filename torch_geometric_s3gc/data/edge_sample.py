from typing import NamedTuple

import torch
from torch import Tensor

from ..utils.sampling import sample_indices
from .csr import Csr


class EdgeSample(NamedTuple):
    """A random sample of a graph's undirected edges, each listed once."""

    edge_index: Tensor
    weight: Tensor

    @classmethod
    def sample(
        cls, adjacency: Csr, count: int, generator: torch.Generator
    ) -> 'EdgeSample':
        """Samples about ``count`` edges, or all if there are no more."""
        entry = sample_indices(
            len(adjacency.col), 2 * count, generator, adjacency.device
        )
        row = torch.searchsorted(adjacency.rowptr, entry, right=True) - 1
        upper_triangle = (row < adjacency.col[entry]).nonzero().squeeze(1)
        row, entry = row[upper_triangle], entry[upper_triangle]
        value = adjacency.value
        weight = torch.ones_like(row) if value is None else value[entry]
        return cls(torch.stack([row, adjacency.col[entry]]), weight.float())

    def split(
        self, fold_count: int, generator: torch.Generator
    ) -> list['EdgeSample']:
        """Partitions the edges into random folds."""
        order = torch.randperm(len(self.weight), generator=generator)
        return [
            EdgeSample(self.edge_index[:, fold], self.weight[fold])
            for fold in order.to(self.weight.device).tensor_split(fold_count)
        ]
