from typing import Any

import numpy as np
import torch
from torch import Tensor

from .jit import compile_exact_kernel, run_parallel, run_serial
from .scalars import hash_splitmix64


def mask_duplicates(nodes: Tensor, seeds: Tensor) -> Tensor:
    nodes, seeds = nodes.contiguous(), seeds.contiguous()
    out = torch.empty_like(nodes)
    operation_count = nodes.numel() * nodes.size(1)
    run_parallel(_mask_rows, len(nodes), operation_count, nodes, seeds, out)
    return out


def relabel_nodes(known: Tensor, sampled: Tensor) -> tuple[Tensor, Tensor]:
    n_id = torch.cat([known, sampled])
    row = torch.empty_like(n_id)
    node_count = run_serial(_relabel_in_place, n_id, len(known), row)
    return n_id[:node_count], row[len(known) :]


@compile_exact_kernel
def _mask_rows(start: int, stop: int, nodes: Any, seeds: Any, out: Any) -> None:
    for i in range(start, stop):
        for j in range(nodes.shape[1]):
            node = nodes[i, j]
            is_duplicate = node == seeds[i]
            for previous_index in range(j):
                is_duplicate |= nodes[i, previous_index] == node
            out[i, j] = -1 if is_duplicate else node


@compile_exact_kernel
def _relabel_in_place(n_id: Any, num_known: int, row: Any) -> int:
    """Compacts ``n_id`` in place, using a hash table of size O(n)."""
    capacity = 2
    while capacity < 2 * len(n_id):
        capacity *= 2
    slots = np.full(capacity, -1, np.int32)
    node_count = 0
    for i in range(len(n_id)):
        node = n_id[i]
        if node < 0 and i >= num_known:
            row[i] = -1
            continue
        slot = hash_splitmix64(node) & (capacity - 1)
        while slots[slot] >= 0 and n_id[slots[slot]] != node:
            slot = (slot + 1) & (capacity - 1)
        is_new = slots[slot] < 0
        if is_new:
            slots[slot] = node_count
        row[i] = slots[slot]
        if is_new or i < num_known:
            n_id[node_count] = node
            node_count += 1
    return node_count
