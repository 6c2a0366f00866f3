"""PyAGC's methods, called through its public API as its own benchmark does."""

import copy
import math
import sys

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data


def run_pyagc_s3gc(
    data: Data,
    k: int,
    seed: int,
    epochs: int = 200,
    walk_length: int = 3,
    hops: int = 3,
    walks_per_node: int = 10,
    batch_size: int | None = None,
) -> Tensor:
    """PyAGC's S3GC. The defaults are its published settings for Cora;
    on the graphs that it trains in batches, it uses its deeper encoder.

    As in its benchmark, a context is an entire walk with one negative walk,
    training stops after 20 epochs without a lower loss, and its own k-means
    clusters the embedding of the best epoch with 10 starts. The best state is
    kept in memory, which excludes checkpoint writes from its time.
    """
    disable_ogb_version_check()
    from pyagc.clusters import KMeansClusterHead
    from pyagc.models.s3gc import S3GC, precompute_features

    model = S3GC(
        data.edge_index,
        data.num_nodes,
        in_channels=data.num_features,
        hidden_channels=256,
        walk_length=walk_length,
        context_size=walk_length,
        walks_per_node=walks_per_node,
        scale='small' if batch_size is None else 'medium',
    )
    ax, sx = precompute_features(
        data.x,
        data.edge_index,
        data.num_nodes,
        method='ppr',
        alpha=0.2,
        k_hop=hops,
        verbose=False,
    )
    model.set_precomputed_features(ax, sx)
    loader = model.loader(batch_size=batch_size or data.num_nodes, shuffle=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    best_loss, best_epoch, best_state = math.inf, 0, model.state_dict()
    for epoch in range(epochs):
        loss = model.train_epoch(loader, optimizer, epoch, verbose=False)
        if loss < best_loss:
            best_loss, best_epoch = loss, epoch
            best_state = copy.deepcopy(model.state_dict())
        elif epoch - best_epoch >= 20:
            break
    model.load_state_dict(best_state)

    with torch.no_grad():
        z = model.embed()
    return KMeansClusterHead(k, n_init=10, random_state=seed).fit_predict(z)


def run_ms2cag(data: Data, k: int, seed: int) -> Tensor:
    """PyAGC's MS2CAG with its defaults, on dense features: it requires them.

    Its own k-means clusters the L2-normalized rows, the read-out that PyAGC's
    benchmark uses on all but one graph.
    """
    disable_ogb_version_check()
    from pyagc.clusters import KMeansClusterHead
    from pyagc.models import MS2CAG

    z = F.normalize(MS2CAG(k).embed(data.x, data.edge_index))
    return KMeansClusterHead(k, n_init=10, random_state=seed).fit_predict(z)


def disable_ogb_version_check() -> None:
    """Blocks the online version check of ogb, which PyAGC imports."""
    sys.modules['outdated'] = None  # type: ignore[assignment]
