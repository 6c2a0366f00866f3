import copy
import math
import pickle

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from torch_geometric_s3gc import S3GC

# float32 selects the kernels, and float64 the reference implementations.
DTYPES = [torch.float32, torch.float64]


def make_inputs(device='cpu', dtype=torch.float32):
    """Returns the arguments of ``forward`` and those of ``loss``."""
    ax, sx = torch.randn(2, 5, 3, dtype=dtype).to(device)
    indices = [7, 2, -1, 0, 2], [[2, 3], [4, -1]], [0, 3, 4]
    n_id, *samples = (torch.tensor(i, device=device) for i in indices)
    return (ax, sx, n_id), samples


def compute_loss(model, forward_args, samples):
    return model.loss(model(*forward_args), *samples)


def compute_gradients(model, loss):
    grads = torch.autograd.grad(loss, list(model.parameters()))
    return loss, *(grad.to_dense() for grad in grads)


def test_repr():
    assert repr(S3GC(1433, 256)) == 'S3GC(1433, 256)'
    assert repr(S3GC(-1, 4, num_nodes=9)) == 'S3GC(-1, 4, num_nodes=9)'


@pytest.mark.parametrize('dtype', DTYPES)
@pytest.mark.parametrize('sim', ['cosine', 'dot'])
def test_forward_follows_the_formula(sim, dtype, device):
    model = S3GC(3, 4, 8, sim=sim, table_std=1).to(device, dtype)
    torch.nn.init.normal_(model.slope)
    (ax, sx, n_id), _ = make_inputs(device, dtype)
    expected = F.prelu(ax @ model.weight[0].t(), model.slope[0])
    expected += F.prelu(sx @ model.weight[1].t(), model.slope[1])
    expected[[0, 1, 3, 4]] += model.table[[7, 2, 0, 2]]
    expected = F.normalize(expected) if sim == 'cosine' else expected
    assert_close(model(ax, sx, n_id), expected)
    assert_close(model(ax, sx, n_id.int()), expected)


def test_forward_defaults_to_all_nodes():
    model = S3GC(3, 4, 5, table_std=1)
    (ax, sx, _), _ = make_inputs()
    n_id = torch.tensor([4, 1])
    assert_close(model(ax, sx)[n_id], model(ax[n_id], sx[n_id], n_id))


def test_column_weight_scales_the_inputs():
    model, weight = S3GC(3, 4), torch.tensor([2.0, 0, 1])
    (ax, sx, _), _ = make_inputs()
    expected = model(ax * weight, sx * weight)
    assert_close(model(ax, sx, column_weight=weight), expected)


def test_identity_init_returns_the_leading_columns():
    (ax, sx, _), _ = make_inputs()
    model = S3GC(3, 2, 5, init='identity', sim='dot')
    assert_close(model(ax, sx), (ax + sx)[:, :2])


@pytest.mark.parametrize('dtype', DTYPES)
def test_loss_and_gradient_match_known_values(dtype, device):
    # The cosine is 0 to the positive and -1 to the negative, so the ratio is
    # r = 1 / (1 + 1/e), with derivative r (1 - r) in the positive's cosine.
    z = torch.tensor([[2, 0], [0, 4], [-1, 0]], dtype=dtype, device=device)
    positives, negatives = z.new_tensor([[1]]).long(), z.new_tensor([2]).long()
    loss = S3GC(1, 2).loss(z.requires_grad_(), positives, negatives)
    loss.backward()
    ratio = 1 / (1 + math.exp(-1))
    assert_close(loss, z.new_tensor(-ratio))
    cosine_gradient = z.new_tensor([[0, 1 / 2], [1 / 4, 0], [0, 0]])
    assert_close(z.grad, -ratio * (1 - ratio) * cosine_gradient)


@pytest.mark.parametrize('dtype', DTYPES)
@pytest.mark.parametrize(
    ('options', 'positives', 'negatives', 'ratio'),
    [
        ({}, [[1, 2]], [3], 6 / 14),
        ({'reduce': 'mean'}, [[1, 2]], [3], 3 / 11),
        ({'temperature': 0.5}, [[1, 2]], [3], 20 / 84),
        ({'reduce': 'mean'}, [[-1, 1]], [2, -1], 2 / 6),
        ({'reduce': 'mean'}, [[1]], [0, 2], 2 / 6),
        ({}, [[1]], [[2, 3]], 2 / 14),
        ({}, [[1]], [0], 1),
        ({}, [[-1]], [2], 0),
        ({}, [[1], [-1]], [2], 1 / 6),
    ],
)
def test_loss_matches_known_values(
    options, positives, negatives, ratio, dtype, device
):
    # Node 0 has exp(dot) of 2, 4 and 8 with the others.
    z = torch.tensor([[math.e], [2], [4], [8]], dtype=dtype).log().to(device)
    samples = (torch.tensor(i, device=device) for i in (positives, negatives))
    model = S3GC(1, 1, sim='dot', **options)
    loss = model.loss(z.requires_grad_(), *samples)
    loss.backward()
    assert_close(loss, z.new_tensor(-ratio))
    assert z.grad.isfinite().all()


def test_duplicated_batch_has_the_same_loss():
    model, anchors, non_anchors = (
        S3GC(1, 4),
        torch.randn(3, 4),
        torch.randn(5, 4),
    )
    positives, negatives = torch.randint(5, (3, 2)), torch.arange(5)
    single_loss, duplicated_loss = (
        model.loss(
            torch.cat([anchors] * copy_count + [non_anchors]),
            positives.repeat(copy_count, 1) + 3 * copy_count,
            negatives + 3 * copy_count,
        )
        for copy_count in (1, 2)
    )
    assert_close(single_loss, duplicated_loss)


@pytest.mark.parametrize('sparse', [False, True])
def test_table_gradient_is_nonzero_only_at_n_id(sparse, device):
    model = S3GC(3, 4, 8, sparse=sparse).to(device)
    compute_loss(model, *make_inputs(device)).backward()
    assert model.table.grad.is_sparse == sparse
    has_gradient = model.table.grad.to_dense().any(1)
    assert has_gradient.nonzero().flatten().tolist() == [0, 2, 7]


@pytest.mark.parametrize('sparse', [False, True])
def test_float32_matches_float64(sparse, device):
    model = S3GC(3, 4, 8, sparse=sparse, table_std=1).to(device)
    (ax, sx, n_id), samples = make_inputs(device)
    actual = compute_gradients(
        model, compute_loss(model, (ax, sx, n_id), samples)
    )
    loss = compute_loss(
        model.double(), (ax.double(), sx.double(), n_id), samples
    )
    assert loss.dtype == torch.float64
    assert_close(
        actual, [value.float() for value in compute_gradients(model, loss)]
    )


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16])
def test_zero_rows_have_finite_gradients(dtype, device):
    model = S3GC(3, 4, 8).to(device)
    (ax, sx, n_id), samples = make_inputs(device)
    ax[[0, 3]] = sx[[0, 3]] = 0
    with torch.autocast(device.type, dtype):
        loss = compute_loss(model, (ax, sx, n_id), samples)
    *dense_results, table = compute_gradients(model, loss)
    assert all(value.isfinite().all() for value in dense_results)
    assert 0 < table[7].norm() < 1


@pytest.mark.parametrize('sparse', [False, True])
@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16])
def test_autocast(dtype, sparse, device):
    model = S3GC(3, 4, 8, sparse=sparse, table_std=1).to(device)
    args = make_inputs(device)
    with torch.autocast(device.type, dtype):
        loss = compute_loss(model, *args)
    expected = compute_gradients(model, compute_loss(model, *args))
    assert_close(compute_gradients(model, loss), expected, rtol=0.05, atol=2e-3)


@pytest.mark.parametrize(
    ('backend', 'in_channels', 'sparse'),
    [('eager', -1, False), ('eager', 3, True), ('aot_eager', 3, False)],
)
def test_compile(backend, in_channels, sparse, device):
    torch.compiler.reset()
    model = S3GC(in_channels, 4, 8, sparse=sparse, table_std=1).to(device)
    forward_args, samples = make_inputs(device)
    forward, loss = (
        torch.compile(function, backend=backend, fullgraph=True)
        for function in (model, model.loss)
    )
    actual = compute_gradients(model, loss(forward(*forward_args), *samples))
    assert_close(
        actual,
        compute_gradients(model, compute_loss(model, forward_args, samples)),
    )


def test_lazy_in_channels(device):
    model = S3GC(-1, 4, 8).to(device)
    model.reset_parameters()
    optimizer = model.optimizer()
    compute_loss(model, *make_inputs(device)).backward()
    assert repr(model) == 'S3GC(3, 4, num_nodes=8)'
    initial_weight = model.weight.clone()
    optimizer.step()
    assert (model.weight != initial_weight).all()


@pytest.mark.parametrize('in_channels', [3, -1])
def test_state_dict_round_trips(in_channels, tmp_path):
    model, (forward_args, _) = S3GC(3, 4, 8, table_std=1), make_inputs()
    torch.save(model.state_dict(), tmp_path / 'model.pt')
    model_copy = S3GC(in_channels, 4, 8)
    model_copy.load_state_dict(torch.load(tmp_path / 'model.pt'))
    assert list(model_copy.state_dict()) == ['weight', 'slope', 'table']
    assert torch.equal(model_copy(*forward_args), model(*forward_args))


@pytest.mark.parametrize('in_channels', [3, -1])
@pytest.mark.parametrize(
    'clone', [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_copies_are_independent(clone, in_channels):
    model = S3GC(in_channels, 4, 8, generator=torch.Generator())
    model_copy, (forward_args, _) = clone(model), make_inputs()
    z = model_copy(*forward_args)
    assert model.in_channels == in_channels
    assert torch.equal(model(*forward_args), z)


def test_reset_parameters():
    model = S3GC(3, 4, 8)
    for parameter in model.parameters():
        torch.nn.init.constant_(parameter, 9)
    model.reset_parameters()
    assert model.weight.abs().max() < 1
    assert not torch.equal(*model.weight)
    assert (model.slope == 0.25).all()
    assert not model.table.any()


@pytest.mark.parametrize('in_channels', [3, -1])
def test_generator_argument_preserves_global_rng_state(in_channels):
    (forward_args, _), state = make_inputs(), torch.get_rng_state()
    first, second = (
        S3GC(in_channels, 4, 8, table_std=1, generator=torch.Generator())(
            *forward_args
        )
        for _ in range(2)
    )
    assert torch.equal(first, second)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ('name', 'value'),
    [
        ('in_channels', 0),
        ('out_channels', 2.5),
        ('num_nodes', True),
        ('sim', 'l2'),
        ('temperature', 0),
        ('temperature', math.nan),
        ('reduce', 'max'),
        ('init', 'zero'),
        ('table_std', -1),
    ],
)
def test_invalid_parameters_raise(name, value):
    with pytest.raises(ValueError, match=f"'{name}'.*got {value!r}"):
        S3GC(**{'in_channels': 3, 'out_channels': 4, name: value})


def test_invalid_forward_arguments_raise():
    model, ((ax, sx, n_id), _) = S3GC(3, 4, 8), make_inputs()
    for args, message in [
        ((ax, sx), "'n_id' is required"),
        ((ax, sx[:2], n_id), r'got \[5, 3\] and \[2, 3\]'),
        ((ax[:, :2], sx[:, :2], n_id), r'shape \[rows, 3\]'),
        ((ax, sx, n_id[:2]), r"'n_id'.*shape \[5\]"),
        ((ax, sx, n_id.float()), "'n_id' must be integers"),
        ((ax, sx, n_id + 1), "'n_id' .* 8"),
    ]:
        with pytest.raises(ValueError, match=message):
            model(*args)


@pytest.mark.parametrize(
    ('positives', 'negatives', 'message'),
    [
        ([1], [2], "'positives' must be"),
        ([[1]] * 4, [2], "'positives' must be"),
        ([[1.0]], [2], "'positives' must be"),
        ([[3]], [2], "'positives' .* 3"),
        ([[1]], [[2], [2]], "'negatives' must be"),
        ([[1]], 2, "'negatives' must be"),
        ([[1]], [10**9], "'negatives' .* 1000000000"),
    ],
)
def test_invalid_loss_arguments_raise(positives, negatives, message):
    samples = map(torch.tensor, (positives, negatives))
    with pytest.raises(ValueError, match=message):
        S3GC(3, 4).loss(torch.randn(3, 4), *samples)
