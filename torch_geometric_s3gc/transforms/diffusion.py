import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.data.datapipes import functional_transform
from torch_geometric.transforms import BaseTransform

from ..data.csr import Csr
from ..data.edge_list import DUPLICATE_REDUCTIONS, EdgeList
from ..data.features import Features, read_features
from ..io.mapped_tensor import MappedTensor
from ..io.memmap import create_npy_tensor
from ..preprocessing.hop_weights import (
    compute_heat_weights,
    compute_ppr_weights,
)
from ..preprocessing.propagation import Propagator
from ..runtime import Communicator, Workspace
from ..runtime.memory_plan import (
    MemoryEstimate,
    plan_workspace,
    select_column_chunk_size,
)
from ..runtime.system_resources import get_memory_limit
from ..store import Store
from ..utils.chunking import Buffer
from ..utils.validation import (
    check_bytes,
    check_choice,
    check_integer,
    check_number,
)

NUM_WORKING_MATRICES = 5  # x, ax, sx, and the input and output of one hop.


@functional_transform('s3gc_diffusion')
class DiffusionTransform(BaseTransform):
    r"""Adds the two inputs of :class:`S3GC` as dense float32 matrices
    (functional name: :obj:`s3gc_diffusion`).

    .. math::
        \mathrm{ax} = \mathbf{AX}, \qquad
        \mathrm{sx} = \sum_{i=0}^{k} w_i \mathbf{A}^i \mathbf{X}

    Edges are read from :obj:`edge_index`, with the weights :obj:`edge_weight`
    or else :obj:`weight`, or from :obj:`adj_t`, in any order. The graph's own
    self-loops are ignored. :obj:`x` may be sparse.

    Args:
        k (int, optional): The number of hops. (default: :obj:`2`)
        weights (str or list of float, optional): :obj:`'ppr'` for
            :math:`w_i = \alpha (1 - \alpha)^i`, :obj:`'heat'` for
            :math:`e^{-t} t^i / i!`, or the :math:`k + 1` weights.
            (default: :obj:`'ppr'`)
        alpha (float, optional): PPR's restart probability.
            (default: :obj:`0.2`)
        t (float, optional): The heat kernel's time. (default: :obj:`3.0`)
        normalization (str, optional): :obj:`'sym'` for
            :math:`\mathbf{D}^{-1/2} \mathbf{A} \mathbf{D}^{-1/2}`, :obj:`'row'`
            for :math:`\mathbf{D}^{-1} \mathbf{A}`, or :obj:`None`.
            (default: :obj:`'sym'`)
        add_self_loops (bool, optional): Gives each node an edge of weight 1 to
            itself, before normalization. (default: :obj:`True`)
        directed (bool, optional): Propagates features only from sources to
            targets, with in-degrees in :math:`\mathbf{D}`. Otherwise edges are
            symmetrized, with the maximum weight of the two directions.
            (default: :obj:`False`)
        names (tuple of str, optional): The two attributes to set.
            (default: :obj:`('ax', 'sx')`)
        out_dir (str, optional): Writes the two matrices to new files
            ``NAME.npy`` in this directory, in column chunks, and sets
            memory-mapped tensors, which loader workers map too. The input may
            then be a :class:`Store`. (default: :obj:`None`)
        memory_limit (int or str, optional): With :obj:`out_dir`, the memory
            limit of this process. (default: the available memory)
        duplicates (str, optional): Whether duplicate edges in one direction
            merge into the :obj:`'sum'` or the :obj:`'max'` of their weights.
            (default: :obj:`'sum'`)
    """

    def __init__(
        self,
        k: int = 2,
        weights: str | Sequence[float] = 'ppr',
        *,
        alpha: float = 0.2,
        t: float = 3.0,
        normalization: str | None = 'sym',
        add_self_loops: bool = True,
        directed: bool = False,
        names: tuple[str, str] = ('ax', 'sx'),
        out_dir: str | os.PathLike | None = None,
        memory_limit: int | str | None = None,
        duplicates: str = 'sum',
    ) -> None:
        self.k = check_integer('k', k)
        self.weights = _resolve_hop_weights(k, weights, alpha, t)
        self.normalization = check_choice(
            'normalization', normalization, ('sym', 'row', None)
        )
        self.add_self_loops = add_self_loops
        self.directed = directed
        self.names = tuple(names)
        if isinstance(names, str) or len(set(names)) != 2 or len(names) != 2:
            raise ValueError(f"'names' must be two names (got {names!r})")
        self.out_dir = None if out_dir is None else os.fspath(out_dir)
        self.memory_limit = None
        if memory_limit is not None:
            self.memory_limit = check_bytes('memory_limit', memory_limit)
        self.duplicates = check_choice(
            'duplicates', duplicates, DUPLICATE_REDUCTIONS
        )

    def forward(self, data: Data | Store) -> Data:
        adjacency, x = self._read_graph(data)
        if isinstance(data, Store):
            data = Data(y=data.y, num_nodes=data.num_nodes)
        propagator = Propagator(
            adjacency, self.normalization, float(self.add_self_loops)
        )

        def diffuse_columns(columns: Tensor, *outputs: Tensor) -> None:
            propagator.diffuse(self.weights, columns.float(), *outputs)
            for name, output in zip(self.names, outputs):
                if not output.sum().isfinite() and not output.isfinite().all():
                    raise ValueError(
                        f"'{name}' overflows float32; set 'normalization' or "
                        "rescale 'x'"
                    )

        if self.out_dir is None:
            _check_memory(x)
            x = x.to_dense()
            results = [Buffer().allocate_like(x) for _ in self.names]
            workspace = Workspace(len(x))
            if x.is_cpu:
                chunk_size = select_column_chunk_size(2 * 4 * len(x), x.size(1))
                workspace = Workspace(len(x), max_columns=chunk_size)
            workspace.map_column_chunks(diffuse_columns, x, *results)
        else:
            results = self._diffuse_to_files(
                diffuse_columns, x, Path(self.out_dir)
            )
        return data.update(dict(zip(self.names, results)))

    def _read_graph(self, data: Data | Store) -> tuple[Csr, Features]:
        if isinstance(data, Store):
            if self.directed:
                raise ValueError(
                    "A 'Store' is undirected, so 'directed' must be False"
                )
            graph = data.graph()
            adjacency, x = graph.adjacency, graph.x
        else:
            edges = EdgeList.from_data(data)
            # Propagation requires one row per target node.
            edges = edges.reverse() if self.directed else edges
            adjacency = edges.to_adjacency(self.directed, self.duplicates)
            x = data.x
            x = None if x is None else read_features(x, keep_dense=True)
        if x is None:
            raise ValueError(
                "The graph has no 'x'; 'CompressFeatures' can compute it"
            )
        if x.shape[0] != adjacency.num_cols:
            raise ValueError(
                f"'x' has {x.shape[0]} rows, but the graph has "
                f'{adjacency.num_cols} nodes'
            )
        return adjacency.to(x.device), x

    def _diffuse_to_files(
        self,
        diffuse_columns: Callable[..., None],
        x: Features,
        output_directory: Path,
    ) -> list[Tensor]:
        if x.device.type != 'cpu':
            raise ValueError("'out_dir' requires the graph on the CPU")
        num_nodes, num_columns = x.shape
        matrix_bytes = 4 * num_nodes * num_columns
        memory_estimate = MemoryEstimate(
            32 * num_nodes,
            2 * matrix_bytes,
            3 * 4 * num_nodes,
            num_columns,
            4 * matrix_bytes,
        )
        workspace = plan_workspace(
            num_nodes,
            Communicator(),
            memory_estimate,
            self.memory_limit,
            on_disk=True,
            directory=output_directory,
            parameter_name='out_dir',
        )
        ax_path, sx_path = (
            output_directory / f'{name}.npy' for name in self.names
        )
        with (
            create_npy_tensor(ax_path, x.shape) as ax,
            create_npy_tensor(sx_path, x.shape) as sx,
        ):
            if isinstance(x, Csr):
                x = workspace.copy_dense(x, torch.float32)
            workspace.map_column_chunks(diffuse_columns, x, ax, sx)
        return [MappedTensor.from_file(path) for path in (ax_path, sx_path)]

    def __repr__(self) -> str:
        # PyG datasets compare this string with that of their cached
        # `pre_transform`, so the default of `duplicates` must not extend it.
        arguments = ', '.join(
            f'{name}={value!r}'
            for name, value in vars(self).items()
            if (name, value) != ('duplicates', 'sum')
        )
        return f'{type(self).__name__}({arguments})'


def _check_memory(x: Features) -> None:
    if x.device.type == 'cuda':
        total_bytes = torch.cuda.get_device_properties(x.device).total_memory
    else:
        total_bytes = get_memory_limit()
    if (
        required_bytes := NUM_WORKING_MATRICES * 4 * math.prod(x.shape)
    ) > total_bytes:
        raise MemoryError(
            f'Diffusing {x.shape[0]} x {x.shape[1]} features requires '
            f'{required_bytes / 1e9:.1f} GB, but the memory limit is '
            f'{total_bytes / 1e9:.1f} GB; '
            f"apply 'CompressFeatures' first, or set 'out_dir'"
        )


def _resolve_hop_weights(
    k: int, weights: str | Sequence[float], alpha: float, t: float
) -> list[float]:
    if not isinstance(weights, str):
        if len(weights) != k + 1:
            raise ValueError(
                f"'weights' requires {k + 1} values, for hops 0 to {k} "
                f'(got {len(weights)})'
            )
        return [
            check_number('weights', float(weight), -1e30, 1e30)
            for weight in weights
        ]
    if check_choice('weights', weights, ('ppr', 'heat')) == 'ppr':
        check_number('alpha', alpha, 1e-6, 1)
        return compute_ppr_weights(k, alpha)
    check_number('t', t, 1e-6, 50)
    return compute_heat_weights(k, t)
