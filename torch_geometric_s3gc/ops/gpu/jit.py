"""Compiles and launches Triton kernels."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Returns a kernel that is compiled on its first launch.

    Triton recompiles for an integer that is 1, a multiple of 16 or wider than
    32 bits, and for an unaligned tensor. Parameters annotated ``tl.int64``, and
    those named ``*_ids``, are exempt from that specialization.
    """
    unspecialized = [
        name
        for name, annotation in inspect.get_annotations(function).items()
        if annotation is tl.int64 or name.endswith('_ids')
    ]
    return triton.jit(function, do_not_specialize=unspecialized)


@triton.jit
def get_program_rows(ROWS: tl.constexpr) -> tl.tensor:
    """Returns this program's row indices, as int64 for offset arithmetic."""
    return tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)


def is_interpreted() -> bool:
    return not isinstance(get_program_rows, triton.JITFunction)


def launch_kernel(
    kernel: Any, row_count: int, tensor: Tensor, *args: Any, **options: Any
) -> None:
    """Runs ``kernel(row_count, tensor, *args)`` on the device of ``tensor``,
    with one program for every ``ROWS`` rows, or for every row."""
    if row_count:
        grid = (triton.cdiv(row_count, options.get('ROWS', 1)),)
        options.setdefault('enable_fp_fusion', True)
        with torch.cuda.device_of(tensor):  # Triton uses the current device.
            kernel[grid](row_count, tensor, *args, **options)
