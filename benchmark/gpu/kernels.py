"""Compares each Triton kernel with its alternatives and with copy bandwidth."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch_geometric.data import Data

from torch_geometric_s3gc import ops
from torch_geometric_s3gc.data.csr import Csr
from torch_geometric_s3gc.data.edge_list import EdgeList
from torch_geometric_s3gc.utils.precision import get_storage_dtype

from .timing import Row, measure_seconds

Workload = tuple[Callable[[], Any], int]  # A call and its bytes transferred.

NUM_REPEATS = 10
PRODUCT_WIDTHS = (48, 128)  # Of the spectral embedding and of the features.
# The sizes of a default training step.
NUM_ANCHORS, NUM_POSITIVES, NUM_NEGATIVES = 4096, 10, 128
NUM_CHANNELS, WALK_LENGTH = 64, 5
WALK_STEP_BYTES = 28  # Two offsets and a column are read; a node is written.
COPY_BYTES = {'cuda': 2**30, 'cpu': 2**24}


def measure_kernels(
    data: Data, backends: list[str], device: torch.device
) -> list[Row]:
    adjacency = EdgeList.from_data(data).to_adjacency()
    source = torch.ones(COPY_BYTES[device.type] // 4, device=device)
    copy = partial(torch.empty_like(source).copy_, source)
    copy_rate = 2 * source.nbytes / measure_seconds(copy, device, NUM_REPEATS)

    def measure_row(title: str, backend: str, workload: Workload) -> Row:
        seconds = measure_seconds(workload[0], device, NUM_REPEATS)
        return {
            'Operation': title,
            'Implementation': backend,
            'ms': 1e3 * seconds,
            'GB/s': workload[1] / seconds / 1e9,
            'Of copy bandwidth': f'{workload[1] / seconds / copy_rate:.0%}',
        }

    workloads = {
        'Walks': _make_walks(adjacency),
        'Loss, forward and backward': _make_loss(device),
        'Table update': _make_update(adjacency.num_cols, device),
    }
    rows = [measure_row('Copy', 'torch', (copy, 2 * source.nbytes))]
    for width in PRODUCT_WIDTHS:
        title = f'Sparse product, {width} columns'
        workloads[title], library_call = _make_product(adjacency, width)
        if device.type == 'cuda':
            library_workload = library_call, workloads[title][1]
            rows.append(measure_row(title, 'cuSPARSE', library_workload))
    for title, workload in workloads.items():
        for backend in backends:
            with ops.backend(backend):
                rows.append(measure_row(title, backend, workload))
    return sorted(rows, key=lambda row: str(row['Operation']))


def _make_product(
    adjacency: Csr, width: int
) -> tuple[Workload, Callable[[], Any]]:
    """Returns one hop of diffusion, and the unfused ``torch.sparse`` call."""
    device, num_nodes = adjacency.device, adjacency.num_cols
    dtype = get_storage_dtype(device)
    x, out, accumulator = torch.randn(
        3, num_nodes, width, dtype=dtype, device=device
    )
    row_scale = 1 / (1 + adjacency.sum_rows())
    fused = {'addend': x, 'row_scale': row_scale, 'accumulator': accumulator}
    byte_count = (len(adjacency.col) + 4 * num_nodes) * x[0].nbytes
    matrix = torch.sparse_csr_tensor(
        adjacency.rowptr.int(),
        adjacency.col,
        adjacency.values().to(dtype),
        adjacency.shape,
    )
    call = partial(adjacency.multiply, x, out, **fused)
    return (call, byte_count + adjacency.col.nbytes), lambda: matrix @ x


def _make_loss(device: torch.device) -> Workload:
    """The forward pass reads each row; the backward reads and updates it."""
    z = torch.randn(
        NUM_ANCHORS * (1 + NUM_POSITIVES), NUM_CHANNELS, device=device
    )
    positives = torch.randint(
        len(z), (NUM_ANCHORS, NUM_POSITIVES), device=device
    )
    negatives = torch.randint(len(z), (NUM_NEGATIVES,), device=device)
    z.requires_grad_()

    def compute_gradient() -> None:
        loss = ops.compute_contrastive_loss(z, positives, negatives, 8.0, True)
        torch.autograd.grad(loss, z)

    return compute_gradient, 4 * z.nbytes


def _make_update(num_nodes: int, device: torch.device) -> Workload:
    table = torch.randn(num_nodes, NUM_CHANNELS, device=device)
    n_id = torch.randint(
        num_nodes, (NUM_ANCHORS * (1 + NUM_POSITIVES),), device=device
    )
    grad = torch.randn(len(n_id), NUM_CHANNELS, device=device)
    args = table, table.new_ones(num_nodes), n_id, grad, 0.01
    return partial(ops.apply_rowwise_adagrad, *args), 3 * grad.nbytes


def _make_walks(adjacency: Csr) -> Workload:
    walk_count = NUM_ANCHORS * NUM_POSITIVES // WALK_LENGTH
    start = torch.randint(
        adjacency.num_cols, (walk_count,), device=adjacency.device
    )
    args = adjacency.rowptr, adjacency.col, None, start, WALK_LENGTH, 1, 1, 0
    call = partial(ops.sample_random_walks, *args)
    return call, WALK_STEP_BYTES * WALK_LENGTH * walk_count
