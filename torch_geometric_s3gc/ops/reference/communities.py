import torch
import torch.nn.functional as F
from torch import Tensor

from ...utils.chunking import split_csr_rows
from ..random import generate_random_bits
from .edges import INDEX_BITS, convert_coo_to_csr, gather_segments


def move_nodes(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor,
    labels: Tensor,
    node_volume: Tensor,
    cluster_volume: Tensor,
    penalty: float,
    seed: int,
) -> Tensor:
    """Returns the int32 ``labels`` after one synchronous round of local moving.

    The score of a cluster for a node is the sum of the node's entries in that
    cluster, minus ``penalty * node_volume`` times the volume of the cluster's
    other nodes. A node moves to its adjacent cluster with the highest score,
    and the lowest label in a tie, if that exceeds its current cluster's score.

    Only a random half of the nodes may move, since otherwise two adjacent nodes
    would swap labels in every round.
    """
    result = labels.clone()
    for rows, entries in split_csr_rows(rowptr, len(col), 1):
        n_id = torch.arange(rows.start, rows.stop, device=col.device)
        is_active = generate_random_bits(seed, n_id) % 2 == 0
        row = torch.repeat_interleave(
            rowptr[rows.start : rows.stop + 1].diff(),
            output_size=entries.stop - entries.start,
        )
        index = (is_active[row] & (value[entries] > 0)).nonzero().squeeze(1)
        key = row[index] << INDEX_BITS | labels[col[entries][index]]
        key, inverse = key.unique(return_inverse=True)
        weight = value.new_zeros(len(key))
        weight.index_add_(0, inverse, value[entries][index])
        row, cluster = key >> INDEX_BITS, (key % 2**INDEX_BITS).int()

        current_label, volume = labels[rows], node_volume[rows]
        is_current, scale = cluster == current_label[row], penalty * volume
        current_score = torch.zeros_like(volume).index_add_(
            0, row, weight * is_current
        )
        current_score -= scale * (cluster_volume[current_label] - volume)
        score = weight - scale[row] * cluster_volume[cluster]
        score.masked_fill_(
            is_current | (score <= current_score[row]), -torch.inf
        )
        best_score = current_score.scatter_reduce(0, row, score, 'amax')
        cluster.masked_fill_(score < best_score[row], len(cluster_volume))
        best_label = torch.full_like(current_label, len(cluster_volume))
        best_label.scatter_reduce_(0, row, cluster, 'amin')
        result[rows] = torch.where(
            best_label < len(cluster_volume), best_label, current_label
        )
    return result


def contract_clusters(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor,
    labels: Tensor,
    n_clusters: int,
    out_col: Tensor,
    out_value: Tensor,
) -> Tensor:
    """Computes the CSR matrix of the sums of the positive entries between each
    two different clusters of the int32 ``labels``.

    Returns its ``rowptr``, and writes its entries to the start of the outputs,
    which are as long as ``col``. A kernel may write a row in any order.
    """
    order, node_offsets, offsets = sort_rows_by_label(
        rowptr, labels, n_clusters
    )
    out_rowptr = rowptr.new_zeros(n_clusters + 1)
    for clusters, _ in split_csr_rows(offsets, len(col), 1):
        first, last = node_offsets[[clusters.start, clusters.stop]].tolist()
        nodes = order[first:last]
        counts = rowptr[nodes + 1] - rowptr[nodes]
        segments = rowptr[nodes], F.pad(counts.cumsum(0), (1, 0))
        weight = gather_segments(value, *segments)
        target = labels[gather_segments(col, *segments)]
        source = labels[nodes].repeat_interleave(
            counts, output_size=len(weight)
        )
        index = ((source != target) & (weight > 0)).nonzero().squeeze(1)
        block_rowptr, block_col, block_value = convert_coo_to_csr(
            source[index] - clusters.start,
            target[index],
            weight[index],
            clusters.stop - clusters.start,
            symmetrize=False,
            sum_duplicates=True,
        )
        assert block_value is not None
        start = int(out_rowptr[clusters.start])
        entries = slice(start, start + len(block_col))
        out_col[entries], out_value[entries] = block_col, block_value
        out_rowptr[clusters.start : clusters.stop + 1] = block_rowptr + start
    return out_rowptr


def sort_rows_by_label(
    rowptr: Tensor, labels: Tensor, n_clusters: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the rows in the order of ``labels``, and the offset of each
    cluster in that order, in rows and in entries."""
    order = labels.argsort(stable=True)
    sizes = torch.bincount(labels, minlength=n_clusters)
    node_offsets = F.pad(sizes.cumsum(0), (1, 0))
    offsets = F.pad(rowptr.diff()[order].cumsum(0), (1, 0))
    return order, node_offsets, offsets[node_offsets]
