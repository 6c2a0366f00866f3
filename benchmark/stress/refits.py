"""Scenarios that continue from a fit: recut, other graphs and warm starts."""

import copy

import numpy as np
import pandas as pd
import torch
from numpy.testing import assert_allclose, assert_array_equal

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.tables import NamedGraph

from .cases import Case, sample_size_limits
from .checks import (
    check_equal_fits,
    check_fit,
    check_new_node,
    check_round_trip,
    check_rows,
    expect_error,
)
from .graphs import choose_item

NUM_WARM_STARTS = 3
PERMUTATION_TOLERANCE = 0.05  # The sums of bfloat16 rows change their order.


def run_recut(case: Case) -> None:
    """A recut, also of a loaded model, equals a fit with its parameters."""
    data, num_nodes = case.make_data(), case.num_nodes
    model = S3GCClustering(**case.options).fit(data)
    check_fit(model, num_nodes)
    loaded_model = check_round_trip(model)
    params = sample_size_limits(case.rng, num_nodes)
    params['max_cluster_size'] = params['max_cluster_size'] or num_nodes
    expected = S3GCClustering(**case.options | params).fit(data)
    check_fit(expected, num_nodes)
    check_equal_fits(model.recut(**params), expected)
    check_equal_fits(loaded_model.recut(**params), expected)
    with expect_error('max_cluster_size'):
        model.recut(1, min_cluster_size=1, max_cluster_size=num_nodes - 1)
    check_equal_fits(model, loaded_model)  # Neither has changed.


def run_graph_prediction(case: Case) -> None:
    """The fitted graph gives back its result. The prediction for another graph
    does not depend on the order of its nodes."""
    rng, data = case.rng, case.make_data()
    model = S3GCClustering(**case.options).fit(data)
    loaded_model = check_round_trip(model)
    for predictor in model, loaded_model:
        assert_array_equal(predictor.predict(data), model.labels_)
        assert_allclose(predictor.transform(data), model.embedding_)
    if case.num_nodes == 1:
        return

    num_nodes = int(rng.integers(1, case.num_nodes))
    other = data.subgraph(torch.arange(num_nodes))
    if model.feature_weight_ < 0.25 or data.x is None:
        with expect_error('different graph'):
            model.predict(other)
        return
    predictions, z = model.predict_frame(other), model.transform(other)
    check_rows(predictions, z, num_nodes, np.unique(model.labels_))
    pd.testing.assert_frame_equal(
        loaded_model.predict_frame(other), predictions
    )
    if case.is_planted and not model.n_neighbors_:
        order = rng.permutation(num_nodes)
        assert_allclose(
            model.transform(other.subgraph(torch.from_numpy(order))),
            z[order],
            atol=PERMUTATION_TOLERANCE,
        )


def run_warm_starts(case: Case) -> None:
    """Refits a sequence of subgraphs, both from memory and from a loaded
    model."""
    rng, num_nodes = case.rng, case.num_nodes
    fraction = choose_item(rng, [0, 0.01, 0.01, 0.03, 0.1, 0.5])
    min_size = max(num_nodes - int(np.ceil(fraction * num_nodes)), 1)
    params = sample_size_limits(rng, min_size)
    if params['max_cluster_size']:  # Feasible for every subgraph.
        params['max_cluster_size'] += num_nodes - min_size
    has_points = isinstance(case.x, np.ndarray) and rng.random() < 0.3
    if has_points:
        case.edges, case.weight = case.edges[:, :0], None
    graph = _sample_subgraph(case, min_size, fraction)
    model = S3GCClustering(**case.options | params, warm_start=True).fit(graph)
    retired_numbers: set[int] = set()
    for _ in range(NUM_WARM_STARTS):
        previous_model = copy.copy(model)
        loaded_model = check_round_trip(model)
        is_changed = fraction > 0 and rng.random() < 0.8
        if is_changed:
            size = int(rng.integers(min_size, num_nodes + 1))
            graph = _sample_subgraph(case, size, fraction)
        check_fit(model.fit(graph), len(graph.ids))
        check_equal_fits(loaded_model.fit(graph), model)
        assert_array_equal(model.node_ids_, graph.ids)
        _check_changes(previous_model, model)
        check_new_node(model)
        if has_points and model.n_neighbors_ and model.feature_weight_ > 0:
            assert_array_equal(model.predict(graph.matrix), model.labels_)
        if not is_changed:
            _check_unchanged_graph(case, previous_model, model)
        if model.n_clusters == 'auto':
            assert retired_numbers.isdisjoint(model.labels_)
            retired_numbers |= set(previous_model.labels_) - set(model.labels_)
        else:
            assert model.labels_.max() < model.n_clusters


def _sample_subgraph(case: Case, size: int, fraction: float) -> NamedGraph:
    """Returns ``size`` nodes in random order, without ``fraction`` of their
    edges."""
    nodes = case.rng.permutation(case.num_nodes)[:size]
    local_index = np.full(case.num_nodes, -1)
    local_index[nodes] = np.arange(size)
    edges = local_index[case.edges]
    is_kept = (edges >= 0).all(0) & (
        case.rng.random(edges.shape[1]) >= fraction
    )
    is_table = isinstance(case.x, pd.DataFrame)
    return NamedGraph(
        ids=np.array([f'n{node}' for node in nodes], object),
        edge_index=edges[:, is_kept],
        edge_weight=None if case.weight is None else case.weight[is_kept],
        table=case.x.iloc[nodes].reset_index(drop=True) if is_table else None,
        matrix=None if is_table or case.x is None else case.x[nodes],
    )


def _check_unchanged_graph(
    case: Case, previous: S3GCClustering, model: S3GCClustering
) -> None:
    """An update keeps all labels. A fit trains again only after one cluster, or
    if it has no projection of the features."""
    if not model.cluster_changes_.retrained:
        assert_array_equal(model.labels_, previous.labels_)
    elif case.x is None or (case.is_planted and previous.feature_weight_ > 0):
        assert previous.n_clusters_ == 1


def _check_changes(previous: S3GCClustering, model: S3GCClustering) -> None:
    changes = model.cluster_changes_
    pairs = previous.to_frame().merge(model.to_frame(), on='node')
    kept_count = (pairs.cluster_x == pairs.cluster_y).sum()
    assert_allclose(changes.kept_fraction, kept_count / max(len(pairs), 1))
    numbers, previous_numbers = set(model.labels_), set(previous.labels_)
    assert {*changes.appeared, *changes.merged} <= numbers
    assert {*changes.vanished, *changes.split} <= previous_numbers
    if len(pairs) and len(numbers) == len(previous_numbers) == 1:
        assert numbers == previous_numbers
