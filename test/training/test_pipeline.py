import pytest
import torch

from torch_geometric_s3gc.data import Graph, planted_graph
from torch_geometric_s3gc.data.edge_sample import EdgeSample
from torch_geometric_s3gc.preprocessing.edge_correlation import (
    compute_edge_correlation,
)
from torch_geometric_s3gc.preprocessing.feature_blend import FeatureBlend
from torch_geometric_s3gc.runtime import Workspace
from torch_geometric_s3gc.training.config import (
    DiffusionConfig,
    TrainingOptions,
)
from torch_geometric_s3gc.training.diffusion import diffuse_features
from torch_geometric_s3gc.training.pipeline import (
    compute_embeddings,
)


def test_callback_reports_each_stage_and_step():
    graph, calls = Graph.read(planted_graph(200, 2)), []
    result = compute_embeddings(
        graph,
        TrainingOptions(overrides={'steps': 2}),
        Workspace(200),
        seed=0,
        callback=lambda *arguments: calls.append(arguments),
    )
    assert calls == [
        ('Compressing',),
        ('Weighting',),
        ('Diffusing',),
        ('Training',),
        ('Training', 1, 2),
        ('Training', 2, 2),
        ('Embedding',),
    ]
    assert result.embeddings.z.shape == (200, 64)


def test_diffusion_of_one_edge():
    # With self-loops, the normalized adjacency matrix averages the two nodes.
    adjacency = Graph.read(edge_index=[[0], [1]]).adjacency
    x = torch.tensor([[2.0], [0.0]])
    config = DiffusionConfig(2, 'sym', False, smoothing_hops=0)
    ax, sx = diffuse_features(adjacency, x, config, Workspace(2))
    assert torch.allclose(ax, torch.ones(2, 1))
    assert torch.allclose(sx, 0.2 * x + 0.16 + 0.128)


@pytest.mark.parametrize(
    ('values', 'expected'),
    [([1, 1, 5, 5], 1), ([1, 5, 5, 1], -1), ([3] * 4, 0)],
)
def test_edge_correlation(values, expected):
    edges = EdgeSample(torch.tensor([[0, 2], [1, 3]]), torch.ones(2))
    x = torch.tensor(values).float()[:, None]
    correlation = compute_edge_correlation([(x, edges)], edges, Workspace(4))
    assert correlation.value == pytest.approx(expected)


@pytest.mark.parametrize(
    ('feature_weight', 'scale', 'interpolation_weight', 'edge_confidence'),
    [(0, 0, 0, 1), (0.25, 0.5, 0, 1), (0.75, 1, 0.5, 0.5), (1, 1, 1, 0)],
)
def test_feature_blend(
    feature_weight, scale, interpolation_weight, edge_confidence
):
    blend = FeatureBlend(feature_weight)
    assert blend.feature_scale == scale
    assert blend.interpolation_weight == interpolation_weight
    assert blend.edge_confidence == edge_confidence
