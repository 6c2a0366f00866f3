import math

import pytest
import torch

from torch_geometric_s3gc.cluster import ReadoutConfig
from torch_geometric_s3gc.cluster.gaussian_mixture import TiedGaussianMixture


def sample_two_gaussians():
    y = (torch.arange(2000) % 4 == 0).long()
    x = torch.randn(2000, 8, generator=torch.Generator().manual_seed(0))
    x[:, 0] += 6 * y
    return x - x.mean(0), y


def test_em_recovers_from_inaccurate_initialization():
    x, y = sample_two_gaussians()
    mixture, index = TiedGaussianMixture(x, ReadoutConfig()), torch.arange(2000)
    labels = torch.where(index < 1200, index // 600, y)
    parameters = mixture.run_em(mixture.init_parameters([labels], 2), 30)
    posterior = parameters.compute_logits(x)[0].softmax(0)
    assert (posterior.argmax(0) == y).float().mean() > 0.99
    assert posterior.mean(1).tolist() == pytest.approx([0.75, 0.25], abs=0.01)


def test_true_labels_have_highest_separation():
    x, y = sample_two_gaussians()
    mixture = TiedGaussianMixture(x, ReadoutConfig())
    parameters = mixture.init_parameters([(x[:, 1] > 0).long(), y, y * 0], 2)
    separation = mixture.compute_separation(parameters, ridge=0)
    # The classes leave 1 of the variance 1 + 36 * 3 / 16, and a half-normal
    # distribution has the variance 1 - 2 / pi.
    expected = [-math.log(1 - 2 / math.pi) / 2, math.log(7.75) / 2, 0]
    assert separation.tolist() == pytest.approx(expected, abs=0.05)
    explained = mixture.compute_explained_variance(parameters, slice(1))
    assert explained.tolist() == pytest.approx([0, 6.75 / 7.75, 0], abs=0.02)
