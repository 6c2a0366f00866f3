"""The operations that have compiled kernels.

Each is defined by its plain torch implementation in :mod:`.reference`, which
runs on any device. The table below lists its numba kernel in :mod:`.cpu` and
its Triton kernel in :mod:`.gpu`, and the arguments that each supports.
"""

import torch

from . import cpu, reference
from .cpu.neighbors import supports_scores
from .cpu.spmm import supports_matrices
from .dispatch import BACKENDS as BACKENDS
from .dispatch import NumbaKernel, Operation, TritonKernel
from .dispatch import backend as backend


def _allows_atomics(*args: object) -> bool:
    return not torch.are_deterministic_algorithms_enabled()


def _is_unbiased_walk(*args: object) -> bool:
    *_, p, q, _ = args
    return p == q == 1


inspect_coo = Operation(reference.inspect_coo, NumbaKernel(cpu.inspect_coo))
convert_coo_to_csr = Operation(
    reference.convert_coo_to_csr, NumbaKernel(cpu.convert_coo_to_csr)
)
multiply_sparse = Operation(
    reference.multiply_sparse,
    NumbaKernel(cpu.multiply_sparse, supports=supports_matrices),
    TritonKernel('spmm'),
)
compute_intra_cluster_degree = Operation(
    reference.compute_intra_cluster_degree,
    NumbaKernel(cpu.compute_intra_cluster_degree),
)
count_neighbor_labels = Operation(
    reference.count_neighbor_labels, NumbaKernel(cpu.count_neighbor_labels)
)
gather_segments = Operation(
    reference.gather_segments, NumbaKernel(cpu.gather_segments)
)
sample_random_walks = Operation(
    reference.sample_random_walks,
    NumbaKernel(cpu.sample_random_walks),
    TritonKernel('walks', supports=_is_unbiased_walk),
)
mask_duplicates = Operation(
    reference.mask_duplicates, NumbaKernel(cpu.mask_duplicates)
)
relabel_nodes = Operation(
    reference.relabel_nodes, NumbaKernel(cpu.relabel_nodes)
)
add_prelu_embedding = Operation(
    reference.add_prelu_embedding,
    NumbaKernel(
        cpu.add_prelu_embedding,
        supports=lambda a, s, slope, table, n_id, sparse: (
            table is None or table.dtype == torch.float32
        ),
    ),
)
normalize_rows = Operation(
    reference.normalize_rows, NumbaKernel(cpu.normalize_rows)
)
compute_contrastive_loss = Operation(
    reference.compute_contrastive_loss,
    NumbaKernel(cpu.compute_contrastive_loss),
    TritonKernel('loss', supports=_allows_atomics),
)
apply_rowwise_adagrad = Operation(
    reference.apply_rowwise_adagrad,
    NumbaKernel(
        cpu.apply_rowwise_adagrad,
        supports=lambda table, *args: table.dtype == torch.float32,
    ),
    TritonKernel('update', supports=_allows_atomics),
)
find_top_clusters = Operation(
    reference.find_top_clusters, NumbaKernel(cpu.find_top_clusters)
)
add_cluster_sums = Operation(
    reference.add_cluster_sums,
    NumbaKernel(
        cpu.add_cluster_sums,
        supports=lambda x, labels, sums: (
            x.is_floating_point() and len(x) == len(labels)
        ),
    ),
)
move_nodes = Operation(reference.move_nodes, NumbaKernel(cpu.move_nodes))
contract_clusters = Operation(
    reference.contract_clusters, NumbaKernel(cpu.contract_clusters)
)
update_top_candidates = Operation(
    reference.update_top_candidates,
    NumbaKernel(
        cpu.update_top_candidates,
        supports=supports_scores,
    ),
)
