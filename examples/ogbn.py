"""Clusters ogbn-arxiv or ogbn-products in one call. Requires `ogb`."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch_geometric.data import Dataset
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.metrics import label_scores

# Devvrit et al. (NeurIPS 2022), who chose their epoch by validation NMI.
PUBLISHED_SCORES = {'arxiv': {'nmi': 46.3}, 'products': {'nmi': 53.6}}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    '--root', type=Path, default=Path(__file__).resolve().parents[1] / 'data'
)
parser.add_argument(
    '--dataset', default='arxiv', choices=list(PUBLISHED_SCORES)
)
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()


def read_dataset(name: str, root: Path) -> Dataset:
    # If it can import `outdated`, ogb checks online for a newer release.
    sys.modules.setdefault('outdated', None)
    from ogb.nodeproppred import PygNodePropPredDataset

    # torch's weights-only loader rejects these three classes in ogb's cache.
    allowed_classes = [DataEdgeAttr, DataTensorAttr, GlobalStorage]
    with torch.serialization.safe_globals(allowed_classes):
        return PygNodePropPredDataset(f'ogbn-{name}', str(root))


def load_dataset(name: str, root: Path) -> Dataset:
    """Checks the directory first, because ogb may delete an incomplete one."""
    dataset_directory = (
        root / f'ogbn_{name}_pyg'
    )  # ogb prefers this older name.
    if not dataset_directory.exists():
        dataset_directory = root / f'ogbn_{name}'
    if not dataset_directory.exists():
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root) as temporary_directory:
            read_dataset(name, Path(temporary_directory))  # Downloads it.
            Path(temporary_directory, dataset_directory.name).rename(
                dataset_directory
            )
    for file in ('RELEASE_v1.txt', 'raw/edge.csv.gz', 'raw/node-feat.csv.gz'):
        if not (dataset_directory / file).exists():
            sys.exit(
                f"'{dataset_directory}' has no '{file}'. Restore the file, or "
                f'rename the directory to download the dataset again.'
            )
    return read_dataset(name, root)


dataset = load_dataset(args.dataset, args.root.expanduser())
data = dataset[0]
print(f'{dataset.name}: {data.num_nodes:,} nodes, {data.num_edges:,} edges')

# The estimator symmetrizes arxiv's directed edges, and ignores `data.y`.
start = time.perf_counter()
model = S3GCClustering(n_clusters=dataset.num_classes, random_state=args.seed)
labels = model.fit_predict(data)
print(f'Clustered in {time.perf_counter() - start:.1f}s')

scores = label_scores(data.y, labels)
published_scores = PUBLISHED_SCORES[args.dataset]
print(f'{"":<12} {"This run":>8} {"Paper":>6}')
for name, score in scores.items():
    print(
        f'{name:<12} {100 * score:>8.1f} {published_scores.get(name, "-"):>6}'
    )
