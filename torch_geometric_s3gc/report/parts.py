"""Selects the parts of each cluster, and its ancestors, from the hierarchy."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..cluster import Hierarchy
from .layout import MAX_CLUSTERS

MAX_PARTS = 8  # For each cluster.
# A level divides a cluster if no part has more than this fraction of its nodes.
MAX_PART_FRACTION = 0.8
MIN_PART_SIZE, MIN_PART_FRACTION = 3, 0.01


class Parts(NamedTuple):
    """The largest parts of the largest clusters.

    Args:
        table: For each part, by descending size within its ``parent`` cluster:
            its ``level``, its number ``cluster`` at that level, and its
            ``size``.
        labels: The row in ``table`` of each node's part, or ``len(table)``.
        parent_level: The level of the clusters.
    """

    table: pd.DataFrame
    labels: np.ndarray
    parent_level: int


def select_parts(hierarchy: Hierarchy, level: int) -> Parts:
    """Divides each cluster of ``level`` at the first level that divides it, or
    else at the finest."""
    ancestors = hierarchy.ancestors.cpu().numpy()
    leaf_labels = hierarchy.leaf_labels.cpu().numpy()
    leaves = pd.DataFrame(
        {'parent': ancestors[level], 'size': np.bincount(leaf_labels)}
    )
    parent_sizes = leaves.groupby('parent')['size'].transform('sum')
    leaves['level'], leaves['cluster'] = level, ancestors[level]
    is_undivided = leaves.parent < MAX_CLUSTERS
    for finer_level, clusters in enumerate(ancestors[level:], level):
        leaves.loc[is_undivided, 'level'] = finer_level
        leaves['cluster'] = np.where(is_undivided, clusters, leaves.cluster)
        part_sizes = leaves.groupby(clusters)['size'].transform('sum')
        largest = part_sizes.groupby(leaves.parent).transform('max')
        is_undivided &= largest > MAX_PART_FRACTION * parent_sizes

    keys = ['parent', 'level', 'cluster']
    sizes = leaves.groupby(keys)['size'].transform('sum')
    is_listed = (sizes < parent_sizes) & (sizes >= MIN_PART_SIZE)
    is_listed &= sizes >= MIN_PART_FRACTION * parent_sizes
    table = leaves[is_listed].groupby(keys, as_index=False).sum()
    table = table.groupby('parent').head(MAX_PARTS)  # Numbered by size.
    rows = pd.MultiIndex.from_frame(table[keys]).get_indexer(
        pd.MultiIndex.from_frame(leaves[keys])
    )
    rows = np.where(rows < 0, len(table), rows).astype(np.int32)
    return Parts(table.reset_index(drop=True), rows[leaf_labels], level)


def list_ancestors(hierarchy: Hierarchy, level: int) -> list[list[int]]:
    """Lists, for each cluster of ``level``, its cluster at each coarser one."""
    ancestors = hierarchy.ancestors.cpu().numpy()
    first_leaves = np.unique(ancestors[level], return_index=True)[1]
    return ancestors[:level, first_leaves].T.tolist()
