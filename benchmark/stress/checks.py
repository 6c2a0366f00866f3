"""The documented invariants of a result, which all scenarios check."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from torch_geometric_s3gc import S3GCClustering


@contextlib.contextmanager
def expect_error(pattern: str) -> Iterator[None]:
    """Requires a ``ValueError`` whose message matches ``pattern``."""
    try:
        yield
    except ValueError as error:
        assert re.search(pattern, str(error)), f'{pattern} is not in: {error}'
    else:
        raise AssertionError(f'No error matching: {pattern}')


def check_fit(model: S3GCClustering, num_nodes: int) -> None:
    """Checks all fitted attributes, including the hierarchy and stability."""
    numbers, sizes = np.unique(model.labels_, return_counts=True)
    check_rows(model.to_frame(), model.embedding_, num_nodes, numbers)
    check_sizes(sizes, model.get_params())
    assert model.n_clusters_ == len(numbers)
    if model.cluster_changes_ is None:
        check_size_order(model.labels_)

    centers, stability = model.cluster_centers_, model.stability_
    assert centers.shape == (len(stability), model.embedding_.shape[1])
    assert_array_equal(np.isfinite(centers).all(1).nonzero()[0], numbers)
    assert_array_equal(
        ((stability >= 0) & (stability <= 1)).nonzero()[0], numbers
    )
    assert np.isfinite(list(model.n_clusters_scores_.values())).all()
    assert 0 <= model.feature_weight_ <= 1
    check_hierarchy(model.labels_, model.level_n_clusters_, _get_levels(model))


def check_rows(
    rows: pd.DataFrame, z: np.ndarray, num_nodes: int, numbers: np.ndarray
) -> None:
    """Checks the rows of ``to_frame``, given the cluster ``numbers``."""
    assert len(rows) == len(z) == num_nodes and np.isfinite(z).all()
    assert rows['cluster'].isin(numbers).all()
    assert (
        rows['second_choice'].isin(numbers if len(numbers) > 1 else [-1]).all()
    )
    assert (rows['second_choice'] != rows['cluster']).all()
    assert rows['confidence'].between(0, 1).all()


def check_sizes(sizes: np.ndarray, params: dict[str, Any]) -> None:
    assert params['n_clusters'] in ('auto', len(sizes)), sizes
    assert sizes.min() >= params['min_cluster_size'], sizes
    assert sizes.max() <= (params['max_cluster_size'] or sizes.sum()), sizes


def check_size_order(labels: np.ndarray) -> None:
    sizes = np.bincount(labels)
    assert (np.diff(sizes) <= 0).all(), f'Not by descending size: {sizes}'


def check_hierarchy(
    labels: np.ndarray, counts: list[int], levels: list[np.ndarray]
) -> None:
    """Checks that ``levels`` are strictly nested and include ``labels``."""
    assert (np.diff(counts) > 0).all(), counts
    assert [len(np.unique(level)) for level in levels] == counts
    for coarse, fine, fine_count in zip(levels, levels[1:], counts[1:]):
        assert len(set(zip(coarse, fine))) == fine_count, 'Not nested'
    label_level = counts.index(len(np.unique(labels)))
    assert_array_equal(levels[label_level], labels)
    for level in levels[:label_level] + levels[label_level + 1 :]:
        check_size_order(level)


def check_equal_fits(actual: S3GCClustering, expected: S3GCClustering) -> None:
    pd.testing.assert_frame_equal(actual.to_frame(), expected.to_frame())
    assert_array_equal(_get_levels(actual), _get_levels(expected))
    assert_allclose(actual.stability_, expected.stability_)
    assert_allclose(actual.embedding_, expected.embedding_)
    assert actual.cluster_changes_ == expected.cluster_changes_


def check_round_trip(model: S3GCClustering) -> S3GCClustering:
    """Saves and loads ``model``, and returns the equal, loaded one."""
    model.save('model', overwrite=True)
    loaded_model = S3GCClustering.load('model')
    check_equal_fits(loaded_model, model)
    assert loaded_model.get_params() == model.get_params()
    assert loaded_model.n_neighbors_ == model.n_neighbors_
    return loaded_model


def check_new_node(model: S3GCClustering) -> None:
    """Predicts a node without features that is adjacent to node 0."""
    edge_index = [[len(model.labels_)], [0]]
    check_rows(
        model.predict_frame(edge_index=edge_index),
        model.transform(edge_index=edge_index),
        1,
        np.unique(model.labels_),
    )


def merge_edges(
    edges: np.ndarray, weight: Any, num_nodes: int, duplicates: str
) -> np.ndarray:
    """Returns the dense adjacency matrix that the manual specifies."""
    matrix = np.zeros((num_nodes, num_nodes))
    reduction = np.add if duplicates == 'sum' else np.maximum
    reduction.at(matrix, tuple(edges), 1 if weight is None else weight)
    np.fill_diagonal(matrix, 0)
    return np.maximum(matrix, matrix.T)


def check_adjacency(model: S3GCClustering, expected: np.ndarray) -> None:
    """Checks the edges and the order of their weights, which a fit may
    compress."""
    actual = model.adjacency_.to_dense().numpy()
    assert_array_equal(actual > 0, expected > 0)
    order = expected.ravel().argsort()
    assert_array_equal(
        np.sign(np.diff(actual.ravel()[order])),
        np.sign(np.diff(expected.ravel()[order])),
    )


def _get_levels(model: S3GCClustering) -> list[np.ndarray]:
    return list(map(model.get_labels, range(len(model.level_n_clusters_))))
