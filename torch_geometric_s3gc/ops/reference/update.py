import torch
from torch import Tensor

from .nodes import find_first_occurrence

EPSILON = 1e-30


def apply_rowwise_adagrad(
    table: Tensor, state_sum: Tensor, n_id: Tensor, grad: Tensor, lr: float
) -> None:
    """Applies a row-wise Adagrad update to ``table[n_id]``, in place.

    ``state_sum`` is each row's running sum of its gradients' mean square. The
    gradients of duplicate ids are summed first, in float32 at least.
    """
    first_index = find_first_occurrence(n_id)
    grad = grad.to(torch.promote_types(grad.dtype, torch.float32))
    grad = torch.zeros_like(grad).index_add_(0, first_index, grad)[first_index]
    total = state_sum[n_id] + grad.square().mean(1)
    state_sum[n_id] = total.to(state_sum.dtype)
    table[n_id] -= grad * (lr * (total[:, None] + EPSILON).rsqrt())
