"""Compresses features for a computation that does not keep the projection."""

import torch
from torch import Tensor

from ..data.features import Features
from ..runtime import Workspace
from .pca import Projection

MIN_FEATURE_VARIANCE = 1e-9


def compute_principal_components(
    x: Features, rank: int, scaled: bool, device: torch.device | None = None
) -> Tensor | None:
    """Returns up to ``rank`` components with a mean squared row norm of about
    1, or :obj:`None` if the rows are identical. ``x`` determines the result."""
    device = device or x.device
    generator = torch.Generator().manual_seed(0)
    projection = Projection.fit(x, rank, generator, scaled, device)
    if not projection.variance >= MIN_FEATURE_VARIANCE:
        return None
    workspace = Workspace.on_device(x.shape[0], device)
    x = x if isinstance(x, Tensor) else x.to(device)
    return projection(x, workspace).div_(projection.variance**0.5)
