"""Times the graph generator, the transforms, k-means and the metrics."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from torch_geometric.data import Data
from torch_geometric.transforms import SIGN
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from torch_geometric_s3gc import CompressFeatures, DiffusionTransform, metrics
from torch_geometric_s3gc.cluster import kmeans

from ..graphs import count_classes
from .graphs import (
    MEAN_DEGREE,
    NO_FEATURES,
    NUM_FEATURES,
    WIDE_FEATURES,
    GraphSet,
    generate_graph,
    get_shuffled_edges,
    replace_attributes,
    to_scipy_adjacency,
    to_scipy_features,
)
from .rows import (
    BASE_GRAPH_LABEL,
    Row,
    Rows,
    build_comparison_rows,
    measure_cpu_time,
)

NUM_COMPONENTS = 64


def measure_rows(graphs: GraphSet, work_directory: Path) -> Rows:
    yield from _measure_generator(graphs)
    yield from _measure_compression(graphs)
    yield from _measure_diffusion(graphs, work_directory)
    yield from _measure_kmeans(graphs)
    yield from _measure_metrics(graphs)


def _measure_generator(graphs: GraphSet) -> Rows:
    def generate_uniform_graph(num_nodes: int) -> None:
        to_undirected(
            torch.randint(num_nodes, (2, num_nodes * MEAN_DEGREE // 2))
        )
        torch.randn(num_nodes, NUM_FEATURES)

    for name, data in (graphs.sizes | graphs.cluster_counts).items():
        seconds = measure_cpu_time(
            generate_graph, data.num_nodes, count_classes(data)
        )
        baseline_seconds = measure_cpu_time(
            generate_uniform_graph, data.num_nodes
        )
        baseline_name = "random values, and PyG's `to_undirected`"
        yield Row(
            '`planted_graph`', name, seconds, baseline_name, baseline_seconds
        )


def _measure_compression(graphs: GraphSet) -> Rows:
    def compress_features(data: Data) -> Data:
        return CompressFeatures(NUM_COMPONENTS)(data)

    call = '`CompressFeatures`'
    svd = TruncatedSVD(NUM_COMPONENTS, random_state=0).fit_transform
    for name, data in graphs.sizes.items():
        baseline_seconds = measure_cpu_time(
            PCA(NUM_COMPONENTS).fit_transform, data.x.numpy()
        )
        seconds = measure_cpu_time(compress_features, data)
        yield Row(call, name, seconds, "scikit-learn's `PCA`", baseline_seconds)
    fitted_transform = CompressFeatures(NUM_COMPONENTS).fit(data)
    pca, x = PCA(NUM_COMPONENTS).fit(data.x.numpy()), data.x.numpy()
    seconds, baseline_seconds = (
        measure_cpu_time(fitted_transform.transform, x),
        measure_cpu_time(pca.transform, x),
    )
    yield Row(
        '`CompressFeatures.transform`',
        name,
        seconds,
        "`PCA`'s",
        baseline_seconds,
    )

    wide_graph, featureless_graph = (
        graphs.variants[WIDE_FEATURES],
        graphs.variants[NO_FEATURES],
    )
    token_counts = to_scipy_features(wide_graph)
    times = {
        f'{WIDE_FEATURES}, torch': measure_cpu_time(
            compress_features, wide_graph
        ),
        f'{WIDE_FEATURES}, scipy': measure_cpu_time(
            compress_features, replace_attributes(wide_graph, x=token_counts)
        ),
    }
    baseline_name = "scikit-learn's `TruncatedSVD`"
    yield from build_comparison_rows(
        call, times, baseline_name, measure_cpu_time(svd, token_counts)
    )
    seconds, baseline_seconds = (
        measure_cpu_time(compress_features, featureless_graph),
        measure_cpu_time(svd, to_scipy_adjacency(featureless_graph)),
    )
    yield Row(
        call,
        NO_FEATURES,
        seconds,
        f'{baseline_name} of the edges',
        baseline_seconds,
    )


def _measure_diffusion(graphs: GraphSet, work_directory: Path) -> Rows:
    call, diffusion = '`DiffusionTransform`', DiffusionTransform(2)
    for name, data in graphs.sizes.items():
        seconds = measure_cpu_time(diffusion, data)
        yield Row(
            call, name, seconds, "PyG's `SIGN`", measure_cpu_time(SIGN(2), data)
        )

    def diffuse_to_files(data: Data) -> None:
        DiffusionTransform(2, out_dir=tempfile.mkdtemp(dir=work_directory))(
            data
        )

    adj_t = to_torch_csr_tensor(data.edge_index, size=data.num_nodes)
    inputs = {
        name: variant
        for name, variant in graphs.variants.items()
        if name not in (WIDE_FEATURES, NO_FEATURES)
    }
    inputs |= {
        'shuffled directed edges': replace_attributes(
            data, edge_index=get_shuffled_edges(data)
        ),
        '`adj_t`': replace_attributes(data, edge_index=None, adj_t=adj_t),
        'float64 features': replace_attributes(data, x=data.x.double()),
        'sparse features': replace_attributes(
            data, x=(data.x * (data.x > 2)).to_sparse()
        ),
    }
    times = {
        name: measure_cpu_time(diffusion, variant)
        for name, variant in inputs.items()
    }
    times['`out_dir`'] = measure_cpu_time(diffuse_to_files, data)
    yield from build_comparison_rows(call, times, BASE_GRAPH_LABEL, seconds)


def _measure_kmeans(graphs: GraphSet) -> Rows:
    for name, data in (graphs.sizes | graphs.cluster_counts).items():
        k = count_classes(data)
        # scikit-learn's k-means++ takes minutes for thousands of centers.
        init = 'k-means++' if k < 1000 else 'random'
        baseline = KMeans(k, init=init, n_init=1, random_state=0)
        seconds = measure_cpu_time(kmeans, data.x, k, n_init=1)
        baseline_seconds = measure_cpu_time(baseline.fit, data.x.numpy())
        baseline_name = f"scikit-learn's `KMeans`, one {init} start"
        yield Row(
            '`kmeans`, one start',
            name,
            seconds,
            baseline_name,
            baseline_seconds,
        )


def _measure_metrics(graphs: GraphSet) -> Rows:
    def compute_nmi_and_ari(y: np.ndarray, labels: np.ndarray) -> None:
        normalized_mutual_info_score(y, labels)
        adjusted_rand_score(y, labels)

    for name, data in (graphs.sizes | graphs.cluster_counts).items():
        y = data.y.numpy()
        labels = np.where(np.arange(len(y)) % 3, y, np.roll(y, 1))
        seconds, baseline_seconds = (
            measure_cpu_time(metric, y, labels)
            for metric in (metrics.label_scores, compute_nmi_and_ari)
        )
        baseline_name = "scikit-learn's NMI and ARI"
        yield Row(
            '`label_scores`', name, seconds, baseline_name, baseline_seconds
        )

    def compute_volumes(data: Data) -> None:
        row, col = data.y.numpy()[data.edge_index.numpy()]
        np.bincount(row, row == col)
        np.bincount(row)

    inputs = {'base': graphs.base, 'weights': graphs.variants['weights']}
    baseline_seconds = measure_cpu_time(compute_volumes, graphs.base)
    for metric in metrics.modularity, metrics.conductance:
        times = {
            name: measure_cpu_time(metric, variant, variant.y)
            for name, variant in inputs.items()
        }
        baseline_name = 'the sums in numpy, without validation'
        yield from build_comparison_rows(
            f'`{metric.__name__}`', times, baseline_name, baseline_seconds
        )
