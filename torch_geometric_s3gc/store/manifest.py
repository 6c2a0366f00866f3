"""The schema of a store's ``manifest.json``; see ``docs/formats.md``."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..io.npy import NpyWriter

FORMAT_NAME = 'torch_geometric_s3gc.store'
FORMAT_VERSION = 3
MANIFEST_FILE = 'manifest.json'
REQUIRED_ARRAYS = ('rowptr', 'col')
SPARSE_FEATURE_ARRAYS = ('x_rowptr', 'x_col', 'x_value', 'x_num_cols')
OPTIONAL_ARRAYS = (
    *('value', 'x', 'y', 'ids', 'id_offsets', 'id_bytes'),
    *SPARSE_FEATURE_ARRAYS,
)


@dataclass(frozen=True)
class StoreMetadata:
    """How a store was read from tables; see the attributes of ``Store``."""

    counts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    columns: dict[str, Any] | None = None
    read_options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ArrayEntry:
    """The shape, dtype and checksums of one array."""

    shape: tuple[int, ...]
    dtype: str
    sha256: str
    xxh3_128: str | None  # Absent in version 1.

    @classmethod
    def from_writer(cls, writer: NpyWriter) -> 'ArrayEntry':
        return cls(writer.shape, writer.dtype.str, **writer.checksums)

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> 'ArrayEntry':
        return cls(
            shape=tuple(entry['shape']),
            dtype=entry['dtype'],
            sha256=entry['sha256'],
            xxh3_128=entry.get('xxh3_128'),
        )

    def to_json(self) -> dict[str, Any]:
        entry = {
            'shape': self.shape,
            'dtype': self.dtype,
            'sha256': self.sha256,
        }
        return entry | ({'xxh3_128': self.xxh3_128} if self.xxh3_128 else {})


@dataclass(frozen=True)
class Manifest:
    """The arrays of a store, its ``duplicates`` option and its metadata."""

    arrays: dict[str, ArrayEntry]
    duplicates: str
    metadata: StoreMetadata

    @classmethod
    def read(cls, directory: Path) -> 'Manifest':
        """Reads any version up to ``FORMAT_VERSION``."""
        content = json.loads((directory / MANIFEST_FILE).read_bytes())
        if content['format'] != FORMAT_NAME:
            raise ValueError(f"'{directory}' is not a store")
        if content['version'] > FORMAT_VERSION:
            raise ValueError(
                f"The store '{directory}' has version {content['version']}, "
                f'but this release reads versions up to {FORMAT_VERSION}. '
                'Upgrade torch-geometric-s3gc, or build the store again'
            )
        return cls(
            arrays={
                name: ArrayEntry.from_json(content['arrays'][name])
                for name in REQUIRED_ARRAYS + OPTIONAL_ARRAYS
                if name in REQUIRED_ARRAYS or name in content['arrays']
            },
            duplicates=content.get('duplicates', 'max'),
            metadata=StoreMetadata(
                counts=content.get('counts', {}),
                notes=content.get('notes', []),
                classes=content.get('classes', []),
                columns=content.get('columns'),
                read_options=content.get('read_options', {}),
            ),
        )

    def write(self, directory: Path) -> None:
        content = {
            'format': FORMAT_NAME,
            'version': FORMAT_VERSION,
            'fingerprint': self.compute_fingerprint(),
            'arrays': self._serialize_arrays(),
            'duplicates': self.duplicates,
            'counts': self.metadata.counts,
            'notes': self.metadata.notes,
            'classes': self.metadata.classes,
            'columns': self.metadata.columns,
            'read_options': self.metadata.read_options,
        }
        text = json.dumps(content, indent=2, default=str)
        (directory / MANIFEST_FILE).write_text(text + '\n')

    def compute_fingerprint(self) -> str:
        text = json.dumps(self._serialize_arrays(), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def _serialize_arrays(self) -> dict[str, Any]:
        return {name: entry.to_json() for name, entry in self.arrays.items()}


def get_array_path(directory: Path, name: str) -> Path:
    return directory / f'{name}.npy'
