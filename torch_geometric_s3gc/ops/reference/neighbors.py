import torch
from torch import Tensor


def update_top_candidates(
    scores: Tensor,
    candidates: Tensor,
    rows: Tensor,
    top_scores: Tensor,
    top_candidates: Tensor,
) -> None:
    """Merges ``candidates`` into the distinct ``rows`` of ``top_candidates``,
    which are in descending order of ``top_scores``.

    ``scores`` has shape ``[len(rows), len(candidates)]``. The order of equal
    scores is unspecified.
    """
    count = top_scores.size(1)
    new_scores, new_index = scores.topk(min(count, len(candidates)))
    merged = torch.cat([top_candidates[rows], candidates[new_index]], 1)
    top_scores[rows], index = torch.cat([top_scores[rows], new_scores], 1).topk(
        count
    )
    top_candidates[rows] = merged.gather(1, index)
