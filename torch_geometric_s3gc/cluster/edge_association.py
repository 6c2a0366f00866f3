"""Measures how well a node's cluster predicts the clusters of its neighbors."""

import torch
from torch import Tensor

EPSILON = 1e-12


def compute_edge_association(
    endpoint_labels: Tensor, edge_weight: Tensor, n_clusters: int
) -> Tensor:
    """Returns a value in ``[0, 1]`` for each of a batch of labelings.

    It is the smaller of Goodman and Kruskal's tau and the square of Cramér's V
    between the two endpoints of an edge. A few large clusters can raise the
    first, and a few small ones the second. Unlike the modularity, both are also
    high if clusters link to other clusters systematically.

    Args:
        endpoint_labels: Shape ``[num_labelings, 2, num_edges]``.
        edge_weight: Shape ``[num_edges]``.
        n_clusters: At least 2.
    """
    source, target = endpoint_labels.unbind(1)
    joint = edge_weight.new_zeros(
        len(source), n_clusters**2, dtype=torch.float64
    )
    joint.scatter_add_(
        1, source * n_clusters + target, edge_weight.double().expand_as(source)
    )
    joint = joint.view(-1, n_clusters, n_clusters)
    joint = (joint + joint.mT) / (2 * edge_weight.sum()).clamp(min=EPSILON)
    marginal = joint.sum(2)
    divisor = marginal.clamp(min=EPSILON)
    terms = joint.square() / divisor[:, :, None]
    chance = marginal.square().sum(1)
    tau = (terms.sum((1, 2)) - chance) / (1 - chance).clamp(min=1e-6)
    chi_square = (terms / divisor[:, None]).sum((1, 2)) - 1
    return tau.minimum(chi_square / (n_clusters - 1)).clamp(0, 1)
