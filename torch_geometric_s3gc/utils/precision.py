"""Selects the dtypes for matrix products and for per-node matrices."""

import torch


def get_matmul_dtype(device: torch.device) -> torch.dtype:
    """Returns bfloat16 if ``device`` multiplies it natively, else float32."""
    if device.type == 'cuda':
        is_native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def get_storage_dtype(device: torch.device) -> torch.dtype:
    """Returns the dtype of the matrices that have a row per node.

    Sparse products are memory-bound, so bfloat16 speeds them up even on a CPU
    that has only vector instructions to convert it.
    """
    has_avx = torch.backends.cpu.get_cpu_capability().startswith('AVX')
    if device.type == 'cpu' and has_avx:
        return torch.bfloat16
    return get_matmul_dtype(device)
