import pytest

from torch_geometric_s3gc.io import database, npy


@pytest.fixture
def store_path(tmp_path):
    """A path that does not exist, in an empty directory."""
    (tmp_path / 'out').mkdir()
    return tmp_path / 'out' / 'store'


@pytest.fixture
def small_chunks(monkeypatch):
    """Makes a small graph cross many chunk boundaries."""
    monkeypatch.setattr(npy, 'CHUNK_BYTES', 1000)
    monkeypatch.setattr(database, 'CHUNK_ROW_COUNT', 101)
