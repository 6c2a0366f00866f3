"""The schema of ``summary.json``; see ``docs/formats.md``."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from ..estimator import ClusterChanges
from ..io.output import read_manifest, recover_output
from ..report import Description

FORMAT_NAME = 'torch_geometric_s3gc.summary'
FORMAT_VERSION = 2
SUMMARY_FILE = 'summary.json'


def build_summary(
    input_counts: dict[str, Any],
    escaped_id_count: int,
    label_scores: dict[str, float] | None,
) -> dict[str, Any]:
    """Returns the keys that both a result and a prediction have."""
    return {
        'format': FORMAT_NAME,
        'version': FORMAT_VERSION,
        'input': input_counts,
        'ids_marked_in_csv': escaped_id_count,
        'label_scores': label_scores,
    }


class FitMetadata(NamedTuple):
    """The metadata of a result's input and fit."""

    input_counts: dict[str, Any]
    input_files: dict[str, Any]
    read_options: dict[str, Any]
    fit_options: dict[str, Any]
    fit_seconds: float
    notes: list[str]
    name_column: str | None

    @classmethod
    def from_summary(cls, summary: dict[str, Any]) -> 'FitMetadata':
        return cls(
            summary['input'],
            summary.get('input_files', {}),
            _get_read_options(summary),
            summary['settings'],
            summary['seconds'],
            summary['notes'],
            summary.get('name_column'),
        )


def build_fit_summary(
    description: Description,
    metadata: FitMetadata,
    column_uses: dict[str, str],
    changes: ClusterChanges | None,
) -> dict[str, Any]:
    """Returns the keys that a prediction does not have."""
    report = description.to_json()
    del report['version']  # The version of the report's schema.
    return {
        'input_files': metadata.input_files,
        'read_options': metadata.read_options,
        'columns': column_uses,
        'settings': metadata.fit_options,
        'seconds': round(metadata.fit_seconds, 3),
        'cluster_changes': changes and changes.to_json(),
        **report,
    }


def is_fit_summary(summary: dict[str, Any]) -> bool:
    return summary.get('format') == FORMAT_NAME and 'n_clusters' in summary


def write_summary(directory: Path, summary: dict[str, Any]) -> None:
    text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
    (directory / SUMMARY_FILE).write_text(text + '\n', encoding='utf-8')


def load_read_options(directory: Path) -> dict[str, Any]:
    """Returns the input flags of the result in ``directory``, if it is one."""
    summary = read_manifest(directory / SUMMARY_FILE)
    return _get_read_options(summary) if is_fit_summary(summary) else {}


def load_fit_summary(directory: Path) -> dict[str, Any]:
    """Raises :class:`ValueError` unless ``directory`` is a readable result."""
    recover_output(directory)
    summary = read_manifest(directory / SUMMARY_FILE)
    if not is_fit_summary(summary):
        raise ValueError(
            f"'{directory}' is not a result of 's3gc cluster': it has no valid "
            f'{SUMMARY_FILE}'
        )
    if summary['version'] > FORMAT_VERSION:
        raise ValueError(
            f"The result '{directory}' has version {summary['version']}, but "
            f'this release reads up to version {FORMAT_VERSION}'
        )
    return summary


def _get_read_options(summary: dict[str, Any]) -> dict[str, Any]:
    if summary['version'] > 1:
        return summary['read_options']
    # Version 1 has no flags, but it records whether weights were read.
    columns = summary['input'].get('columns')
    return {'weight': 'none'} if columns and columns['weight'] is None else {}
