import functools
import random
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, get_worker_info
from torch_geometric.data import Data

from .. import ops
from ..data import Graph
from ..data.conversion import as_tensor
from ..data.edge_list import EdgeList
from ..data.transform_config import get_transform_config
from ..utils.sampling import resolve_seed
from ..utils.validation import check_integer, check_node_ids
from .collate import BatchBuilder
from .neighbor_sampler import NeighborSampler
from .random_walk import RandomWalker
from .stratified import sample_stratified

DEFAULT_ARGUMENTS = {
    'walk_length': 2,
    'walks_per_node': 5,
    'num_negatives': 128,
}


class RandomWalkPositiveSampler:
    r"""Samples the positives and negatives that :meth:`S3GC.loss` compares.

    A node's positives are the distinct other nodes visited by random walks
    from it on the whole graph, and its negatives are distinct random nodes.
    Transition probabilities are proportional to :obj:`data.edge_weight`, or
    else to :obj:`data.weight`, if the graph has either.

    For a graph from :class:`S3GCTransform`, the defaults and the edge weights
    are those that :class:`S3GCClustering` uses on that graph.

    Use it as the :obj:`transform` of a PyG node loader, or call
    :meth:`loader`. In both cases, a batch's first :obj:`batch_size` rows are
    the seeds, :obj:`n_id` contains global indices, and :obj:`positives` and
    :obj:`negatives` index the batch's rows.

    Args:
        data (Data): The whole graph, with every attribute that batches need.
        walk_length (int, optional): The number of steps per walk.
            (default: :obj:`2`)
        walks_per_node (int, optional): The number of walks per seed.
            (default: :obj:`5`)
        num_negatives (int, optional): The number of negatives per seed, at most
            the number of nodes.
            (default: :obj:`128` if shared, else :obj:`20`)
        shared_negatives (bool, optional): Whether the seeds of a batch have the
            same negatives, which is much cheaper. (default: :obj:`True`)
        p (float, optional): node2vec's return parameter, from 0.01 to 100.
            (default: :obj:`1.0`)
        q (float, optional): node2vec's in-out parameter, from 0.01 to 100.
            (default: :obj:`1.0`)
        directed (bool, optional): Walks only from sources to targets, and
            stops at sinks. (default: :obj:`False`)
        backend (str, optional): :obj:`'builtin'`, :obj:`'torch_cluster'` or
            :obj:`'pyg_lib'`. The two extensions support only uniform walks, and
            pyg-lib only the CPU. :obj:`'auto'` selects the first extension that
            applies and can be imported, otherwise :obj:`'builtin'`.
            (default: :obj:`'auto'`)
        seed (int, optional): Makes sampling deterministic for a given backend
            and number of loader workers. A PyG loader's own sampling, and the
            seeds of its workers, depend on :func:`torch.manual_seed`.
            (default: drawn from torch's global generator)
        duplicates (str, optional): Whether duplicate edges in one direction
            merge into the :obj:`'sum'` or the :obj:`'max'` of their weights.
            (default: :obj:`'sum'`)
    """

    def __init__(
        self,
        data: Data | Graph,
        walk_length: int | None = None,
        walks_per_node: int | None = None,
        num_negatives: int | None = None,
        *,
        shared_negatives: bool = True,
        p: float = 1.0,
        q: float = 1.0,
        directed: bool = False,
        backend: str = 'auto',
        seed: int | None = None,
        duplicates: str | None = None,
    ) -> None:
        config = None if isinstance(data, Graph) else get_transform_config(data)
        defaults = config.sampler_arguments if config else DEFAULT_ARGUMENTS
        if walk_length is None:
            walk_length = defaults['walk_length']
        if walks_per_node is None:
            walks_per_node = defaults['walks_per_node']
        if duplicates is None:
            duplicates = config.duplicates if config else 'sum'
        self.walk_length = check_integer('walk_length', walk_length)
        self.walks_per_node = check_integer('walks_per_node', walks_per_node)
        if num_negatives is None:
            num_negatives = (
                defaults['num_negatives'] if shared_negatives else 20
            )
        check_integer('num_negatives', num_negatives)
        self.shared_negatives = shared_negatives
        self.seed = None if seed is None else check_integer('seed', seed, low=0)

        if isinstance(data, Graph):
            graph, data = data, Data()
        else:
            edges = EdgeList.from_data(data)
            graph = Graph(edges.to_adjacency(directed, duplicates))
        if config:
            graph = graph.with_unit_weights(True)
        self.data = data
        self.num_nodes = graph.num_nodes
        self.num_negatives = min(num_negatives, self.num_nodes)
        self._device = graph.adjacency.device
        self._walker = RandomWalker(graph, p, q, backend)
        self._random = random.Random(resolve_seed(self.seed))
        self._worker_seed: int | None = None

    @property
    def backend(self) -> str:
        r"""The walk backend, with :obj:`'auto'` resolved."""
        return self._walker.backend

    def manual_seed(self, seed: int) -> None:
        r"""Reseeds the random number generator with :obj:`seed`."""
        self._random.seed(seed)

    def sample(self, seeds: Tensor | Sequence[int]) -> tuple[Tensor, Tensor]:
        r"""Returns the seeds' positives and negatives as global node indices.

        Positives are :obj:`[len(seeds), walks_per_node * walk_length]`, with
        :obj:`-1` as padding at any position. Negatives are :obj:`[R]` if
        shared, otherwise :obj:`[len(seeds), R]`.
        """
        return self.draw(self._parse_node_indices('seeds', seeds))

    def draw(self, seeds: Tensor) -> tuple[Tensor, Tensor]:
        r"""Like :meth:`sample`, for int64 seeds on the graph's device that are
        known to be valid. Validating them would synchronize with the device."""
        start = seeds.repeat_interleave(self.walks_per_node)
        nodes = self._walker(start, self.walk_length, self._generate_seed())
        num_positives = self.walks_per_node * self.walk_length
        positives = ops.mask_duplicates(
            nodes.reshape(len(seeds), num_positives), seeds
        )

        num_negatives = self.num_negatives
        stratum = torch.arange(num_negatives, device=self._device)
        group = stratum[:1]
        if not self.shared_negatives:
            group = torch.arange(len(seeds), device=self._device)[:, None]
        seed = self._generate_seed()
        return positives, sample_stratified(
            group, stratum, num_negatives, self.num_nodes, seed
        )

    def draw_rows(
        self, known: Tensor, batch_size: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        r"""Samples for the first :obj:`batch_size` nodes of :obj:`known`.

        Returns :obj:`n_id`, which is :obj:`known` followed by the other sampled
        nodes, and the positives and negatives as indices into :obj:`n_id`.
        """
        positives, negatives = self.draw(known[:batch_size])
        sampled_nodes = torch.cat([positives.flatten(), negatives.flatten()])
        n_id, local_index = ops.relabel_nodes(known, sampled_nodes)
        positive_index, negative_index = local_index.split(
            [positives.numel(), negatives.numel()]
        )
        return (
            n_id,
            positive_index.view_as(positives),
            negative_index.view_as(negatives),
        )

    def __call__(self, batch: Data) -> Data:
        r"""Adds samples to a node loader's batch.

        Sampled nodes that are not in the batch are appended with their
        attributes and without edges. :class:`S3GC` uses no edges, but a GNN
        could identify negatives by their zero degree; for a GNN, use
        :meth:`loader` with :obj:`num_neighbors`.
        """
        if 'n_id' not in batch or 'batch_size' not in batch:
            raise ValueError(
                "Expected a node loader's batch, with 'n_id' and 'batch_size'"
            )
        if self._batch_builder.has_custom_n_id:
            raise ValueError(
                "The graph has its own 'n_id' attribute, so the batch's 'n_id' "
                'does not contain node indices; '
                "rename it, or use 'sampler.loader()'"
            )
        known = self._parse_node_indices('n_id', batch.n_id)
        n_id, positives, negatives = (
            index.to(batch.n_id.device)
            for index in self.draw_rows(known, batch.batch_size)
        )
        batch = self._batch_builder.extend_batch(batch, n_id)
        batch.positives, batch.negatives = positives, negatives
        return batch

    def loader(
        self,
        input_nodes: Tensor | Sequence[int] | None = None,
        num_neighbors: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> DataLoader:
        r"""Returns a loader of batches that requires no compiled extension.

        Args:
            input_nodes (torch.Tensor, optional): The seeds, as indices or as a
                mask. (default: all nodes)
            num_neighbors (list of int, optional): The number of incoming edges
                to sample per node at each hop (:obj:`-1` for all), for seeds,
                positives and negatives. (default: no edges)
            **kwargs (optional): Arguments of
                :class:`torch.utils.data.DataLoader`, such as
                :obj:`batch_size`, :obj:`shuffle` and :obj:`num_workers`.
        """
        seeds, input_id = self._parse_input_nodes(input_nodes)
        neighbor_sampler = None
        if num_neighbors is not None:
            neighbor_sampler = NeighborSampler(
                EdgeList.from_data(self.data), num_neighbors
            )
        generator = torch.Generator().manual_seed(self._generate_seed())
        kwargs.setdefault('generator', generator)
        collate = functools.partial(
            self._collate, seeds, input_id, neighbor_sampler
        )
        return DataLoader(range(len(seeds)), collate_fn=collate, **kwargs)  # type: ignore[arg-type]

    def _parse_input_nodes(self, input_nodes: Any) -> tuple[Tensor, Tensor]:
        """Returns the seeds and their positions in ``input_nodes``."""
        if input_nodes is None:
            nodes = torch.arange(self.num_nodes, device=self._device)
            return nodes, nodes
        selection = as_tensor('input_nodes', input_nodes).to(self._device)
        if selection.dtype != torch.bool:
            seeds = self._parse_node_indices('input_nodes', selection)
            return seeds, torch.arange(len(seeds), device=self._device)
        if selection.shape != (self.num_nodes,):
            raise ValueError(
                f"'input_nodes' is a mask of shape {list(selection.shape)}, "
                f'but the graph has {self.num_nodes} nodes'
            )
        nodes = selection.nonzero().squeeze(1)
        return nodes, nodes

    def _collate(
        self,
        seeds: Tensor,
        input_id: Tensor,
        neighbor_sampler: NeighborSampler | None,
        seed_indices: list[int],
    ) -> Data:
        index = torch.tensor(seed_indices, device=self._device)
        n_id, positives, negatives = self.draw_rows(seeds[index], len(index))
        e_id, edge_index = n_id[:0], n_id.new_empty(2, 0)
        if neighbor_sampler is not None:
            n_id, e_id, edge_index = neighbor_sampler(
                n_id, len(index), self._generate_seed()
            )
        batch = self._batch_builder.build_batch(n_id, e_id, edge_index)
        if neighbor_sampler is not None and neighbor_sampler.weight is not None:
            batch.edge_weight = neighbor_sampler.weight[e_id]
        batch.batch_size, batch.input_id = len(index), input_id[index]
        batch.positives, batch.negatives = positives, negatives
        return batch

    @functools.cached_property
    def _batch_builder(self) -> BatchBuilder:
        return BatchBuilder(self.data)

    def _parse_node_indices(self, name: str, value: Any) -> Tensor:
        index = as_tensor(name, value)
        if index.dim() != 1:
            raise ValueError(
                f"'{name}' must be a one-dimensional list of node indices "
                f'(got shape {list(index.shape)})'
            )
        check_node_ids(name, index, self.num_nodes)
        return index.to(self._device, torch.int64)

    def _generate_seed(self) -> int:
        """Returns the next seed. In a loader worker, the generator is first
        mixed with the worker seed, which differs per worker and per epoch."""
        worker = get_worker_info()
        if worker is not None and worker.seed != self._worker_seed:
            self._worker_seed = worker.seed
            self._random.seed(self._random.getrandbits(62) ^ worker.seed)
        return self._random.getrandbits(62)

    def __repr__(self) -> str:
        return (
            f'{type(self).__name__}(walk_length={self.walk_length}, '
            f'walks_per_node={self.walks_per_node}, '
            f'num_negatives={self.num_negatives})'
        )
