"""A store is created atomically."""

import resource
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from torch_geometric_s3gc.store import Store, build_store

SINGLE_EDGE = np.array([[0], [1]])
KILL_SCRIPT = """
import os, signal, sys
from torch_geometric_s3gc.store import build_store

def generate_features():
    yield [[1.0], [2.0]]
    os.kill(os.getpid(), signal.SIGKILL)

build_store(sys.argv[1], [[0, 1], [1, 2]], generate_features())
"""


@pytest.mark.slow
def test_next_build_cleans_up_after_kill(store_path):
    process = subprocess.run(
        [sys.executable, '-c', KILL_SCRIPT, store_path], timeout=300
    )
    assert process.returncode == -signal.SIGKILL
    assert list(store_path.parent.glob('*/x.npy')) and not store_path.exists()
    assert build_store(store_path, SINGLE_EDGE).num_edges == 2
    assert list(store_path.parent.iterdir()) == [store_path]
    assert not (store_path / 'x.npy').exists()


def test_interrupted_build_leaves_no_files(store_path):
    def generate_edges():
        yield SINGLE_EDGE
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_store(store_path, generate_edges())
    assert not list(store_path.parent.iterdir())


@pytest.mark.parametrize('stage', ['sort', 'features'])
def test_write_failure_leaves_no_files(stage, store_path):
    """A file size limit simulates a full disk."""
    edges = np.random.default_rng(0).integers(10**6, size=(2, 400_000))
    args = [edges] if stage == 'sort' else [SINGLE_EDGE, np.ones((1000, 1000))]
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, original_limits[1]))
    try:
        with pytest.raises(OSError, match='File too large'):
            build_store(store_path, *args)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
    assert not list(store_path.parent.iterdir())


def test_insufficient_disk_space_raises(store_path, monkeypatch):
    usage = SimpleNamespace(free=3 * 10**9)
    monkeypatch.setattr(shutil, 'disk_usage', lambda _: usage)
    x = np.broadcast_to(np.nan, (10**6, 998))  # Reading it would raise.
    with pytest.raises(OSError, match='4.00 GB required, 3.00 GB available'):
        build_store(store_path, SINGLE_EDGE, x)
    assert not list(store_path.parent.iterdir())


def test_existing_path_raises(store_path, tmp_path):
    def generate_edges():
        store_path.mkdir()
        yield SINGLE_EDGE

    (tmp_path / 'link').symlink_to('missing')
    for target in (store_path, store_path, tmp_path / 'link'):
        with pytest.raises(FileExistsError, match='already exists'):
            build_store(target, generate_edges())
    assert list(store_path.parent.rglob('*')) == [store_path]


@pytest.mark.parametrize('first_fails', [False, True])
def test_second_builder_waits(first_fails, store_path):
    started, resume = threading.Event(), threading.Event()

    def generate_edges():
        started.set()
        resume.wait()
        yield -SINGLE_EDGE if first_fails else SINGLE_EDGE

    with ThreadPoolExecutor(2) as pool:
        first_build = pool.submit(
            build_store, store_path, generate_edges(), num_nodes=2
        )
        assert started.wait(60)
        second_build = pool.submit(
            build_store, store_path, SINGLE_EDGE, num_nodes=3
        )
        threading.Timer(0.2, resume.set).start()
    if first_fails:
        assert isinstance(first_build.exception(), ValueError)
    else:
        assert isinstance(second_build.exception(), FileExistsError)
    assert Store(store_path).num_nodes == (3 if first_fails else 2)
    assert list(store_path.parent.iterdir()) == [store_path]
