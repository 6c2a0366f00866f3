"""Limits the memory of this process. Requires Linux."""

import contextlib
import ctypes
import os
import resource
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .measure import POLL_SECONDS, read_proc_bytes

MS_SYNC, MADV_PAGEOUT = 4, 21


@dataclass
class MemoryUsage:
    """The peak anonymous memory, and the number of page cache evictions."""

    peak_bytes: int = 0
    eviction_count: int = 0


@contextlib.contextmanager
def limit_memory(
    limit_bytes: int, cold_cache_directory: Path | None = None
) -> Iterator[MemoryUsage]:
    """Makes allocations beyond ``limit_bytes`` fail, including in libraries.

    Shared file mappings and the page cache are not counted. The files in
    ``cold_cache_directory`` are evicted from the page cache at the start, and
    whenever the cache's growth plus the anonymous memory exceeds the limit.
    This simulates a machine with less memory without privileges, but the cache
    exceeds the limit during an eviction, and frequently used pages are evicted
    too.
    """
    usage, stop_event = MemoryUsage(), threading.Event()
    if cold_cache_directory:
        evict_page_cache(cold_cache_directory)

    def monitor_memory() -> None:
        initial_cached_bytes = read_proc_bytes('/proc/meminfo', 'Cached') or 0
        while True:
            anonymous_bytes = (
                read_proc_bytes('/proc/self/status', 'RssAnon') or 0
            )
            usage.peak_bytes = max(usage.peak_bytes, anonymous_bytes)
            cached_bytes = read_proc_bytes('/proc/meminfo', 'Cached') or 0
            if (
                cold_cache_directory
                and anonymous_bytes + cached_bytes - initial_cached_bytes
                > limit_bytes
            ):
                evict_page_cache(cold_cache_directory)
                usage.eviction_count += 1
            if stop_event.wait(POLL_SECONDS):
                return

    monitor_thread = threading.Thread(target=monitor_memory)
    monitor_thread.start()
    previous_limits = resource.getrlimit(resource.RLIMIT_DATA)
    try:
        resource.setrlimit(
            resource.RLIMIT_DATA, (limit_bytes, previous_limits[1])
        )
        yield usage
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, previous_limits)
        stop_event.set()
        monitor_thread.join()


def evict_page_cache(directory: Path) -> None:
    """Flushes and evicts the cached pages of the files in ``directory``."""
    libc, path_prefix = ctypes.CDLL(None), f' {directory.resolve()}/'
    for line in Path('/proc/self/maps').read_text().splitlines():
        if path_prefix in line:  # fadvise does not evict mapped pages.
            start, stop = (
                int(address, 16) for address in line.split()[0].split('-')
            )
            pages = ctypes.c_void_p(start), ctypes.c_size_t(stop - start)
            libc.msync(*pages, MS_SYNC)
            libc.madvise(*pages, MADV_PAGEOUT)
    for parent, _, names in os.walk(directory):
        for name in names:
            path = Path(parent, name)
            with contextlib.suppress(OSError), path.open('rb') as file:
                os.fdatasync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
