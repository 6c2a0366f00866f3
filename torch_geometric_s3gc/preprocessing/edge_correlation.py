"""The correlation of node vectors between the endpoints of edges."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..data.csr import Csr
from ..data.edge_sample import EdgeSample
from ..runtime import Workspace

NUM_TESTED_COMPONENTS = 8
MIN_VARIANCE = 1e-9
MIN_SQUARED_RESIDUAL = 0.01  # Keeps the standard error positive.


class EdgeCorrelation(NamedTuple):
    """A correlation between edge endpoints, with its standard error."""

    value: float = 0.0
    standard_error: float = 1.0

    @property
    def z_score(self) -> float:
        return self.value / self.standard_error

    @property
    def lower_bound(self) -> float:
        """The lower confidence bound at three standard errors."""
        return self.value - 3 * self.standard_error


def compute_edge_correlation(
    folds: list[tuple[Tensor, EdgeSample]],
    reference_edges: EdgeSample,
    workspace: Workspace,
    column_count: int = NUM_TESTED_COMPONENTS,
) -> EdgeCorrelation:
    """Computes the weighted correlation, pooled over ``folds``.

    Args:
        folds: Pairs of a per-node matrix and the edges to evaluate it on.
        reference_edges: The edges whose endpoints give each matrix's mean and
            variance, since a fold may have few edges.
        workspace: The workspace of the matrices.
        column_count: The number of leading columns that are used.
    """
    if not folds or len(reference_edges.weight) == 0:
        return EdgeCorrelation()
    fraction = reference_edges.weight / reference_edges.weight.sum()
    products = []
    for matrix, edges in folds:
        x = matrix[:, :column_count]
        endpoints = _gather_endpoint_rows(x, reference_edges, workspace)
        mean = (fraction @ endpoints).mean(0)
        variance = (fraction @ endpoints.sub_(mean).square()).sum() / 2
        if edges is not reference_edges:
            endpoints = _gather_endpoint_rows(x, edges, workspace).sub_(mean)
        product = (endpoints[0] * endpoints[1]) @ torch.ones_like(mean)
        products.append(
            product * (variance > MIN_VARIANCE) / (variance + MIN_VARIANCE)
        )

    product = torch.cat(products)
    weight = torch.cat([edges.weight for _, edges in folds])
    fraction = weight / weight.sum()
    value = fraction @ product
    squared_residual = (product - value).square().clamp(MIN_SQUARED_RESIDUAL)
    standard_error = (fraction.square() @ squared_residual).sqrt()
    statistics = torch.stack([value, standard_error])
    return EdgeCorrelation(
        *workspace.communicator.broadcast(statistics).tolist()
    )


def sample_two_hop_pairs(
    adjacency: Csr, edges: EdgeSample, generator: torch.Generator
) -> EdgeSample:
    """Extends each direction of ``edges`` by a random edge, and returns the
    endpoints of those paths that do not return to their start."""
    source, middle = torch.cat([edges.edge_index, edges.edge_index.flip(0)], 1)
    random_bits = torch.randint(2**62, middle.shape, generator=generator)
    start = adjacency.rowptr[middle]
    degree = adjacency.rowptr[middle + 1] - start
    target = adjacency.col[start + random_bits.to(start.device) % degree]
    is_open = source != target
    pairs = torch.stack([source, target])[:, is_open]
    return EdgeSample(pairs, edges.weight.repeat(2)[is_open])


def _gather_endpoint_rows(
    x: Tensor, edges: EdgeSample, workspace: Workspace
) -> Tensor:
    """Returns a tensor of shape ``[2, num_edges, num_components]``."""
    rows = workspace.gather_rows(
        lambda index: x[index].float(),
        edges.edge_index.flatten(),
    )
    return rows.view(2, len(edges.weight), rows.size(1))
