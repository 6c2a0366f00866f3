"""Copies tensors between devices."""

import torch
from torch import Tensor

STAGING_BYTES = 2**26  # The size of one pinned buffer.
MIN_STAGED_BYTES = 2**22


def transfer_tensor(
    x: Tensor, device: torch.device, dtype: torch.dtype | None = None
) -> Tensor:
    """Returns ``x.to(device, dtype)``.

    A large upload to a GPU is staged in chunks through pinned memory, so that
    the CPU fills one chunk while the previous one is transferred.
    """
    dtype = dtype or x.dtype
    if not x.is_cpu or device.type != 'cuda' or x.nbytes < MIN_STAGED_BYTES:
        return x.to(device, dtype)
    out = torch.empty(x.shape, dtype=dtype, device=device)
    staging_dtype = min(
        x.dtype, dtype, key=lambda candidate: candidate.itemsize
    )
    row_count = max(STAGING_BYTES // (x[0].numel() * staging_dtype.itemsize), 1)
    for source, target in zip(x.split(row_count), out.split(row_count)):
        staging = torch.empty(
            source.shape, dtype=staging_dtype, device='cpu', pin_memory=True
        ).copy_(source)
        torch.cuda.synchronize(device)  # Limits the pinned buffers to two.
        target.copy_(staging.to(device, non_blocking=True))
    return out
