"""Computes the 2-D coordinates of the plotted nodes and clusters."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree

from ..cluster import NodeEmbeddings
from ..utils.sampling import sample_indices
from .node_positions import NodePositions
from .projection import compute_principal_coordinates, project_neighborhoods

MAX_CLUSTERS = 60  # With a color and a label.
NUM_PROJECTED_NODES, NUM_POSITIONED_NODES = 4000, 20_000
ASPECT_RATIO, MAX_ASPECT_RATIO = 1.45, 2.2
NUM_PACKING_ITERATIONS = 120
# The bandwidth for a cluster's mode, as a fraction of the map's extent.
MODE_BANDWIDTH, MAX_MODE_CANDIDATES = 0.04, 100


class MapLayout(NamedTuple):
    """A uniform sample of nodes, with coordinates that do not depend on their
    ``labels``.

    Args:
        cluster_positions: The densest point of each of the largest clusters, or
            NaN if none of its nodes was sampled.
        position_source: The description of the input's positions, or ``None``
            for a projection of the embeddings.
    """

    cluster_positions: np.ndarray
    node_positions: np.ndarray
    labels: np.ndarray
    position_source: str | None

    @property
    def n_clusters(self) -> int:
        return len(self.cluster_positions)

    @property
    def limits(self) -> np.ndarray:
        return _compute_limits(self.node_positions)


class CircleLayout(NamedTuple):
    """A circle for each of the largest clusters, near similar clusters."""

    cluster_positions: np.ndarray
    radii: np.ndarray

    @property
    def n_clusters(self) -> int:
        return len(self.radii)

    @property
    def limits(self) -> np.ndarray:
        positions, padding = self.cluster_positions, 0.8 * self.radii[:, None]
        return _compute_limits(np.r_[positions - padding, positions + padding])


def compute_map_layout(
    embeddings: NodeEmbeddings,
    labels: np.ndarray,
    positions: NodePositions | None,
) -> MapLayout:
    """Uses ``positions``, or else projects this rank's ``embeddings``."""
    generator = torch.Generator().manual_seed(0)
    n_clusters = min(labels.max() + 1, MAX_CLUSTERS)
    if positions is None:
        z = embeddings.z
        rows = sample_indices(len(z), NUM_PROJECTED_NODES, generator, z.device)
        x = embeddings.get_local_rows(rows).float().cpu().numpy()
        points = project_neighborhoods(x) if len(x) else np.zeros((0, 2))
        labels = labels[embeddings.workspace.local_slice][rows.cpu().numpy()]
    else:
        nodes = sample_indices(
            len(labels), NUM_POSITIONED_NODES, generator
        ).numpy()
        points = positions.select_nodes(nodes).compute_points()
        labels = labels[nodes]
        is_finite = np.isfinite(points).all(1)
        points, labels = points[is_finite], labels[is_finite]
    bandwidth = MODE_BANDWIDTH * np.ptp(_compute_limits(points), axis=0).max()
    modes = [
        _find_mode(points[labels == cluster], bandwidth)
        for cluster in range(n_clusters)
    ]
    source = None if positions is None else positions.source
    return MapLayout(np.array(modes), points, labels, source)


def compute_circle_layout(
    centers: np.ndarray, cluster_sizes: np.ndarray
) -> CircleLayout:
    """Packs a circle for each cluster, whose area grows with its size."""
    centers = centers[:MAX_CLUSTERS].astype(float)
    sizes = cluster_sizes[:MAX_CLUSTERS]
    radii = np.sqrt(sizes / sizes.sum() + 0.1 / len(sizes))
    centers /= np.linalg.norm(centers, axis=1, keepdims=True).clip(1e-9)
    return CircleLayout(_pack_circles(centers, radii), radii)


def _compute_limits(points: np.ndarray) -> np.ndarray:
    """Returns axis limits, as ``[[left, bottom], [right, top]]``."""
    points = points if len(points) else np.zeros((1, 2))
    low, high = points.min(0), points.max(0)
    width, height = high - low if (high > low).any() else (1, 1)
    size = np.maximum(
        [width, height], [ASPECT_RATIO * height, width / MAX_ASPECT_RATIO]
    )
    return (low + high) / 2 + np.outer([-0.53, 0.53], size)


def _find_mode(points: np.ndarray, bandwidth: float) -> np.ndarray:
    if len(points) == 0:
        return np.full(2, np.nan)
    tree, step = KDTree(points), len(points) // MAX_MODE_CANDIDATES + 1
    neighborhoods = tree.query_ball_point(points[::step], bandwidth)
    return points[max(neighborhoods, key=len)].mean(0)


def _pack_circles(centers: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Returns positions for non-overlapping circles of ``radii``, with similar
    ``centers`` adjacent, by a force-directed layout."""
    circle_count = len(radii)
    positions = compute_principal_coordinates(centers - centers.mean(0))
    positions += 1e-3 * np.random.default_rng(0).standard_normal(
        (circle_count, 2)
    )
    positions *= 2 / abs(positions).max(0) * [ASPECT_RATIO, 1]
    min_distance = (
        1.15 * np.add.outer(radii, radii) * (1 - np.eye(circle_count))
    )
    area_fraction = radii**2 / np.add.outer(radii**2, radii**2)
    for contraction in np.linspace(0.06, -0.02, NUM_PACKING_ITERATIONS).clip(0):
        positions *= 1 - contraction * np.array([1 / ASPECT_RATIO, 1])
        difference = positions[:, None] - positions
        distance = np.hypot(difference[..., 0], difference[..., 1]).clip(1e-9)
        repulsion = (min_distance - distance).clip(0) * area_fraction / distance
        positions += 0.8 * np.einsum('ij,ijk->ik', repulsion, difference)
    return positions
