"""The training loop."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..data import Graph
from ..nn import S3GC
from ..runtime import Checkpoint, Workspace
from ..runtime.checkpoint import State
from ..sampler import RandomWalkPositiveSampler
from ..utils.precision import get_matmul_dtype
from ..utils.sampling import sample_indices
from .config import Hyperparameters
from .progress import StageCallback, ignore_progress

# Anchors are transferred in bulk, since each transfer synchronizes the device.
MAX_PREFETCHED_ANCHORS = 2**22
# Each parameter's key in a checkpoint, and its attribute of `S3GC`. Optimizer
# state is stored as `KEY-mean`, `KEY-square`, `KEY-step` or `KEY-history`.
CHECKPOINT_PARAMETERS = {'weight': 'weight', 'slope': 'slope', 'table': 'table'}


class Batch(NamedTuple):
    """This rank's part of a training step.

    Args:
        n_id: The global node indices, or :obj:`None` for all nodes in order.
        positives: Indices into ``n_id``.
        negatives: Indices into ``n_id``.
        loss_weight: This rank's fraction of the step's anchors.
        column_weight: The step's scaled dropout mask over the input columns.
    """

    n_id: Tensor | None
    positives: Tensor
    negatives: Tensor
    loss_weight: float = 1.0
    column_weight: Tensor | None = None


class Trainer:
    """Trains a model on this rank's rows of ``ax``, ``sx`` and its table.

    Each node is encoded by the rank that owns it, so only embeddings and their
    gradients are transferred between ranks.

    The encoder weights may be on a GPU while the per-node matrices are on the
    CPU. Each batch's rows are then transferred, and the weights are moved to
    the CPU after the last step.
    """

    def __init__(
        self,
        model: S3GC,
        ax: Tensor,
        sx: Tensor,
        hyperparameters: Hyperparameters,
        workspace: Workspace,
    ) -> None:
        self.model, self.ax, self.sx = model, ax, sx
        self.hyperparameters, self.workspace = hyperparameters, workspace
        self.optimizer = model.optimizer(
            hyperparameters.lr, hyperparameters.table_lr
        )

    def run(
        self,
        sampler: RandomWalkPositiveSampler,
        seed: int,
        checkpoint: Checkpoint | None = None,
        callback: StageCallback = ignore_progress,
    ) -> None:
        """Runs the steps after the last one that ``checkpoint`` has saved."""
        checkpoint = checkpoint or Checkpoint(self.workspace)
        step_count = checkpoint.restore('training', self._load_state) or 0
        for batch in self._generate_batches(sampler, seed, step_count):
            self.step(batch)
            step_count += 1
            checkpoint.save('training', step_count, self._get_state)
            callback('Training', step_count, self.hyperparameters.steps)
        checkpoint.defer_save('training', step_count, self._get_state())
        self.optimizer.zero_grad()
        self.model.to(self.ax.device)

    def step(self, batch: Batch) -> None:
        """Runs one optimizer step, with gradients summed over all ranks."""
        device = self.model.weight.device

        def encode_nodes(index: Tensor) -> Tensor:
            ax, sx = (x.index_select(0, index) for x in (self.ax, self.sx))
            return self._encode_rows(ax, sx, index, batch.column_weight)

        self.optimizer.zero_grad()
        with self._enable_autocast():
            if batch.n_id is None:
                z = self._encode_rows(
                    self.ax, self.sx, None, batch.column_weight
                )
            else:
                z = self.workspace.gather_rows(encode_nodes, batch.n_id)
            loss = self.model.loss(
                z, batch.positives.to(device), batch.negatives.to(device)
            )
        (loss * batch.loss_weight).backward()
        for parameter in self.model.weight, self.model.slope:
            assert parameter.grad is not None
            self.workspace.communicator.all_reduce(parameter.grad)
        self.optimizer.step()

    @torch.no_grad()
    def embed(self, rows: slice) -> Tensor:
        """Returns the embeddings of a range of this rank's nodes."""
        ax, sx = self.ax[rows], self.sx[rows]
        index = torch.arange(len(ax), device=ax.device) + rows.start
        with self._enable_autocast():
            return self._encode_rows(ax, sx, index, None)

    def _encode_rows(
        self,
        ax: Tensor,
        sx: Tensor,
        table_index: Tensor | None,
        column_weight: Tensor | None,
    ) -> Tensor:
        device, dtype = self.model.weight.device, self._get_compute_dtype()
        ax, sx = (x.to(device).to(dtype) for x in (ax, sx))
        return self.model(ax, sx, table_index, column_weight=column_weight)

    def _generate_batches(
        self, sampler: RandomWalkPositiveSampler, seed: int, start_step: int
    ) -> Iterator[Batch]:
        """Yields the batches from ``start_step`` on. Each depends only on
        ``seed`` and its step, so a resumed run is deterministic."""
        steps, dropout = (
            self.hyperparameters.steps,
            self.hyperparameters.dropout,
        )
        communicator = self.workspace.communicator
        generator = torch.Generator().manual_seed(seed)
        masks = torch.rand(steps, self.ax.size(1), generator=generator)
        masks = (masks >= dropout).float() / (1 - dropout)
        masks = masks.to(self.model.weight.device)
        schedule = enumerate(zip(masks, self._generate_anchors(generator)))
        for step, (mask, anchors) in itertools.islice(
            schedule, start_step, None
        ):
            sampler.manual_seed(seed << 32 | step)
            local_anchors = anchors[communicator.get_shard_slice(len(anchors))]
            anchor_count = len(local_anchors)
            if (
                communicator.world_size == 1
                and anchor_count == self.workspace.num_nodes
            ):
                yield Batch(None, *sampler.draw(local_anchors), 1.0, mask)
            else:
                samples = sampler.draw_rows(local_anchors, anchor_count)
                yield Batch(*samples, anchor_count / len(anchors), mask)

    def _generate_anchors(self, generator: torch.Generator) -> Iterator[Tensor]:
        """Yields batches of anchors indefinitely, with each node at most once
        per epoch."""
        num_nodes, device = self.workspace.num_nodes, self.workspace.device
        steps = self.hyperparameters.steps
        batch_size = self.hyperparameters.batch_size
        if num_nodes <= batch_size:
            yield from itertools.repeat(torch.arange(num_nodes, device=device))
        epoch_size = min(num_nodes, batch_size * steps)
        steps_per_epoch = math.ceil(epoch_size / batch_size)
        prefetched_epochs = math.ceil(
            min(steps / steps_per_epoch, MAX_PREFETCHED_ANCHORS / epoch_size)
        )

        def sample_epoch() -> Tensor:
            nodes = sample_indices(num_nodes, epoch_size, generator)
            return nodes[torch.randperm(epoch_size, generator=generator)]

        while True:
            epochs = [sample_epoch() for _ in range(prefetched_epochs)]
            for nodes in torch.stack(epochs).to(device):
                yield from nodes.tensor_split(steps_per_epoch)

    def _get_compute_dtype(self) -> torch.dtype:
        """Returns the dtype of ``ax``, or float32 if the training device has no
        native bfloat16 matrix product."""
        native_dtype = get_matmul_dtype(self.model.weight.device)
        return torch.promote_types(self.ax.dtype, native_dtype)

    def _enable_autocast(self) -> torch.autocast:
        device_type = 'cuda' if self.model.weight.is_cuda else 'cpu'
        enabled = self._get_compute_dtype() == torch.bfloat16
        return torch.autocast(device_type, torch.bfloat16, enabled)

    def _get_state(self) -> State:
        state = {}
        for key, attribute in CHECKPOINT_PARAMETERS.items():
            if (parameter := getattr(self.model, attribute)) is None:
                continue
            state[key] = parameter.detach()
            for suffix, value in self.optimizer.export_state(parameter).items():
                state[f'{key}-{suffix}'] = value
        return state

    @torch.no_grad()
    def _load_state(self, state: State) -> None:
        for name, value in state.items():
            key, _, suffix = name.partition('-')
            parameter = getattr(self.model, CHECKPOINT_PARAMETERS[key])
            if suffix:
                self.optimizer.import_state(parameter, suffix, value)
            else:
                parameter.copy_(value)


def get_model_arguments(hyperparameters: Hyperparameters) -> dict[str, Any]:
    """Returns keyword arguments of :class:`S3GC`. They omit ``dropout``, since
    :class:`Trainer` draws the masks itself."""
    return {
        'out_channels': hyperparameters.out_channels,
        'temperature': hyperparameters.temperature,
        'reduce': hyperparameters.reduce,
        'sparse': hyperparameters.rowwise,
        'init': hyperparameters.init,
        'table_std': hyperparameters.table_std,
    }


def get_sampler_arguments(hyperparameters: Hyperparameters) -> dict[str, Any]:
    return {
        'walk_length': hyperparameters.walk_length,
        'walks_per_node': hyperparameters.walks_per_node,
        'num_negatives': hyperparameters.num_negatives,
    }


def make_model(
    in_channels: int,
    hyperparameters: Hyperparameters,
    workspace: Workspace,
    seed: int,
) -> S3GC:
    """Creates the encoder on the training device, with this rank's embedding
    table rows in ``workspace``."""
    model = S3GC(
        in_channels,
        **get_model_arguments(hyperparameters),
        generator=torch.Generator().manual_seed(seed),
    ).to(workspace.placement.training_device, torch.float32)
    if hyperparameters.table_lr:
        generator = torch.Generator(workspace.device)
        generator.manual_seed(seed + 1 + workspace.communicator.rank)
        table = workspace.allocate(hyperparameters.out_channels, torch.float32)
        model.attach_table(table, generator)
    return model


def make_sampler(
    graph: Graph, hyperparameters: Hyperparameters
) -> RandomWalkPositiveSampler:
    return RandomWalkPositiveSampler(
        graph,
        **get_sampler_arguments(hyperparameters),
        shared_negatives=hyperparameters.shared_negatives,
        backend='builtin',
        seed=0,  # `Trainer` reseeds it at each step.
    )
