import shutil
import tempfile
from types import SimpleNamespace

import psutil
import pytest

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.estimator import get_fit_result
from torch_geometric_s3gc.io.memmap import create_temporary_tensor
from torch_geometric_s3gc.runtime import (
    Communicator,
    memory_plan,
    system_resources,
)
from torch_geometric_s3gc.runtime.memory_plan import (
    MemoryEstimate,
    plan_workspace,
)

GB = 10**9
V1_UNLIMITED = 9223372036854771712


@pytest.fixture(autouse=True)
def mock_file_systems(tmp_path, monkeypatch):
    """Reports ``tmp_path / 'tmpfs'`` as a tmpfs on a disk with 900 GB free."""
    (tmp_path / 'tmpfs').mkdir()
    partitions = [
        SimpleNamespace(mountpoint='/', fstype='ext4'),
        SimpleNamespace(
            mountpoint=tmp_path.resolve() / 'tmpfs', fstype='tmpfs'
        ),
    ]
    monkeypatch.setattr(psutil, 'disk_partitions', lambda all: partitions)
    usage = shutil.disk_usage(tmp_path)._replace(free=900 * GB)
    monkeypatch.setattr(shutil, 'disk_usage', lambda _: usage)


@pytest.fixture
def mock_cgroups(tmp_path, monkeypatch):
    """Creates a cgroup tree for a host with 64 GB, of which 50 are available,
    and a process that uses 0.1 GB."""

    def create_tree(membership, files):
        for name, content in {'membership': membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f'{content}\n')

    memory = SimpleNamespace(total=64 * GB, available=50 * GB)
    monkeypatch.setattr(psutil, 'virtual_memory', lambda: memory)
    for name, value in {
        'CGROUP_ROOT': tmp_path,
        'CGROUP_MEMBERSHIP_FILE': tmp_path / 'membership',
        'get_process_memory': lambda: GB // 10,
    }.items():
        monkeypatch.setattr(system_resources, name, value)
    return create_tree


CGROUP_CASES = {
    'v1 under Slurm': (
        '5:cpu,cpuacct:/other\n4:memory:/slurm/job_1/step_0\n0::/',
        {
            'memory/memory.limit_in_bytes': V1_UNLIMITED,
            'memory/other/memory.limit_in_bytes': 1,
            'memory/slurm/job_1/memory.limit_in_bytes': 2 * GB,
            'memory/slurm/job_1/memory.stat': (
                f'rss 0\ntotal_cache {GB}\ntotal_rss {GB // 2}'
            ),
            'memory/slurm/job_1/step_0/memory.limit_in_bytes': V1_UNLIMITED,
        },
        (2, 1.5),
    ),
    'v1 in a container': (
        '4:memory:/docker/0123abcd',
        {'memory/memory.limit_in_bytes': 2 * GB},
        (2, 1.9),
    ),
    'nested v2': (
        '0::/user.slice/run.scope',
        {
            'user.slice/memory.max': 3 * GB,
            'user.slice/memory.stat': f'anon {GB}\nfile {GB}\nshmem {GB}',
            'user.slice/run.scope/memory.max': 2 * GB,
        },
        (2, 1),
    ),
    'v2 in a container': ('0::/', {'memory.max': 2 * GB}, (2, 1.9)),
    'no limit': ('0::/run.scope', {'run.scope/memory.max': 'max'}, (64, 50)),
}


@pytest.mark.parametrize('name', CGROUP_CASES)
def test_cgroup_limits(mock_cgroups, name):
    membership, files, (limit, available) = CGROUP_CASES[name]
    mock_cgroups(membership, files)
    assert system_resources.get_memory_limit() == limit * GB
    assert system_resources.get_available_memory() == available * GB


def test_limits_without_cgroups(mock_cgroups):
    assert system_resources.get_available_memory() == 50 * GB


def test_fit_respects_the_cgroup_limit(mock_cgroups):
    mock_cgroups('0::/job/step', {'job/memory.max': GB // 10 + 10**6})
    with pytest.raises(MemoryError, match='available memory'):
        S3GCClustering(3, device='cpu').fit(planted_graph(300, 3))


def test_fit_respects_memory_limit():
    model = S3GCClustering(3, device='cpu', memory_limit='10MB')
    with pytest.raises(MemoryError, match="'memory_limit' is 0.01 GB"):
        model.fit(planted_graph(300, 3))


def test_plan_depends_on_the_limit(tmp_path):
    estimate = MemoryEstimate(
        resident_bytes=100 * GB,
        matrix_bytes=500 * GB,
        column_bytes=5 * GB,
        column_count=128,
        extra_disk_bytes=0,
    )

    def get_layout(limit, estimate=estimate):
        workspace = plan_workspace(
            10, Communicator(), estimate, limit * GB, None, tmp_path
        )
        return workspace.directory, workspace.max_columns

    assert get_layout(800) == (None, 32)
    assert get_layout(300) == (tmp_path, 32)
    assert get_layout(200) == (tmp_path, 16)
    with pytest.raises(MemoryError, match=r'14\d\.\d\d GB.* is 120.00 GB'):
        get_layout(120)
    with pytest.raises(OSError, match='1,000.00 GB.*900.00 GB.*work_dir'):
        get_layout(300, estimate._replace(extra_disk_bytes=500 * GB))


@pytest.mark.parametrize(
    ('local_world_size', 'on_disk'), [(1, False), (2, True)]
)
def test_ranks_on_one_host_share_its_memory(
    local_world_size, on_disk, tmp_path, monkeypatch
):
    monkeypatch.setattr(memory_plan, 'get_available_memory', lambda: 3 * GB)
    monkeypatch.setattr(
        Communicator, 'all_gather_scalar', lambda _, value: [value]
    )
    communicator = Communicator(0, 2, local_world_size)
    estimate = MemoryEstimate(0, 2 * GB, 1, 1, 0)
    workspace = plan_workspace(9, communicator, estimate, None, None, tmp_path)
    assert workspace.directory == (tmp_path if on_disk else None)


def test_files_on_a_tmpfs_count_as_memory(tmp_path):
    arguments = 9, Communicator(), MemoryEstimate(0, 500 * GB, 1, 1, 0), 99 * GB
    assert plan_workspace(*arguments, None, tmp_path).directory == tmp_path
    with pytest.raises(
        MemoryError, match="work_dir='.*work', which is a tmpfs"
    ):
        plan_workspace(*arguments, None, tmp_path / 'tmpfs/work')


def test_default_work_dir_is_not_a_tmpfs(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, 'tempdir', str(tmp_path / 'tmpfs'))
    monkeypatch.setattr(memory_plan, 'PERSISTENT_TEMPORARY_DIRECTORY', tmp_path)
    model = S3GCClustering(3, device='cpu', on_disk=True)
    result = get_fit_result(model.fit(planted_graph(300, 3)))
    assert result.embeddings.workspace.directory == tmp_path

    monkeypatch.setattr(
        memory_plan, 'PERSISTENT_TEMPORARY_DIRECTORY', tmp_path / 'tmpfs'
    )
    with pytest.raises(OSError, match="tmpfs.*'work_dir'"):
        model.fit(planted_graph(300, 3))
    assert model.set_params(on_disk='auto').fit(planted_graph(300, 3))


def test_weights_are_mapped_in_a_fit_on_disk(tmp_path, monkeypatch):
    data = planted_graph(300, 3)
    data.edge_weight = 1.0 + data.edge_index.sum(0) % 5
    options = {'device': 'cpu', 'random_state': 0, 'work_dir': tmp_path}
    expected = S3GCClustering(3, **options).fit(data).labels_
    byte_counts = []

    def record_tensor(directory, shape, dtype):
        if len(shape) == 1:  # The matrices are mapped too.
            byte_counts.append(shape[0] * dtype.itemsize)
        return create_temporary_tensor(directory, shape, dtype)

    monkeypatch.setattr(
        'torch_geometric_s3gc.runtime.workspace.create_temporary_tensor',
        record_tensor,
    )
    model = S3GCClustering(3, on_disk=True, **options).fit(data)
    assert model.labels_.tolist() == expected.tolist()
    assert byte_counts == [4 * data.num_edges, 8 * (data.num_edges + 1)]
