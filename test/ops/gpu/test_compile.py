"""Compiles the kernels that would be launched, with a mock GPU driver."""

from types import SimpleNamespace

import pytest
import torch

from torch_geometric_s3gc import ops

pytestmark = pytest.mark.triton


@pytest.fixture(scope='module')
def cache_directory(tmp_path_factory):
    return str(tmp_path_factory.mktemp('triton'))


@pytest.fixture(params=[80, 90], ids='sm_{}'.format)
def compiled_ptx(request, monkeypatch, cache_directory, gpu):
    """The PTX of each distinct kernel that was compiled instead of launched."""
    import triton
    from triton.backends.compiler import GPUTarget

    driver = SimpleNamespace(
        get_current_device=lambda: request.param,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget('cuda', request.param, 32),
    )
    binaries, run = {}, triton.JITFunction.run

    def compile_only(function, *args, warmup, **options):
        binary = run(function, *args, warmup=True, **options)
        assert binary.asm['cubin']
        assert f'.target sm_{request.param}' in binary.asm['ptx']
        assert binary.metadata.shared <= 48 * 1024  # The limit of all GPUs.
        binaries[binary.hash] = binary.asm['ptx']

    monkeypatch.setenv('TRITON_CACHE_DIR', cache_directory)
    monkeypatch.setattr(triton.JITFunction, 'run', compile_only)
    monkeypatch.setattr(
        triton.runtime.jit, 'driver', SimpleNamespace(active=driver)
    )
    return binaries.values()


def make_indices(*shape, offset):
    """Returns a zero tensor with the storage offset ``offset``."""
    flat = torch.zeros(torch.Size(shape).numel() + offset, dtype=torch.int64)
    return flat[offset:].view(shape)


@pytest.mark.parametrize('weighted', [False, True])
def test_walk_compiles_once(weighted, gpu, compiled_ptx):
    rowptr, col = torch.tensor([0, 1]), torch.zeros(1, dtype=torch.int32)
    cumulative = rowptr.double() if weighted else None
    for size, seed in (1, 1), (16, 2**62), (5, 2**40 + 1), (3, 0):
        start = make_indices(size, offset=size)
        gpu.walks.sample_random_walks(
            rowptr, col, cumulative, start, size, 1, 1, seed
        )
    (ptx,) = compiled_ptx
    assert 'fma.rn.f64' not in ptx  # FMA rounds differently from torch.


@pytest.mark.parametrize(
    ('width', 'dtype', 'shared', 'mean'),
    [
        (64, torch.float32, True, True),  # The default preset.
        (256, torch.float32, False, False),  # The paper preset.
        (19, torch.bfloat16, False, True),
    ],
)
def test_loss_forward_and_backward_compile_once(
    width, dtype, shared, mean, gpu, compiled_ptx
):
    for size in 1, 16, 5:
        z = torch.zeros(size, width, dtype=dtype, requires_grad=True)
        positives = make_indices(size, size, offset=size)
        negatives = positives[-1] if shared else positives
        gpu.loss.compute_contrastive_loss(
            z, positives, negatives, size, mean
        ).backward()
    forward, backward = compiled_ptx
    assert 'tf32' not in forward + backward


@pytest.mark.parametrize(
    ('width', 'dtype'),
    [(64, torch.float32), (256, torch.float32), (19, torch.bfloat16)],
)
def test_adagrad_compiles_once(width, dtype, gpu, compiled_ptx):
    for size in 1, 16, 5:
        table = torch.zeros(size, width, dtype=dtype)
        state_sum, n_id = table.new_zeros(size), make_indices(size, offset=size)
        gpu.update.apply_rowwise_adagrad(
            table, state_sum, n_id, table.clone(), size
        )
    assert len(compiled_ptx) == 2


@pytest.mark.parametrize('width', [48, 128])
def test_sparse_product_compiles_once_with_vector_loads(
    width, gpu, compiled_ptx
):
    for size in 1024, 2049:
        x = torch.zeros(size, width, dtype=torch.bfloat16)
        rowptr, col = torch.arange(size + 1), torch.zeros(size).int()
        fused = x, size, torch.ones(size), x, size
        gpu.spmm.multiply_sparse(x, rowptr, col, None, x, *fused)
    assert len(compiled_ptx) == 2
    assert all('ld.global.v4.b32' in ptx for ptx in compiled_ptx)


def test_launchers_do_not_synchronize(gpu, monkeypatch):
    """Tensors on the ``meta`` device have no values to read."""
    kernel_names = []
    monkeypatch.setattr(
        'triton.JITFunction.run',
        lambda function, *args, **_: kernel_names.append(function.fn.__name__),
    )
    z = torch.empty(9, 4, device='meta', requires_grad=True)
    index = torch.empty(9, 3, dtype=torch.int64, device='meta')
    gpu.walks.sample_random_walks(
        index[0], index[0], None, index[0], 2, 1, 1, 0
    )
    gpu.loss.compute_contrastive_loss(z, index, index[0], 1.0, True).backward()
    gpu.update.apply_rowwise_adagrad(
        z.detach(), z.grad[:, 0], index[:, 0], z.grad, 0.1
    )
    gpu.spmm.multiply_sparse(z.detach(), index[0], index[0], None, z.grad)
    assert kernel_names.pop() == '_sum_rows'
    assert kernel_names == [
        '_sample_walks',
        '_run_forward',
        '_run_backward',
        '_sum_duplicates',
        '_update_rows',
    ]


def test_cpu_tensors_use_numba():
    table, state_sum = torch.ones(1, 1), torch.zeros(1)
    with ops.backend('triton'):
        ops.apply_rowwise_adagrad(
            table, state_sum, make_indices(1, offset=0), table + 1, 0.25
        )
    assert (table.item(), state_sum.item()) == (0.75, 4)
