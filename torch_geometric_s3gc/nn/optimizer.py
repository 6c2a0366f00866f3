from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .. import ops

# Maps each key of `Optimizer.state` to its name in a checkpoint.
CHECKPOINT_KEYS = {
    'exp_avg': 'mean',
    'exp_avg_sq': 'square',
    'step': 'step',
    'state_sum': 'history',
}
STATE_KEYS = {stored: key for key, stored in CHECKPOINT_KEYS.items()}


class RowwiseAdam(torch.optim.Adam):
    r"""Fused Adam for dense gradients, and row-wise Adagrad for sparse ones.

    A sparse step updates only the rows that have a gradient, and keeps one
    scalar of state per row. Its :obj:`lr` is the root mean square of a row's
    first update, and it ignores :obj:`betas`.

    Args:
        params (iterable): Parameters or parameter groups.
        lr (float): The learning rate.
    """

    def __init__(self, params: Iterable[Any], lr: float) -> None:
        super().__init__(params, lr, fused=True)
        # `GradScaler` must unscale the gradients and skip non-finite steps
        # itself, because the sparse step does neither.
        self._step_supports_amp_scaling = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Adam's override requires a 'step' in the state of every parameter.
        torch.optim.Optimizer.__setstate__(self, state)

    def _init_group(self, group: dict[str, Any], *buffers: Any) -> bool:
        """Updates the parameters of ``group`` that have a sparse gradient, and
        passes the others to Adam. ``Adam.step`` calls this once per group."""
        dense_parameters = []
        for parameter in group['params']:
            if parameter.grad is not None and parameter.grad.is_sparse:
                self._update_rows(parameter, parameter.grad, group['lr'])
            else:
                dense_parameters.append(parameter)
        dense_group = group | {'params': dense_parameters}
        return super()._init_group(dense_group, *buffers)

    def _update_rows(self, table: Tensor, grad: Tensor, lr: float) -> None:
        state = self.state[table]
        if not state:
            state['state_sum'] = table.new_zeros(len(table))
        ops.apply_rowwise_adagrad(
            table, state['state_sum'], grad._indices()[0], grad._values(), lr
        )

    def export_state(self, parameter: Tensor) -> dict[str, Tensor]:
        """Returns the state of ``parameter`` under its checkpoint keys."""
        state = self.state[parameter]
        return {CHECKPOINT_KEYS[key]: value for key, value in state.items()}

    def import_state(self, parameter: Tensor, key: str, value: Tensor) -> None:
        """Restores a copy of one entry that :meth:`export_state` returned."""
        value = value.to(parameter.device, copy=True)
        self.state[parameter][STATE_KEYS[key]] = value
