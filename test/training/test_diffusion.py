import pytest
import torch
import torch.nn.functional as F

from torch_geometric_s3gc.data import Graph, planted_graph
from torch_geometric_s3gc.runtime import Workspace
from torch_geometric_s3gc.training.config import DiffusionConfig
from torch_geometric_s3gc.training.diffusion import (
    diffuse_features,
    smooth_columns,
)


@pytest.mark.parametrize('hops', [2, 4, 6])
@pytest.mark.parametrize('on_disk', [False, True])
def test_diffusion_matches_dense_matrix_powers(hops, on_disk, tmp_path):
    data = planted_graph(50, 2, avg_degree=3, num_features=7)
    adjacency = Graph.read(data).adjacency
    matrix = F.normalize(adjacency.to_dense() + torch.eye(50), p=1)
    powers = [matrix.matrix_power(hop) @ data.x for hop in range(7)]
    workspace = Workspace(
        50, directory=tmp_path if on_disk else None, max_columns=3
    )
    shared, separate = torch.empty(50, 10).split(5, 1)

    config = DiffusionConfig(hops, 'row', False, smoothing_hops=4)
    ax, sx = diffuse_features(adjacency, data.x, config, workspace, shared)
    smooth_columns(adjacency, data.x, 4, workspace, separate)
    expected = sum(0.2 * 0.8**hop * powers[hop] for hop in range(hops + 1))
    torch.testing.assert_close(ax, powers[1])
    torch.testing.assert_close(sx, expected)
    torch.testing.assert_close(shared, F.normalize(powers[4][:, :5]))
    torch.testing.assert_close(separate, shared)
