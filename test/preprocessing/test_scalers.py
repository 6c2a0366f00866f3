import pytest
import torch

from torch_geometric_s3gc.preprocessing.scalers import ClippedStandardScaler


@pytest.mark.parametrize(
    ('is_sorted', 'expected_ratio'), [(True, 9), (False, 1)]
)
def test_only_principal_components_keep_unequal_scales(
    is_sorted, expected_ratio
):
    generator = torch.Generator().manual_seed(0)
    scale = torch.linspace(9, 1, 20) if is_sorted else torch.linspace(1, 9, 20)
    x = scale * torch.randn(4000, 20, generator=generator)
    std = ClippedStandardScaler.fit(x, generator)(x).std(0)
    assert std.max() / std.min() == pytest.approx(expected_ratio, rel=0.05)
