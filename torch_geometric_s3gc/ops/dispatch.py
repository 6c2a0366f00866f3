"""Selects the implementation of an operation for each call."""

import functools
import importlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..utils.validation import check_choice

BACKENDS = ('auto', 'torch', 'triton')
KERNEL_DTYPES = (torch.float32, torch.bfloat16, torch.int32, torch.int64)

_current_backend = ContextVar('backend', default='auto')


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Selects the kernels that this thread uses inside a ``with`` block.

    A backward pass uses the backend of its forward pass, on any thread.
    :func:`torch.compile` always traces plain torch.

    Args:
        name: ``'auto'`` selects numba on a CPU and plain torch elsewhere.
            ``'torch'`` selects plain torch on every device. ``'triton'`` adds
            the Triton kernels to ``'auto'``: on CUDA, and on a CPU too under
            ``TRITON_INTERPRET=1``.
    """
    if check_choice('backend', name, BACKENDS) == 'triton':
        try:
            importlib.import_module('triton')
        except ImportError as error:
            raise ImportError(
                "backend='triton' requires the package 'triton': "
                'pip install triton'
            ) from error
    token = _current_backend.set(name)
    try:
        yield
    finally:
        _current_backend.reset(token)


def _supports_all(*args: Any, **kwargs: Any) -> bool:
    return True


@dataclass(frozen=True)
class NumbaKernel:
    """A CPU kernel, and a predicate on the arguments that it supports."""

    function: Callable[..., Any]
    supports: Callable[..., bool] = _supports_all


@dataclass(frozen=True)
class TritonKernel:
    """A GPU kernel, which is imported on first use.

    Args:
        module: The module of :mod:`.gpu` that defines it, under the name of
            its reference implementation.
        supports: Whether it supports the arguments of a call.
        is_default: Whether ``backend='auto'`` selects it on CUDA.
    """

    module: str
    supports: Callable[..., bool] = _supports_all
    is_default: bool = False

    def load(self, name: str) -> Callable[..., Any]:
        module = importlib.import_module(f'.gpu.{self.module}', __package__)
        return getattr(module, name)

    def is_enabled(self, tensor: Tensor) -> bool:
        if _current_backend.get() == 'triton':
            from .gpu.jit import is_interpreted

            return tensor.is_cuda or (tensor.is_cpu and is_interpreted())
        return (
            self.is_default and tensor.is_cuda and can_run_triton(tensor.device)
        )


@dataclass(frozen=True)
class Operation[**Parameters, Result]:
    """A function with a reference implementation and optional kernels.

    The arguments select the implementation. The first is a tensor,
    whose device and dtype determine the eligible kernels.
    """

    reference: Callable[Parameters, Result]
    numba: NumbaKernel | None = None
    triton: TritonKernel | None = None

    def __call__(
        self, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Result:
        return self.select_implementation(*args, **kwargs)(*args, **kwargs)

    def select_implementation(
        self, *args: Any, **kwargs: Any
    ) -> Callable[..., Result]:
        tensor, numba, triton = args[0], self.numba, self.triton
        if not is_kernel_input(tensor) or _current_backend.get() == 'torch':
            return self.reference
        if triton and triton.is_enabled(tensor) and triton.supports(*args):
            return triton.load(self.reference.__name__)
        if numba and tensor.is_cpu and numba.supports(*args, **kwargs):
            return numba.function
        return self.reference


def is_kernel_input(tensor: Tensor) -> bool:
    """Returns whether kernels can read the memory of ``tensor`` directly."""
    return (
        not torch.compiler.is_compiling()
        and type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.dtype in KERNEL_DTYPES
    )


@functools.cache
def can_run_triton(device: torch.device) -> bool:
    """Returns whether Triton supports ``device`` and can build its launchers,
    which requires a C compiler and Python's headers."""
    compilers = os.environ.get('CC', ''), 'gcc', 'clang'
    if torch.cuda.get_device_capability(device)[0] < 8 or not any(
        map(shutil.which, compilers)
    ):
        return False
    try:
        import triton

        triton.runtime.driver.active.get_current_target()
    except Exception:  # The type depends on the missing dependency.
        return False
    return True
