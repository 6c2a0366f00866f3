"""Triton selects its interpreter once, on import. So where there is no GPU,
``test_interpreter.py`` runs the tests of ``test_kernels.py`` in a new process.
"""

import importlib
import os
import pkgutil
from importlib.util import find_spec

import pytest
import torch

INTERPRETED = os.environ.get('TRITON_INTERPRET') == '1'
CAN_LAUNCH = INTERPRETED or torch.cuda.is_available()

collect_ignore = ['test_interpreter.py' if CAN_LAUNCH else 'test_kernels.py']
if INTERPRETED:
    collect_ignore.append('test_compile.py')


@pytest.fixture(autouse=True)
def gpu():
    """The package of kernels."""
    if find_spec('triton') is None:
        required = os.environ.get('S3GC_REQUIRE_TRITON') == '1'
        (pytest.fail if required else pytest.skip)('needs triton')
    from torch_geometric_s3gc.ops import gpu

    for module in pkgutil.iter_modules(gpu.__path__):
        importlib.import_module(f'{gpu.__name__}.{module.name}')
    return gpu


@pytest.fixture
def device():
    """The last GPU, which is not the current one if there are several."""
    if INTERPRETED:
        return torch.device('cpu')
    return torch.device('cuda', torch.cuda.device_count() - 1)
