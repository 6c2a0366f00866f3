"""Random seeds, and stratified sampling of rows and indices."""

import torch
from torch import Tensor


def resolve_seed(seed: int | None) -> int:
    """Returns ``seed``, or else samples one from torch's global generator,
    which ``seed_everything`` controls."""
    if seed is None:
        return int(torch.randint(2**31 - 1, (), device='cpu'))
    return seed


def sample_rows(x: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """Returns ``count`` distinct random rows, or ``x`` if it has no more."""
    if len(x) <= count:
        return x
    return x.index_select(0, sample_indices(len(x), count, generator, x.device))


def sample_indices(
    size: int,
    count: int,
    generator: torch.Generator,
    device: torch.device | None = None,
) -> Tensor:
    """Returns up to ``count`` ascending indices, one from each stratum of
    ``range(size)``. ``generator`` is a CPU's, so every ``device`` gets the same
    indices."""
    count = min(count, size)
    bounds = torch.arange(count + 1, device=device) * size // max(count, 1)
    random_bits = torch.randint(2**62, (count,), generator=generator)
    return bounds[:-1] + random_bits.to(bounds.device) % bounds.diff()
