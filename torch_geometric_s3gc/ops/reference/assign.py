import torch
from torch import Tensor

from ...utils.chunking import split_rows


def find_top_clusters(
    dot_products: Tensor, bias: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Returns the ``count`` best clusters of each node and their scores, both
    of shape ``[count, num_nodes]``, for a ``count`` of 1 or 2.

    The scores are ``dot_products + bias[:, None]``, with a row per cluster.
    Ties select the lowest label. If there is one cluster, the second is 0 with
    a score of minus infinity.
    """
    scores = dot_products + bias[:, None]
    top_scores, labels = scores.max(0, keepdim=True)
    if count == 1:
        return labels, top_scores
    second = scores.scatter_(0, labels, -torch.inf).max(0, keepdim=True)
    return torch.cat([labels, second[1]]), torch.cat([top_scores, second[0]])


def add_cluster_sums(x: Tensor, labels: Tensor, sums: Tensor) -> None:
    """Adds each row of ``x`` to the row ``labels`` of the float64 ``sums``."""
    # Small chunks limit the rounding error of the float32 partial sums.
    for rows in split_rows(x, 4 * x.size(1)):
        chunk = x[rows].to(torch.promote_types(x.dtype, torch.float32))
        index = labels[rows].long()
        if len(sums) > len(chunk):  # Partial sums would take quadratic time.
            sums.index_add_(0, index, chunk.double())
        else:
            sums += chunk.new_zeros(sums.shape).index_add_(0, index, chunk)
