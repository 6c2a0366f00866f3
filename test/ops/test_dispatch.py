import inspect
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from torch.testing import assert_close

from torch_geometric_s3gc import ops
from torch_geometric_s3gc.ops.dispatch import (
    NumbaKernel,
    Operation,
    can_run_triton,
)

OPERATIONS = {
    name: value
    for name, value in vars(ops).items()
    if isinstance(value, Operation)
}


def get_implementation(x=None, **kernel_options):
    kernel = NumbaKernel(lambda x: 'numba', **kernel_options)
    return Operation(lambda x: 'torch', kernel)(
        torch.ones(1) if x is None else x
    )


def test_table_lists_every_reference_and_numba_kernel():
    assert sorted(OPERATIONS) == ops.reference.__all__
    with_numba = [name for name, value in OPERATIONS.items() if value.numba]
    assert sorted(with_numba) == ops.cpu.__all__


@pytest.mark.parametrize('name', OPERATIONS)
def test_kernels_have_the_signature_of_their_reference(name):
    operation = OPERATIONS[name]
    functions = [operation.reference]
    if operation.numba:
        functions.append(operation.numba.function)
    if operation.triton and find_spec('triton'):
        functions.append(operation.triton.load(name))
    assert {function.__name__ for function in functions} == {name}
    assert len(set(map(inspect.signature, functions))) == 1


def test_dispatch_depends_on_dtype_device_and_predicate():
    assert get_implementation() == 'numba'
    assert get_implementation(torch.ones(1).double()) == 'torch'
    assert get_implementation(torch.ones(1).half()) == 'torch'
    assert get_implementation(torch.ones(1, device='meta')) == 'torch'
    assert get_implementation(supports=lambda x: len(x) > 1) == 'torch'


def test_triton_is_not_selected_without_a_c_compiler(monkeypatch):
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda _: (9, 0))
    driver = SimpleNamespace(active=SimpleNamespace(get_current_target=str))
    triton = SimpleNamespace(runtime=SimpleNamespace(driver=driver))
    monkeypatch.setitem(sys.modules, 'triton', triton)
    for compiler, expected in ('/usr/bin/gcc', True), (None, False):
        monkeypatch.setattr('shutil.which', Mock(return_value=compiler))
        assert can_run_triton.__wrapped__(torch.device('cuda')) == expected


def test_backend_nests_and_is_restored_after_an_error():
    with ops.backend('torch'):
        with pytest.raises(KeyError), ops.backend('auto'):
            assert get_implementation() == 'numba'
            raise KeyError
        assert get_implementation() == 'torch'
    assert get_implementation() == 'numba'


def test_backend_does_not_affect_other_threads():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(get_implementation).result() == 'numba'
        with ops.backend('torch'):
            assert get_implementation() == 'torch'
            assert pool.submit(get_implementation).result() == 'numba'


def test_unknown_backend_raises():
    with pytest.raises(ValueError, match="got 'cuda'"), ops.backend('cuda'):
        pass


def test_missing_triton_raises_on_entry(monkeypatch):
    monkeypatch.setitem(sys.modules, 'triton', None)
    with pytest.raises(ImportError, match="'triton'"), ops.backend('triton'):
        pass


def test_compile_traces_one_graph_under_a_backend():
    x = torch.randn(3, 4)
    normalize = torch.compile(
        ops.normalize_rows, fullgraph=True, backend='eager'
    )
    with ops.backend('torch'):
        assert_close(normalize(x), x / x.norm(dim=1, keepdim=True))
