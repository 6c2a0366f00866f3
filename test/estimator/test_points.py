"""Tests fits of features without edges."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import normalized_mutual_info_score as compute_nmi
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.estimator import NoStructureWarning
from torch_geometric_s3gc.report import describe


@pytest.fixture(scope='module')
def digits():
    return load_digits(return_X_y=True)


@pytest.mark.parametrize(
    'n_clusters',
    [10, pytest.param('auto', marks=pytest.mark.xfail(reason='NMI is 83'))],
)
def test_digits_are_clustered(digits, n_clusters):
    x, y = digits
    model = S3GCClustering(n_clusters, random_state=0).fit(x)
    assert model.n_neighbors_ == 10
    assert compute_nmi(y, model.labels_) >= 0.85


def test_new_points_are_predicted_after_loading(digits, tmp_path):
    x, y = digits
    is_new = np.arange(len(x)) % 5 == 0
    fitted = S3GCClustering(10, random_state=0).fit(x[~is_new])
    fitted.save(tmp_path / 'model')
    model = S3GCClustering.load(tmp_path / 'model')
    labels = model.predict(x[is_new])
    assert model.n_neighbors_ == 10
    assert compute_nmi(y[is_new], labels) > 0.82
    assert (labels == fitted.predict(x[is_new])).all()
    assert (labels == model.predict(Data(torch.tensor(x[is_new])))).all()
    assert (model.predict(x[~is_new]) == model.labels_).all()
    assert np.allclose(model.transform(x[~is_new]), model.embedding_)
    assert model.predict(x[:0]).shape == (0,)


@pytest.mark.parametrize(
    ('params', 'expected'),
    [
        ({}, 10),
        ({'n_neighbors': 4}, 4),
        ({'n_neighbors': 0}, 0),
        ({'feature_weight': 1}, 0),
    ],
)
def test_n_neighbors_sets_the_minimum_degree(params, expected):
    x, y = make_blobs(300, 5, random_state=0)
    model = S3GCClustering(random_state=0, **params).fit(x)
    assert model.n_neighbors_ == model.adjacency_.rowptr.diff().min()
    assert model.n_neighbors_ == expected
    assert compute_nmi(y, model.labels_) == pytest.approx(1)


def test_given_edges_are_kept(separable_graph):
    model = S3GCClustering(4, n_neighbors=3).fit(separable_graph)
    assert model.n_neighbors_ == 0
    assert len(model.adjacency_.col) == separable_graph.num_edges


@pytest.mark.parametrize('value', [-1, 2.5, None, 'many'])
def test_invalid_n_neighbors_raises(value):
    with pytest.raises(ValueError, match="'n_neighbors'"):
        S3GCClustering(n_neighbors=value).fit(np.eye(4))


@pytest.mark.parametrize('width', [2, 10, 50])
def test_one_gaussian_has_no_clusters(width):
    x = torch.randn(1000, width)
    with pytest.warns(NoStructureWarning):
        model = S3GCClustering(random_state=0).fit(x)
    assert (model.n_clusters_, model.n_neighbors_) == (1, 10)
    assert describe(model.recut(4)).verdict.level == 'none'


def test_separated_blobs_have_a_strong_verdict():
    x, _ = make_blobs(600, 10, centers=4, random_state=0)
    model = S3GCClustering(random_state=0).fit(x)
    assert (model.n_clusters_, describe(model).verdict.level) == (4, 'strong')


def test_fitted_points_are_predicted_with_warm_start_numbers():
    x, y = make_blobs([80, 60, 100], 5, shuffle=False, random_state=0)
    model = S3GCClustering(3, warm_start=True, random_state=0).fit(x[:180])
    assert (model.fit(x).labels_ == y).all()  # The last is now the largest.
    columns = ['cluster', 'second_choice']
    assert model.predict_frame(x)[columns].equals(model.to_frame()[columns])


def test_duplicate_points_in_different_clusters_are_predicted_as_fitted():
    x = make_blobs(20, 5, random_state=0)[0][:2].repeat(10, 0)
    model = S3GCClustering(4, n_neighbors=3, random_state=0).fit(x)
    assert (model.predict(x) == model.labels_).all()
