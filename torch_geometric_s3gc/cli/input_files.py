"""Records the input files of a result, so that a later command can read the
node table, of which the result has no copy."""

import os
from pathlib import Path
from typing import Any

from ..io.checksum import compute_checksum
from ..store import Store
from ..store.store import is_store


def record_input_files(
    edges: str | None, nodes: list[str] | None, directory: Path
) -> dict[str, Any]:
    """Returns each input's path, relative to ``directory``, and checksums."""

    def record_file(name: str) -> dict[str, Any]:
        path = Path(name).expanduser().resolve()
        # Windows has no relative path to another drive.
        is_relative = path.anchor == directory.resolve().anchor
        location = (
            os.path.relpath(path, directory.resolve()) if is_relative else path
        )
        return {
            'path': Path(location).as_posix(),
            'checksums': _compute_checksums(path),
        }

    return {
        'edges': None if edges is None else record_file(edges),
        'nodes': list(map(record_file, nodes or ())),
    }


def find_input_files(
    records: dict[str, Any], directory: Path
) -> tuple[str | None, list[str] | None]:
    """Returns the edge and node paths of :func:`record_input_files`. Both are
    ``None`` if any file is missing or was modified."""

    def get_path(record: dict[str, Any]) -> Path:
        return (directory / record['path']).resolve()

    edges, nodes = records.get('edges'), records.get('nodes', [])
    for record in filter(None, [edges, *nodes]):
        checksums = _compute_checksums(get_path(record))
        if not checksums or checksums != record['checksums']:
            return None, None
    node_paths = [str(get_path(record)) for record in nodes]
    return edges and str(get_path(edges)), node_paths or None


def _compute_checksums(path: Path) -> list[str]:
    """Returns one checksum per regular file, so none for a pipe."""
    if is_store(path):
        return [Store(path).fingerprint]
    paths = [path, *sorted(path.rglob('*'))]
    return list(map(compute_checksum, filter(Path.is_file, paths)))
