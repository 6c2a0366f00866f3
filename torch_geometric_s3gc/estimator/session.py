"""Acquires the ranks, devices, workspace and checkpoint of a fit."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from .. import ops
from ..data import Graph
from ..io.disk import check_disk_space
from ..runtime import Checkpoint, Communicator, DevicePlacement, Workspace
from ..runtime.checkpoint import (
    lock_directory,
    read_manifest,
    remove_empty_directory,
)
from ..runtime.checkpoint_manifest import CheckpointManifest, FitIdentity
from ..runtime.memory_plan import (
    MemoryEstimate,
    find_disk_directory,
    plan_workspace,
)
from ..runtime.system_resources import is_memory_backed
from ..runtime.workspace import UNLIMITED_COLUMNS
from ..training.config import TrainingOptions
from ..training.memory_estimate import (
    estimate_memory,
    select_gpu_column_chunk_size,
)
from ..utils.precision import get_storage_dtype
from ..utils.sampling import resolve_seed
from .device_selection import list_placements, resolve_device
from .diagnostics import warn_caller
from .inputs import InputGraph
from .params import ClusteringOptions, ExecutionOptions


@dataclasses.dataclass(frozen=True)
class FitSession:
    """The resources of a running fit.

    Args:
        graph: The graph for the storage device, with a mean edge weight of 1.
        workspace: The workspace of this rank.
        seed: The seed, which is equal on all ranks.
        checkpoint: This rank's checkpoint.
    """

    graph: Graph
    workspace: Workspace
    seed: int
    checkpoint: Checkpoint


def run_session[Result](
    function: Callable[[FitSession], Result],
    source: InputGraph,
    options: TrainingOptions,
    execution: ExecutionOptions,
    clustering: ClusteringOptions,
) -> Result:
    """Calls ``function`` with the resources for a fit of ``source``.

    If the GPU runs out of memory, it tries the next device placement. A
    distributed fit cannot, since the other ranks would keep their placement.
    """
    communicator = Communicator()
    if execution.distributed:
        communicator = Communicator.from_environment(resolve_device(execution))
    settings = source, options, execution, clustering, communicator
    placements = list_placements(source.graph, options, execution, communicator)
    for placement in placements[: 1 if communicator.world_size > 1 else None]:
        try:
            with _open_session(*settings, placement) as session:
                return function(session)
        except torch.OutOfMemoryError as error:
            cause = str(error).partition('. ')[0]  # Frees the error's tensors.
    raise MemoryError(
        f'The fit ran out of memory on {placement.training_device} ({cause}); '
        "free GPU memory, or set on_disk=True or device='cpu'"
    )


@contextlib.contextmanager
def _open_session(
    source: InputGraph,
    options: TrainingOptions,
    execution: ExecutionOptions,
    clustering: ClusteringOptions,
    communicator: Communicator,
    placement: DevicePlacement,
) -> Iterator[FitSession]:
    """Yields the resources for a fit of ``source``, or raises if they are
    insufficient. On exit it clears the checkpoint after a successful fit, and
    saves the deferred stages after a :class:`KeyboardInterrupt`."""
    _check_ranks_match(
        source, options, execution, clustering, communicator, placement
    )
    device = placement.storage_device
    graph = source.graph.to(device)
    estimate = estimate_memory(graph, options, device, communicator.world_size)

    with contextlib.ExitStack() as stack:
        stack.enter_context(ops.backend(execution.backend))
        if placement.training_device.type == 'cuda':
            # Triton and NCCL use the current device.
            stack.enter_context(torch.cuda.device(placement.training_device))

        directory = identity = previous = manifest = None
        if _uses_checkpoint(source, execution):
            identity = _build_identity(
                source, graph, options, communicator, device
            )
            directory = _lock_checkpoint_directory(
                stack, source, execution, identity, communicator
            )
            if directory is not None:
                previous = read_manifest(directory, identity)

        workspace = _create_workspace(
            source, execution, estimate, communicator, placement, previous
        )
        if directory is not None and previous is None:
            host_bytes = estimate.matrix_bytes * communicator.local_world_size
            check_disk_space(directory, host_bytes, 'checkpoint')

        if workspace.directory is not None:
            graph = dataclasses.replace(
                graph, allocator=workspace.allocate_tensor
            )
        graph = graph.with_unit_weights(options.preset.compress_weights)

        local_seed = (
            resolve_seed(options.seed) if previous is None else previous.seed
        )
        seed = int(communicator.broadcast_scalar(local_seed))

        if identity is not None:
            on_disk = workspace.directory is not None
            manifest = CheckpointManifest(
                identity, seed, on_disk, workspace.max_columns
            )
        checkpoint = Checkpoint(
            workspace, directory, manifest, execution.checkpoint_every
        )
        if local_seed != seed:  # Rank 0 is not resuming this rank's fit.
            checkpoint.clear()
        try:
            yield FitSession(graph, workspace, seed, checkpoint)
        except KeyboardInterrupt:
            with contextlib.suppress(OSError):
                checkpoint.save_deferred()
            raise
        checkpoint.clear()


def _check_ranks_match(
    source: InputGraph,
    options: TrainingOptions,
    execution: ExecutionOptions,
    clustering: ClusteringOptions,
    communicator: Communicator,
    placement: DevicePlacement,
) -> None:
    """Raises on all ranks if they differ in a way that could deadlock."""
    num_nodes, world_size = source.graph.num_nodes, communicator.world_size
    if num_nodes < world_size:
        raise ValueError(
            f'A fit on {world_size} ranks requires at least {world_size} nodes '
            f'(got {num_nodes})'
        )
    settings = (
        [tensor.shape for tensor in source.graph.iterate_tensors()],
        None if source.store is None else source.store.fingerprint,
        (options.preset.name, options.feature_weight),
        (options.overrides, options.seed),
        (_uses_checkpoint(source, execution), execution.checkpoint == 'auto'),
        (clustering.n_clusters, clustering.readout.__name__, clustering.config),
    )
    if len(set(communicator.all_gather_scalar(_hash_json(settings)))) > 1:
        raise ValueError(
            'The ranks have different graphs or parameters; pass the same '
            "graph, 'n_clusters', 'random_state' and training parameters to all"
        )
    item_size = get_storage_dtype(placement.storage_device).itemsize
    if len(set(item_sizes := communicator.all_gather_scalar(item_size))) > 1:
        raise ValueError(
            'The hardware of all ranks, or of none, must support bfloat16 '
            f'(got {item_sizes} bytes per value)'
        )


def _create_workspace(
    source: InputGraph,
    execution: ExecutionOptions,
    estimate: MemoryEstimate,
    communicator: Communicator,
    placement: DevicePlacement,
    previous: CheckpointManifest | None,
) -> Workspace:
    """Plans the workspace; a resumed fit inherits the ``previous`` layout."""
    num_nodes = source.graph.num_nodes
    if placement.storage_device.type != 'cpu':
        return Workspace(
            num_nodes,
            communicator,
            max_columns=select_gpu_column_chunk_size(estimate),
            placement=placement,
        )
    on_disk, max_columns = execution.on_disk, UNLIMITED_COLUMNS
    if previous is not None:
        max_columns = previous.max_columns
        if on_disk is None and previous.on_disk:
            on_disk = True
    store_path = None if source.store is None else source.store.path
    directory = Path(execution.work_dir or find_disk_directory(store_path))
    if on_disk and not execution.work_dir and is_memory_backed(directory):
        raise OSError(
            f"on_disk=True requires a disk, but '{directory}' is a tmpfs. Set "
            "'work_dir' to a directory on a disk"
        )
    workspace = plan_workspace(
        num_nodes,
        communicator,
        estimate,
        execution.memory_limit,
        on_disk,
        directory,
        max_columns,
    )
    return dataclasses.replace(workspace, placement=placement)


def _uses_checkpoint(source: InputGraph, execution: ExecutionOptions) -> bool:
    if execution.checkpoint == 'auto':
        return source.store is not None
    return execution.checkpoint is not None


def _build_identity(
    source: InputGraph,
    graph: Graph,
    options: TrainingOptions,
    communicator: Communicator,
    device: torch.device,
) -> FitIdentity:
    if source.store is None:
        graph = graph.with_unit_weights(options.preset.compress_weights)
        fingerprint = graph.compute_fingerprint()
    else:  # Its arrays were verified against its fingerprint.
        fingerprint = source.store.fingerprint
    return FitIdentity(
        fingerprint,
        communicator.world_size,
        str(get_storage_dtype(device)),
        options.preset.name,
        options.feature_weight,
        options.overrides,
        options.seed,
    )


def _lock_checkpoint_directory(
    stack: contextlib.ExitStack,
    source: InputGraph,
    execution: ExecutionOptions,
    identity: FitIdentity,
    communicator: Communicator,
) -> Path | None:
    """Locks and returns this rank's checkpoint directory. With
    ``checkpoint='auto'``, a failure on any rank disables the checkpoint."""
    rank_name = f'rank-{communicator.rank}'
    if execution.checkpoint is not None and execution.checkpoint != 'auto':
        directory = Path(execution.checkpoint, rank_name)
        stack.enter_context(lock_directory(directory))
        return directory

    assert source.store is not None
    # The name depends on `identity`, so different fits do not collide.
    name = f'checkpoint-{_hash_json(identity.to_json()):012x}'
    directory = Path(execution.work_dir or source.store.path, name, rank_name)
    stack.callback(remove_empty_directory, directory.parent)
    is_locked = True
    try:
        stack.enter_context(lock_directory(directory))
    except OSError as error:
        is_locked = False
        warn_caller(f'Running without a checkpoint: {error}')
    return directory if all(communicator.all_gather_scalar(is_locked)) else None


def _hash_json(value: Any) -> int:
    """Returns a 48-bit hash, which float64 represents exactly."""
    serialized = json.dumps(value, default=str).encode()
    return int(hashlib.sha256(serialized).hexdigest()[:12], 16)
