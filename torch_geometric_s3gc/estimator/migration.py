"""Upgrades the manifests of earlier versions of the saved model.

The constants here describe what those versions computed. They must not follow
changes to the training code.
"""

import math
from typing import Any

from torch import Tensor

from ..cluster import Lineage
from ..data.csr import Csr

VERSION_1_FEATURE_COLUMNS = 24
VERSION_1_MIN_COLUMNS_WITHOUT_BIAS = 16


def migrate_version_1(
    manifest: dict[str, Any], tensors: dict[str, Tensor], adjacency: Csr
) -> dict[str, Any]:
    """Returns ``manifest`` with the keys that version 2 added, except for
    ``checksums``."""
    metadata = manifest['facts']
    params = metadata['params']
    is_paper = params['preset'] == 'paper'
    default_hops = 2 if is_paper else _compute_version_1_hops(adjacency)
    return manifest | {
        'num_feature_columns': _count_version_1_feature_columns(tensors),
        'view_widths': [],
        'lineage': Lineage.create(len(tensors['rule.bias'])).to_json(),
        'inference': {
            'use_raw_features': is_paper,
            'hops': params['hops'] or default_hops,
            'compress_weights': False,
            'impute_features': False,
            'normalization': 'sym',
            'smoothing_hops': 0,
            'normalize_inputs': not is_paper,
            'blend_embeddings': not is_paper,
        },
        'facts': metadata
        | {
            'params': params
            | {'duplicates': 'max', 'max_cluster_size': None, 'n_neighbors': 0},
            'duplicates': 'max',
            'weight_limit': None,
            'weight_exponent': 1.0,
            'weight_attribute': None,
            'node_types': None,
            'n_neighbors': 0,
            'edges_from_features': False,
        },
    }


def _compute_version_1_hops(adjacency: Csr) -> int:
    connected_count = int(adjacency.rowptr.diff().count_nonzero())
    mean_degree = max(len(adjacency.col) / max(connected_count, 1), 1.5)
    return min(max(round(math.log(adjacency.num_cols, mean_degree)), 2), 6)


def _count_version_1_feature_columns(tensors: dict[str, Tensor]) -> int:
    if 'projection.basis' not in tensors:
        return 0
    basis, mean = tensors['projection.basis'], tensors['projection.mean']
    component_count = basis.numel() // len(mean)
    if component_count < VERSION_1_MIN_COLUMNS_WITHOUT_BIAS:
        return component_count + 1
    return min(component_count, VERSION_1_FEATURE_COLUMNS)
