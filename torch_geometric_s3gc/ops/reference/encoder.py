import torch
import torch.nn.functional as F
from torch import Tensor

MIN_NORM = 1e-6


def add_prelu_embedding(
    a: Tensor,
    s: Tensor,
    slope: Tensor,
    table: Tensor | None,
    n_id: Tensor,
    sparse: bool,
) -> Tensor:
    """Returns ``PReLU(a) + PReLU(s) + table[n_id]``, where -1 has no row.

    ``slope`` is ``[2, channels]``. ``sparse`` is the layout of the table's
    gradient.
    """
    out = torch.where(a > 0, a, slope[0] * a)
    out = out + torch.where(s > 0, s, slope[1] * s)
    if table is None:
        return out
    rows = F.embedding(n_id.clamp(min=0), table, sparse=sparse)
    return out + rows * (n_id >= 0)[:, None]


def normalize_rows(x: Tensor) -> Tensor:
    """Scales rows to unit length in full precision.

    Rows whose norm is at most ``MIN_NORM`` are unchanged, since dividing by it
    would give gradients that overflow or dominate an optimizer's state.
    """
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    squared_norm = x.square().sum(1, keepdim=True)
    return x * torch.where(squared_norm > MIN_NORM**2, squared_norm, 1).rsqrt()
