"""Atomic, durable writes of files and directories, and file locks."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock


@contextmanager
def hold_lock(path: Path, *, blocking: bool = True) -> Iterator[None]:
    """Locks the file ``path`` exclusively, and deletes it on exit.

    The operating system releases the lock if the process dies. Raises
    :class:`TimeoutError` if the lock is held and ``blocking`` is ``False``.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path, blocking=blocking):
        try:
            yield
        finally:
            # A waiting process that locks the deleted inode retries.
            with suppress(OSError):
                path.unlink()


@contextmanager
def use_temporary_path(path: Path) -> Iterator[Path]:
    """Deletes ``path`` on entry, since it can remain after a crash, and on
    exit. The caller must hold a lock for ``path``."""
    remove_path(path)
    try:
        yield path
    finally:
        with suppress(OSError):
            remove_path(path)


@contextmanager
def write_atomically(path: Path, temporary_path: Path) -> Iterator[Path]:
    """Yields ``temporary_path``, at which the caller creates a file or a
    directory, and renames it to ``path`` unless an exception is raised.

    The caller must hold a lock that covers both paths.
    """
    with use_temporary_path(temporary_path):
        yield temporary_path
        commit_path(temporary_path, path)


@contextmanager
def create_atomically(path: Path, error_hint: str) -> Iterator[Path]:
    """Like :func:`write_atomically`, with a lock, for a new ``path``.

    Waits for any other process that is creating ``path``. Raises
    :class:`FileExistsError`, with ``error_hint``, if ``path`` exists.
    """
    check_absent(path, error_hint)
    temporary_path = path.with_name(f'.{path.name}.partial')
    with (
        hold_lock(path.with_name(f'.{path.name}.lock')),
        write_atomically(path, temporary_path),
    ):
        check_absent(path, error_hint)
        yield temporary_path
        check_absent(path, error_hint)


def check_absent(path: Path, error_hint: str) -> None:
    if os.path.lexists(path):
        raise FileExistsError(f"'{path}' already exists; {error_hint}")


def commit_path(source: Path, target: Path) -> None:
    """Flushes the file or directory tree ``source`` to disk, and then renames
    it to ``target`` durably."""
    for path in (*source.rglob('*'), source):
        sync_path(path)
    source.replace(target)
    sync_path(target.parent)


def sync_path(path: Path) -> None:
    """Calls ``fsync`` on a file or a directory."""
    is_windows = os.name == 'nt'
    if is_windows and path.is_dir():  # Windows cannot open a directory.
        return
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_path(path: Path) -> None:
    """Deletes a file, a symbolic link or a directory tree, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
