"""Loads labeled graphs by name, from a directory or from PyG's datasets."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
from torch_geometric import datasets
from torch_geometric.data import Data, Dataset
from torch_geometric.utils import remove_self_loops, to_undirected

GRAPH_DIRECTORY_VARIABLE = 'S3GC_GRAPHS'
DATASET_ROOT = Path(__file__).resolve().parents[1] / 'data'

DATASETS: dict[str, Callable[[str], Dataset]] = {
    'cora': partial(datasets.Planetoid, name='Cora'),
    'citeseer': partial(datasets.Planetoid, name='CiteSeer'),
    'pubmed': partial(datasets.Planetoid, name='PubMed'),
    'photo': partial(datasets.Amazon, name='Photo'),
    'computers': partial(datasets.Amazon, name='Computers'),
    'physics': partial(datasets.Coauthor, name='Physics'),
    'cs': partial(datasets.Coauthor, name='CS'),
    'texas': partial(datasets.WebKB, name='Texas'),
    'wisconsin': partial(datasets.WebKB, name='Wisconsin'),
    'cornell': partial(datasets.WebKB, name='Cornell'),
    'wiki': partial(datasets.AttributedGraphDataset, name='Wiki'),
    'blogcatalog': partial(datasets.AttributedGraphDataset, name='BlogCatalog'),
    'facebook': datasets.FacebookPagePage,
    'lastfm': datasets.LastFMAsia,
    'email_eu_core': datasets.EmailEUCore,
    'reddit': datasets.Reddit,
    'reddit2': datasets.Reddit2,
}


def load_graph(name: str, graph_directory: str | Path | None = None) -> Data:
    r"""Returns a graph with dense :obj:`float32` features (or none), sorted
    edges in both directions, and labels that are :obj:`-1` where unknown.

    The graph is :obj:`NAME.npz` in :obj:`graph_directory` if that file exists,
    otherwise one of PyG's datasets, which is downloaded to :obj:`data/`.
    A file contains :obj:`num_nodes`, :obj:`edge_index` and :obj:`y`. Its
    features are a dense :obj:`x`, the CSR parts :obj:`x_data`,
    :obj:`x_indices`, :obj:`x_indptr` and :obj:`x_shape`, or absent.

    Args:
        name (str): The graph's name, such as :obj:`'cora'`.
        graph_directory (str or Path, optional): The directory of the files.
            (default: the environment variable :obj:`S3GC_GRAPHS`)
    """
    npz_path = locate_graph(name, graph_directory)
    if npz_path is None:
        data = DATASETS[name](str(DATASET_ROOT / name))[0]
    else:
        data = _read_npz(npz_path)

    edge_index, _ = remove_self_loops(data.edge_index.long())
    return Data(
        x=None if data.x is None else data.x.to_dense().float(),
        edge_index=to_undirected(edge_index, num_nodes=data.num_nodes),
        y=data.y.long(),
        num_nodes=data.num_nodes,
    )


def locate_graph(
    name: str, graph_directory: str | Path | None = None
) -> Path | None:
    """Returns the path of the graph's file, or ``None`` for a PyG dataset."""
    graph_directory = graph_directory or os.environ.get(
        GRAPH_DIRECTORY_VARIABLE
    )
    if graph_directory:
        if not Path(graph_directory).is_dir():
            raise ValueError(
                f"The directory '{graph_directory}' does not exist"
            )
        if (path := Path(graph_directory) / f'{name}.npz').is_file():
            return path
    if name not in DATASETS:
        raise ValueError(
            f"Unknown graph '{name}': '{name}.npz' is not in the graph "
            f'directory, and the PyG datasets are {", ".join(DATASETS)}'
        )
    return None


def count_classes(data: Data) -> int:
    """Returns the number of distinct non-negative labels in ``data.y``."""
    return data.y[data.y >= 0].unique().numel()


def _read_npz(path: Path) -> Data:
    with np.load(path) as file:
        x = file.get('x')
        if 'x_data' in file:
            csr_arrays = file['x_data'], file['x_indices'], file['x_indptr']
            x = scipy.sparse.csr_array(
                csr_arrays, tuple(file['x_shape'])
            ).toarray()
        return Data(
            x=None if x is None else torch.from_numpy(x),
            edge_index=torch.from_numpy(file['edge_index']),
            y=torch.from_numpy(file['y']),
            num_nodes=int(file['num_nodes']),
        )
