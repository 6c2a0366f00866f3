"""Samples nodes, stratified by cluster."""

from typing import NamedTuple

import numpy as np

CHUNK_SIZE = 2**22  # Nodes.


class StratifiedSample(NamedTuple):
    """Ascending node indices, their labels, and the size of each cluster in the
    entire graph."""

    nodes: np.ndarray
    labels: np.ndarray
    cluster_sizes: np.ndarray

    @classmethod
    def from_labels(
        cls,
        labels: np.ndarray,
        cluster_sizes: np.ndarray,
        sample_sizes: np.ndarray | int,
    ) -> 'StratifiedSample':
        """Samples an expected ``sample_sizes`` nodes from each cluster, or all
        nodes of a smaller cluster."""
        rng = np.random.default_rng(0)
        probability = sample_sizes / cluster_sizes.clip(1)
        index_chunks = []
        for start in range(0, len(labels), CHUNK_SIZE):
            chunk = labels[start : start + CHUNK_SIZE]
            is_sampled = rng.random(len(chunk), np.float32) < probability[chunk]
            index_chunks.append(start + is_sampled.nonzero()[0])
        nodes = np.concatenate(index_chunks)
        return cls(nodes, labels[nodes], cluster_sizes)

    @property
    def sample_sizes(self) -> np.ndarray:
        """The number of sampled nodes in each cluster."""
        return np.bincount(self.labels, minlength=len(self.cluster_sizes))

    @property
    def weights(self) -> np.ndarray:
        """The inverse sampling rate of each sampled node."""
        return (self.cluster_sizes / self.sample_sizes.clip(1))[self.labels]
