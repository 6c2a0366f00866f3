import torch
from torch import Tensor


def find_first_occurrence(ids: Tensor) -> Tensor:
    """Returns the index of each value's first occurrence in the last axis."""
    ids = ids.contiguous()
    sorted_ids, order = ids.sort(stable=True)
    return order.gather(-1, torch.searchsorted(sorted_ids, ids))


def mask_duplicates(nodes: Tensor, seeds: Tensor) -> Tensor:
    """Replaces each row's seed, and all but the first of duplicates, by -1."""
    positions = torch.arange(nodes.size(1), device=nodes.device)
    is_first = (find_first_occurrence(nodes) == positions) & (
        nodes != seeds[:, None]
    )
    return torch.where(is_first, nodes, -1)


def relabel_nodes(known: Tensor, sampled: Tensor) -> tuple[Tensor, Tensor]:
    """Maps the ``sampled`` node ids to rows of a batch of ``known`` nodes.

    Returns the batch's node ids, which start with ``known``, and the first row
    of each sampled node, or -1 for -1. The batch may have unreferenced rows.
    """
    n_id = torch.cat([known, sampled.clamp(min=0)])
    row = find_first_occurrence(n_id)[len(known) :]
    return n_id, torch.where(sampled >= 0, row, -1)
