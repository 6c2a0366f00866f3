import pytest
import torch

from torch_geometric_s3gc.ops.cpu import jit


@pytest.fixture(params=[1, 2], ids=['1-thread', '2-threads'])
def thread_count(request, monkeypatch):
    """Splits every kernel call over ``request.param`` threads."""
    monkeypatch.setattr(jit, 'MIN_WORK_PER_THREAD', 1)
    monkeypatch.setattr(torch, 'get_num_threads', lambda: request.param)
    return request.param
