import torch
import torch.nn.functional as F
from torch import Tensor

MASKED = -1e30  # Finite, so that an empty row has a gradient of zero.


def compute_contrastive_loss(
    z: Tensor,
    positives: Tensor,
    negatives: Tensor,
    temperature: float,
    mean: bool,
) -> Tensor:
    """Returns minus the mean over anchors of ``P / (P + N)``.

    ``P`` and ``N`` sum, or with ``mean`` average, ``exp(dot / temperature)``
    over an anchor's positives and negatives. An anchor with no positives
    scores 0.
    """
    z = z.to(torch.promote_types(z.dtype, torch.float32))
    anchors = z[: len(positives)]
    anchor_index = torch.arange(len(anchors), device=z.device)[:, None]

    def compute_log_sum(index: Tensor, is_valid: Tensor) -> Tensor:
        # A GPU's backward pass serializes the duplicates of an index, so each
        # padding entry refers to its anchor and not to one common row.
        if index.dim() == 1:
            dots = anchors @ F.embedding(index.clamp(min=0), z).t()
        else:
            sample_rows = F.embedding(
                torch.where(is_valid, index, anchor_index), z
            )
            dots = (anchors[:, None] * sample_rows).sum(2)
        dots = dots.to(z.dtype)
        total = torch.where(is_valid, dots / temperature, MASKED).logsumexp(1)
        if mean:
            total = total - is_valid.sum(1).clamp(min=1).to(total.dtype).log()
        return total.clamp(min=MASKED)

    log_positive = compute_log_sum(positives, positives >= 0)
    log_negative = compute_log_sum(
        negatives, (negatives >= 0) & (negatives != anchor_index)
    )
    ratio = (log_positive - log_negative).sigmoid() * (positives >= 0).any(1)
    return -ratio.sum() / max(len(anchors), 1)
