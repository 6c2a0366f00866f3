"""The schema of ``job.json``, which identifies the fit in a checkpoint."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MANIFEST_FILE = 'job.json'
VERSION = 2  # Version 1 has the same manifest, and entries without checksums.

# How error messages name the stored keys.
KEY_DESCRIPTIONS = {
    'graph': 'the fingerprint of the graph and its features',
    'ranks': 'the number of ranks',
    'precision': 'the storage dtype',
    'preset': "'preset'",
    'feature_weight': "'feature_weight'",
    'choice of options': 'the set of overridden hyperparameters',
    'seed from random_state': "the seed derived from 'random_state'",
}
ERROR_HINT = "Delete it, or set 'checkpoint' to another directory"


@dataclass(frozen=True)
class FitIdentity:
    """The inputs that must be equal for a fit to resume from a checkpoint.
    Read-out parameters such as ``n_clusters`` are not among them."""

    graph_fingerprint: str
    world_size: int
    storage_dtype: str
    preset: str
    feature_weight: float | None
    overrides: dict[str, Any]
    user_seed: int | None

    def to_json(self) -> dict[str, Any]:
        return {
            'graph': self.graph_fingerprint,
            'ranks': self.world_size,
            'precision': self.storage_dtype,
            'preset': self.preset,
            'feature_weight': self.feature_weight,
            'choice of options': self.overrides,
            'seed from random_state': self.user_seed,
        }


@dataclass(frozen=True)
class CheckpointManifest:
    """A fit's identity, and the settings that a resumed fit inherits because
    they affect its random numbers and its rounding."""

    identity: FitIdentity
    seed: int
    on_disk: bool
    max_columns: int

    def to_json(self) -> dict[str, Any]:
        return {
            'version': VERSION,
            **self.identity.to_json(),
            'seed': self.seed,
            'on_disk': self.on_disk,
            'max_columns': self.max_columns,
        }

    @classmethod
    def read(cls, path: Path, identity: FitIdentity) -> 'CheckpointManifest':
        """Reads ``path``. Raises :class:`ValueError` if it is missing or
        corrupt, or belongs to a fit other than ``identity``."""
        subject = f"The checkpoint '{path.parent.parent}'"
        try:
            stored = json.loads(path.read_bytes())
            version, seed = int(stored['version']), stored['seed']
            on_disk, max_columns = stored['on_disk'], stored['max_columns']
        except (KeyError, OSError, TypeError, ValueError):
            raise ValueError(
                f"{subject} is corrupt: '{path.name}' is missing or invalid. "
                f'{ERROR_HINT}'
            ) from None
        if version > VERSION:
            raise ValueError(
                f'{subject} has format version {version}, but this release '
                f'reads up to version {VERSION}. {ERROR_HINT}'
            )
        for key, expected in identity.to_json().items():
            if stored.get(key) != expected:
                raise ValueError(
                    f'{subject} belongs to another fit: '
                    f'{KEY_DESCRIPTIONS[key]} is {stored.get(key)!r}, not '
                    f'{expected!r}. {ERROR_HINT}'
                )
        return cls(identity, seed, on_disk, max_columns)
