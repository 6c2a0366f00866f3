"""Selects the storage device and the training device of a fit."""

import os

import torch

from ..data import Graph
from ..data.edge_list import MIN_UPLOAD_EDGES
from ..io.disk import format_bytes
from ..runtime import Communicator, DevicePlacement
from ..runtime.devices import CPU
from ..training.config import TrainingOptions
from ..training.memory_estimate import estimate_gpu_memory, estimate_step_memory
from .params import ExecutionOptions

# Up to these sizes, a default fit takes a few tenths of a second on a CPU,
# which is less than initializing CUDA. Estimated, not measured on a GPU.
MAX_SMALL_GRAPH_NODES, MAX_SMALL_GRAPH_ENTRIES = 2**13, MIN_UPLOAD_EDGES


def list_placements(
    graph: Graph,
    options: TrainingOptions,
    execution: ExecutionOptions,
    communicator: Communicator,
) -> list[DevicePlacement]:
    """Returns the placements that fit the memory estimates, fastest first: the
    entire fit on the GPU, only its training steps, and none of it. The rank
    with the least memory decides for all."""
    cpu_only = [DevicePlacement(CPU, CPU)]
    is_auto = execution.device == 'auto'
    prefers_cpu = is_auto and _is_small_fit(graph, options)
    if all(communicator.all_gather_scalar(prefers_cpu)):
        return cpu_only
    device = resolve_device(execution)
    if not any(communicator.all_gather_scalar(device.type == 'cuda')):
        return cpu_only

    free_bytes = get_free_gpu_memory(device)
    fit_bytes = estimate_gpu_memory(
        graph, options, device, communicator.world_size
    )
    step_bytes = estimate_step_memory(graph, options)
    can_store = not execution.on_disk and fit_bytes <= free_bytes
    placements = [
        DevicePlacement(storage_device, device)
        for storage_device, is_feasible in [
            (device, can_store),
            (CPU, step_bytes <= free_bytes),
        ]
        if all(communicator.all_gather_scalar(is_feasible))
    ]
    min_free_bytes = min(communicator.all_gather_scalar(free_bytes))
    if not placements and not is_auto:
        raise MemoryError(
            f'A training step requires about {format_bytes(step_bytes)}, but '
            f"the GPU has {format_bytes(min_free_bytes)} free; use device='cpu'"
        )
    return placements + cpu_only if is_auto else placements


def _is_small_fit(graph: Graph, options: TrainingOptions) -> bool:
    """Returns whether the graph is small and on the CPU, and training is as
    short as by default."""
    return (
        graph.num_nodes <= MAX_SMALL_GRAPH_NODES
        and len(graph.adjacency.col) <= MAX_SMALL_GRAPH_ENTRIES
        and all(tensor.is_cpu for tensor in graph.iterate_tensors())
        and options.preset.name == 'default'
        and 'steps' not in options.overrides
    )


def resolve_device(execution: ExecutionOptions) -> torch.device:
    """Returns the device that ``execution.device`` denotes. Without an index,
    that is the GPU ``LOCAL_RANK`` in a distributed fit, or the current GPU."""
    name = execution.device
    if name.startswith('cpu'):
        return CPU
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    environment = os.environ if execution.distributed else {}
    local_world_size = int(environment.get('LOCAL_WORLD_SIZE', 1))
    if name == 'auto' and gpu_count < local_world_size:
        return CPU
    if gpu_count == 0:
        raise ValueError(f"'device' is '{name}', but torch finds no GPU")
    requested_index = name.partition(':')[2] or environment.get('LOCAL_RANK')
    index = int(requested_index or torch.cuda.current_device())
    if index >= gpu_count:
        raise ValueError(f"There is no 'cuda:{index}' among {gpu_count} GPU(s)")
    return torch.device('cuda', index)


def get_free_gpu_memory(device: torch.device) -> int:
    """Returns the free bytes, including those that torch's allocator caches."""
    if device.type != 'cuda':
        return 0
    reserved_bytes = torch.cuda.memory_reserved(device)
    cached_bytes = reserved_bytes - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached_bytes
