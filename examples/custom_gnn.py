"""Trains a custom GNN for clustering, with the S³GC sampler and loss."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import torch
from pyg_compat import patch_pyg_inspector
from torch import Tensor
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import SimpleConv

from torch_geometric_s3gc import S3GC, RandomWalkPositiveSampler
from torch_geometric_s3gc.cluster import cluster_embeddings
from torch_geometric_s3gc.metrics import label_scores

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    '--root', type=Path, default=Path(__file__).resolve().parents[1] / 'data'
)
parser.add_argument(
    '--dataset', default='Cora', choices=['Cora', 'CiteSeer', 'PubMed']
)
parser.add_argument(
    '--full_graph', action='store_true', help='train without mini-batches'
)
parser.add_argument('--steps', type=int, default=30)
parser.add_argument('--batch_size', type=int, default=512)
parser.add_argument('--lr', type=float, default=0.005)
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()

patch_pyg_inspector()  # PyG's layers require this on Python 3.15.
seed_everything(args.seed)
device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')

dataset = Planetoid(str(args.root / 'Planetoid'), args.dataset)
data = dataset[0]


class GNN(torch.nn.Module):
    """An example encoder. It uses mean aggregation, which neighbor sampling
    estimates without bias, unlike GCN's degree normalization."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.lin1 = torch.nn.Linear(in_channels, channels, bias=False)
        self.lin2 = torch.nn.Linear(channels, channels, bias=False)
        self.act = torch.nn.PReLU(channels)
        self.conv = SimpleConv(aggr='mean', combine_root='self_loop')

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = self.act(self.conv(self.lin1(x), edge_index))
        return self.conv(self.lin2(x), edge_index)


model = GNN(dataset.num_features, 64).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)
# The loss accepts any encoder's embeddings and uses no weights of `S3GC`.
criterion = S3GC(64, 64, reduce='mean').loss
sampler = RandomWalkPositiveSampler(data)


def iterate_mini_batches() -> Iterator[Data]:
    # This samples neighbors of seeds, positives and negatives. As the transform
    # of a `NeighborLoader`, the sampler would add nodes without edges, and a
    # GNN would learn to identify negatives by their zero degree.
    loader = sampler.loader(
        num_neighbors=[10, 10], batch_size=args.batch_size, shuffle=True
    )
    while True:
        for batch in loader:
            yield batch.to(device)


def iterate_full_graph() -> Iterator[Data]:
    # With all nodes as seeds in order, global indices are row indices of `z`.
    graph = Data(x=data.x, edge_index=data.edge_index)
    while True:
        samples = sampler.sample(torch.arange(data.num_nodes))
        graph.positives, graph.negatives = samples
        yield graph.to(device)


def train(batch: Data) -> Tensor:
    model.train()
    optimizer.zero_grad()
    z = model(batch.x, batch.edge_index)
    loss = criterion(z, batch.positives, batch.negatives)
    loss.backward()
    optimizer.step()
    return loss.detach()


@torch.no_grad()
def test() -> dict[str, float]:
    model.eval()
    z = model(data.x.to(device), data.edge_index.to(device))
    z = torch.nn.functional.normalize(z)  # The loss uses cosine similarity.
    labels = cluster_embeddings(z, data, dataset.num_classes).labels
    return label_scores(data.y, labels)


batches = iterate_full_graph() if args.full_graph else iterate_mini_batches()
for step in range(1, args.steps + 1):
    loss = train(next(batches))
    if step % 10 == 0:
        print(f'Step: {step:03d}, Loss: {float(loss):.4f}')

scores = test()
for name, score in scores.items():
    print(f'{name:<12} {100 * score:>5.1f}')
