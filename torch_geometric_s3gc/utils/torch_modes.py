"""Isolates a computation from the caller's torch modes."""

import contextlib
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def reset_torch_modes() -> Iterator[None]:
    """Disables the caller's ``no_grad``, inference mode and autocast."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast('cpu', enabled=False),
        torch.autocast('cuda', enabled=False),
    ):
        yield
