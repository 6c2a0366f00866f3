"""Compares `fit(adata)` with scanpy's neighbors and Leiden on tissue sections.

Each graph is a file in `S3GC_GRAPHS` with log-normalized expression `x`, the
coordinates `pos`, the layers `y` and, for several sections, `batch`. Every
method selects its number of clusters, unless its row specifies the number. A
time is CPU time after one warm-up run, and includes building the graph.
Requires scanpy and igraph.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.neighbors import kneighbors_graph

from torch_geometric_s3gc import S3GCClustering

from .arguments import add_seeds_argument, check_graphs, create_parser
from .graphs import locate_graph
from .measure import describe_machine
from .report import format_table, print_section
from .trials import compute_nmi

GRAPHS = ('starmap_mpfc', 'dlpfc_151510')


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('spatial', __doc__)
    parser.add_argument('--graphs', nargs='+', default=GRAPHS, metavar='NAME')
    add_seeds_argument(parser, 3)
    args = parser.parse_args(argv)
    check_graphs(parser, args.graphs)

    print(f'{describe_machine()}. Means of {args.seeds} seeds.\n')
    for name in args.graphs:
        adata, y = load_sections(locate_graph(name))
        methods = {
            'S³GC': run_s3gc,
            'S³GC, true k': partial(run_s3gc, n_clusters=len(set(y) - {-1})),
            'S³GC, expression only': run_s3gc_on_expression,
            'scanpy Leiden, expression': run_scanpy,
            'scanpy Leiden, expression + spatial': run_scanpy_with_positions,
        }
        rows = [
            [title, *measure_method(method, adata, y, args.seeds)]
            for title, method in methods.items()
        ]
        header = ['Method', 'NMI', 'Clusters', 'CPU seconds']
        print_section(name, format_table(header, rows))


def load_sections(path: Path) -> tuple[Any, np.ndarray]:
    """Returns an ``AnnData`` without edges and labels, and the labels."""
    import anndata

    with np.load(path) as file:
        y = file['y']
        sections = file.get('batch', np.zeros(len(y), int))
        obs = pd.DataFrame({'section': sections}, map(str, range(len(y))))
        x = file['x'].astype(np.float32)
        return anndata.AnnData(x, obs, obsm={'spatial': file['pos']}), y


def measure_method(
    method: Callable[[Any, int], Any], adata: Any, y: np.ndarray, num_seeds: int
) -> list[str]:
    method(adata.copy(), 0)  # Compiles the kernels.
    trials = []
    for seed in range(num_seeds):
        adata_copy, start = adata.copy(), time.process_time()
        labels = method(adata_copy, seed)
        seconds = time.process_time() - start
        trials.append((compute_nmi(y, labels), len(set(labels)), seconds))
    nmi, n_clusters, seconds = map(statistics.mean, zip(*trials))
    return [f'{nmi:.1f}', f'{n_clusters:.1f}', f'{seconds:.2f}']


def run_s3gc(adata: Any, seed: int, n_clusters: int | str = 'auto') -> Any:
    model = S3GCClustering(n_clusters, device='cpu', random_state=seed)
    return model.fit_predict(adata)


def run_s3gc_on_expression(adata: Any, seed: int) -> Any:
    del adata.obsm['spatial']
    return run_s3gc(adata, seed)


def run_scanpy(adata: Any, seed: int, spatial_graph: Any = None) -> Any:
    """Runs PCA, neighbors and Leiden with their defaults."""
    import scanpy

    scanpy.pp.pca(adata, random_state=seed)
    scanpy.pp.neighbors(adata, random_state=seed)
    if spatial_graph is not None:
        adata.obsp['connectivities'] += spatial_graph
    scanpy.tl.leiden(adata, flavor='igraph', n_iterations=2, random_state=seed)
    return adata.obs['leiden'].cat.codes.to_numpy()


def run_scanpy_with_positions(adata: Any, seed: int) -> Any:
    """Adds each section's spatial 6-NN graph to the expression graph."""
    groups = list(adata.obs.groupby('section').indices.values())
    blocks = [kneighbors_graph(adata.obsm['spatial'][i], 6) for i in groups]
    order = np.concatenate(groups).argsort()
    graph = scipy.sparse.block_diag(blocks, 'csr')[order][:, order]
    return run_scanpy(adata, seed, graph.maximum(graph.T))


if __name__ == '__main__':
    main()
