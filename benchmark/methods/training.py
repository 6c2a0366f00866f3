"""The training loop and sparse GCN of the neural baselines."""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module, ModuleList
from torch_geometric.index import index2ptr
from torch_geometric.nn import Linear
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import sort_edge_index

# Products use bfloat16 if the CPU supports it; weights and losses are float32.
DTYPE = (
    torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
)


def enable_autocast() -> torch.autocast:
    return torch.autocast('cpu', enabled=DTYPE is torch.bfloat16)


def train_model(
    model: Module,
    compute_loss: Callable[[int], Tensor],
    steps: int,
    lr: float,
    weight_decay: float = 0.0,
    early_stopping_steps: int | None = None,
) -> None:
    """Minimizes ``compute_loss(step)`` with Adam, then sets evaluation mode.

    If the loss does not decrease for ``early_stopping_steps`` steps, training
    stops and the best weights are restored. No labels are used.
    """
    optimizer = torch.optim.Adam(
        model.parameters(), lr, weight_decay=weight_decay, fused=True
    )
    best_loss, best_step, best_state = math.inf, 0, None
    for step in range(steps):
        optimizer.zero_grad()
        loss = compute_loss(step)
        if early_stopping_steps is not None:
            if loss.item() < best_loss:
                best_loss, best_step = loss.item(), step
                best_state = copy.deepcopy(model.state_dict())
            elif step - best_step >= early_stopping_steps:
                break
        loss.backward()
        optimizer.step()
    if best_state is not None:
        model.load_state_dict(best_state)
    model.eval().requires_grad_(False)


class Adjacency:
    """The symmetrically normalized adjacency of an undirected graph.

    :obj:`adj @ x` is differentiable in :obj:`x` and, unlike the sparse
    product in PyG's :class:`GCNConv`, works in bf16 on a CPU.
    """

    def __init__(
        self, edge_index: Tensor, num_nodes: int, self_loops: bool = True
    ) -> None:
        edges = gcn_norm(edge_index, None, num_nodes, add_self_loops=self_loops)
        (row, self.col), self.value = sort_edge_index(*edges, num_nodes)
        self.rowptr = index2ptr(row, num_nodes)

    def __matmul__(self, x: Tensor) -> Tensor:
        return _SymmetricProduct.apply(self, x)


class _SymmetricProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adj: Adjacency, x: Tensor) -> Tensor:
        ctx.adj = adj
        return F.embedding_bag(
            adj.col,
            x.detach().contiguous(),
            adj.rowptr,
            mode='sum',
            per_sample_weights=adj.value.to(x.dtype),
            include_last_offset=True,
        )

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, ctx.adj @ grad


class GCN(Module):
    """Graph convolutions with ``layer_sizes``, each followed by an
    activation."""

    def __init__(
        self, layer_sizes: list[int], activation: Callable[[int], Module]
    ) -> None:
        super().__init__()
        self.linears = ModuleList(
            map(make_linear, layer_sizes, layer_sizes[1:])
        )
        self.activations = ModuleList(map(activation, layer_sizes[1:]))

    def forward(self, x: Tensor, adj: Adjacency) -> Tensor:
        with enable_autocast():
            for layer, activation in zip(self.linears, self.activations):
                x = activation(layer(adj @ x))
        return x


def make_linear(in_channels: int, out_channels: int) -> Linear:
    return Linear(
        in_channels,
        out_channels,
        weight_initializer='glorot',
        bias_initializer='zeros',
    )
