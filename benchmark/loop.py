"""Compares the training loop of docs/pyg.md with the estimator.

Each figure is NMI × 100 with the true k, as the mean over the seeds.
"""

from collections.abc import Callable, Iterable
from statistics import mean

import torch
from torch import Tensor
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

from torch_geometric_s3gc import S3GC, RandomWalkPositiveSampler, S3GCTransform
from torch_geometric_s3gc.cluster import cluster_embeddings

from .arguments import add_seeds_argument, check_graphs, create_parser
from .report import format_table, print_section
from .trials import compute_mean_nmi, load_sparse_graph, log_progress

LoaderFactory = Callable[[Data, RandomWalkPositiveSampler], Iterable[Data]]

# The real graphs with fewer than 40,000 nodes.
GRAPHS = [
    *('cora', 'citeseer', 'pubmed', 'photo', 'physics', 'wiki', 'blogcatalog'),
    *('facebook', 'lastfm', 'texas', 'wisconsin', 'email_eu_core', 'football'),
    *('starmap_mpfc', 'dlpfc_151510', 'fb100_cornell', 'arxiv_2023'),
    *('dblp_bipartite', 'openflights', 'cora_subelj'),
]


def make_sampler_loader(
    data: Data, sampler: RandomWalkPositiveSampler
) -> Iterable[Data]:
    return sampler.loader(batch_size=4096, shuffle=True)


def make_neighbor_loader(
    data: Data, sampler: RandomWalkPositiveSampler
) -> Iterable[Data]:
    return NeighborLoader(
        data, [0], batch_size=4096, shuffle=True, transform=sampler
    )


def run_loop(
    data: Data, k: int, seed: int, make_loader: LoaderFactory
) -> Tensor:
    """Returns the labels of the documented loop."""
    seed_everything(seed)
    device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
    data = S3GCTransform()(data)
    del data.x  # Saves a copy in each batch, and does not change the result.
    model = S3GC.from_data(data).to(device)
    loader = make_loader(data, RandomWalkPositiveSampler(data))
    optimizer = model.optimizer()
    for _ in range(model.num_epochs):
        for batch in loader:
            batch = batch.to(device)
            optimizer.zero_grad()
            z = model(batch.ax, batch.sx, batch.n_id)
            model.loss(z, batch.positives, batch.negatives).backward()
            optimizer.step()
    return cluster_embeddings(model.embed(data), data, k).labels.cpu()


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('loop', __doc__)
    add_seeds_argument(parser, 3)
    parser.add_argument('--graphs', nargs='+', default=GRAPHS, metavar='NAME')
    args = parser.parse_args(argv)
    check_graphs(parser, args.graphs)

    loaders = {'`sampler.loader`': make_sampler_loader}
    if WITH_PYG_LIB or WITH_TORCH_SPARSE:
        loaders['`NeighborLoader`'] = make_neighbor_loader
    scores = {}
    for name in args.graphs:
        data = load_sparse_graph(name)
        scores[name] = [compute_mean_nmi(data, args.seeds)] + [
            compute_mean_nmi(data, args.seeds, run_loop, make_loader=factory)
            for factory in loaders.values()
        ]
        log_progress(f'{name}: {[round(score, 1) for score in scores[name]]}')
    scores['Mean'] = [mean(column) for column in zip(*scores.values())]
    rows = [
        [name, *(f'{score:.1f}' for score in row)]
        for name, row in scores.items()
    ]
    print_section(
        'The loop and the estimator',
        f'NMI × 100, the mean of {args.seeds} seeds.',
        format_table(['Graph', 'Estimator', *loaders], rows),
    )


if __name__ == '__main__':
    main()
