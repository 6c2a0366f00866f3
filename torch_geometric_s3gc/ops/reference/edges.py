import torch
import torch.nn.functional as F
from torch import Tensor

from ...utils.chunking import split_csr_rows, split_rows
from ..random import hash_splitmix64

INDEX_BITS = 31
MAX_FLOAT32 = torch.finfo(torch.float32).max


def inspect_coo(
    row: Tensor, col: Tensor, value: Tensor | None
) -> tuple[bool, bool, bool]:
    """Returns, from one pass, whether the entries are strictly sorted by row,
    whether they are strictly sorted by column, and whether they are symmetric.

    The symmetry test sums a 64-bit hash that cancels between an entry and its
    transpose, so its false positive rate is about ``2**-64``.
    """
    violations = row.new_zeros(3, dtype=torch.int64)
    for entries in split_rows(row, 8):
        overlap = min(entries.start, 1)  # To compare across chunks.
        window = slice(entries.start - overlap, entries.stop)
        coordinates = torch.stack([row[window], col[window]]).long()
        keys = coordinates << INDEX_BITS | coordinates.flip(0)
        violations[:2] += (keys[:, 1:] <= keys[:, :-1]).any(1)
        keys = keys[:, overlap:]
        if value is not None:
            keys += hash_splitmix64(value[entries].view(torch.int32).long())
        hashes = hash_splitmix64(keys)
        violations[2] += hashes[0].sum() - hashes[1].sum()
    is_sorted_by_row, is_sorted_by_col, is_symmetric = (
        violations == 0
    ).tolist()
    return is_sorted_by_row, is_sorted_by_col, is_symmetric


def convert_coo_to_csr(
    row: Tensor,
    col: Tensor,
    value: Tensor | None,
    num_rows: int,
    symmetrize: bool,
    sum_duplicates: bool = False,
    is_sorted_by_col: bool = False,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Sorts valid coordinates into the ``rowptr, col, value`` of a CSR matrix.

    With ``symmetrize``, the transpose of each entry is added first. Duplicates
    then merge into the maximum of their values, or with ``sum_duplicates`` into
    the sum. ``is_sorted_by_col``, from :func:`inspect_coo`, is a hint with
    which a kernel can skip a pass.
    """
    if symmetrize:
        row, col = torch.cat([row, col]), torch.cat([col, row])
        value = None if value is None else value.repeat(2)
    key = row.long() << INDEX_BITS | col
    if value is None:  # The inverse would make the sort carry indices.
        key = key.unique()
    else:
        key, entry = key.unique(return_inverse=True)
        merged = value.new_empty(len(key), dtype=torch.float64)
        reduction = 'sum' if sum_duplicates else 'amax'
        merged.scatter_reduce_(
            0, entry, value.double(), reduction, include_self=False
        )
        value = merged.clamp_(max=MAX_FLOAT32).float()
    row_keys = torch.arange(num_rows + 1, device=key.device) << INDEX_BITS
    col = (key & 2**INDEX_BITS - 1).int()
    return torch.searchsorted(key, row_keys), col, value


def compute_intra_cluster_degree(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    row_labels: Tensor,
    col_labels: Tensor,
) -> Tensor:
    """Sums the entries of each row whose column has the label of the row."""
    out = row_labels.new_empty(len(row_labels), dtype=torch.float32)
    for rows, entries in split_csr_rows(rowptr, len(col), 1):
        offsets = rowptr[rows.start : rows.stop + 1] - entries.start
        neighbor_labels = col_labels.index_select(0, col[entries])
        weight = neighbor_labels == row_labels[rows].repeat_interleave(
            offsets.diff(), output_size=len(neighbor_labels)
        )
        if value is not None:
            weight = weight * value[entries]
        # A prefix sum, since atomic additions to one row would serialize.
        prefix_sums = F.pad(weight.cumsum(0, dtype=torch.float64), (1, 0))
        out[rows] = prefix_sums[offsets].diff()
    return out


def count_neighbor_labels(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    col_labels: Tensor,
    n_clusters: int,
) -> Tensor:
    """Sums the entries of each row by the label of their column."""
    shape = len(rowptr) - 1, n_clusters
    out = rowptr.new_zeros(shape, dtype=torch.float32)
    for rows, entries in split_csr_rows(rowptr, len(col), 1):
        neighbor_labels = col_labels.index_select(0, col[entries])
        row = torch.repeat_interleave(
            rowptr[rows.start : rows.stop + 1].diff(),
            output_size=len(neighbor_labels),
        )
        weight = out.new_ones(1) if value is None else value[entries]
        index = row.mul_(n_clusters).add_(neighbor_labels)
        out[rows].view(-1).index_add_(0, index, weight.expand_as(index))
    return out


def gather_segments(values: Tensor, starts: Tensor, offsets: Tensor) -> Tensor:
    """Concatenates segments of ``values``. Segment ``i`` begins at
    ``starts[i]``, and is ``offsets[i]:offsets[i + 1]`` of the result."""
    index = torch.repeat_interleave(starts - offsets[:-1], offsets.diff())
    return values[index.add_(torch.arange(len(index), device=index.device))]
