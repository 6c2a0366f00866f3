"""Writes a set of files into a directory that may contain other files.

Only the files of an earlier output are replaced, and its manifest identifies
them. A new directory is created atomically. In an existing directory, one
rename commits the new files to ``PENDING_DIRECTORY``, with a journal from
which any process can complete the replacement.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .atomic import (
    check_absent,
    commit_path,
    hold_lock,
    remove_path,
    sync_path,
    use_temporary_path,
)
from .disk import find_existing_ancestor

TEMPORARY_PREFIX = '.partial-s3gc'
PENDING_DIRECTORY = '.pending-s3gc'
PENDING_LOCK = '.pending-s3gc.lock'
JOURNAL_FILE = '.journal.json'


@dataclass(frozen=True)
class OutputFormat:
    """The files of one type of output.

    Args:
        description: The type's name in error messages.
        file_names: The relative path of every file that it can have. The last
            is the manifest, a JSON object.
        format_name: The manifest's value for ``format``.
        list_files: Given a directory and its manifest, returns the files that
            belong to that output, or none if it must not be replaced.
    """

    description: str
    file_names: tuple[str, ...]
    format_name: str
    list_files: Callable[[Path, dict[str, Any]], Iterable[str]]

    def find_files(self, directory: Path) -> list[str]:
        """Returns the files of the output in ``directory``, if there is one,
        in the order of ``file_names``."""
        manifest = read_manifest(directory / self.file_names[-1])
        if manifest.get('format') != self.format_name:
            return []
        listed_names = list(self.list_files(directory, manifest))
        return [
            name
            for name in self.file_names
            if name in listed_names and _is_regular_file(directory, name)
        ]


@dataclass(frozen=True)
class Output:
    """A destination for files of one :class:`OutputFormat`.

    Args:
        directory: The output directory, which need not exist.
        format: The type of output.
        overwrite: Whether to replace an earlier output of that type.
        overwrite_option: How the user sets ``overwrite``, for error messages,
            or ``None`` if there is no such option.
        input_paths: The run's inputs, which are never replaced.
    """

    directory: Path
    format: OutputFormat
    overwrite: bool = False
    overwrite_option: str | None = 'overwrite=True'
    input_paths: tuple[Path, ...] = ()

    def check(self) -> None:
        """Raises the :class:`OSError` that :meth:`write` would raise because
        of the destination, so that a run can fail before it computes."""
        ancestor = find_existing_ancestor(self.directory)
        if not ancestor.is_dir():
            raise NotADirectoryError(f"'{ancestor}' is not a directory")
        if not os.access(ancestor, os.W_OK):
            raise PermissionError(f"The directory '{ancestor}' is not writable")
        recover_output(self.directory)
        self._find_replaced_files()

    @contextmanager
    def write(self) -> Iterator[Path]:
        """Yields an empty temporary directory, whose files move to
        ``directory`` unless an exception is raised."""
        self.check()
        directory = self.directory.resolve()
        temporary_directory = (
            directory / TEMPORARY_PREFIX
            if directory.is_dir()
            else directory.with_name(f'{TEMPORARY_PREFIX}-{directory.name}')
        )
        with (
            hold_lock(Path(f'{temporary_directory}.lock')),
            use_temporary_path(temporary_directory),
        ):
            temporary_directory.mkdir()
            yield temporary_directory
            if directory.is_dir():
                self._replace_files(temporary_directory)
            else:
                commit_path(temporary_directory, directory)

    def _replace_files(self, temporary_directory: Path) -> None:
        with hold_lock(self.directory / PENDING_LOCK):
            _apply_journal(self.directory)
            journal = {
                'old_files': {
                    name: _get_signature(self.directory / name)
                    for name in self._find_replaced_files()
                },
                'new_files': [
                    name
                    for name in self.format.file_names
                    if (temporary_directory / name).exists()
                ],
            }
            (temporary_directory / JOURNAL_FILE).write_text(json.dumps(journal))
            try:
                commit_path(
                    temporary_directory, self.directory / PENDING_DIRECTORY
                )
                _apply_journal(self.directory)
            except KeyboardInterrupt:
                _apply_journal(self.directory)
                raise

    def _find_replaced_files(self) -> list[str]:
        """Returns the files of the earlier output. Raises
        :class:`FileExistsError` if they must not be replaced, or if another
        file or directory has a name that the format uses."""
        old_names = self.format.find_files(self.directory)
        old_paths = [self.directory / name for name in old_names]
        for input_path in filter(Path.exists, self.input_paths):
            if any(map(input_path.samefile, old_paths)):
                raise FileExistsError(
                    f"'{input_path}' is an input of this run and cannot be "
                    'replaced; choose another output directory'
                )
        reserved_paths = _include_parents(self.format.file_names)
        for path in sorted(reserved_paths - _include_parents(old_names)):
            check_absent(
                self.directory / path,
                f'it is not part of an earlier {self.format.description}, so '
                'it is never replaced. Choose another output directory',
            )
        if old_paths and not self.overwrite:
            error_hint = 'choose another output directory'
            if self.overwrite_option:
                error_hint += f', or pass {self.overwrite_option} to replace it'
            check_absent(old_paths[-1], error_hint)
        return old_names


def recover_output(directory: Path) -> None:
    """Completes a replacement that a killed process left in ``directory``, or
    in its parent, since a result contains a saved model."""
    for candidate in (directory.resolve().parent, directory):
        if (candidate / PENDING_DIRECTORY).is_dir():
            with hold_lock(candidate / PENDING_LOCK):
                _apply_journal(candidate)


def read_manifest(path: Path) -> dict[str, Any]:
    """Returns the JSON object in ``path``, or ``{}`` if there is none."""
    with suppress(OSError, ValueError):
        if isinstance(manifest := json.loads(path.read_bytes()), dict):
            return manifest
    return {}


def _apply_journal(directory: Path) -> None:
    """Deletes the old files, manifest first, and moves the new ones in,
    manifest last. It is idempotent, so it can resume after any step."""
    pending_directory = directory / PENDING_DIRECTORY
    journal_path = pending_directory / JOURNAL_FILE
    if journal_path.exists():
        journal = json.loads(journal_path.read_bytes())
        new_names = journal['new_files']
        pending_names = [
            name
            for name in new_names
            if _is_inside(directory, name)
            and _is_regular_file(directory, f'{PENDING_DIRECTORY}/{name}')
        ]
        for name, signature in reversed(journal['old_files'].items()):
            if (
                (name in pending_names or name not in new_names)
                and _is_regular_file(directory, name)
                and _get_signature(directory / name) == signature
            ):
                (directory / name).unlink()
        for name in pending_names:
            target = directory / name
            check_absent(
                target,
                'it was modified after a run was killed. Rename it, and '
                f"the next run installs the output in '{pending_directory}'",
            )
            target.parent.mkdir(exist_ok=True)
            (pending_directory / name).rename(target)
            sync_path(target.parent)
        journal_path.unlink()
    remove_path(pending_directory)


def _get_signature(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _is_regular_file(directory: Path, name: str) -> bool:
    return _is_inside(directory, name) and (directory / name).is_file()


def _is_inside(directory: Path, name: str) -> bool:
    """Whether ``name`` is a relative path without ``..`` or symbolic links."""
    path = directory.resolve() / name
    return path == path.resolve() and not Path(name).is_absolute()


def _include_parents(names: Iterable[str]) -> set[Path]:
    return {
        path
        for name in names
        for path in (Path(name), *Path(name).parents[:-1])
    }
