"""Clusters ogbn-papers100M from disk, on one process or many.

Unpack ogb's papers100M-bin.zip as ROOT/ogbn_papers100M, then run either of:

    python examples/ogbn_papers100m.py --root ROOT
    torchrun --nproc-per-node 2 examples/ogbn_papers100m.py --root ROOT

If it is interrupted, the same command resumes it.
"""

import argparse
import os
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.metrics import label_scores
from torch_geometric_s3gc.store import Store, store_from_ogb

# Devvrit et al. (NeurIPS 2022), who chose their epoch by validation NMI.
PUBLISHED_SCORES = {
    'accuracy': 17.3,
    'nmi': 45.3,
    'completeness': 43.0,
    'f1': 11.8,
    'ari': 11.0,
}
NUM_CLASSES = 172

parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument(
    '--root', type=Path, default=Path(__file__).resolve().parents[1] / 'data'
)
parser.add_argument(
    '--store', type=Path, help='default: ROOT/ogbn_papers100M_store'
)
parser.add_argument(
    '--memory-limit', default='16GB', help='per process (default: 16GB)'
)
args = parser.parse_args()


def open_store(dataset_directory: Path, store_path: Path) -> Store:
    """Opens the store. If it is missing, one process per file system builds it
    while the others wait."""
    if not store_path.exists():
        with suppress(FileExistsError):
            store_from_ogb(
                dataset_directory, store_path, memory_limit=args.memory_limit
            )
    return Store(store_path)


def wait_for_all_machines() -> None:
    """Waits in torchrun's key-value store, because the hosts' build times can
    differ by more than the timeout of a collective."""
    timeout = timedelta(days=1)
    key_value_store, rank, world_size = next(
        dist.rendezvous('env://', timeout=timeout)
    )
    key_value_store.set(f'built/{rank}', 'yes')
    key_value_store.wait(
        [f'built/{other_rank}' for other_rank in range(world_size)], timeout
    )


root = args.root.expanduser()
store_path = (args.store or root / 'ogbn_papers100M_store').expanduser()
store = open_store(root / 'ogbn_papers100M', store_path)
if dist.is_torchelastic_launched():
    wait_for_all_machines()

# The store symmetrizes the directed edges, and the estimator ignores `store.y`.
start = time.perf_counter()
model = S3GCClustering(
    NUM_CLASSES,
    memory_limit=args.memory_limit,
    distributed=True,  # Joins torchrun's ranks, if there are any.
    random_state=0,
).fit(store)

if os.environ.get('RANK', '0') == '0':  # Every rank has all the labels.
    print(f'{store.num_nodes:,} nodes, {store.num_edges:,} edges')
    print(f'Clustered in {time.perf_counter() - start:.1f}s')
    scores = label_scores(store.y, model.labels_)  # Skips unlabeled nodes.
    print(f'{"":<12} {"This run":>8} {"Paper":>6}')
    for name, score in scores.items():
        print(f'{name:<12} {100 * score:>8.1f} {PUBLISHED_SCORES[name]:>6}')
