import runpy

import numba
import numpy as np
import torch

from torch_geometric_s3gc.ops.cpu import jit
from torch_geometric_s3gc.ops.cpu.scalars import (
    compute_exp,
    find_max,
    to_float32,
    to_storage_dtype,
)


def test_parallel_covers_the_range_in_order(thread_count):
    parts = jit.run_parallel(range, 5, 100)
    assert len(parts) == thread_count
    assert [i for part in parts for i in part] == [0, 1, 2, 3, 4]


def test_small_workload_uses_one_thread(monkeypatch):
    monkeypatch.setattr(torch, 'get_num_threads', lambda: 8)
    assert jit.run_parallel(range, 5, 100) == [range(5)]


def test_kernel_compiles_without_a_cache_directory():
    add = eval('lambda a, b: a + b')  # No file, so no cache directory.
    assert jit.compile_kernel(add)(2, 3) == 5


def test_cache_key_covers_the_helpers_of_a_kernel(tmp_path, monkeypatch):
    helper = tmp_path / 'helper.py'

    def run_kernel(constant):
        """Imports an unchanged kernel file, as after an upgrade."""
        helper.write_text(f'CONSTANT = {constant}')
        monkeypatch.setattr(jit, 'SOURCE_HASH', jit.hash_sources(tmp_path))
        namespace = runpy.run_path(helper) | {'__name__': __name__}
        exec(compile(kernel.read_text(), kernel, 'exec'), namespace)
        return jit.compile_kernel(namespace['get_constant'])()

    kernel = tmp_path / 'kernel.py'
    kernel.write_text('def get_constant():\n    return CONSTANT')
    assert run_kernel(1) == 1
    assert list(tmp_path.rglob('*.nbc'))
    assert run_kernel(2) == 2


def test_compute_exp_matches_numpy():
    compiled = numba.njit(lambda x: [compute_exp(value) for value in x])
    x = np.linspace(-20, 0, 1001, dtype=np.float32)
    np.testing.assert_allclose(compiled(x), np.exp(x.astype(float)), rtol=2e-6)
    assert compiled(np.float32([0, -100, -1e30])) == [1, 0, 0]


def test_find_max():
    compiled = numba.njit(lambda x: find_max(x, np.float32(-9)))
    assert compiled(np.float32([-3, -1, -2])) == -1
    assert compiled(np.float32([-3, 2, 0.5])) == 2
    assert compiled(np.float32([])) == -9


def test_bfloat16_round_trip():
    @numba.njit
    def convert_round_trip(x, x_bfloat16, x_float32):
        for i in range(len(x)):
            x_bfloat16[i] = to_storage_dtype(x[i], x_bfloat16)
            x_float32[i] = to_float32(x_bfloat16[i])

    x = torch.randn(200) * torch.logspace(-20, 20, 200)
    x_bfloat16 = torch.empty(200, dtype=torch.bfloat16)
    x_float32 = torch.empty(200)
    jit.run_serial(convert_round_trip, x, x_bfloat16, x_float32)
    assert torch.equal(x_bfloat16, x.bfloat16())
    assert torch.equal(x_float32, x_bfloat16.float())
