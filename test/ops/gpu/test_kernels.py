"""Runs the kernels: compiled on a GPU, or else in Triton's interpreter."""

import collections
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import adjusted_rand_score
from torch.testing import assert_close

from torch_geometric_s3gc import S3GCClustering, ops
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.ops import reference

pytestmark = pytest.mark.triton


@pytest.fixture(autouse=True)
def launch_counts(gpu, monkeypatch):
    """Selects the Triton backend, and counts each kernel's launches."""
    counts = collections.Counter()

    def count_launch(function, *args, **options):
        counts[function.fn.__name__] += 1
        gpu.jit.launch_kernel(function, *args, **options)

    for module in gpu.spmm, gpu.walks, gpu.loss, gpu.update:
        monkeypatch.setattr(module, 'launch_kernel', count_launch)
    with ops.backend('triton'):
        yield counts


def make_strided(tensor, device):
    """Returns a copy that is contiguous along no dimension."""
    return torch.stack([tensor, tensor], -1).to(device)[..., 0]


def make_graph(num_edges, weighted):
    """Returns a CSR graph with a hub, sinks, and edges of weight 0."""
    row = torch.randint(40, (num_edges,)) * torch.randint(2, (num_edges,))
    col = torch.randint(45, (num_edges,))
    rowptr, col, _ = reference.convert_coo_to_csr(row, col, None, 45, False)
    weight = torch.randn(len(col), dtype=torch.float64).relu()
    return rowptr, col, F.pad(weight.cumsum(0), (1, 0)) if weighted else None


@pytest.mark.parametrize('weighted', [False, True])
@pytest.mark.parametrize(
    ('num_edges', 'num_walks', 'length', 'seed'),
    [
        (0, 3, 2, 0),
        (9, 0, 3, 0),
        (90, 1, 1, 1),
        (30, 128, 3, 2**31),
        (400, 301, 5, 2**63 - 1),
    ],
)
def test_walk_matches_reference(
    num_edges, num_walks, length, seed, weighted, device, launch_counts
):
    tensors = *make_graph(num_edges, weighted), torch.randint(45, (num_walks,))
    device_inputs = (
        None if t is None else make_strided(t, device) for t in tensors
    )
    out = ops.sample_random_walks(*device_inputs, length, 1, 1, seed)
    assert_close(
        out.cpu(), reference.sample_random_walks(*tensors, length, 1, 1, seed)
    )
    assert launch_counts == {'_sample_walks': 1}


def test_biased_walks_fall_back_to_reference(device):
    rowptr, col, _ = make_graph(400, False)
    start, settings = torch.arange(45), (4, 4.0, 0.5, 7)
    expected = reference.sample_random_walks(
        rowptr, col, None, start, *settings
    )
    rowptr, col, start = (t.to(device) for t in (rowptr, col, start))
    assert_close(
        ops.sample_random_walks(rowptr, col, None, start, *settings).cpu(),
        expected,
    )


def make_loss_inputs(
    row_count, width, anchor_count, num_positives, num_negatives, shared
):
    """Includes padding, duplicates, anchors as negatives and empty rows."""
    shape = (num_negatives,) if shared else (anchor_count, num_negatives)
    positives = torch.randint(-1, row_count, (anchor_count, num_positives))
    negatives = torch.randint(-1, row_count, shape, dtype=torch.int32)
    positives[1:2], positives[3:4, :5] = -1, -1
    negatives[2:3], negatives[..., -1:] = -1, row_count - 1 if shared else 0
    return torch.randn(row_count, width) / width**0.5, positives, negatives


def compute_value_and_grads(compute_loss, z, *args):
    z = z.detach().requires_grad_()
    loss = compute_loss(z, *args)
    return loss.cpu(), torch.autograd.grad(3 * loss, z)[0].cpu()


@pytest.mark.parametrize('shared', [False, True])
@pytest.mark.parametrize(
    ('sizes', 'dtype', 'mean'),
    [
        ((1, 1, 1, 1, 1), torch.float32, False),
        ((0, 19, 0, 2, 0), torch.float32, True),
        ((5, 19, 0, 2, 2), torch.float32, True),
        ((5, 19, 4, 0, 2), torch.float32, True),
        ((5, 19, 4, 2, 0), torch.float32, True),
        ((9, 64, 9, 10, 9), torch.float32, True),
        ((50, 19, 33, 7, 35), torch.float32, True),
        ((40, 70, 32, 5, 6), torch.float32, False),
        ((50, 19, 33, 7, 35), torch.bfloat16, False),
    ],
)
def test_loss_matches_reference(
    sizes, dtype, mean, shared, device, launch_counts
):
    z, *indices = make_loss_inputs(*sizes, shared)
    z = z.to(dtype)
    loss, grad = compute_value_and_grads(
        reference.compute_contrastive_loss, z.double(), *indices, 0.5, mean
    )
    device_inputs = (make_strided(t, device) for t in (z, *indices))
    with torch.autocast(device.type, torch.bfloat16):
        out = compute_value_and_grads(
            ops.compute_contrastive_loss, *device_inputs, 0.5, mean
        )
    assert_close(out[0], loss.float(), rtol=1e-5, atol=1e-7)
    rtol = 1e-5 if dtype == torch.float32 else 2**-8
    assert_close(out[1].double(), grad, rtol=rtol, atol=1e-7)
    assert launch_counts == {'_run_forward': 1, '_run_backward': 1}


@pytest.mark.parametrize('shared', [False, True])
@pytest.mark.parametrize(('scale', 'temperature'), [(1e4, 1.0), (1.0, 1e-6)])
def test_large_scores_do_not_overflow(scale, temperature, shared, device):
    z = scale * torch.tensor([[1.0, 0], [0, 1], [2, -2], [-1, 1], [-3, -3]])
    negatives = torch.tensor([3, 4] if shared else [[3, 4], [3, 4]])
    tensors = (t.to(device) for t in (z, torch.tensor([[2], [2]]), negatives))
    loss, grad = compute_value_and_grads(
        ops.compute_contrastive_loss, *tensors, temperature, False
    )
    assert loss == -0.5  # The ratios of the two anchors are 1 and 0.
    assert not grad.any()


@pytest.mark.parametrize('shared', [False, True])
@pytest.mark.parametrize('row', range(3))
def test_nan_propagates(row, shared, device):
    z = torch.ones(3, 2, device=device)
    z[row, 0] = torch.nan
    positives = torch.tensor([[1]], device=device)
    negatives = (positives[0] if shared else positives) + 1
    assert ops.compute_contrastive_loss(
        z, positives, negatives, 1.0, False
    ).isnan()


def test_backward_is_repeatable_and_runs_on_any_thread(device, launch_counts):
    z, *indices = (t.to(device) for t in make_loss_inputs(9, 19, 5, 3, 4, True))
    loss = ops.compute_contrastive_loss(z.requires_grad_(), *indices, 1.0, True)
    first = torch.autograd.grad(loss, z, retain_graph=True)
    with ThreadPoolExecutor() as pool:
        assert_close(pool.submit(torch.autograd.grad, loss, z).result(), first)
    assert launch_counts['_run_backward'] == 2


@pytest.mark.parametrize('argument_index', [0, 1])
def test_out_of_bounds_index_raises_before_launch(
    argument_index, gpu, launch_counts
):
    # Uses CPU tensors: a device-side assertion invalidates the CUDA context.
    z, *indices = make_loss_inputs(9, 4, 5, 3, 4, False)
    indices[argument_index][0, 0] = 9
    with pytest.raises(RuntimeError, match='out of bounds'):
        gpu.loss.compute_contrastive_loss(z, *indices, 1.0, True)
    assert not launch_counts


@pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    'shape', [(0, 4), (1, 1), (70, 64), (300, 19), (3, 2100)]
)
def test_adagrad_matches_reference(shape, dtype, device, launch_counts):
    row_count, width = shape
    for to_device in torch.Tensor.to, make_strided:
        state = torch.randn(20, width).to(dtype), torch.randn(20).relu()
        n_id = torch.randint(20, (row_count,))
        grad = torch.randn(shape).to(dtype)
        grad[n_id < 4] = 0
        device_inputs = [
            to_device(t.clone(), device) for t in (*state, n_id, grad)
        ]
        ops.apply_rowwise_adagrad(*device_inputs, 0.1)
        reference.apply_rowwise_adagrad(*state, n_id, grad, 0.1)
        assert_close([t.cpu() for t in device_inputs], [*state, n_id, grad])
    assert launch_counts == {'_sum_duplicates': 2, '_update_rows': 2}


@pytest.mark.parametrize('is_fused', [False, True])
@pytest.mark.parametrize(
    ('width', 'dtype', 'weighted'),
    [
        (1, torch.float32, True),
        (48, torch.bfloat16, False),
        (100, torch.bfloat16, True),
        (131, torch.float32, False),
    ],
)
def test_sparse_product_matches_reference(
    width, dtype, weighted, is_fused, device, gpu, monkeypatch
):
    """The rows start, end and lie within segments in every combination."""
    monkeypatch.setattr(gpu.spmm, 'SEGMENT_SIZE', 64)
    degree = torch.tensor([0, 128, 0, 3, 70, 200, 47, 64, 1, 130, 0])
    rowptr = F.pad(degree.cumsum(0), (1, 0))
    col = torch.randint(30, (int(rowptr[-1]),), dtype=torch.int32)
    value = torch.randn(len(col)) if weighted else None
    x, row_scale = torch.randn(30, width).to(dtype), torch.rand(len(degree))
    matrices = torch.randn(len(degree), 3 * width).to(dtype)

    def compute_product(function, device, dtype):
        result = matrices.to(device, dtype, copy=True)
        out, addend, accumulator = result.split(width, 1)
        fused = addend, 2, row_scale.to(device), accumulator, -0.5
        function(
            x.to(device, dtype),
            rowptr.to(device),
            col.to(device),
            value.to(device) if weighted else None,
            out,
            *(fused if is_fused else ()),
        )
        return result.double().cpu()

    expected = compute_product(reference.multiply_sparse, 'cpu', torch.float64)
    actual = compute_product(ops.multiply_sparse, device, dtype)
    # The interpreter truncates to bfloat16; a GPU rounds.
    rtol = 1e-5 if dtype == torch.float32 else 2**-7
    assert_close(actual, expected, rtol=rtol, atol=1e-4)


def test_offsets_past_32_bits(device):
    """Only a few pages of these tensors are accessed."""
    col = torch.empty(2**31 + 2, dtype=torch.int8, device=device)
    col[-2:] = torch.tensor([1, 0])
    rowptr = 2**31 + torch.arange(3, device=device)
    start = torch.zeros(1, dtype=torch.int32, device=device)
    out = ops.sample_random_walks(rowptr, col, None, start, 3, 1, 1, 0)
    assert out.tolist() == [[1, 0, 1]]
    del col

    table = torch.empty(2**21 + 1, 1024, dtype=torch.bfloat16, device=device)
    table[:2], table[-1], last_row = 0, 3, start + 2**21
    state_sum, grad = torch.zeros_like(table[:, 0]), torch.ones_like(table[:1])
    ops.apply_rowwise_adagrad(table, state_sum, last_row, grad, 1.0)
    assert table[-1].eq(2).all()
    ops.multiply_sparse(table, rowptr[:2] - 2**31, last_row, None, grad)
    assert grad.eq(2).all()
    table[0, 0] = 1
    loss = ops.compute_contrastive_loss(
        table, last_row[None], start + 1, 1.0, False
    )
    assert_close(loss.cpu(), -torch.tensor(2.0).sigmoid())


def test_deterministic_mode_avoids_atomic_sums(device, launch_counts):
    z, positives, negatives = make_loss_inputs(9, 4, 5, 3, 4, False)
    z, positives, negatives = (t.to(device) for t in (z, positives, negatives))
    torch.use_deterministic_algorithms(True)
    try:
        ops.compute_contrastive_loss(z, positives, negatives, 1.0, True)
        ops.apply_rowwise_adagrad(
            z, z.new_zeros(9), positives[0].abs(), z[:3] + 1, 0.1
        )
    finally:
        torch.use_deterministic_algorithms(False)
    assert not launch_counts


def test_fit_recovers_planted_clusters(device, launch_counts, gpu, monkeypatch):
    """Diffusion alone finds such clusters, so each step is checked too."""
    expected, grads = [], []
    kernel = gpu.loss.compute_contrastive_loss

    def record_loss(z, *args):
        expected.append(
            compute_value_and_grads(
                reference.compute_contrastive_loss, z.double(), *args
            )[1]
            / 3
        )
        z.register_hook(lambda grad: grads.append(grad.double().cpu()))
        return kernel(z, *args)

    monkeypatch.setattr(gpu.loss, 'compute_contrastive_loss', record_loss)
    data = planted_graph(32, 3, num_features=16, edge_signal=0.95, imbalance=1)
    model = S3GCClustering(3, random_state=0, device=device, backend='triton')
    assert adjusted_rand_score(data.y, model.fit_predict(data)) > 0.9
    assert_close(grads, expected, rtol=1e-5, atol=1e-7)
    kernels = (
        '_sample_walks',
        '_run_forward',
        '_run_backward',
        '_sum_duplicates',
        '_update_rows',
    )
    assert {launch_counts[kernel] for kernel in kernels} == {len(grads)}
    assert launch_counts['_sum_rows'] > 0
