import copy
import random

import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from torch_geometric_s3gc import S3GC, S3GCClustering

EXPECTED_FAILED_CHECKS = {
    'check_estimators_empty_data_messages': 'a graph may have no features',
}


@pytest.mark.filterwarnings('ignore::UserWarning')
@parametrize_with_checks(
    [S3GCClustering(3)], expected_failed_checks=lambda _: EXPECTED_FAILED_CHECKS
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_fitted_attributes(separable_graph, compute_nmi, device):
    model = S3GCClustering(4, device=device, random_state=0).fit(
        separable_graph
    )
    assert compute_nmi(separable_graph, model.labels_) > 98
    assert (model.n_clusters_, model.n_features_in_) == (4, 64)
    assert model.n_clusters_scores_ == {}
    assert isinstance(model.model_, S3GC)
    assert model.embedding_.shape == (600, 64)
    assert np.allclose(np.linalg.norm(model.embedding_, axis=1), 1, atol=1e-4)
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    assert (model.second_labels_ != model.labels_).all()
    assert ((model.confidence_ > 0) & (model.confidence_ <= 1)).all()
    means = [model.embedding_[model.labels_ == c].mean(0) for c in range(4)]
    assert np.allclose(model.cluster_centers_, means, atol=1e-5)


def test_fit_predict_and_fit_transform_forward_edges(separable_graph):
    model = S3GCClustering(4, device='cpu', random_state=0)
    expected = copy.copy(model).fit(separable_graph)
    edges = {'edge_index': separable_graph.edge_index}
    assert np.array_equal(
        model.fit_predict(separable_graph.x, **edges), expected.labels_
    )
    assert np.array_equal(
        model.fit_transform(separable_graph.x, **edges), expected.embedding_
    )


@pytest.mark.parametrize('k', [1, 2, 7, 'auto'])
def test_recut_equals_fit_without_training(separable_graph, k, monkeypatch):
    expected = S3GCClustering(k, device='cpu', random_state=0).fit(
        separable_graph
    )
    model = S3GCClustering(3, device='cpu', random_state=0).fit(separable_graph)
    monkeypatch.delattr(S3GC, 'forward')
    model.embedding_ *= 0
    actual = model.recut(k)
    assert np.array_equal(actual.labels_, expected.labels_)
    assert (actual.n_clusters, model.n_clusters_) == (k, 3)
    assert model.labels_.max() == 2


def test_recut_requires_fit():
    with pytest.raises(NotFittedError):
        S3GCClustering().recut(2)


@pytest.mark.parametrize(
    ('k', 'min_size'), [(4, 100), (4, 150), (12, 40), (600, 1)]
)
def test_min_cluster_size_with_fixed_n_clusters(separable_graph, k, min_size):
    model = S3GCClustering(k, min_cluster_size=min_size, random_state=0).fit(
        separable_graph
    )
    counts = np.bincount(model.labels_)
    assert len(counts) == k
    assert counts.min() >= min_size


def test_hyperparameter_overrides(separable_graph):
    model = S3GCClustering(4, out_channels=16, table_lr=0).fit(separable_graph)
    assert model.model_.table is None
    assert model.embedding_.shape == (600, 16)


def test_paper_preset_is_plain_k_means_on_raw_features(
    separable_graph, compute_nmi
):
    model = S3GCClustering(4, preset='paper', random_state=0).fit(
        separable_graph
    )
    assert repr(model.model_) == 'S3GC(64, 256, num_nodes=600)'
    differences = model.embedding_[:, None] - model.cluster_centers_
    assert np.array_equal(
        model.labels_, np.square(differences).sum(2).argmin(1)
    )
    assert compute_nmi(separable_graph, model.labels_) > 90


@pytest.mark.parametrize(
    ('params', 'message'),
    [
        ({'n_clusters': 601}, '601.*only 600'),
        ({'n_clusters': 0}, 'n_clusters.*0'),
        ({'n_clusters': 2.5}, 'n_clusters.*2.5'),
        ({'n_clusters': 'many'}, 'n_clusters.*many'),
        ({'n_clusters': 4, 'min_cluster_size': 151}, 'min_cluster_size.*151'),
        ({'preset': 'fast'}, 'preset.*fast'),
        ({'feature_weight': 1.5}, 'feature_weight.*1.5'),
        ({'feature_weight': 0.2, 'preset': 'paper'}, 'feature_weight'),
        ({'checkpoint': False}, 'checkpoint.*False'),
        ({'duplicates': 'mean'}, 'duplicates.*mean'),
        ({'hops': 0}, 'hops.*0'),
        ({'table_lr': -1}, 'table_lr.*-1'),
        ({'device': 'tpu'}, 'device.*tpu'),
    ],
)
def test_invalid_params_raise(separable_graph, params, message):
    with pytest.raises(ValueError, match=message):
        S3GCClustering(**params).fit(separable_graph)


@pytest.mark.parametrize('preset', ['default', 'paper'])
def test_fit_preserves_data_and_global_state(separable_graph, preset, capfd):
    def get_state():
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            np.random.get_state()[2],
            random.getstate(),
            torch.get_num_threads(),
            {
                key: torch.as_tensor(value).tolist()
                for key, value in separable_graph
            },
        )

    separable_graph.edge_weight = torch.full((separable_graph.num_edges,), 3.0)
    initial_state = get_state()
    S3GCClustering(preset=preset, steps=2, random_state=0).fit(separable_graph)
    assert get_state() == initial_state
    assert capfd.readouterr() == ('', '')


@pytest.mark.parametrize('mode', [torch.no_grad, torch.inference_mode])
def test_fit_is_independent_of_torch_modes(separable_graph, mode):
    model = S3GCClustering(4, device='cpu', random_state=0)
    expected = model.fit_transform(separable_graph)
    with mode(), torch.autocast('cpu'):
        assert np.array_equal(model.fit_transform(separable_graph), expected)


def test_float64_default_dtype(separable_graph, compute_nmi):
    torch.set_default_dtype(torch.float64)
    try:
        results = [
            S3GCClustering(feature_weight=weight, random_state=0).fit_predict(
                separable_graph
            )
            for weight in (0.2, 1)
        ]
    finally:
        torch.set_default_dtype(torch.float32)
    assert min(compute_nmi(separable_graph, labels) for labels in results) > 90


def test_verbose_shows_progress(separable_graph, capsys):
    S3GCClustering(4, verbose=True).fit(separable_graph)
    assert 'Training' in capsys.readouterr().err
