import math
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Parameter, UninitializedParameter
from torch.nn.modules.lazy import LazyModuleMixin
from torch_geometric.data import Data

from .. import ops
from ..data.transform_config import TransformConfig, get_transform_config
from ..preprocessing.feature_blend import FeatureBlend
from ..utils.chunking import split_range
from ..utils.validation import check_choice, check_integer, check_number
from .optimizer import RowwiseAdam

DEFAULT_LR = 0.01


class S3GC(LazyModuleMixin, torch.nn.Module):
    r"""The encoder and contrastive loss from "S³GC: Scalable Self-Supervised
    Graph Clustering" (Devvrit, Sinha, Dhillon and Jain, NeurIPS 2022).

    .. math::
        \mathbf{Z} = \mathrm{PReLU}(\mathbf{AX\Theta}) +
        \mathrm{PReLU}(\mathbf{S}_k \mathbf{X\Theta}') + \mathbf{I}

    :math:`\mathbf{AX}` and :math:`\mathbf{S}_k \mathbf{X}` come from
    :class:`S3GCTransform` or :class:`DiffusionTransform`, and
    :math:`\mathbf{I}` is a learnable embedding table with one row per node.
    :meth:`from_data` selects the arguments for a graph.

    .. note::
        For an example, see ``examples/planetoid.py``.

    Args:
        in_channels (int): The size of each input row, or :obj:`-1` to infer it
            from the first call.
        out_channels (int): The size of each embedding.
        num_nodes (int, optional): The number of rows of the embedding table, or
            :obj:`None` for no table. (default: :obj:`None`)
        sim (str, optional): :obj:`'cosine'`, which also L2-normalizes the
            embeddings, or :obj:`'dot'`. (default: :obj:`'cosine'`)
        temperature (float, optional): Divides the similarities.
            (default: :obj:`1.0`)
        reduce (str, optional): Whether the loss takes the :obj:`'sum'` over
            positives and over negatives, as published, or the :obj:`'mean'`.
            (default: :obj:`'sum'`)
        sparse (bool, optional): Whether the embedding table has a sparse
            gradient, for :meth:`optimizer`. The default backend of
            :func:`torch.compile` does not support it. (default: :obj:`False`)
        init (str, optional): :obj:`'random'` weights, or the
            :obj:`'identity'`, which suits features from
            :class:`CompressFeatures`. (default: :obj:`'random'`)
        table_std (float, optional): The standard deviation of the embedding
            table's initial values. (default: :obj:`0.0`)
        dropout (float, optional): The probability of dropping an input column
            from a training step. (default: :obj:`0.0`)
        generator (torch.Generator, optional): Samples the initial values,
            instead of the global generator. (default: :obj:`None`)

    Attributes:
        num_epochs (int): The number of epochs to train for, which
            :meth:`from_data` sets. It is 0 if the edges are uninformative.
    """

    num_epochs: int
    # :meth:`from_data` sets these too.
    _config: TransformConfig | None = None
    _lr = DEFAULT_LR

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_nodes: int | None = None,
        *,
        sim: str = 'cosine',
        temperature: float = 1.0,
        reduce: str = 'sum',
        sparse: bool = False,
        init: str = 'random',
        table_std: float = 0.0,
        dropout: float = 0.0,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.out_channels = check_integer('out_channels', out_channels)
        self.num_nodes = num_nodes
        self.sim = check_choice('sim', sim, ('cosine', 'dot'))
        self.temperature = check_number('temperature', temperature, 1e-6, 1e6)
        self.reduce = check_choice('reduce', reduce, ('sum', 'mean'))
        self.sparse = sparse
        self.init = check_choice('init', init, ('random', 'identity'))
        self.table_std = check_number('table_std', table_std, high=1e6)
        self.dropout = check_number('dropout', dropout, 0, 0.99)

        self.weight: Parameter
        if in_channels == -1:
            self.weight = UninitializedParameter()  # type: ignore[assignment]
        else:
            check_integer('in_channels', in_channels)
            self.weight = Parameter(torch.empty(2, out_channels, in_channels))
        self.slope = Parameter(torch.empty(2, out_channels))
        self.table: Parameter | None = None
        if num_nodes is not None:
            check_integer('num_nodes', num_nodes)
            self.table = Parameter(torch.empty(num_nodes, out_channels))
        self.reset_parameters(generator)

    @classmethod
    def from_data(
        cls, data: Data, batch_size: int = 4096, **kwargs: Any
    ) -> Self:
        r"""Returns a model with the hyperparameters that
        :class:`S3GCClustering` uses on this graph, including :obj:`num_epochs`
        and the defaults of :meth:`optimizer`.

        Args:
            data (Data): A graph from :class:`S3GCTransform`.
            batch_size (int, optional): The loader's batch size. The learning
                rate of the weights is scaled inversely to the number of steps.
                (default: :obj:`4096`)
            **kwargs (optional): Replace arguments of :class:`S3GC`.
        """
        if (config := get_transform_config(data)) is None:
            raise ValueError(
                "'S3GC.from_data' requires a graph from 'S3GCTransform'"
            )
        check_integer('batch_size', batch_size)
        num_nodes, in_channels = data.ax.shape
        kwargs.setdefault('num_nodes', num_nodes if config.table_lr else None)
        model = cls(in_channels, **config.model_arguments | kwargs)
        epochs = config.steps / math.ceil(num_nodes / config.batch_size)
        model.num_epochs = max(round(epochs), 1) if config.steps else 0
        steps = model.num_epochs * math.ceil(num_nodes / batch_size)
        model._lr = config.lr * (config.steps / steps if steps else 1)
        model._config = config
        return model

    @property
    def in_channels(self) -> int:
        is_lazy = isinstance(self.weight, UninitializedParameter)
        return -1 if is_lazy else self.weight.size(2)

    @torch.no_grad()
    def reset_parameters(
        self, generator: torch.Generator | None = None
    ) -> None:
        r"""Resets all learnable parameters."""
        if self.in_channels == -1:
            self._lazy_generator = generator
        else:
            self._reset_weight(generator)
        self.slope.fill_(1.0 if self.init == 'identity' else 0.25)
        self._reset_table(generator)

    def _reset_weight(self, generator: torch.Generator | None) -> None:
        for weight in self.weight.detach():
            if self.init == 'identity':
                torch.nn.init.eye_(weight)
            else:
                torch.nn.init.xavier_uniform_(weight, generator=generator)

    @torch.no_grad()
    def attach_table(
        self, rows: Tensor, generator: torch.Generator | None = None
    ) -> None:
        r"""Uses the float32 matrix :obj:`rows` as the embedding table, without
        a copy, and reinitializes it. It may be memory-mapped, or contain only
        one rank's nodes. If it is on the CPU and the weights are on a GPU, each
        call transfers only the rows in :obj:`n_id`."""
        if rows.shape[1:] != (self.out_channels,):
            raise ValueError(
                f"'rows' must have {self.out_channels} columns "
                f'(got shape {list(rows.shape)})'
            )
        self.table, self.num_nodes = Parameter(rows), len(rows)
        self._reset_table(generator)

    def _reset_table(self, generator: torch.Generator | None) -> None:
        if self.table is not None and self.table_std:
            self.table.normal_(0, self.table_std, generator=generator)
        elif self.table is not None:
            self.table.zero_()

    def initialize_parameters(
        self, ax: Tensor, *args: Any, **kwargs: Any
    ) -> None:
        if isinstance(self.weight, UninitializedParameter):
            self.weight.materialize((2, self.out_channels, ax.size(-1)))
            self._reset_weight(self._lazy_generator)

    def forward(
        self,
        ax: Tensor,
        sx: Tensor,
        n_id: Tensor | None = None,
        *,
        column_weight: Tensor | None = None,
    ) -> Tensor:
        r"""Returns an embedding for each row of :obj:`ax` and :obj:`sx`.

        Args:
            ax (torch.Tensor): The nodes' rows of :math:`\mathbf{AX}`.
            sx (torch.Tensor): Their rows of :math:`\mathbf{S}_k \mathbf{X}`.
            n_id (torch.Tensor, optional): Their global node indices, with
                :obj:`-1` for a node that is not in the embedding table. If
                omitted, :obj:`ax` contains all nodes in order.
                (default: :obj:`None`)
            column_weight (torch.Tensor, optional): Scales each input column,
                without copying the inputs. It replaces :obj:`dropout`.
                (default: :obj:`None`)
        """
        if ax.shape != sx.shape or ax.shape[1:] != (self.in_channels,):
            raise ValueError(
                f"'ax' and 'sx' must both have shape [rows, {self.in_channels}]"
                f' (got {list(ax.shape)} and {list(sx.shape)})'
            )
        if n_id is None:
            if self.num_nodes not in (None, len(ax)):
                raise ValueError(
                    f"'n_id' is required if 'ax' does not have num_nodes="
                    f'{self.num_nodes} rows (got {len(ax)})'
                )
            n_id = torch.arange(len(ax), device=ax.device)
        _check_index('n_id', n_id, n_id.shape == ax.shape[:1], f'[{len(ax)}]')

        weight: Tensor = self.weight
        if column_weight is None and self.training and self.dropout:
            ones = weight.new_ones(self.in_channels)
            column_weight = F.dropout(ones, self.dropout)
        if column_weight is not None:
            weight = weight * column_weight
        neighbor_term, diffusion_term = (
            F.linear(ax, weight[0]),
            F.linear(sx, weight[1]),
        )
        table: Tensor | None = self.table
        if table is not None and table.device != neighbor_term.device:
            table, n_id = self._transfer_rows(table, n_id, neighbor_term.device)
        sparse = self.sparse and table is self.table
        z = ops.add_prelu_embedding(
            neighbor_term, diffusion_term, self.slope, table, n_id, sparse
        )
        return ops.normalize_rows(z) if self.sim == 'cosine' else z

    @torch.no_grad()
    def embed(self, data: Data) -> Tensor:
        r"""Returns the embeddings of all nodes, on the model's device.

        It transfers and encodes :obj:`data.ax` and :obj:`data.sx` in chunks,
        without dropout or gradients. A model from :meth:`from_data` uses its
        embedding table only for the graph that it was created for.

        Args:
            data (Data): A graph from :class:`S3GCTransform` or
                :class:`DiffusionTransform`.
        """
        config = get_transform_config(data)
        if 'ax' not in data or 'sx' not in data:
            raise ValueError(
                "'data' has no 'ax' and 'sx'; apply 'S3GCTransform' first"
            )
        device, dtype = self.slope.device, self.slope.dtype
        n_id = self._get_table_index(len(data.ax), config)
        out_dtype = torch.promote_types(dtype, torch.float32)
        out = self.slope.new_empty(
            len(n_id), self.out_channels, dtype=out_dtype
        )
        was_training, self.training = self.training, False
        try:
            for rows in split_range(len(n_id), data.ax.size(1), device):
                ax, sx = (x[rows].to(device, dtype) for x in (data.ax, data.sx))
                out[rows] = self(ax, sx, n_id[rows])
                if config and self.init == 'identity':
                    blend = FeatureBlend(config.feature_weight)
                    x = data.s3gc_x[rows] if blend.features_dominate else sx
                    out[rows] = blend.interpolate_embeddings(
                        out[rows],
                        x.to(device, out_dtype),
                        data.s3gc_isolated[rows].to(device),
                    )
        finally:
            self.training = was_training
        return out

    def _get_table_index(
        self, num_nodes: int, config: TransformConfig | None
    ) -> Tensor:
        """Returns each node's row of the embedding table, or -1 for the nodes
        of another graph."""
        n_id = torch.arange(num_nodes, device=self.slope.device)
        is_same_size = self.num_nodes in (None, num_nodes)
        if config and self._config:
            is_same_graph = config.edge_checksum == self._config.edge_checksum
            return n_id if is_same_size and is_same_graph else n_id.fill_(-1)
        if not is_same_size:
            raise ValueError(
                f"'data' has {num_nodes} nodes, but the embedding table has "
                f'{self.num_nodes} rows'
            )
        return n_id

    def _transfer_rows(
        self, table: Tensor, n_id: Tensor, device: torch.device
    ) -> tuple[Tensor, Tensor]:
        """Returns the rows ``n_id`` of ``table`` on ``device``, and the index
        of each node in those rows."""
        table_index = n_id.to(table.device).clamp(min=0)
        rows = F.embedding(table_index, table, sparse=self.sparse).to(device)
        local_index = torch.arange(len(rows), device=device)
        return rows, local_index.where(n_id.to(device) >= 0, -1)

    def loss(self, z: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
        r"""Returns :math:`-P / (P + N)`, averaged over the anchors.

        :math:`P` and :math:`N` reduce
        :math:`\exp(\mathrm{sim}(u, v) / \mathrm{temperature})` over an
        anchor's positives and negatives. Indices of :obj:`-1`, and a negative
        that is its own anchor, are skipped. The loss of an anchor without
        positives is 0.

        Args:
            z (torch.Tensor): Embeddings from any encoder. The first
                :obj:`len(positives)` are the anchors.
            positives (torch.Tensor): Row indices into :obj:`z`, of shape
                :obj:`[B, P]`.
            negatives (torch.Tensor): Row indices into :obj:`z`, of shape
                :obj:`[R]` if the anchors share them, otherwise :obj:`[B, R]`.
        """
        if z.dim() != 2:
            raise ValueError(f"'z' must be a matrix (got {list(z.shape)})")
        has_valid_shape = positives.dim() == 2 and len(positives) <= len(z)
        _check_index(
            'positives', positives, has_valid_shape, f'[B <= {len(z)}, P]'
        )
        has_valid_shape = negatives.dim() == 1 or negatives.shape[:-1] == (
            len(positives),
        )
        _check_index('negatives', negatives, has_valid_shape, '[R] or [B, R]')

        z = ops.normalize_rows(z) if self.sim == 'cosine' else z
        use_mean = self.reduce == 'mean'
        return ops.compute_contrastive_loss(
            z, positives, negatives, self.temperature, use_mean
        )

    def optimizer(
        self, lr: float | None = None, table_lr: float | None = None
    ) -> RowwiseAdam:
        r"""Returns an Adam optimizer. With :obj:`sparse=True`, it updates the
        embedding table by row-wise Adagrad, and only the rows in a batch.

        Args:
            lr (float, optional): The learning rate of the weights.
                (default: that of :meth:`from_data`, or else :obj:`0.01`)
            table_lr (float, optional): The learning rate of the embedding
                table. (default: that of :meth:`from_data`, or else :obj:`lr`)
        """
        lr = self._lr if lr is None else lr
        if table_lr is None:
            table_lr = self._config.table_lr if self._config else lr
        groups = [{'params': [self.weight, self.slope]}]
        optimizer = RowwiseAdam(groups, check_number('lr', lr))
        if self.table is not None:
            table_lr = check_number('table_lr', table_lr)
            optimizer.add_param_group({'params': [self.table], 'lr': table_lr})
        return optimizer

    def __repr__(self) -> str:
        table_argument = (
            '' if self.table is None else f', num_nodes={self.num_nodes}'
        )
        arguments = f'{self.in_channels}, {self.out_channels}{table_argument}'
        return f'{type(self).__name__}({arguments})'


def _check_index(
    name: str, index: Tensor, has_valid_shape: bool, expected_shape: str
) -> None:
    if not has_valid_shape or index.dtype not in (torch.int32, torch.int64):
        raise ValueError(
            f"'{name}' must be integers of shape {expected_shape} "
            f'(got {index.dtype} of shape {list(index.shape)})'
        )
