"""Clusters Reddit's 232,965 posts into 41 communities, without labels."""

import argparse
import time
from pathlib import Path

import pandas as pd
import torch
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.datasets import Reddit, Reddit2
from torch_geometric.loader import NeighborLoader
from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

from torch_geometric_s3gc import (
    S3GC,
    RandomWalkPositiveSampler,
    S3GCClustering,
    S3GCTransform,
)
from torch_geometric_s3gc.cluster import cluster_embeddings
from torch_geometric_s3gc.metrics import label_scores

# Devvrit et al. (NeurIPS 2022), who chose their epoch by validation NMI.
PUBLISHED_SCORES = {'nmi': 80.7}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    '--root', type=Path, default=Path(__file__).resolve().parents[1] / 'data'
)
parser.add_argument(
    '--reddit2', action='store_true', help='use 23M edges, not 114M'
)
parser.add_argument(
    '--out', type=Path, help='default: ROOT/DATASET_clusters.csv'
)
parser.add_argument('--epochs', type=int, help='default: model.num_epochs')
parser.add_argument('--batch_size', type=int, default=4096)
parser.add_argument('--lr', type=float, help="default: the estimator's")
parser.add_argument('--table_lr', type=float, help="default: the estimator's")
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()
if args.out and not args.out.parent.is_dir():
    parser.error(f"--out: the directory '{args.out.parent}' does not exist")

seed_everything(args.seed)
device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')

Dataset = Reddit2 if args.reddit2 else Reddit
dataset = Dataset(str(args.root / Dataset.__name__))
n_clusters = dataset.num_classes
print(f'{Dataset.__name__}: {dataset[0]}')
start = time.perf_counter()
graph = dataset[0].to(device, 'x', 'edge_index')  # Every stage runs there.

# All message passing happens here, once.
data = S3GCTransform()(graph)
data.num_nodes = len(data.x)
del data.x  # Otherwise every batch would include a copy.

sampler = RandomWalkPositiveSampler(data)
kwargs = {'batch_size': args.batch_size, 'shuffle': True}
if WITH_PYG_LIB or WITH_TORCH_SPARSE:
    # `ax` and `sx` already aggregate the neighbors, so the loader needs no
    # edges. The sampler adds the nodes that its walks on the GPU visit.
    nodes = Data(ax=data.ax, sx=data.sx, num_nodes=data.num_nodes)
    nodes.edge_index = torch.empty(2, 0, dtype=torch.long)
    loader = NeighborLoader(nodes, [0], transform=sampler, **kwargs)
else:
    print(
        'NeighborLoader needs pyg-lib or torch-sparse; '
        "using the sampler's own loader instead"
    )
    loader = sampler.loader(**kwargs)

model = S3GC.from_data(data, args.batch_size).to(device)
optimizer = model.optimizer(args.lr, args.table_lr)


def train() -> float:
    model.train()
    total_loss = torch.zeros((), device=device)  # No device sync per step.
    for batch in loader:
        batch = batch.to(device)
        optimizer.zero_grad()
        z = model(batch.ax, batch.sx, batch.n_id)
        loss = model.loss(z, batch.positives, batch.negatives)
        loss.backward()
        optimizer.step()
        total_loss += loss.detach() * batch.batch_size
    return float(total_loss) / data.num_nodes


num_epochs = model.num_epochs if args.epochs is None else args.epochs
for epoch in range(1, num_epochs + 1):
    print(f'Epoch: {epoch:02d}, Loss: {train():.4f}')

result = cluster_embeddings(model.embed(data), data, n_clusters)
labels = result.labels.cpu()
seconds = time.perf_counter() - start
print(f'Clustered in {seconds:.1f}s on {device}')

output_path = args.out or args.root / f'{Dataset.__name__}_clusters.csv'
columns = {'cluster': labels, 'confidence': result.confidence.cpu()}
pd.DataFrame(columns).to_csv(output_path, index_label='node')
print(f"Saved the clusters to '{output_path}'")

# The estimator runs the same stages in one call.
estimator_labels = S3GCClustering(n_clusters).fit_predict(graph)

scores = label_scores(data.y, labels)
estimator_scores = label_scores(data.y, estimator_labels)
print(f'{"":<12} {"Loop":>6} {"One call":>9} {"Paper":>6}')
for name, score in scores.items():
    print(
        f'{name:<12} {100 * score:>6.1f} {100 * estimator_scores[name]:>9.1f} '
        f'{PUBLISHED_SCORES.get(name, "-"):>6}'
    )
