import math

import pytest
import torch

from torch_geometric_s3gc.cluster import ConfidenceModel


@pytest.mark.parametrize(('edge_confidence', 'factor'), [(1, 0.75), (0, 1)])
def test_isolated_node_has_lower_confidence(edge_confidence, factor):
    centers, margin = torch.eye(2), torch.zeros(2)
    model = ConfidenceModel(centers, torch.full((2,), 0.5))
    # Both nodes equal their center. Node 0 has one intra-cluster edge of two.
    degree = torch.tensor([2.0, 0])
    actual = model.compute_confidence(
        centers, torch.arange(2), margin, degree, degree / 2, edge_confidence
    )
    expected = 1 / (1 + math.exp(-0.6))
    assert actual.tolist() == pytest.approx([expected, factor * expected])
