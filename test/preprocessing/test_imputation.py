import pytest
import torch

from torch_geometric_s3gc.data import Graph
from torch_geometric_s3gc.data.features import read_features
from torch_geometric_s3gc.preprocessing.imputation import (
    has_missing_rows,
    impute_missing_rows,
    select_observed_rows,
)
from torch_geometric_s3gc.runtime import Workspace


@pytest.mark.parametrize('keep_dense', [False, True])
@pytest.mark.parametrize('on_disk', [False, True])
def test_zero_rows_get_the_mean_of_observed_neighbors(
    keep_dense, on_disk, tmp_path
):
    rows = torch.eye(5, 16) * torch.tensor([1, 1, 0, 0, 0])[:, None]
    x = read_features(rows, keep_dense)
    assert has_missing_rows(x)
    assert torch.equal(select_observed_rows(x).to_dense(), rows[:2])
    graph = Graph.read(
        edge_index=[[2, 2, 2, 0], [0, 1, 3, 1]],
        edge_weight=[3.0, 1, 1, 1],
        num_nodes=5,
    )
    compressed = torch.tensor([[4.0, 0], [0, 8], [9, 9], [9, 9], [9, 9]])
    workspace = Workspace(
        5, directory=tmp_path if on_disk else None, max_columns=1
    )
    impute_missing_rows(compressed, x, graph.adjacency, workspace)
    assert compressed.tolist() == [[4, 0], [0, 8], [3, 2], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    'x',
    [
        torch.eye(16),
        torch.zeros(9, 16),
        torch.eye(9, 4),
        torch.eye(2, 1).repeat(5, 16),
    ],
)
def test_complete_constant_or_narrow_features_have_no_missing_rows(x):
    assert not has_missing_rows(x)
