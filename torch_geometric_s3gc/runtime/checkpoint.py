"""Saves the stages of a fit, so that it can resume; see ``docs/formats.md``."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..data.conversion import as_tensor
from ..io.atomic import hold_lock, remove_path, write_atomically
from ..io.checksum import compute_checksum, verify_checksum
from .checkpoint_manifest import MANIFEST_FILE, CheckpointManifest, FitIdentity
from .workspace import Workspace

State = dict[str, Tensor]

KEYS_FILE, LOCK_FILE, TEMPORARY_NAME = 'keys.json', 'lock', 'next.partial'
ENTRY_PATTERN = re.compile(r'(?P<stage>[a-z]+)\.(?P<step>\d+)')
MAX_INTERRUPT_SAVE_BYTES = 2**27  # About one second of writing after Ctrl-C.


class Checkpoint:
    """One rank's checkpoint directory.

    An entry is a subdirectory ``STAGE.STEP`` with the tensors of one state. It
    is written atomically, and is used only if it is valid on all ranks.

    Args:
        workspace: The workspace into which per-node matrices are loaded.
        directory: This rank's directory, which the caller has locked, or
            :obj:`None` to save nothing.
        manifest: The manifest to write before the first entry; required with
            ``directory``.
        min_interval: The minimum number of seconds between two saves.
    """

    def __init__(
        self,
        workspace: Workspace,
        directory: Path | None = None,
        manifest: CheckpointManifest | None = None,
        min_interval: float = 0,
    ) -> None:
        self._workspace, self._communicator = workspace, workspace.communicator
        self._directory, self._manifest = directory, manifest
        self._min_interval = min_interval
        self._last_save_time = time.monotonic()
        self._deferred_states: dict[Path, State] = {}

    def load_or_compute(
        self,
        stage: str,
        compute: Callable[[], State],
        per_node_keys: Collection[str],
    ) -> State:
        """Returns the saved state of ``stage``, or computes and saves it.

        Loaded tensors under ``per_node_keys`` are allocated in the workspace,
        and the others in the memory of its device.
        """
        workspace, state = self._workspace, {}

        def copy_state(mapped_state: State) -> None:
            for key, value in mapped_state.items():
                if key in per_node_keys:
                    matrix = workspace.allocate(value.size(1), value.dtype)
                    state[key] = matrix.copy_(value)
                else:
                    state[key] = value.to(workspace.device, copy=True)

        if self.restore(stage, copy_state) is None:
            state.update(compute())
            self.save(stage, 0, lambda: state)
            self.defer_save(stage, 0, state)
        return state

    def restore(
        self, stage: str, copy_state: Callable[[State], None]
    ) -> int | None:
        """Passes the last state that all ranks saved to ``copy_state``, and
        returns its step, or :obj:`None` if there is none.

        The tensors are memory-mapped, and ``copy_state`` must not retain them:
        a mapped file cannot be deleted on Windows or NFS.
        """
        if self._directory is None:
            return None
        valid_entries = {
            step: path
            for path, step in _list_entries(self._directory, stage).items()
            if _is_valid_entry(path)
        }
        last_step = max(valid_entries, default=-1)
        step = int(min(self._communicator.all_gather_scalar(last_step)))
        if not all(self._communicator.all_gather_scalar(step in valid_entries)):
            return None
        copy_state(_map_entry(valid_entries[step]))
        return step

    def save(
        self, stage: str, step: int, get_state: Callable[[], State]
    ) -> None:
        """Saves ``get_state()`` if ``min_interval`` has elapsed, and then
        deletes the other steps of ``stage``."""
        if self._directory is None:
            return
        elapsed = time.monotonic() - self._last_save_time
        if self._communicator.broadcast_scalar(elapsed) < self._min_interval:
            return
        entry = self._directory / f'{stage}.{step}'
        self._write_entry(entry, get_state())
        # The previous step is required until all ranks have saved this one.
        self._communicator.barrier()
        for path in _list_entries(self._directory, stage).keys() - {entry}:
            remove_path(path)
        self._last_save_time = time.monotonic()

    def defer_save(self, stage: str, step: int, state: State) -> None:
        """Registers an unsaved, final ``state`` for :meth:`save_deferred`, up
        to a total of ``MAX_INTERRUPT_SAVE_BYTES``."""
        if self._directory is None:
            return
        entry = self._directory / f'{stage}.{step}'
        total_bytes = sum(
            tensor.nbytes
            for deferred_state in (state, *self._deferred_states.values())
            for tensor in deferred_state.values()
        )
        if total_bytes <= MAX_INTERRUPT_SAVE_BYTES and not entry.exists():
            self._deferred_states[entry] = dict(state)

    def save_deferred(self) -> None:
        """Saves the deferred states, without synchronizing with other ranks."""
        for entry, state in self._deferred_states.items():
            self._write_entry(entry, state)

    def clear(self) -> None:
        """Deletes this rank's entries, and then the manifest."""
        directory = self._directory
        if directory is not None and (directory / MANIFEST_FILE).exists():
            for entry in _list_entries(directory):
                remove_path(entry)
            remove_path(directory / TEMPORARY_NAME)
            remove_path(directory / MANIFEST_FILE)

    def _write_entry(self, entry: Path, state: State) -> None:
        assert self._manifest is not None
        manifest_path = entry.with_name(MANIFEST_FILE)
        temporary_path = entry.with_name(TEMPORARY_NAME)
        try:
            if not manifest_path.exists():
                with write_atomically(manifest_path, temporary_path) as path:
                    path.write_text(json.dumps(self._manifest.to_json()))
            remove_path(entry)
            with write_atomically(entry, temporary_path) as path:
                _write_state(path, state)
        except OSError as error:
            raise OSError(
                f"Cannot write the checkpoint entry '{entry}' ({error}). If "
                'the disk is full, free some space and run again to resume'
            ) from error


@contextlib.contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Locks a rank's checkpoint directory, and deletes it on exit if it is
    empty. Raises :class:`OSError` if another fit holds the lock."""
    with contextlib.ExitStack() as stack:
        stack.callback(remove_empty_directory, directory)
        try:
            stack.enter_context(
                hold_lock(directory / LOCK_FILE, blocking=False)
            )
        except TimeoutError:
            raise OSError(
                f"Another fit is using the checkpoint '{directory.parent}'"
            ) from None
        yield


def remove_empty_directory(directory: Path) -> None:
    with contextlib.suppress(OSError):
        directory.rmdir()


def read_manifest(
    directory: Path, identity: FitIdentity
) -> CheckpointManifest | None:
    """Returns the manifest in a rank's ``directory``, or :obj:`None` if nothing
    is saved there. Raises :class:`ValueError` unless it matches ``identity``.
    """
    path = directory / MANIFEST_FILE
    if not path.exists() and not _list_entries(directory):
        return None
    return CheckpointManifest.read(path, identity)


def _list_entries(directory: Path, stage: str | None = None) -> dict[Path, int]:
    """Returns the step of each entry of ``stage``, or of all stages."""
    return {
        path: int(match['step'])
        for path in directory.iterdir()
        if (match := ENTRY_PATTERN.fullmatch(path.name))
        and stage in (None, match['stage'])
        and path.is_dir()
    }


def _write_state(entry: Path, state: State) -> None:
    entry.mkdir()
    checksums = {}
    for key, value in state.items():
        value = value.detach().cpu()
        if value.dtype == torch.bfloat16:  # NumPy has no such dtype.
            value = value.view(torch.int16)
        np.save(entry / f'{key}.npy', value.numpy())
        checksums[key] = compute_checksum(entry / f'{key}.npy')
    (entry / KEYS_FILE).write_text(json.dumps(checksums))


def _is_valid_entry(entry: Path) -> bool:
    """Whether all files of ``entry`` are present and unmodified."""
    try:
        keys = json.loads((entry / KEYS_FILE).read_bytes())
        if isinstance(keys, dict):  # Version 1 has a list, without checksums.
            for key, checksum in keys.items():
                verify_checksum(entry / f'{key}.npy', checksum)
        _map_entry(entry)
    except (EOFError, OSError, ValueError):
        return False
    return True


def _map_entry(entry: Path) -> State:
    state = {}
    for key in json.loads((entry / KEYS_FILE).read_bytes()):
        value = as_tensor(key, np.load(entry / f'{key}.npy', mmap_mode='r'))
        is_bfloat16 = value.dtype == torch.int16
        state[key] = value.view(torch.bfloat16) if is_bfloat16 else value
    return state
