import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from torch_geometric_s3gc.io.atomic import (
    create_atomically,
    hold_lock,
    write_atomically,
)


def test_data_is_synced_before_the_rename(tmp_path, monkeypatch):
    path, synced_inodes = tmp_path / 'directory', {}

    def record_fsync(descriptor):
        synced_inodes[os.fstat(descriptor).st_ino] = path.exists()

    monkeypatch.setattr(os, 'fsync', record_fsync)
    with write_atomically(path, tmp_path / 'partial') as temporary_path:
        temporary_path.mkdir()
        (temporary_path / 'file').write_text('content')
    assert synced_inodes == {
        (path / 'file').stat().st_ino: False,
        path.stat().st_ino: False,
        tmp_path.stat().st_ino: True,
    }


def test_exception_leaves_no_files(tmp_path):
    with pytest.raises(KeyError), create_atomically(tmp_path / 'a', '') as path:
        path.write_text('incomplete')
        raise KeyError
    assert os.listdir(tmp_path) == []


def test_held_lock_raises_without_blocking(tmp_path):
    path = tmp_path / 'lock'
    with (
        hold_lock(path),
        pytest.raises(TimeoutError),
        hold_lock(path, blocking=False),
    ):
        pass
    assert os.listdir(tmp_path) == []


def test_lock_is_exclusive_although_its_file_is_deleted(tmp_path):
    thread_lock = threading.Lock()

    def acquire_repeatedly():
        for _ in range(50):
            with hold_lock(tmp_path / 'lock'):
                assert thread_lock.acquire(blocking=False)
                os.sched_yield()
                thread_lock.release()

    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(acquire_repeatedly) for _ in range(4)]:
            future.result()
