"""Upper estimates of the memory and disk space that a fit requires."""

import torch

from ..cluster import ReadoutConfig
from ..data import Graph
from ..data.csr import Csr
from ..preprocessing.bias_column import MIN_FEATURE_COLUMNS
from ..preprocessing.hop_weights import MAX_HOPS
from ..preprocessing.link_prediction import NUM_SPECTRAL_COMPONENTS
from ..preprocessing.pca import MAX_DENSE_ROWS, count_sparse_sample_rows
from ..preprocessing.scalers import MAX_SCALER_ROWS
from ..runtime.memory_plan import COLUMN_CHUNK_SIZES, MemoryEstimate
from ..utils.chunking import GPU_CHUNK_ELEMENTS, MAX_CHUNK_ENTRIES
from ..utils.precision import get_storage_dtype
from .config import Hyperparameters, TrainingOptions, is_compact_fit
from .diffusion import get_view_widths
from .encoder_input import (
    NUM_COMPONENTS,
    NUM_REFINEMENT_COMPONENTS,
    get_max_components,
)

BYTES_PER_NODE = 80  # Degrees, labels, confidences and their temporaries.
DIFFUSION_BYTES_PER_NODE = 24  # Degrees, scales and their temporaries.
BYTES_PER_WEIGHT = 12  # Scaled weights, and their cumulative sums for walks.
BYTES_PER_ENTRY = 32  # Temporaries of the torch kernels per sparse entry.
BYTES_PER_SUBSAMPLE_NODE = 2000  # The read-out's working set.
CHUNK_COPIES = 6  # Simultaneous float32 copies of a row chunk on a GPU.
MAX_GPU_COLUMN_CHUNK_BYTES = 8 * 10**9
CPU_RESERVE_BYTES = 2**26
GPU_RESERVE_BYTES = 2**28  # CUDA libraries and allocator fragmentation.


def estimate_memory(
    graph: Graph,
    options: TrainingOptions,
    device: torch.device,
    world_size: int = 1,
) -> MemoryEstimate:
    """Estimates one rank's requirements, with its matrices on ``device``."""
    num_nodes, num_features = graph.num_nodes, _count_features(graph)
    local_nodes = -(-num_nodes // world_size)
    item_size = get_storage_dtype(device).itemsize
    in_channels, hyperparameters = _get_worst_case_settings(graph, options)
    out_channels = hyperparameters.out_channels

    row_bytes = _estimate_row_bytes(graph, options, item_size)

    if isinstance(graph.x, Csr):
        sample_size = count_sparse_sample_rows(graph.x)
        pca_bytes = 40 * len(graph.x.col) * sample_size // num_nodes
        pca_bytes += 12 * NUM_COMPONENTS * (sample_size + num_features)
    else:
        pca_bytes = 8 * num_features * min(num_nodes, MAX_DENSE_ROWS)
        if not graph.scaled:
            pca_bytes += 44 * num_features * min(num_nodes, MAX_SCALER_ROWS)
    batch_rows = min(num_nodes, _count_batch_rows(num_nodes, hyperparameters))
    temporary_bytes = max(
        pca_bytes,
        batch_rows * (2 * item_size * in_channels + 20 * out_channels),
        BYTES_PER_SUBSAMPLE_NODE
        * min(num_nodes, ReadoutConfig.max_sample_nodes),
        BYTES_PER_NODE * num_nodes,
    )
    adjacency = graph.adjacency
    num_weights = 0 if adjacency.value is None else len(adjacency.col)
    gathered_nodes = num_nodes if world_size > 1 else 0
    return MemoryEstimate(
        resident_bytes=CPU_RESERVE_BYTES + temporary_bytes,
        matrix_bytes=local_nodes * row_bytes + BYTES_PER_WEIGHT * num_weights,
        column_bytes=item_size * (2 * local_nodes + gathered_nodes),
        column_count=in_channels,
        # One file per column chunk, and later a checkpoint.
        extra_disk_bytes=(
            local_nodes * (row_bytes + 3 * item_size * in_channels)
        ),
    )


def estimate_step_memory(graph: Graph, options: TrainingOptions) -> int:
    """Returns the bytes of GPU memory that one training step requires."""
    in_channels, hyperparameters = _get_worst_case_settings(graph, options)
    out_channels = hyperparameters.out_channels
    batch_rows = _count_batch_rows(graph.num_nodes, hyperparameters)
    encoded_rows = batch_rows
    if not hyperparameters.rowwise:  # A full batch encodes each node once.
        encoded_rows = min(batch_rows, graph.num_nodes)
    anchor_count = min(graph.num_nodes, hyperparameters.batch_size)
    score_count = anchor_count * hyperparameters.num_negatives
    return (
        GPU_RESERVE_BYTES
        + encoded_rows * (12 * in_channels + 40 * out_channels)
        + batch_rows * 16 * out_channels
        + 32 * (score_count + in_channels * out_channels)
    )


def estimate_gpu_memory(
    graph: Graph,
    options: TrainingOptions,
    device: torch.device,
    world_size: int = 1,
) -> int:
    """Returns the bytes that a fit requires with the graph and all per-node
    matrices on the GPU ``device``."""
    estimate = estimate_memory(graph, options, device, world_size)
    # Dense features are streamed, and are not resident.
    resident = graph if isinstance(graph.x, Csr) else Graph(graph.adjacency)
    graph_bytes = sum(
        tensor.nbytes
        for tensor in resident.iterate_tensors()
        if tensor.device != device
    )
    chunk_elements = min(
        graph.num_nodes * max(_count_features(graph), 4 * NUM_COMPONENTS),
        GPU_CHUNK_ELEMENTS,
    )
    diffusion_bytes = (
        estimate.get_chunk_bytes(select_gpu_column_chunk_size(estimate))
        + DIFFUSION_BYTES_PER_NODE * graph.num_nodes
    )
    chunk_bytes = max(
        BYTES_PER_ENTRY * min(len(graph.adjacency.col), MAX_CHUNK_ENTRIES),
        CHUNK_COPIES * 4 * chunk_elements,
    )
    return (
        graph_bytes
        + estimate.matrix_bytes
        + max(estimate.resident_bytes, diffusion_bytes)
        + chunk_bytes
        + estimate_step_memory(graph, options)
    )


def select_gpu_column_chunk_size(estimate: MemoryEstimate) -> int:
    """Returns the number of columns that a GPU diffuses at once. It does not
    depend on the free memory, since it affects rounding."""
    fitting_sizes = (
        size
        for size in COLUMN_CHUNK_SIZES
        if estimate.get_chunk_bytes(size) <= MAX_GPU_COLUMN_CHUNK_BYTES
    )
    return next(fitting_sizes, COLUMN_CHUNK_SIZES[-1])


def _estimate_row_bytes(
    graph: Graph, options: TrainingOptions, item_size: int
) -> int:
    """Returns the bytes per node of the matrices that coexist in the stage
    that has the most."""
    num_nodes, is_compact = graph.num_nodes, is_compact_fit(graph.num_nodes)
    in_channels, hyperparameters = _get_worst_case_settings(graph, options)
    out_channels = hyperparameters.out_channels
    compressed = min(_count_features(graph), get_max_components(num_nodes))
    is_low_dimensional = compressed < MIN_FEATURE_COLUMNS
    refinement = 0
    if compressed:
        view_sources = in_channels, NUM_SPECTRAL_COMPONENTS
        refinement = sum(get_view_widths(view_sources, num_nodes))
        refinement += NUM_REFINEMENT_COMPONENTS
    if is_low_dimensional:  # In float32, and again with a bias column.
        compressed *= 4
    sources = compressed + NUM_SPECTRAL_COMPONENTS
    if (
        is_low_dimensional
        or options.feature_weight is not None
        or options.preset.use_raw_features
    ):  # The encoder input can be a third matrix.
        sources += in_channels
    diffused = refinement + (2 if is_compact else 3) * in_channels

    output_bytes = 4 * out_channels * bool(hyperparameters.table_lr)
    if not is_compact or out_channels != in_channels:
        output_bytes += 4 * out_channels
    return max(
        item_size * (compressed + 3 * NUM_SPECTRAL_COMPONENTS),  # Weighting.
        item_size * (refinement + sources),  # Building the views.
        item_size * diffused + output_bytes,  # Training and embedding.
    )


def _count_features(graph: Graph) -> int:
    return 0 if graph.x is None else graph.x.shape[1]


def _get_worst_case_settings(
    graph: Graph, options: TrainingOptions
) -> tuple[int, Hyperparameters]:
    """Returns the maximum input width, and the hyperparameters with the highest
    memory use, since the feature weight is not known yet."""
    num_features = _count_features(graph)
    in_channels = min(
        num_features + NUM_SPECTRAL_COMPONENTS,
        get_max_components(graph.num_nodes),
    )
    if options.preset.use_raw_features and num_features:
        in_channels = num_features
    return in_channels, options.resolve_hyperparameters(
        graph.num_nodes, MAX_HOPS, in_channels, feature_weight=0
    )


def _count_batch_rows(num_nodes: int, hyperparameters: Hyperparameters) -> int:
    """Returns the number of nodes in a batch, including duplicates."""
    rows_per_anchor = (
        1 + hyperparameters.walk_length * hyperparameters.walks_per_node
    )
    if not hyperparameters.shared_negatives:
        rows_per_anchor += hyperparameters.num_negatives
    return min(num_nodes, hyperparameters.batch_size) * rows_per_anchor
