import pytest
import torch

from torch_geometric_s3gc.data.weight_transform import WeightTransform
from torch_geometric_s3gc.utils import chunking


def sample_lognormal(sigma):
    generator = torch.Generator().manual_seed(0)
    return (sigma * torch.randn(100_000, generator=generator)).exp()


@pytest.mark.parametrize(('sigma', 'compress'), [(0.8, True), (3, False)])
def test_weights_are_only_scaled(sigma, compress):
    weight = sample_lognormal(sigma)
    actual = WeightTransform.fit(weight, 1000, compress).apply(weight)
    assert torch.allclose(actual, weight / weight.mean())


@pytest.mark.parametrize('chunk_size', [2**20, 999])
def test_heavy_tail_compression_is_monotonic(chunk_size, monkeypatch):
    monkeypatch.setattr(chunking, 'CPU_CHUNK_ELEMENTS', chunk_size)
    weight = sample_lognormal(3).sort().values
    transform = WeightTransform.fit(weight, 1000, compress=True)
    # The effective fraction of a lognormal distribution is exp(-sigma ** 2).
    assert transform.exponent == pytest.approx(0.957 / 3, abs=0.05)
    actual = transform.apply(weight)
    assert actual.mean() == pytest.approx(1, abs=1e-4)
    assert 1 / actual.square().mean() > 0.39
    assert (actual.diff() >= -1e-6).all()


def test_outliers_are_clipped_without_changing_other_ratios():
    weight = torch.tensor([1.0, 3.0]).repeat(100_000)
    weight[2] = 1e30
    actual = WeightTransform.fit(weight, 1000, compress=True).apply(weight)
    assert (actual[:3] / actual[0]).tolist() == pytest.approx([1, 3, 12])
