"""Runs ``S3GCClustering`` through its public API, on the CPU."""

from typing import Any

import numpy as np
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering


def fit_s3gc(
    data: Any, k: int | str, seed: int, **options: Any
) -> S3GCClustering:
    model = S3GCClustering(k, random_state=seed, device='cpu', **options)
    return model.fit(data)


def run_s3gc(data: Data, k: int | str, seed: int, **options: Any) -> np.ndarray:
    return fit_s3gc(data, k, seed, **options).labels_


def run_s3gc_auto(data: Data, k: int, seed: int) -> np.ndarray:
    return run_s3gc(data, 'auto', seed)
