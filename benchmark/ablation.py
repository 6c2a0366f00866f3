"""An ablation of the defaults, and their scores on dense features.

Each score is NMI × 100 with the true k, as the mean over the seeds.
"""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from statistics import mean
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import scipy.sparse
import torch
from scipy.stats import ortho_group
from sklearn.decomposition import TruncatedSVD
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_s3gc.cluster import ReadoutConfig
from torch_geometric_s3gc.data import planted_graph

from .arguments import add_seeds_argument, check_graphs, create_parser
from .graphs import load_graph
from .methods.classical import run_kmeans
from .report import format_table, print_section
from .trials import compute_mean_nmi, load_sparse_graph, log_progress

GRAPHS = [
    'cora',
    'pubmed',
    'photo',
    'physics',
    'blogcatalog',
    'wisconsin',
    'starmap_mpfc',
    'dblp_bipartite',
    'fb100_cornell',
    'debian',
    'fashion_mnist_knn',
    'lastfm',
]
DENSE_COLUMNS = 128
# On arxiv's labels, k-means then scores about 21.6, as on the real features.
GAUSSIAN_SIGNAL = 1.99


class Variant(NamedTuple):
    """A setting: parameters of the estimator, and replacements for attributes
    of the package, by their dotted names."""

    title: str
    options: dict[str, Any] = {}
    patches: dict[str, Any] = {}


def _override_readout(**fields: Any) -> dict[str, Any]:
    make_config = functools.partial(ReadoutConfig, **fields)
    return {'estimator.params.ReadoutConfig': make_config}


VARIANTS = [
    Variant('The default'),
    Variant('No training (`steps=0`)', {'steps': 0}),
    Variant('No embedding table (`table_lr=0`)', {'table_lr': 0}),
    Variant('k-means read-out (`refine=False`)', {'refine': False}),
    Variant('Fixed `feature_weight=0.5`', {'feature_weight': 0.5}),
    Variant(
        'No smoothed or spectral view',
        patches={'training.config.SMOOTHING_HOPS': 0},
    ),
    Variant(
        'Merging without the edges',
        patches=_override_readout(assortativity_weights=(0,)),
    ),
    Variant(
        'No block model',
        patches=_override_readout(max_block_model_iterations=0),
    ),
    Variant(
        'No imputation',
        patches={'preprocessing.imputation.MIN_MISSING_FRACTION': 1},
    ),
    Variant(
        'No weight compression',
        patches={'data.weight_transform.MAX_FRACTION': 0},
    ),
    Variant(
        'Small components in the sample',
        patches={'cluster.components.SMALL_COMPONENT_FRACTION': 0},
    ),
]
PAPER_VARIANT = Variant("`preset='paper'`", {'preset': 'paper'})


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('ablation', __doc__)
    add_seeds_argument(parser, 3)
    parser.add_argument('--graphs', nargs='*', default=GRAPHS, metavar='NAME')
    parser.add_argument(
        '--paper', action='store_true', help="adds the slow preset='paper'"
    )
    parser.add_argument(
        '--generated',
        action='store_true',
        help='adds generated graphs with shapes that the real ones lack',
    )
    parser.add_argument(
        '--dense',
        nargs='*',
        default=['cora', 'photo', 'arxiv'],
        metavar='NAME',
        help='graphs to give dense features (default: cora photo arxiv)',
    )
    args = parser.parse_args(argv)
    check_graphs(parser, [*args.graphs, *args.dense])

    variants = [*VARIANTS, PAPER_VARIANT] if args.paper else VARIANTS
    if args.graphs:
        graphs: Iterator[tuple[str, Data]] = (
            (name, load_sparse_graph(name)) for name in args.graphs
        )
        _report_variants('real graphs', graphs, variants, args.seeds)
    if args.generated:
        graphs = _generate_graphs()
        _report_variants('generated graphs', graphs, variants, args.seeds)
    if args.dense:
        _report_dense_features(args.dense, args.seeds)


def _report_variants(
    title: str,
    graphs: Iterable[tuple[str, Data]],
    variants: list[Variant],
    seed_count: int,
) -> None:
    names, columns = [], []
    for name, data in graphs:
        log_progress(name)
        names.append(name)
        columns.append(
            [_score_variant(data, variant, seed_count) for variant in variants]
        )
    rows = list(zip(*columns))
    table_rows = [
        [
            variant.title,
            *(f'{score:.1f}' for score in [*row, mean(row)]),
            f'{mean(row) - mean(rows[0]):+.1f}',
        ]
        for variant, row in zip(variants, rows)
    ]
    print_section(
        f'Ablation on {title}',
        f'NMI × 100, the mean of {seed_count} seeds.',
        format_table(['Setting', *names, 'Mean', 'Change'], table_rows),
    )


def _score_variant(data: Data, variant: Variant, seed_count: int) -> float:
    with contextlib.ExitStack() as stack:
        for name, value in variant.patches.items():
            stack.enter_context(patch(f'torch_geometric_s3gc.{name}', value))
        return compute_mean_nmi(data, seed_count, **variant.options)


def _generate_graphs() -> Iterator[tuple[str, Data]]:
    generator = torch.Generator().manual_seed(0)
    yield (
        'weak signals',
        planted_graph(
            8000,
            20,
            avg_degree=50,
            edge_signal=0.2,
            feature_signal=3,
            imbalance=10,
        ),
    )
    graph = planted_graph(
        3000, 12, avg_degree=12, edge_signal=0.8, num_features=0
    )
    source, target = graph.edge_index
    graph.edge_index = graph.edge_index[:, source < target]

    noise = torch.randn(3000, 32, generator=generator)
    yield (
        'coarse features',
        graph.clone().update({'x': noise + (graph.y % 2)[:, None]}),
    )
    weight = (3 * torch.randn(graph.num_edges, generator=generator)).exp()
    yield 'heavy-tailed weights', graph.clone().update({'edge_weight': weight})

    centers = 3001 + 3 * torch.arange(4000)
    paths = [torch.stack([centers, centers + offset]) for offset in (-1, 1)]
    yield (
        'small components',
        Data(
            edge_index=torch.cat([graph.edge_index, *paths], 1),
            y=torch.cat([graph.y, torch.full((12_000,), -1)]),
            num_nodes=15_000,
        ),
    )


def _report_dense_features(graphs: list[str], seed_count: int) -> None:
    table_rows = []
    for name in graphs:
        data = load_graph(name)
        n_init = 10 if data.num_nodes < 100_000 else 1
        for title, x in _generate_dense_features(data):
            log_progress(f'{name}, {title}')
            data.x = x
            kmeans_nmi = compute_mean_nmi(data, 1, run_kmeans, n_init=n_init)
            scores = compute_mean_nmi(data, seed_count), kmeans_nmi
            table_rows.append(
                [f'{name}, {title}', *(f'{score:.1f}' for score in scores)]
            )
    print_section(
        'Dense features',
        f'Real edges and labels, with up to {DENSE_COLUMNS} derived or '
        f'generated columns. NMI × 100; S³GC is the mean of {seed_count} '
        'seeds, and k-means the best of ten initializations (one, from 100,000 '
        'nodes).',
        format_table(['Features', 'S³GC', 'k-means'], table_rows),
    )


def _generate_dense_features(data: Data) -> Iterator[tuple[str, Tensor]]:
    rng = np.random.default_rng(0)
    if data.x is None:
        matrices = {
            'generated Gaussian': _sample_gaussian_features(data.y.numpy(), rng)
        }
    else:
        x = _compute_rotated_svd(data.x.numpy(), rng)
        matrices = {
            'rotated SVD': x,
            'with offsets, mixed scales and outliers': _add_outliers(x, rng),
        }
    for title, x in matrices.items():
        yield title, torch.from_numpy(x).float()


def _compute_rotated_svd(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    component_count = min(DENSE_COLUMNS, *x.shape)
    svd = TruncatedSVD(component_count, random_state=0)
    rotation = ortho_group.rvs(component_count, random_state=rng)
    return svd.fit_transform(scipy.sparse.csr_array(x)) @ rotation


def _add_outliers(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Adds 0.3% outliers, offsets, and scales over four decades."""
    outliers = (rng.random(x.shape) < 0.003) * rng.normal(0, 100, x.shape)
    offset = rng.normal(0, 10, x.shape[1])
    scale = 10 ** rng.uniform(-2, 2, x.shape[1])
    return (x + x.std() * (outliers + offset)) * scale


def _sample_gaussian_features(
    y: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Samples unit noise around a mean for each class."""
    means = rng.standard_normal((y.max() + 1, DENSE_COLUMNS))
    means *= GAUSSIAN_SIGNAL / np.linalg.norm(means, axis=1, keepdims=True)
    return means[y] + rng.standard_normal((len(y), DENSE_COLUMNS))


if __name__ == '__main__':
    main()
