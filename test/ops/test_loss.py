import pytest
import torch
from torch.testing import assert_close

from torch_geometric_s3gc.ops import cpu, reference


def make_loss_inputs(
    row_count, width, anchor_count, num_positives, num_negatives, shared
):
    z = torch.randn(width, row_count).t() / width**0.5
    positives = torch.randint(-1, row_count, (anchor_count, num_positives))
    shape = (num_negatives,) if shared else (anchor_count, num_negatives)
    negatives = torch.randint(-1, row_count, shape)
    positives[1:2] = -1
    if not shared:
        negatives[2:3] = -1
    return z, positives, negatives


def compute_value_and_grads(backend, z, *args):
    z = z.detach().requires_grad_()
    loss = backend.compute_contrastive_loss(z, *args)
    return loss, *torch.autograd.grad(3 * loss, z)


def compute_published_loss(z, positives, negatives, temperature, mean):
    """The loss as published, one anchor at a time."""
    reduce = torch.mean if mean else torch.sum
    ratios = []
    for i, negative_ids in enumerate(negatives.expand(len(positives), -1)):
        terms = (z @ z[i] / temperature).exp()
        positive_terms = terms[[j for j in positives[i].tolist() if j >= 0]]
        negative_terms = terms[
            [j for j in negative_ids.tolist() if j not in (-1, i)]
        ]
        if len(positive_terms):
            total = reduce(positive_terms) + (
                reduce(negative_terms) if len(negative_terms) else 0
            )
            ratios.append(reduce(positive_terms) / total)
    return -sum(ratios) / len(positives)


@pytest.mark.parametrize('mean', [False, True])
@pytest.mark.parametrize('shared', [False, True])
def test_reference_matches_the_formula(shared, mean, device):
    z, *indices = (
        t.to(device) for t in make_loss_inputs(12, 5, 8, 3, 6, shared)
    )
    z = z.double().requires_grad_()
    loss = compute_published_loss(z, *indices, 0.7, mean)
    expected = loss, *torch.autograd.grad(3 * loss, z)
    assert_close(
        compute_value_and_grads(reference, z, *indices, 0.7, mean), expected
    )


@pytest.mark.parametrize('mean', [False, True])
@pytest.mark.parametrize('shared', [False, True])
@pytest.mark.parametrize(
    'sizes',
    [
        (1, 1, 1, 1, 1),
        (0, 3, 0, 2, 0),
        (5, 3, 0, 2, 2),
        (5, 3, 4, 0, 2),
        (5, 3, 4, 2, 0),
        (9, 64, 9, 10, 9),
        (70, 19, 33, 7, 41),
    ],
)
def test_loss_matches_reference(sizes, shared, mean, thread_count):
    args = *make_loss_inputs(*sizes, shared), 0.5, mean
    assert_close(
        compute_value_and_grads(cpu, *args),
        compute_value_and_grads(reference, *args),
    )


@pytest.mark.parametrize('shared', [False, True])
@pytest.mark.parametrize('backend', [cpu, reference])
@pytest.mark.parametrize(('scale', 'temperature'), [(1e4, 1.0), (1.0, 1e-6)])
def test_large_scores_do_not_overflow(scale, temperature, backend, shared):
    z = scale * torch.tensor([[1.0, 0], [0, 1], [2, -2], [-1, 1], [-3, -3]])
    negatives = torch.tensor([3, 4] if shared else [[3, 4], [3, 4]])
    args = torch.tensor([[2], [2]]), negatives, temperature, False
    loss, grad = compute_value_and_grads(backend, z, *args)
    assert loss == -0.5  # The ratios of the two anchors are 1 and 0.
    assert not grad.any()


@pytest.mark.parametrize('shared', [False, True])
@pytest.mark.parametrize('backend', [cpu, reference])
@pytest.mark.parametrize('row', range(3))
@pytest.mark.parametrize('value', [torch.nan, -torch.nan])
def test_nan_propagates(value, row, backend, shared):
    z = torch.ones(3, 4)
    z[row, 0] = value
    negatives = torch.tensor([2] if shared else [[2]])
    assert backend.compute_contrastive_loss(
        z, torch.tensor([[1]]), negatives, 1, False
    ).isnan()


@pytest.mark.parametrize('shared', [False, True])
@pytest.mark.parametrize('backend', [cpu, reference])
@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16])
def test_loss_under_autocast(dtype, backend, shared, thread_count):
    args = *make_loss_inputs(70, 19, 33, 7, 41, shared), 0.5, True
    with torch.autocast('cpu', dtype):
        out = compute_value_and_grads(backend, *args)
    assert_close(
        out, compute_value_and_grads(reference, *args), rtol=0.02, atol=1e-3
    )


def test_backward_can_be_repeated():
    z, *indices = make_loss_inputs(9, 4, 5, 3, 4, True)
    loss = cpu.compute_contrastive_loss(
        z.requires_grad_(), *indices, 1.0, False
    )
    first = torch.autograd.grad(loss, z, retain_graph=True)
    assert_close(torch.autograd.grad(loss, z), first, rtol=0, atol=0)


@pytest.mark.parametrize('shared', [False, True])
def test_reference_multiplies_bfloat16_rows_in_float32(shared, device):
    z, *indices = (
        t.to(device) for t in make_loss_inputs(12, 5, 8, 3, 6, shared)
    )
    loss = reference.compute_contrastive_loss(z.bfloat16(), *indices, 0.7, True)
    expected = compute_published_loss(
        z.bfloat16().double(), *indices, 0.7, True
    )
    assert_close(loss, expected.float(), rtol=1e-6, atol=0)
