import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys

import numpy as np
import psutil
import pytest
import torch

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.estimator import get_fit_result
from torch_geometric_s3gc.preprocessing.propagation import Propagator
from torch_geometric_s3gc.runtime import Checkpoint, checkpoint, memory_plan
from torch_geometric_s3gc.store import Store
from torch_geometric_s3gc.training.trainer import Trainer


@pytest.fixture(autouse=True)
def use_single_thread():
    """A forked child cannot use its parent's thread pool."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


def make_estimator(**params):
    defaults = {'steps': 8, 'checkpoint_every': 0, 'random_state': 0}
    return S3GCClustering(5, device='cpu', **{**defaults, **params})


def interrupt_fit(estimator, source, monkeypatch, last_step=5):
    save = Checkpoint.save

    def save_and_interrupt(self, stage, step, get_state):
        save(self, stage, step, get_state)
        if (stage, step) == ('training', last_step):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, 'save', save_and_interrupt)
        estimator.fit(source)


def run_in_child(function):
    def run_function():
        torch.set_num_threads(1)  # LLVM's OpenMP resets it in a fork.
        function()

    child = multiprocessing.get_context('fork').Process(target=run_function)
    child.start()
    child.join()
    return child.exitcode


def assert_same_fit(actual, expected):
    assert np.array_equal(actual.embedding_, expected.embedding_)
    assert np.array_equal(actual.labels_, expected.labels_)


@pytest.mark.parametrize('params', [{}, {'on_disk': True}, {'preset': 'paper'}])
def test_store_fit_resumes_automatically(store, params, monkeypatch):
    store_files = set(store.path.iterdir())
    expected = make_estimator(checkpoint=None, **params).fit(store)
    interrupt_fit(make_estimator(**params), store, monkeypatch)

    steps, run_step = [], Trainer.step
    monkeypatch.setattr(
        Trainer, 'step', lambda *args: steps.append(run_step(*args))
    )
    monkeypatch.delattr(Propagator, '__init__')
    assert_same_fit(make_estimator(**params).fit(store), expected)
    assert len(steps) == 3
    assert set(store.path.iterdir()) == store_files


def test_unseeded_fit_resumes_with_its_seed(data, tmp_path, monkeypatch):
    estimator = make_estimator(checkpoint=tmp_path, random_state=None)
    interrupt_fit(estimator, data, monkeypatch)
    seed = json.loads((tmp_path / 'rank-0/job.json').read_text())['seed']
    assert get_fit_result(estimator.fit(data)).seed == seed
    assert not list(tmp_path.iterdir())


def test_unrelated_files_are_preserved(data, tmp_path, monkeypatch):
    estimator = make_estimator(checkpoint=tmp_path)
    interrupt_fit(estimator, data, monkeypatch)
    names = 'notes.txt', 'rank-0/training.log', 'rank-0/notes.1'
    for name in names:
        (tmp_path / name).touch()
    estimator.fit(data)
    files = {path for path in tmp_path.rglob('*') if path.is_file()}
    assert files == {tmp_path / name for name in names}


def test_resumed_fit_inherits_the_workspace_layout(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(memory_plan, 'COLUMN_CHUNK_SIZES', (8,))
        expected = make_estimator(on_disk=True).fit(store)
        interrupt_fit(make_estimator(on_disk=True), store, monkeypatch)
    for entry in store.path.glob('checkpoint*/rank-0/*.[0-9]*'):
        shutil.rmtree(entry)
    assert_same_fit(make_estimator().fit(store), expected)


def test_concurrent_fits_do_not_share_a_checkpoint(
    store, tmp_path, monkeypatch
):
    directory = tmp_path / 'checkpoint'

    def fit_with_same_directory(*_):
        with pytest.raises(OSError, match='Another fit'):
            make_estimator(checkpoint=directory).fit(store)
        raise KeyboardInterrupt

    def fit_with_same_params(*_):
        monkeypatch.undo()
        with pytest.warns(UserWarning, match='without a checkpoint'):
            make_estimator().fit(store)
        assert list(store.path.glob('checkpoint*/rank-0/diffused.0'))
        raise KeyboardInterrupt

    for path, run_second_fit in (
        (directory, fit_with_same_directory),
        ('auto', fit_with_same_params),
    ):
        monkeypatch.setattr(Trainer, 'step', run_second_fit)
        with pytest.raises(KeyboardInterrupt):
            make_estimator(checkpoint=path).fit(store)


def test_checkpoint_mismatch_raises(data, tmp_path, monkeypatch):
    interrupt_fit(make_estimator(checkpoint=tmp_path), data, monkeypatch)
    modified = data.clone()
    modified.x[7, 7] += 1
    for params, source, reason in [
        ({}, modified, 'graph'),
        ({'steps': 9}, data, "{'steps': 8}, not {'steps': 9}"),
        ({'random_state': 1}, data, 'random_state'),
        ({'preset': 'paper'}, data, "'preset' is 'default', not 'paper'"),
    ]:
        with pytest.raises(ValueError, match=f'another fit.*{reason}'):
            make_estimator(checkpoint=tmp_path, **params).fit(source)

    path = tmp_path / 'rank-0/job.json'
    path.write_text(json.dumps(json.loads(path.read_text()) | {'version': 99}))
    with pytest.raises(ValueError, match='version 99'):
        make_estimator(checkpoint=tmp_path).fit(data)
    path.write_text('{"vers')
    with pytest.raises(ValueError, match="corrupt: 'job.json'"):
        make_estimator(checkpoint=tmp_path).fit(data)


def test_modified_store_does_not_resume(store, monkeypatch):
    interrupt_fit(make_estimator(), store, monkeypatch)
    path = store.path / 'x.npy'
    np.save(path, np.load(path)[::-1])
    for source in store, Store(store.path):
        with pytest.raises(ValueError, match='x.npy'):
            make_estimator().fit(source)


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def zero_second_half(path):
    size = path.stat().st_size
    truncate_file(path)
    os.truncate(path, size)


@pytest.mark.parametrize(
    ('name', 'corrupt_file'),
    [
        ('diffused.0/sx.npy', truncate_file),
        ('diffused.0/ax.npy', zero_second_half),
        ('training.5/table.npy', zero_second_half),
        ('spectral.0/keys.json', truncate_file),
    ],
)
def test_corrupt_entry_is_recomputed(
    data, tmp_path, name, corrupt_file, monkeypatch
):
    interrupt_fit(make_estimator(checkpoint=tmp_path), data, monkeypatch)
    corrupt_file(tmp_path / 'rank-0' / name)
    actual = make_estimator(checkpoint=tmp_path).fit(data)
    assert_same_fit(actual, make_estimator().fit(data))


@pytest.mark.skipif(not psutil.LINUX, reason='reads /proc/self/maps')
def test_files_are_unmapped_before_deletion(data, tmp_path, monkeypatch):
    estimator = make_estimator(checkpoint=tmp_path)
    interrupt_fit(estimator, data, monkeypatch)
    removed_names, remove_path = [], checkpoint.remove_path

    def check_and_remove(path):
        mappings = psutil.Process().memory_maps()
        assert not any(str(tmp_path) in mapping.path for mapping in mappings)
        removed_names.append(path.name)
        remove_path(path)

    monkeypatch.setattr(checkpoint, 'remove_path', check_and_remove)
    estimator.fit(data)
    assert {'training.5', 'diffused.0', 'compressed.0'} <= set(removed_names)


@pytest.mark.filterwarnings('ignore:.*fork:DeprecationWarning')
@pytest.mark.slow
def test_fit_resumes_after_random_kills(store):
    """Each run gets SIGKILL at a random one of its profiler events."""

    def run_fit(kill_index):
        event_count = 0

        def count_event(*_):
            nonlocal event_count
            event_count += 1
            if event_count == kill_index:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.setprofile(count_event)
        try:
            return make_estimator(on_disk=True).fit(store), event_count
        finally:
            sys.setprofile(None)

    run_fit(0)  # Compilation and imports would count as events.
    expected, total_events = run_fit(0)
    for index in random.Random(0).sample(range(1, total_events * 19 // 20), 20):
        assert run_in_child(lambda: run_fit(index)) == -signal.SIGKILL  # noqa: B023
        assert_same_fit(make_estimator(on_disk=True).fit(store), expected)


@pytest.mark.filterwarnings('ignore:.*fork:DeprecationWarning')
@pytest.mark.parametrize('on_disk', [False, True])
def test_checkpoint_write_failure_raises(store, on_disk):
    expected = make_estimator(on_disk=on_disk).fit(store)

    def fit_with_file_size_limit():
        # Only the embedding table exceeds this size.
        resource.setrlimit(resource.RLIMIT_FSIZE, (5001 * 255,) * 2)
        with pytest.raises(OSError):
            make_estimator(on_disk=on_disk).fit(store)

    assert run_in_child(fit_with_file_size_limit) == 0
    assert not list(store.path.rglob('*.partial'))
    assert_same_fit(make_estimator(on_disk=on_disk).fit(store), expected)
