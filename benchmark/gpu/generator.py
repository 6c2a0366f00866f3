"""Generates benchmark graphs on the device, which takes seconds at any size.

The model is that of :func:`planted_graph`, with other random numbers.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_s3gc.data import Graph
from torch_geometric_s3gc.data.csr import Csr
from torch_geometric_s3gc.utils.chunking import split_range, split_rows

from ..shapes import GraphSpec

DEGREE_TAIL = 2.5
SORT_CHUNK_ENTRIES = 2**28


def generate_data(spec: GraphSpec, device: torch.device) -> Data:
    """Returns a graph on ``device`` with sorted, symmetric edges."""
    graph, y = generate_graph(spec, device, device, torch.float32)
    adjacency = graph.adjacency
    edge_index = torch.stack(
        [adjacency.get_row_indices(), adjacency.col]
    ).long()
    return Data(graph.x, edge_index, y=y)


def generate_graph(
    spec: GraphSpec,
    device: torch.device,
    feature_device: torch.device,
    feature_dtype: torch.dtype,
) -> tuple[Graph, Tensor]:
    """Returns a graph in CSR form, and its labels on the CPU."""
    torch.manual_seed(0)
    fractions = torch.logspace(
        1, 0, spec.num_clusters, spec.imbalance, device=device
    )
    y = _sample_weighted(fractions, torch.rand(spec.num_nodes, device=device))
    adjacency = _build_adjacency(_sample_edges(spec, y), spec.num_nodes)

    num_features = spec.num_features
    means = F.normalize(
        torch.randn(spec.num_clusters, num_features, device=device)
    )
    x = torch.empty(
        len(y), num_features, dtype=feature_dtype, device=feature_device
    )
    for rows in split_rows(y, num_features):
        chunk = spec.feature_signal * means[y[rows]]
        x[rows].copy_((chunk + torch.randn_like(chunk)).to(feature_dtype))
    return Graph(adjacency, x), y.cpu()


def _sample_weighted(weight: Tensor, uniform: Tensor) -> Tensor:
    cumulative = weight.double().cumsum(0)
    return torch.searchsorted(cumulative[:-1], uniform * cumulative[-1])


def _sample_edges(spec: GraphSpec, y: Tensor) -> Tensor:
    """Returns ``[2, n]`` endpoints, with duplicates and self-loops."""
    device = y.device
    sorted_labels, nodes = y.sort()
    degree = torch.rand(len(y), device=device) ** (-1 / DEGREE_TAIL)
    cumulative = degree.clamp_(max=len(y) ** 0.5).double().cumsum(0)
    cluster_sizes = torch.bincount(y, minlength=spec.num_clusters)
    bounds = F.pad(cumulative, (1, 0))[F.pad(cluster_sizes.cumsum(0), (1, 0))]

    edge_count = round(spec.num_nodes * spec.avg_degree / 2)
    edges = torch.empty(2, edge_count, dtype=torch.int32, device=device)
    for chunk in split_range(edge_count, 4, device):
        source_uniform, target_uniform, mixing_uniform = torch.rand(
            3, edges[:, chunk].size(1), dtype=torch.float64, device=device
        )
        source = torch.searchsorted(
            cumulative[:-1], source_uniform * bounds[-1]
        )
        labels = sorted_labels[source]
        intra_cluster_position = bounds[labels].lerp(
            bounds[labels + 1], target_uniform
        )
        position = intra_cluster_position.where(
            mixing_uniform < spec.edge_signal, target_uniform * bounds[-1]
        )
        target = torch.searchsorted(cumulative[:-1], position)
        edges[0, chunk], edges[1, chunk] = nodes[source], nodes[target]
    return edges


def _build_adjacency(edges: Tensor, num_nodes: int) -> Csr:
    """Symmetrizes and sorts one range of rows at a time, to limit memory."""
    range_size = math.ceil(
        num_nodes / math.ceil(edges.numel() / SORT_CHUNK_ENTRIES)
    )
    degrees, cols = [], []
    for start in range(0, num_nodes, range_size):
        stop, parts = min(start + range_size, num_nodes), []
        for row, col in (edges[0], edges[1]), (edges[1], edges[0]):
            mask = (row >= start) & (row < stop) & (row != col)
            parts.append(torch.stack([row[mask] - start, col[mask]]))
        row, col = torch.cat(parts, 1)
        rows = Csr.from_coo(row, col, None, (stop - start, num_nodes))
        degrees.append(rows.rowptr.diff())
        cols.append(rows.col)
    rowptr = F.pad(torch.cat(degrees).cumsum(0), (1, 0))
    return Csr(rowptr, torch.cat(cols), None, num_nodes)
