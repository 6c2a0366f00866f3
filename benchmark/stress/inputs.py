"""Scenarios for input types: edge weights, points, node types and cells."""

import itertools

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from numpy.testing import assert_array_equal
from torch_geometric.data import Data, HeteroData

from torch_geometric_s3gc import S3GCClustering

from .cases import NUM_NEW_NODES, Case
from .checks import (
    check_adjacency,
    check_equal_fits,
    check_fit,
    check_new_node,
    check_round_trip,
    check_rows,
    expect_error,
    merge_edges,
)
from .graphs import FEATURE_TRANSFORMS, choose_item, sample_matrix


def run_edge_weights(case: Case) -> None:
    """Duplicate edges with integer weights, in a named attribute, must give the
    fit of the merged edges."""
    rng, num_nodes, data = case.rng, case.num_nodes, case.make_data()
    num_edges = case.edges.shape[1]
    edges = case.edges[:, rng.integers(max(num_edges, 1), size=2 * num_edges)]
    edges = np.where(rng.random(2 * num_edges) < 0.3, edges[::-1], edges)
    weight = rng.integers(0, 5, 2 * num_edges)
    data = Data(data.x, torch.from_numpy(edges), num_nodes=num_nodes)
    attribute = choose_item(rng, ['edge_weight', 'weight', 'count'])
    data[attribute] = torch.from_numpy(weight)
    name = choose_item(rng, [None, attribute, attribute, 'none'])
    is_weighted = name == attribute or (name is None and attribute != 'count')

    model = S3GCClustering(**case.options | {'n_neighbors': 0})
    with expect_error('absent'):
        model.fit(data, edge_weight='absent')
    check_fit(model.fit(data, edge_weight=name), num_nodes)
    expected = merge_edges(
        edges, weight if is_weighted else None, num_nodes, model.duplicates
    )
    check_adjacency(model, expected)
    check_equal_fits(
        S3GCClustering(**model.get_params()).fit(data.x, adjacency=expected),
        model,
    )
    assert_array_equal(check_round_trip(model).predict(data), model.labels_)


def run_points(case: Case) -> None:
    """Features without edges get a k-nearest-neighbor graph."""
    rng, num_nodes = case.rng, case.num_nodes
    x = case.x
    if x is None:
        x = sample_matrix(rng, 'float64', num_nodes + NUM_NEW_NODES)
    if isinstance(x, np.ndarray) and x.itemsize != 2 and rng.random() < 0.3:
        x = scipy.sparse.csr_array(x)
    n_neighbors = choose_item(rng, ['auto', 'auto', 0, 1, 4, 15, 1000])
    model = S3GCClustering(**case.options | {'n_neighbors': n_neighbors})
    check_fit(model.fit(x[:num_nodes]), num_nodes)

    count = 10 * (num_nodes >= 100) if n_neighbors == 'auto' else n_neighbors
    count = min(count, num_nodes - 1)
    assert model.n_neighbors_ in (0, count)  # 0 for duplicate rows.
    adjacency = model.adjacency_.to_dense().numpy() > 0
    assert (adjacency == adjacency.T).all() and not adjacency.diagonal().any()
    assert adjacency.sum(1).min() >= model.n_neighbors_
    assert adjacency.sum() <= 2 * num_nodes * model.n_neighbors_

    loaded_model = check_round_trip(model)
    predictions = model.predict_frame(x)
    check_rows(
        predictions, model.transform(x), x.shape[0], np.unique(model.labels_)
    )
    pd.testing.assert_frame_equal(loaded_model.predict_frame(x), predictions)
    if case.is_planted and model.feature_weight != 1:  # The rows are distinct.
        assert model.n_neighbors_ == count
        if count and model.feature_weight != 0:
            assert_array_equal(predictions.cluster[:num_nodes], model.labels_)
    if model.n_neighbors_ and model.feature_weight_ > 0:
        assert_array_equal(model.predict(x[:num_nodes]), model.labels_)


def run_node_types(case: Case) -> None:
    """Splits the nodes of a graph into up to three types, which may be empty or
    have no features."""
    rng, num_nodes, edges = case.rng, case.num_nodes, case.edges
    inner_bounds = np.sort(rng.integers(num_nodes + 1, size=rng.integers(3)))
    bounds = [0, *inner_bounds.tolist(), num_nodes]
    ranges = dict(zip(['user', 'item', 'tag'], itertools.pairwise(bounds)))
    data, x = HeteroData(), case.make_data().x
    for name, (start, stop) in ranges.items():
        data[name].num_nodes = stop - start
        if x is not None and rng.random() < 0.6:
            data[name].x = x[start:stop, : choose_item(rng, [2, None, None])]

    weight = np.ones(edges.shape[1], np.int64)
    for source, target in itertools.product(ranges, repeat=2):
        start, stop = np.array([ranges[source], ranges[target]]).T[..., None]
        has_type = ((edges >= start) & (edges < stop)).all(0)
        store = data[source, 'to', target]
        store.edge_index = torch.from_numpy(edges[:, has_type] - start)
        if rng.random() < 0.3:
            weight[has_type] = rng.integers(0, 4, has_type.sum())
            store.edge_weight = torch.from_numpy(weight[has_type])

    model = S3GCClustering(**case.options | {'n_neighbors': 0}).fit(data)
    check_fit(model, num_nodes)
    check_adjacency(
        model, merge_edges(edges, weight, num_nodes, model.duplicates)
    )
    assert model.to_frame()[['node', 'node_type']].values.tolist() == [
        [f'{name}:{index}', name]
        for name, (start, stop) in ranges.items()
        for index in range(stop - start)
    ]
    loaded_model = check_round_trip(model)
    assert_array_equal(loaded_model.predict(data), model.labels_)
    check_new_node(loaded_model)


def run_annotated_data(case: Case) -> None:
    """The edges of an ``AnnData`` come from ``obsp``, from the positions within
    each section, or from the features."""
    import anndata

    rng, num_nodes = case.rng, case.num_nodes
    x = case.x
    if not isinstance(x, np.ndarray) or x.itemsize == 2:
        x = sample_matrix(rng, 'bytes', num_nodes)
    x, ids = x[:num_nodes], [f'cell{i}' for i in rng.permutation(num_nodes)]
    sections = rng.integers(choose_item(rng, [1, 2, 9]), size=num_nodes)
    adata = anndata.AnnData(obs=pd.DataFrame({'section': sections}, ids))
    if rng.random() < 0.2:
        adata.obsm['X_pca'] = x
    else:
        matrix = choose_item(rng, [x, scipy.sparse.csr_matrix(x)])
        adata = anndata.AnnData(matrix, adata.obs)
    graph_key = choose_item(
        rng, ['spatial_connectivities', 'connectivities', None, None]
    )
    expected = merge_edges(case.edges, None, num_nodes, 'sum')
    if graph_key:
        adata.obsp[graph_key] = scipy.sparse.csr_matrix(expected)
    if has_positions := rng.random() < 0.7:
        transform = choose_item(rng, FEATURE_TRANSFORMS.values())
        adata.obsm['spatial'] = transform(rng.normal(size=(num_nodes, 2)))

    n_neighbors = choose_item(rng, ['auto', 'auto', 1, 20])
    model = S3GCClustering(**case.options | {'n_neighbors': n_neighbors})
    summary = repr(adata)
    check_fit(model.fit(adata), num_nodes)
    assert repr(adata) == summary and model.node_ids_.tolist() == ids
    if graph_key and expected.any():
        check_adjacency(model, expected)
    elif has_positions and model.n_neighbors_:
        assert model.n_neighbors_ == (
            6 if n_neighbors == 'auto' else n_neighbors
        )
        adjacency = model.adjacency_.to_dense().numpy() > 0
        is_same_section = sections[:, None] == sections
        assert not (adjacency & ~is_same_section).any()
        min_degree = np.minimum(is_same_section.sum(1) - 1, model.n_neighbors_)
        assert (adjacency.sum(1) >= min_degree).all()
    assert_array_equal(check_round_trip(model).predict(adata), model.labels_)
