"""Random walk backends: the built-in kernel, torch-cluster and pyg-lib."""

import importlib
import threading

import torch
from torch import Tensor

from .. import ops
from ..data import Graph
from ..utils.chunking import split_csr_rows
from ..utils.validation import check_choice, check_number

# Module names of the compiled extensions, in the order that 'auto' tries them.
EXTENSION_BACKENDS = ('torch_cluster', 'pyg_lib')

_GLOBAL_GENERATOR_LOCK = threading.Lock()


class RandomWalker:
    """Samples random walks on a whole graph.

    The extensions are used only for uniform walks. Neither accepts edge
    weights, pyg-lib rejects ``p`` and ``q``, and torch-cluster's biased walks
    ignore the seed and do not have node2vec's distribution.
    """

    def __init__(self, graph: Graph, p: float, q: float, backend: str) -> None:
        adjacency = graph.adjacency
        # Rejection sampling takes up to max(1/p, 1, 1/q) / min(1/p, 1, 1/q)
        # attempts per step, so the range of both is limited.
        self.p = check_number('p', p, 0.01, 100)
        self.q = check_number('q', q, 0.01, 100)
        is_uniform = adjacency.value is None and p == q == 1
        self.backend = _select_backend(backend, is_uniform, adjacency.device)
        self.rowptr, self.col = adjacency.rowptr, adjacency.col
        self.cumulative_weight = _compute_cumulative_weight(graph)
        if self.backend != 'builtin':
            self.col = self.col.long()

    def __call__(self, start: Tensor, length: int, seed: int) -> Tensor:
        """Returns the ``length`` nodes visited after each node in ``start``.

        After a sink, a walk contains that sink or -1.
        """
        if self.backend == 'builtin':
            graph = self.rowptr, self.col, self.cumulative_weight
            return ops.sample_random_walks(
                *graph, start, length, self.p, self.q, seed
            )

        # The extensions accept no generator, so the global one is seeded and
        # then restored.
        generator = torch.default_generator
        if start.is_cuda:
            generator = torch.cuda.default_generators[start.device.index]
        with _GLOBAL_GENERATOR_LOCK:
            state = generator.get_state()
            try:
                generator.manual_seed(seed)
                return self._run_extension(start, length)[:, 1:]
            finally:
                generator.set_state(state)

    def _run_extension(self, start: Tensor, length: int) -> Tensor:
        importlib.import_module(self.backend)  # Registers the operator.
        args = self.rowptr, self.col, start.contiguous(), length, 1.0, 1.0
        if self.backend == 'pyg_lib':
            return torch.ops.pyg.random_walk(*args)
        return torch.ops.torch_cluster.random_walk(*args)[0]


def _select_backend(
    backend: str, is_uniform: bool, device: torch.device
) -> str:
    """Resolves ``'auto'``, or checks that ``backend`` can sample the walks."""
    check_choice('backend', backend, ('auto', 'builtin', *EXTENSION_BACKENDS))
    if backend == 'auto':
        for extension in EXTENSION_BACKENDS:
            try:
                _check_extension(extension, is_uniform, device)
            except (ImportError, ValueError):
                continue
            return extension
        return 'builtin'
    if backend != 'builtin':
        _check_extension(backend, is_uniform, device)
    return backend


def _check_extension(name: str, is_uniform: bool, device: torch.device) -> None:
    if not is_uniform:
        raise ValueError(
            f"backend='{name}' does not support edge weights, 'p' or 'q'; use "
            "backend='builtin'"
        )
    if name == 'pyg_lib' and device.type != 'cpu':
        raise ValueError(
            f"backend='pyg_lib' requires a graph on the CPU (got '{device}'); "
            "use backend='builtin'"
        )
    try:
        importlib.import_module(name)
    except Exception as error:
        # A build for another torch version raises OSError or RuntimeError.
        raise ImportError(
            f"backend='{name}' requires a build of "
            f"'{name.replace('_', '-')}' for torch {torch.__version__}, but "
            f'the import failed: {error}'
        ) from error


def _compute_cumulative_weight(graph: Graph) -> Tensor | None:
    """Returns the prefix sums of the row-normalized edge weights."""
    adjacency, entry_count = graph.adjacency, len(graph.adjacency.col)
    if adjacency.value is None:
        return None
    out = graph.allocate_vector(entry_count + 1, torch.float64)
    out[:1].zero_()
    for rows, entries in split_csr_rows(adjacency.rowptr, entry_count, 1):
        chunk = adjacency.slice_rows(rows.start, rows.stop)
        row, value = chunk.get_row_indices(), chunk.values().double()
        row_sum = value.new_zeros(chunk.shape[0]).index_add_(0, row, value)
        # The first element is the sum over the preceding chunks.
        sums = out[entries.start : entries.stop + 1]
        sums[1:] = value.div_(row_sum[row])
        sums.cumsum_(0)
    return out
