"""Self-supervised node embeddings, clustered by k-means.

Embeddings are L2-normalized first, except MVGRL's. On Pubmed, the opposite
choice lowers the NMI of DGI and MVGRL by over 5 points.
"""

import copy
import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import ELU, BatchNorm1d, ModuleList, PReLU, ReLU, Sequential
from torch_geometric.data import Data
from torch_geometric.nn import DeepGraphInfomax, Node2Vec
from torch_geometric.utils import dropout_edge

from .classical import cluster_rows
from .training import (
    DTYPE,
    GCN,
    Adjacency,
    enable_autocast,
    make_linear,
    train_model,
)


def run_node2vec(data: Data, k: int, seed: int, epochs: int = 10) -> np.ndarray:
    """PyG's Node2Vec (Grover and Leskovec, 2016): 128 channels, p = q = 1.

    Deviations: an epoch takes 10 walks of one context (10 steps) from each
    node, not the sliding contexts of 80-step walks, and trains by Adam at
    0.01. Embeddings start near zero as in word2vec, not at PyG's N(0, 1).
    """
    model = Node2Vec(
        data.edge_index,
        embedding_dim=128,
        walk_length=11,
        context_size=11,
        walks_per_node=10,
        num_nodes=data.num_nodes,
    )
    torch.nn.init.uniform_(model.embedding.weight, -0.5 / 128, 0.5 / 128)
    loader = model.loader(batch_size=256, shuffle=True)
    batches = (batch for _ in range(epochs) for batch in loader)
    steps = epochs * len(loader)
    train_model(model, lambda step: model.loss(*next(batches)), steps, lr=0.01)
    return _cluster_normalized(model(), k, seed)


def run_dgi(
    data: Data, k: int, seed: int, steps: int = 1000, channels: int = 512
) -> np.ndarray:
    """PyG's DeepGraphInfomax (Veličković et al., 2019).

    One convolution with PReLU on features whose rows sum to 1, Adam at 0.001
    and early stopping after 20 steps. Deviation: at most 1,000 steps.

    On Pubmed it ends about 6 points below the NMI published with S³GC, and
    PyG's own :class:`GCNConv` in float32 has the same learning curve. Training
    raises a linear classifier's accuracy, but lowers the NMI of k-means from
    about 30 in the first 15 steps. Selecting those would require labels.
    """
    x = F.normalize(data.x, p=1).to(DTYPE)
    adj = Adjacency(data.edge_index, data.num_nodes)
    model = DeepGraphInfomax(
        channels,
        encoder=GCN([x.size(1), channels], lambda num_channels: PReLU()),
        summary=lambda z, *inputs: z.mean(dim=0).sigmoid(),
        corruption=lambda x, adj: (_shuffle_rows(x), adj),
    )

    def compute_loss(step: int) -> Tensor:
        return model.loss(*(out.float() for out in model(x, adj)))

    train_model(model, compute_loss, steps, lr=1e-3, early_stopping_steps=20)
    return _cluster_normalized(model.encoder(x, adj), k, seed)


def run_grace(
    data: Data,
    k: int,
    seed: int,
    steps: int = 200,
    channels: int = 128,
    lr: float = 5e-4,
    temperature: float = 0.4,
    drop_rates: tuple[tuple[float, float], ...] = ((0.2, 0.3), (0.4, 0.4)),
) -> np.ndarray:
    """GRACE (Zhu et al., 2020). The defaults are its settings for Cora.

    :obj:`drop_rates` contains each view's edge and column dropout rates.
    Deviations: a step contrasts at most 2,048 random nodes, an edge
    is dropped in both directions at once, and Pubmed gets 300 steps of the
    published 1,500. The features are scaled to rows that sum to 1.
    """
    x = F.normalize(data.x, p=1).to(DTYPE)
    encoder = GCN(
        [x.size(1), 2 * channels, channels], lambda num_channels: ReLU()
    )
    head = Sequential(
        make_linear(channels, channels), ELU(), make_linear(channels, channels)
    )

    def compute_loss(step: int) -> Tensor:
        nodes = torch.randperm(len(x))[:2048]
        views = [
            _augment_graph(x, data.edge_index, *rates) for rates in drop_rates
        ]
        z = torch.cat([encoder(*view)[nodes] for view in views])
        z = F.normalize(head(z.float()))
        with enable_autocast():
            scores = (z / temperature) @ z.t()
        positive_index = torch.arange(len(z)).roll(len(nodes))
        return F.cross_entropy(
            scores.fill_diagonal_(-math.inf).float(), positive_index
        )

    train_model(
        ModuleList([encoder, head]), compute_loss, steps, lr, weight_decay=1e-5
    )
    return _cluster_normalized(
        encoder(x, Adjacency(data.edge_index, len(x))), k, seed
    )


def run_bgrl(data: Data, k: int, seed: int, steps: int = 200) -> np.ndarray:
    """BGRL (Thakoor et al., 2022), with its settings for Coauthor CS.

    Convolutions of 512 and 256 channels with batch norm and PReLU, and a
    target network whose momentum grows from 0.99 to 1. Deviations: 200 steps
    of Adam at a constant 0.0005 instead of 10,000 of AdamW on a cosine
    schedule, at most 2,048 random nodes in a step's loss, and an edge is
    dropped in both directions at once.
    """
    x = data.x.to(DTYPE)
    online = GCN(
        [x.size(1), 512, 256],
        lambda num_channels: Sequential(BatchNorm1d(num_channels), PReLU()),
    )
    target = copy.deepcopy(online).requires_grad_(False)
    predictor = Sequential(
        make_linear(256, 512), PReLU(), make_linear(512, 256)
    )

    def compute_loss(step: int) -> Tensor:
        update_rate = 0.01 * (1 + math.cos(math.pi * step / steps)) / 2
        for target_parameter, online_parameter in zip(
            target.parameters(), online.parameters()
        ):
            target_parameter.lerp_(online_parameter.detach(), update_rate)
        nodes = torch.randperm(len(x))[:2048]
        views = [
            _augment_graph(x, data.edge_index, 0.3, 0.3),
            _augment_graph(x, data.edge_index, 0.2, 0.4),
        ]
        online_z = torch.cat([online(*view)[nodes] for view in views]).float()
        target_z = torch.cat(
            [target(*view)[nodes] for view in views[::-1]]
        ).float()
        return 2 - 2 * F.cosine_similarity(predictor(online_z), target_z).mean()

    train_model(ModuleList([online, predictor]), compute_loss, steps, lr=5e-4)
    return _cluster_normalized(
        online(x, Adjacency(data.edge_index, len(x))), k, seed
    )


def run_mvgrl(data: Data, k: int, seed: int, steps: int = 600) -> np.ndarray:
    """MVGRL (Hassani and Khasahmadi, 2020).

    One convolution of 512 channels on the adjacency and one on its PPR
    diffusion (0.2), each contrasted with the other's summary on 4 samples of
    2,000 nodes; Adam at 0.001 with early stopping after 20 steps. Deviations:
    the diffusion is 20 sparse products, not a dense inverse; nodes are sampled
    after propagation, so they keep all their neighbors; the negatives are
    reshuffled every 10 steps; at most 600 steps, not 3,000. The features
    are scaled to rows that sum to 1.
    """
    x = F.normalize(data.x, p=1)
    adj = Adjacency(data.edge_index, data.num_nodes)
    encoders = ModuleList(
        Sequential(make_linear(x.size(1), 512), PReLU()) for _ in range(2)
    )
    discriminator = make_linear(512, 512)
    positive_views = negative_views = _compute_mvgrl_views(x, adj)

    def encode_views(views: list[Tensor], nodes: Tensor) -> Tensor:
        with enable_autocast():
            pairs = zip(encoders, views)
            return torch.stack(
                [encoder(view[nodes]) for encoder, view in pairs]
            )

    def compute_loss(step: int) -> Tensor:
        nonlocal negative_views
        if step % 10 == 0:
            negative_views = _compute_mvgrl_views(_shuffle_rows(x), adj)
        nodes = torch.stack([torch.randperm(len(x))[:2000] for _ in range(4)])
        z = encode_views(positive_views, nodes).float()
        negative_z = encode_views(negative_views, nodes).float()
        summary = discriminator(z.mean(dim=2).sigmoid()).flip(0).unsqueeze(-1)
        return (
            F.softplus(-(z @ summary)) + F.softplus(negative_z @ summary)
        ).mean()

    train_model(
        ModuleList([encoders, discriminator]),
        compute_loss,
        steps,
        1e-3,
        early_stopping_steps=20,
    )
    return cluster_rows(
        encode_views(positive_views, torch.arange(len(x))).float().sum(dim=0),
        k,
        seed,
    )


def _compute_mvgrl_views(x: Tensor, adj: Adjacency) -> list[Tensor]:
    diffused, restart_term = x, 0.2 * x
    for _ in range(20):
        diffused = (adj @ diffused).mul_(0.8).add_(restart_term)
    return [(adj @ x).to(DTYPE), diffused.to(DTYPE)]


def _augment_graph(
    x: Tensor,
    edge_index: Tensor,
    edge_drop_rate: float,
    column_drop_rate: float,
) -> tuple[Tensor, Adjacency]:
    edge_index, _ = dropout_edge(
        edge_index, edge_drop_rate, force_undirected=True
    )
    column_mask = torch.rand(x.size(1)) >= column_drop_rate
    return x * column_mask.to(x.dtype), Adjacency(edge_index, len(x))


def _shuffle_rows(x: Tensor) -> Tensor:
    return x.index_select(0, torch.randperm(len(x)))


def _cluster_normalized(z: Tensor, k: int, seed: int) -> np.ndarray:
    return cluster_rows(F.normalize(z.float()), k, seed)
