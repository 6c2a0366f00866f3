"""Clusters the embeddings of another encoder: PyG's Deep Graph Infomax."""

import argparse
from pathlib import Path

import torch
from pyg_compat import patch_pyg_inspector
from torch import Tensor
from torch_geometric import seed_everything
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import DeepGraphInfomax, GCNConv

from torch_geometric_s3gc.cluster import cluster_embeddings, kmeans
from torch_geometric_s3gc.metrics import label_scores

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    '--root', type=Path, default=Path(__file__).resolve().parents[1] / 'data'
)
parser.add_argument(
    '--dataset', default='Cora', choices=['Cora', 'CiteSeer', 'PubMed']
)
parser.add_argument('--channels', type=int, default=256)
parser.add_argument('--epochs', type=int, default=100)
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()

patch_pyg_inspector()  # PyG's layers require this on Python 3.15.
seed_everything(args.seed)
device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')

dataset = Planetoid(str(args.root / 'Planetoid'), args.dataset)
data = dataset[0].to(device)


class Encoder(torch.nn.Module):
    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.conv = GCNConv(in_channels, channels, cached=True)
        self.act = torch.nn.PReLU(channels)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.act(self.conv(x, edge_index))


model = DeepGraphInfomax(
    args.channels,
    Encoder(dataset.num_features, args.channels),
    summary=lambda z, *_: z.mean(0).sigmoid(),
    corruption=lambda x, edge_index: (x[torch.randperm(len(x))], edge_index),
).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.001)

for epoch in range(1, args.epochs + 1):
    optimizer.zero_grad()
    loss = model.loss(*model(data.x, data.edge_index))
    loss.backward()
    optimizer.step()
    if epoch % 10 == 0:
        print(f'Epoch: {epoch:03d}, Loss: {loss.item():.4f}')

z = model.encoder(data.x, data.edge_index).detach()
results = {
    'kmeans': kmeans(z, dataset.num_classes, seed=args.seed),
    'cluster_embeddings': cluster_embeddings(z, data, dataset.num_classes),
    "with 'auto'": cluster_embeddings(z, data, 'auto'),
}
scores = {}
for name, result in results.items():
    scores[name] = label_scores(data.y, result.labels)['nmi']
    count = len(result.labels.unique())
    print(f'{name:<19} Clusters: {count:>3}, NMI: {100 * scores[name]:.1f}')
