"""Networks that output cluster assignments directly.

PyG's :func:`dense_mincut_pool` and :class:`DMoNPooling` require a dense
adjacency matrix, 1.6 GB on Pubmed, so their losses are implemented here for a
sparse one. The tests compare them with PyG's.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import ELU, SELU, Dropout, Module, Sequential
from torch_geometric.data import Data
from torch_geometric.utils import degree

from .training import (
    DTYPE,
    Adjacency,
    enable_autocast,
    make_linear,
    train_model,
)


def run_mincut_pool(
    data: Data, k: int, seed: int, steps: int = 10_000
) -> Tensor:
    """MinCutPool (Bianchi et al., 2020), with its authors' settings.

    One convolution of 16 channels with a skip connection and ELU, and Adam
    at 0.0005. The features are scaled to rows that sum to 1.
    """
    adj = Adjacency(data.edge_index, data.num_nodes, self_loops=False)
    x = F.normalize(data.x, p=1)
    model = Sequential(
        make_linear(2 * x.size(1), 16), ELU(), make_linear(16, k)
    )
    return _train_and_assign(
        model,
        x,
        adj,
        lambda assignments: compute_mincut_loss(assignments, adj),
        steps,
        5e-4,
    )


def run_dmon(data: Data, k: int, seed: int, steps: int = 1000) -> Tensor:
    """DMoN (Tsitsulin et al., 2023), with the settings of its authors' code.

    One convolution of 64 channels with a skip connection and SELU, dropout
    of 0.5 on the assignments, and Adam at 0.001.
    """
    adj = Adjacency(data.edge_index, data.num_nodes, self_loops=False)
    model = Sequential(
        make_linear(2 * data.num_features, 64),
        SELU(),
        make_linear(64, k),
        Dropout(0.5),
    )
    return _train_and_assign(
        model,
        data.x,
        adj,
        lambda assignments: compute_dmon_loss(assignments, data.edge_index),
        steps,
        1e-3,
    )


def compute_mincut_loss(assignments: Tensor, adj: Adjacency) -> Tensor:
    """The relaxed normalized cut plus the orthogonality penalty."""
    degrees = adj @ assignments.new_ones(len(assignments), 1)
    cut_loss = (
        -(assignments * (adj @ assignments)).sum()
        / (degrees * assignments * assignments).sum()
    )
    gram, k = assignments.t() @ assignments, assignments.size(1)
    return cut_loss + (gram / gram.norm() - torch.eye(k) / math.sqrt(k)).norm()


def compute_dmon_loss(assignments: Tensor, edge_index: Tensor) -> Tensor:
    """Negative soft modularity plus the collapse penalty."""
    row, col = edge_index
    internal_weight = (
        assignments.index_select(0, row) * assignments.index_select(0, col)
    ).sum() / len(row)
    expected_weight = (
        (degree(row, len(assignments)) @ assignments / len(row)).square().sum()
    )
    collapse_penalty = (
        assignments.mean(0).norm() * math.sqrt(assignments.size(1)) - 1
    )
    return expected_weight - internal_weight + collapse_penalty


def _train_and_assign(
    model: Module,
    x: Tensor,
    adj: Adjacency,
    loss: Callable[[Tensor], Tensor],
    steps: int,
    lr: float,
) -> Tensor:
    # A first convolution with a skip connection is linear in these columns.
    inputs = torch.cat([adj @ x, x], dim=1).to(DTYPE)

    def compute_assignments() -> Tensor:
        with enable_autocast():
            return model(inputs).float().softmax(dim=1)

    train_model(model, lambda step: loss(compute_assignments()), steps, lr)
    return compute_assignments().argmax(dim=1)
