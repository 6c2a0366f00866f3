"""Fits with one option or input type changed, on any graph with features.

Each variant takes the graph, the true k and a seed. It builds its input, which
is not timed, and returns the function to time.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import torch
from torch_geometric.data import Data, HeteroData

from torch_geometric_s3gc import S3GCClustering

from .methods.s3gc import fit_s3gc

Fit = Callable[[], S3GCClustering]


def prepare_automatic_k(data: Data, k: int, seed: int) -> Fit:
    return partial(fit_s3gc, data, 'auto', seed)


def prepare_hierarchy(data: Data, k: int, seed: int) -> Fit:
    """Includes the first access to the hierarchy and the stability."""

    def fit_and_compute_hierarchy() -> S3GCClustering:
        model = fit_s3gc(data, k, seed)
        _ = model.get_labels(-1), model.stability_
        return model

    return fit_and_compute_hierarchy


def prepare_weights(data: Data, k: int, seed: int) -> Fit:
    """Adds symmetric weights that are independent of the clusters."""
    generator = torch.Generator().manual_seed(seed)
    node_weight = torch.randn(data.num_nodes, generator=generator).exp()
    weight = node_weight[data.edge_index].sum(0)
    weighted_data = Data(data.x, data.edge_index, edge_weight=weight)
    return partial(fit_s3gc, weighted_data, k, seed)


def prepare_size_limits(data: Data, k: int, seed: int) -> Fit:
    """Limits the sizes to between half and twice the mean."""
    return partial(
        fit_s3gc,
        data,
        k,
        seed,
        min_cluster_size=max(data.num_nodes // (2 * k), 1),
        max_cluster_size=2 * data.num_nodes // k,
    )


def prepare_no_features(data: Data, k: int, seed: int) -> Fit:
    graph = Data(edge_index=data.edge_index, num_nodes=data.num_nodes)
    return partial(fit_s3gc, graph, k, seed)


def prepare_knn_graph(data: Data, k: int, seed: int) -> Fit:
    return partial(fit_s3gc, data.x, k, seed)


def prepare_hetero_data(data: Data, k: int, seed: int) -> Fit:
    """Splits the nodes into two types, of which only the first has features."""
    boundary = data.num_nodes // 2
    hetero_data = HeteroData(
        first={'x': data.x[:boundary]},
        second={'num_nodes': data.num_nodes - boundary},
    )
    is_second = data.edge_index >= boundary
    for (i, source), (j, target) in product(
        enumerate(hetero_data.node_types), repeat=2
    ):
        has_type = (is_second[0] == i) & (is_second[1] == j)
        offset = boundary * torch.tensor([[i], [j]])
        edge_index = data.edge_index[:, has_type].sub_(offset)
        hetero_data[source, target].edge_index = edge_index
    return partial(fit_s3gc, hetero_data, k, seed)


def prepare_warm_start(data: Data, k: int, seed: int) -> Fit:
    """Times the refit after 1% of the edges are replaced."""
    edge_group = data.edge_index.sum(0) % 100
    previous_data, changed_data = (
        Data(data.x, data.edge_index[:, edge_group != omitted_group])
        for omitted_group in (0, 1)
    )
    model = fit_s3gc(previous_data, k, seed, warm_start=True)
    return partial(model.fit, changed_data)


VARIANTS: dict[str, Callable[[Data, int, int], Fit]] = {
    'automatic-k': prepare_automatic_k,
    'hierarchy': prepare_hierarchy,
    'weights': prepare_weights,
    'size-limits': prepare_size_limits,
    'no-features': prepare_no_features,
    'knn-graph': prepare_knn_graph,
    'hetero-data': prepare_hetero_data,
    'warm-start': prepare_warm_start,
}
