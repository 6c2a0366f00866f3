"""Clusters a citation graph in a PyG training loop."""

import argparse
from pathlib import Path

import torch
from torch_geometric import seed_everything
from torch_geometric.datasets import Planetoid

from torch_geometric_s3gc import S3GC, RandomWalkPositiveSampler, S3GCTransform
from torch_geometric_s3gc.cluster import cluster_embeddings
from torch_geometric_s3gc.metrics import label_scores

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    '--root', type=Path, default=Path(__file__).resolve().parents[1] / 'data'
)
parser.add_argument(
    '--dataset', default='Cora', choices=['Cora', 'CiteSeer', 'PubMed']
)
parser.add_argument('--epochs', type=int, help='default: model.num_epochs')
parser.add_argument('--batch_size', type=int, default=4096)
parser.add_argument('--lr', type=float, help="default: the estimator's")
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()

seed_everything(args.seed)
device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')

dataset = Planetoid(str(args.root / 'Planetoid'), args.dataset)
data = S3GCTransform()(dataset[0])  # Adds `data.ax` and `data.sx`.

# This loader requires no extension; `reddit.py` uses `NeighborLoader`.
sampler = RandomWalkPositiveSampler(data)
loader = sampler.loader(batch_size=args.batch_size, shuffle=True)

model = S3GC.from_data(data, args.batch_size).to(device)
optimizer = model.optimizer(args.lr)


def train() -> float:
    model.train()
    total_loss = torch.zeros((), device=device)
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

result = cluster_embeddings(model.embed(data), data, dataset.num_classes)
scores = label_scores(data.y, result.labels)
for name, score in scores.items():
    print(f'{name:<12} {100 * score:>5.1f}')
