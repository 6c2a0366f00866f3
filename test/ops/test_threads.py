import functools
import threading

import pytest
import torch

from torch_geometric_s3gc.ops.cpu import threads


@pytest.fixture(autouse=True, params=['torch', 'pool'])
def use_two_threads(request, monkeypatch):
    if request.param == 'pool':
        monkeypatch.setattr(threads, '_parallel_for', None)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(thread_count)


def test_results_are_in_order():
    tasks = [functools.partial(pow, base, 2) for base in range(5)]
    assert threads.run_tasks(tasks) == [0, 1, 4, 9, 16]


def test_tasks_run_concurrently():
    barrier = threading.Barrier(2, timeout=30)
    assert sorted(threads.run_tasks([barrier.wait] * 2)) == [0, 1]


@pytest.mark.parametrize('error', [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize('failing_index', [0, 1])
def test_exception_reaches_the_caller(failing_index, error):
    def raise_error():
        raise error

    tasks = [int, int]
    tasks[failing_index] = raise_error
    with pytest.raises(error):
        threads.run_tasks(tasks)
