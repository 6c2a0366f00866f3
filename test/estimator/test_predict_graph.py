"""``predict`` and ``transform`` on a self-contained ``Data``."""

import numpy as np
import pytest
import torch
from sklearn.metrics import normalized_mutual_info_score as nmi
from torch_geometric.data import Data

from torch_geometric_s3gc import DiffusionTransform, S3GCClustering
from torch_geometric_s3gc.data import planted_graph

CASES = {
    'default': ({}, {}),
    'spectral refinement': ({'edge_signal': 0.6, 'feature_signal': 2}, {}),
    'spectral input': ({}, {'feature_weight': 0.3}),
    'low-dimensional': ({'num_features': 6}, {}),
    'features dominate': ({}, {'feature_weight': 0.8}),
    'features only': ({'edge_signal': 0, 'feature_signal': 6}, {}),
    'paper': ({}, {'preset': 'paper', 'steps': 30, 'out_channels': 64}),
    'on disk': ({}, {'on_disk': True, 'table_lr': 0}),
}


def make_graph(**options):
    defaults = {'edge_signal': 0.8, 'feature_signal': 4, 'avg_degree': 16}
    return planted_graph(1200, 4, **{**defaults, **options})


@pytest.mark.parametrize('name', CASES)
def test_larger_graph_matches_fitted_quality(name, tmp_path):
    graph_options, params = CASES[name]
    data = make_graph(**graph_options)
    subgraph = data.subgraph(torch.randperm(1200)[:800])
    model = S3GCClustering(4, device='cpu', random_state=0, **params)
    fitted_nmi = nmi(subgraph.y, model.fit_predict(subgraph))
    frame = model.predict_frame(data)
    assert list(frame['node']) == list(range(1200))
    assert nmi(data.y, frame['cluster']) > max(fitted_nmi - 0.03, 0.7)
    assert frame['confidence'].between(0, 1).all()

    # The clusters keep their numbers, for any node order.
    permutation = torch.randperm(800)
    labels = model.predict(subgraph.subgraph(permutation))
    assert np.mean(labels == model.labels_[permutation]) > 0.95

    model.save(tmp_path)
    loaded = S3GCClustering.load(tmp_path)
    assert np.array_equal(loaded.transform(data), model.transform(data))


@pytest.mark.parametrize('num_features', [0, 6, 64])
def test_fitted_graph_returns_the_fit(num_features):
    data = make_graph(num_features=num_features)
    data.edge_weight = 1 + data.edge_index.sum(0) % 3
    model = S3GCClustering(4, random_state=0).fit(data)
    assert model.predict_frame(data).equals(model.to_frame())
    assert np.array_equal(model.transform(data), model.embedding_)


def test_fitted_edges_with_other_features():
    data = make_graph(edge_signal=0, feature_signal=6)
    model = S3GCClustering(4, random_state=0).fit(data)
    labels = model.predict(Data(data.x.flip(0), data.edge_index))
    assert np.mean(labels == model.labels_[::-1]) > 0.99


def test_transform_applies_diffusion_and_encoder():
    data = make_graph()
    model = S3GCClustering(4, preset='paper', steps=2, device='cpu').fit(data)
    subgraph = DiffusionTransform()(data.subgraph(torch.arange(900)))
    expected = model.model_(subgraph.ax, subgraph.sx, torch.full((900,), -1))
    # The tolerance allows for features in bfloat16.
    assert np.allclose(model.transform(subgraph), expected.detach(), atol=0.02)


def test_weight_attribute_defaults_to_that_of_fit():
    data = make_graph()
    data.strength = 1.0 + data.edge_index.sum(0) % 9
    model = S3GCClustering(4, random_state=0).fit(data, edge_weight='strength')
    subgraph = data.subgraph(torch.arange(900))
    z = model.transform(subgraph)
    assert np.array_equal(z, model.transform(subgraph, edge_weight='strength'))
    assert not np.allclose(z, model.transform(subgraph, edge_weight='none'))


def test_unsupported_graphs_raise():
    data = make_graph()
    subgraph = data.subgraph(torch.arange(900))
    model = S3GCClustering(4, steps=0).fit(data)
    with pytest.raises(ValueError, match="requires its features, 'x'"):
        model.predict(Data(edge_index=subgraph.edge_index, num_nodes=900))
    with pytest.raises(ValueError, match='5 features.*64'):
        model.predict(Data(subgraph.x[:, :5], subgraph.edge_index))
    with pytest.raises(ValueError, match='references node 1200'):
        model.predict(Data(data.x[:1], torch.tensor([[0], [1200]])))
    with pytest.raises(ValueError, match='Pass the edges once'):
        model.predict(data, edge_index=data.edge_index)
    model.set_params(feature_weight=0).fit(data)
    with pytest.raises(ValueError, match='feature_weight_=0.00'):
        model.predict(subgraph)


def test_photo_from_half_of_its_nodes(real_graph):
    data = real_graph('photo', dense=True)
    scores = []
    for seed in range(3):
        nodes = torch.randperm(data.num_nodes)[: data.num_nodes // 2]
        model = S3GCClustering(8, random_state=seed).fit(data.subgraph(nodes))
        scores.append(nmi(data.y, model.predict(data)))
    assert np.mean(scores) >= 0.72
