import dataclasses
import types

import numpy as np
import pytest
import torch
from sklearn.manifold import trustworthiness
from sklearn.neighbors import NearestNeighbors
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.estimator import get_fit_result
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.report.layout import compute_map_layout
from torch_geometric_s3gc.report.projection import project_neighborhoods


def compute_neighbor_agreement(points, labels):
    search = NearestNeighbors(n_neighbors=1).fit(points)
    return (labels[search.kneighbors()[1][:, 0]] == labels).mean()


def test_projection_separates_more_groups_than_dimensions():
    labels = np.arange(1000) % 20
    x = np.eye(20)[labels] + np.random.default_rng(0).normal(0, 0.1, (1000, 20))
    points = project_neighborhoods(x.astype(np.float32))
    assert compute_neighbor_agreement(points, labels) > 0.99
    assert trustworthiness(x, points) > 0.97


@pytest.mark.parametrize('shape', [(1, 1), (2, 3), (13, 1), (50, 4)])
def test_projection_of_identical_rows_is_finite(shape):
    points = project_neighborhoods(np.ones(shape, np.float32))
    assert points.shape == (shape[0], 2) and np.isfinite(points).all()


def test_map_does_not_depend_on_the_labels():
    model = S3GCClustering(5, random_state=0)
    model.fit(planted_graph(600, 5, edge_signal=0.8))
    embeddings = get_fit_result(model).embeddings
    layout = compute_map_layout(embeddings, model.labels_, None)
    assert (
        compute_neighbor_agreement(layout.node_positions, layout.labels) > 0.9
    )
    labels = np.random.default_rng(0).permutation(model.labels_)
    permuted = compute_map_layout(embeddings, labels, None)
    assert np.array_equal(permuted.node_positions, layout.node_positions)

    shard = dataclasses.replace(
        embeddings,
        workspace=types.SimpleNamespace(local_slice=slice(400, 600)),
        z=embeddings.z[400:],
        x=embeddings.x[400:],
    )
    layout = compute_map_layout(shard, model.labels_, None)
    assert np.array_equal(layout.labels, model.labels_[400:])


def test_map_uses_positions_and_separates_sections(make_clique_graph):
    edge_index = torch.tensor(make_clique_graph().edge_index)
    pos = torch.rand(60, 3, generator=torch.Generator().manual_seed(0))
    data = Data(edge_index=edge_index, pos=pos, num_nodes=60)
    model = S3GCClustering(3, steps=2, random_state=0).fit(data)
    description = describe(model, data)
    assert np.array_equal(description.layout.node_positions, pos[:, :2])
    assert 'their positions' in description.to_html()

    data.batch = torch.arange(60) // 30
    x = describe(model, data).layout.node_positions[:, 0]
    assert x[:30].max() < x[30:].min()
    assert np.diff(x[30:]) == pytest.approx(
        pos[30:, 0].diff().numpy(), abs=1e-6
    )


def test_map_uses_coordinate_columns_unless_ignored(
    make_clique_graph, fit_and_describe
):
    points = np.random.default_rng(0).uniform(-80, 80, (60, 2))
    points[0, 1] = np.nan
    graph = make_clique_graph(Lat=points[:, 1], Lon=points[:, 0])
    layout = fit_and_describe(graph).layout
    assert layout.node_positions == pytest.approx(points[1:])
    assert (
        fit_and_describe(graph, ignore=['Lat']).layout.position_source is None
    )
