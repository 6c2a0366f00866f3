"""The memory and the file systems that are available to this process."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

CGROUP_MEMBERSHIP_FILE = Path('/proc/self/cgroup')
CGROUP_ROOT = Path('/sys/fs/cgroup')
MEMORY_FILE_SYSTEMS = 'tmpfs', 'ramfs'


class CgroupLayout(NamedTuple):
    """The memory controller's files in one version of cgroups.

    Args:
        subdirectory: The controller's mount point under ``CGROUP_ROOT``.
        limit_file: The file with the limit in bytes.
        usage_keys: The keys of ``memory.stat`` for memory that the kernel
            cannot reclaim, which excludes the page cache.
    """

    subdirectory: str
    limit_file: str
    usage_keys: tuple[str, ...]


CGROUP_V1 = CgroupLayout(
    'memory', 'memory.limit_in_bytes', ('total_rss', 'total_shmem')
)
CGROUP_V2 = CgroupLayout('', 'memory.max', ('anon', 'shmem'))


def get_process_memory() -> int:
    """Returns this process's resident bytes, excluding mapped files."""
    memory_info = psutil.Process().memory_info()
    return memory_info.rss - getattr(memory_info, 'shared', 0)


def get_memory_limit() -> int:
    """Returns the minimum of the physical memory and all cgroup limits."""
    limits = [limit for limit, _ in _read_cgroup_limits()]
    return min([psutil.virtual_memory().total, *limits])


def get_available_memory() -> int:
    """Returns the bytes that can be allocated within the physical memory and
    all cgroup limits."""
    unused_bytes = [limit - usage for limit, usage in _read_cgroup_limits()]
    return max(min([psutil.virtual_memory().available, *unused_bytes]), 0)


def is_memory_backed(path: Path) -> bool:
    """Whether ``path``, which need not exist, is on a file system in memory."""
    file_systems = {
        Path(partition.mountpoint): partition.fstype
        for partition in psutil.disk_partitions(all=True)
    }
    path = path.resolve()
    for ancestor in path, *path.parents:
        if ancestor in file_systems:
            return file_systems[ancestor] in MEMORY_FILE_SYSTEMS
    return False


def _read_cgroup_limits() -> Iterator[tuple[int, int]]:
    """Yields the limit and the usage, in bytes, of each enclosing cgroup that
    has a memory limit."""
    for directory, layout in _list_cgroup_directories():
        try:
            limit = int((directory / layout.limit_file).read_text())
        except (OSError, ValueError):  # Not mounted here, or the value 'max'.
            continue
        usage = 0
        with contextlib.suppress(OSError):
            for line in (directory / 'memory.stat').read_text().splitlines():
                key, _, value = line.partition(' ')
                usage += int(value) if key in layout.usage_keys else 0
        yield limit, max(usage, get_process_memory())


def _list_cgroup_directories() -> Iterator[tuple[Path, CgroupLayout]]:
    """Yields this process's memory cgroups and all their ancestors. Slurm and
    systemd set the limit on an ancestor, and a container mounts its own cgroup
    as the root."""
    if not CGROUP_MEMBERSHIP_FILE.exists():
        return
    for line in CGROUP_MEMBERSHIP_FILE.read_text().splitlines():
        _, controllers, cgroup_path = line.split(':', 2)
        if controllers and 'memory' not in controllers.split(','):
            continue
        layout = CGROUP_V1 if controllers else CGROUP_V2
        relative_path = Path(cgroup_path.lstrip('/'))
        for ancestor in relative_path, *relative_path.parents:
            yield CGROUP_ROOT / layout.subdirectory / ancestor, layout
