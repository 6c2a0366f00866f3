"""Compares a warm start with a new fit, after a graph has changed.

In each step, a fraction of the nodes and of the edges is removed, and as many
others are added. All are taken from the named graph, or from the generated one
for 'planted'. The new fit is of the last version. Times are CPU times.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.metrics import label_scores
from torch_geometric_s3gc.tables import NamedGraph

from .arguments import (
    add_seeds_argument,
    add_size_argument,
    check_graphs,
    create_parser,
    make_positive_parser,
)
from .graphs import count_classes, load_graph
from .measure import describe_machine
from .report import format_table, print_section

GRAPH_NAMES = ['cora', 'photo', 'facebook', 'debian', 'arxiv', 'planted']
PLANTED_NODES, PLANTED_CLUSTERS = 100_000, 20


class Comparison(NamedTuple):
    """``kept_percentage`` and ``seconds`` are means over the steps."""

    kept_percentage: float
    min_kept_percentage: float
    retrained_count: float
    first_fit_nmi: float
    nmi: float
    new_fit_nmi: float
    seconds: float
    new_fit_seconds: float


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('warm_start', __doc__)
    parser.add_argument('graphs', nargs='*', default=GRAPH_NAMES)
    parser.add_argument(
        '--steps',
        type=make_positive_parser(int),
        default=1,
        help='(default: 1)',
    )
    parser.add_argument(
        '--fraction',
        type=make_positive_parser(float),
        default=0.01,
        help='(default: 0.01)',
    )
    parser.add_argument(
        '--true-k', action='store_true', help='pass the number of classes'
    )
    add_seeds_argument(parser, 3)
    add_size_argument(parser)
    args = parser.parse_args(argv)
    check_graphs(parser, set(args.graphs) - {'planted'})

    compare_fits(planted_graph(2000, 4), 'auto', 0.01, 1, 0)  # Loads kernels.
    rows = []
    for name in args.graphs:
        if name == 'planted':
            data = planted_graph(
                round(PLANTED_NODES * args.size), PLANTED_CLUSTERS
            )
        else:
            data = load_graph(name)
        n_clusters = count_classes(data) if args.true_k else 'auto'
        comparisons = [
            compare_fits(data, n_clusters, args.fraction, args.steps, seed)
            for seed in range(args.seeds)
        ]
        mean = Comparison(*np.mean(comparisons, 0))
        cells = (f'{value:.1f}' for value in mean[:6])
        rows.append(
            [name, *cells, f'{mean.new_fit_seconds / mean.seconds:.1f}×']
        )
    header = [
        'Graph', 'Numbers kept, %', 'In the worst step', 'Steps that trained',
        'NMI of the first fit', 'Of the warm start', 'Of a new fit', 'Speedup',
    ]  # fmt: skip
    print(f'{describe_machine()}. The mean of {args.seeds} seeds.\n')
    print_section('Warm start', format_table(header, rows))


def compare_fits(
    data: Data,
    n_clusters: int | str,
    fraction: float,
    step_count: int,
    seed: int,
) -> Comparison:
    """Fits each version of ``data`` with a warm start, and the last version
    from scratch."""

    def measure_fit(model: S3GCClustering, graph: NamedGraph) -> float:
        start_time = time.process_time()
        model.fit(graph)
        return time.process_time() - start_time

    def compute_nmi(model: S3GCClustering) -> float:
        return 100 * label_scores(data.y[model.node_ids_], model.labels_)['nmi']

    versions = generate_versions(data, fraction, step_count, seed)
    model = S3GCClustering(n_clusters, warm_start=True, random_state=seed)
    first_fit_nmi = compute_nmi(model.fit(next(versions)))
    kept_percentages, seconds, retrained_count = [], [], 0
    for graph in versions:
        previous_frame = model.to_frame()
        seconds.append(measure_fit(model, graph))
        pairs = previous_frame.merge(model.to_frame(), on='node')
        kept_percentages.append(
            100 * (pairs.cluster_x == pairs.cluster_y).mean()
        )
        assert model.cluster_changes_ is not None
        retrained_count += model.cluster_changes_.retrained
    new_model = S3GCClustering(n_clusters, random_state=seed)
    new_fit_seconds = measure_fit(new_model, graph)
    return Comparison(
        float(np.mean(kept_percentages)),
        min(kept_percentages),
        retrained_count,
        first_fit_nmi,
        compute_nmi(model),
        compute_nmi(new_model),
        float(np.mean(seconds)),
        new_fit_seconds,
    )


def generate_versions(
    data: Data, fraction: float, step_count: int, seed: int
) -> Iterator[NamedGraph]:
    """Yields ``step_count + 1`` subgraphs of ``data``, each of which lacks
    another ``fraction`` of its nodes and edges. Ids are indices in ``data``."""
    generator = torch.Generator().manual_seed(seed)
    edge_index = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    node_phase = torch.rand(data.num_nodes, generator=generator)
    edge_phase = torch.rand(edge_index.size(1), generator=generator)
    for step in range(step_count + 1):
        has_node, has_edge = (
            (phase - step * fraction) % 1 >= fraction
            for phase in (node_phase, edge_phase)
        )
        has_edge &= has_node[edge_index].all(0)
        local_index = has_node.cumsum(0) - 1
        yield NamedGraph(
            ids=has_node.nonzero().squeeze(1).numpy(),
            edge_index=local_index[edge_index[:, has_edge]].numpy(),
            matrix=None if data.x is None else data.x[has_node].numpy(),
        )


if __name__ == '__main__':
    main()
