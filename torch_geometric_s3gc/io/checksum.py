"""Checksums that detect modified or corrupt files."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xxhash

FAST_ALGORITHM = 'xxh3_128'
HASH_CONSTRUCTORS: dict[str, Callable[[], Any]] = {
    'xxh3_128': xxhash.xxh3_128,
    'sha256': hashlib.sha256,
}


def compute_checksum(
    path: Path, algorithm: str = FAST_ALGORITHM, offset: int = 0
) -> str:
    """Returns the hexadecimal digest of the bytes of ``path`` from ``offset``
    on, in constant memory."""
    with path.open('rb') as file:
        file.seek(offset)
        digest = hashlib.file_digest(file, HASH_CONSTRUCTORS[algorithm])
    return digest.hexdigest()


def verify_checksum(
    path: Path, expected: str, algorithm: str = FAST_ALGORITHM, offset: int = 0
) -> None:
    """Raises :class:`ValueError` unless the checksum equals ``expected``."""
    if compute_checksum(path, algorithm, offset) != expected:
        raise ValueError(
            f"'{path}' is corrupt or was modified: its {algorithm} checksum "
            'differs from the one in its manifest'
        )
