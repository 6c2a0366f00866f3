"""Checks for free disk space."""

import errno
import os
import shutil
from pathlib import Path


def check_disk_space(
    directory: Path, required_bytes: int, parameter: str
) -> None:
    """Raises :class:`OSError` unless ``required_bytes`` are available in
    ``directory``, which need not exist. ``parameter`` is the name of the
    user's argument that selects the directory."""
    available_bytes = shutil.disk_usage(find_existing_ancestor(directory)).free
    if required_bytes > available_bytes:
        raise OSError(
            errno.ENOSPC,
            f"Insufficient disk space in '{directory}': "
            f'{format_bytes(required_bytes)} required, '
            f"{format_bytes(available_bytes)} available. Set '{parameter}' to "
            'a location with more free space',
        )


def find_existing_ancestor(path: Path) -> Path:
    """Returns ``path`` if it exists, or else its nearest existing parent."""
    return next(filter(os.path.lexists, (path, *path.absolute().parents)))


def format_bytes(byte_count: float) -> str:
    return f'{byte_count / 1e9:,.2f} GB'
