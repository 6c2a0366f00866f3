"""The scenario for the training loop of docs/pyg.md."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.typing import WITH_PYG_LIB

from torch_geometric_s3gc import S3GC, RandomWalkPositiveSampler, S3GCTransform
from torch_geometric_s3gc.cluster import cluster_embeddings

from .cases import Case
from .checks import (
    check_hierarchy,
    check_rows,
    check_size_order,
    check_sizes,
    merge_edges,
)
from .graphs import FEATURE_TRANSFORMS, choose_item

MAX_EPOCHS = 3


def run_parts(case: Case) -> None:
    """Trains with a random loader, and clusters the embeddings and those of
    another encoder."""
    rng, options, original = case.rng, case.options, case.make_data()
    torch.manual_seed(options['random_state'])
    keys = set(original.keys())
    transform = S3GCTransform(
        options.get('feature_weight', 'auto'), duplicates=options['duplicates']
    )
    data = transform(original)
    assert set(original.keys()) == keys
    batch_size = choose_item(rng, [max(case.num_nodes // 5, 1), 4096])
    model = S3GC.from_data(data, batch_size)
    sampler = RandomWalkPositiveSampler(data)
    if rng.random() < 0.5 and WITH_PYG_LIB:
        loader = NeighborLoader(
            data, [0], batch_size=batch_size, shuffle=True, transform=sampler
        )
    else:
        loader = sampler.loader(batch_size=batch_size, shuffle=True)

    is_edge = merge_edges(case.edges, None, case.num_nodes, 'max') > 0
    is_reachable = np.linalg.matrix_power(
        is_edge + np.eye(case.num_nodes), sampler.walk_length
    )
    optimizer = model.optimizer()
    for _ in range(min(model.num_epochs, MAX_EPOCHS)):
        seeds = []
        for batch in loader:
            optimizer.zero_grad()
            z = model(batch.ax, batch.sx, batch.n_id)
            loss = model.loss(z, batch.positives, batch.negatives)
            loss.backward()
            optimizer.step()
            assert -1 <= loss.item() <= 0
            assert torch.equal(batch.ax, data.ax[batch.n_id])
            rows, columns = (batch.positives >= 0).nonzero(as_tuple=True)
            anchors = batch.n_id[rows].numpy()
            positives = batch.n_id[batch.positives[rows, columns]].numpy()
            assert is_reachable[anchors, positives].all()
            assert (anchors != positives).all()
            seeds += batch.n_id[: batch.batch_size].tolist()
        assert sorted(seeds) == list(range(case.num_nodes))

    _check_clustering(case, model.embed(data), data)
    other_z = choose_item(rng, FEATURE_TRANSFORMS.values())(
        rng.normal(size=(case.num_nodes, choose_item(rng, [1, 8, 200])))
    )
    _check_clustering(case, other_z, choose_item(rng, [data, original]))


def _check_clustering(case: Case, z: Tensor | np.ndarray, data: Data) -> None:
    names = 'n_clusters', 'min_cluster_size', 'max_cluster_size'
    params = {name: case.options[name] for name in names}
    result = cluster_embeddings(z, data, **params)
    labels, k = result.labels.numpy(), result.n_clusters
    rows = pd.DataFrame(
        {
            'cluster': labels,
            'confidence': result.confidence,
            'second_choice': result.second_labels,
        }
    )
    check_rows(rows, np.asarray(z), case.num_nodes, np.arange(k))
    check_sizes(np.bincount(labels, minlength=k), params)
    check_size_order(labels)
    counts = result.level_n_clusters
    levels = [result.get_labels(level).numpy() for level in range(len(counts))]
    check_hierarchy(labels, counts, levels)
    stability = result.stability
    assert len(stability) == k and ((stability >= 0) & (stability <= 1)).all()
