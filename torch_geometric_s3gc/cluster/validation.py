"""Validates the number of clusters together with their size limits."""

from typing import Any

from ..utils.validation import check_integer, is_auto
from ._kmeans import check_n_clusters


def check_cluster_counts(
    n_clusters: Any, min_size: Any, max_size: Any, num_nodes: int
) -> tuple[int | None, int, int | None]:
    """Returns the first three arguments, with :obj:`None` for ``'auto'``, if a
    partition of ``num_nodes`` nodes can satisfy them."""
    is_selected = is_auto(n_clusters)
    min_count = 1 if is_selected else n_clusters
    check_n_clusters(min_count, num_nodes)
    min_size = check_integer('min_cluster_size', min_size)
    if min_count * min_size > num_nodes:
        raise ValueError(
            f'n_clusters={min_count} with min_cluster_size={min_size} '
            f'requires {min_count * min_size} nodes (got {num_nodes})'
        )
    if max_size is not None:
        max_size = check_integer('max_cluster_size', max_size, min_size)
        max_count, setting = n_clusters, f'n_clusters={n_clusters}'
        if is_selected:
            max_count = num_nodes // min_size
            setting = f'min_cluster_size={min_size}'
        if max_count * max_size < num_nodes:
            raise ValueError(
                f'{setting} with max_cluster_size={max_size} cannot partition '
                f'{num_nodes} nodes'
            )
    return None if is_selected else int(n_clusters), min_size, max_size
