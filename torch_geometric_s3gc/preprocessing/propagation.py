"""Repeated products with a normalized adjacency matrix."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..data.csr import Csr
from ..utils.chunking import Buffer
from .sharded_adjacency import ShardedAdjacency

# The exponents of the degree on the left and on the right of the matrix.
DEGREE_EXPONENTS = {'sym': (-0.5, -0.5), 'row': (-1, 0), None: (0, 0)}


class Propagator:
    """Multiplies by ``diag(row_scale) (A + loop_weight I) diag(col_scale)``,
    without materializing that matrix.

    Args:
        adjacency: ``A``, with a row per target node.
        normalization: ``'sym'``, ``'row'`` or :obj:`None`.
        loop_weight: The weight of each node's self-loop.
        tau: Added to each degree, which damps small components and leaves.
    """

    def __init__(
        self,
        adjacency: Csr | ShardedAdjacency,
        normalization: str | None = 'sym',
        loop_weight: float = 1.0,
        tau: float | Tensor = 0.0,
    ) -> None:
        self.adjacency, self.loop_weight = adjacency, loop_weight
        degree = adjacency.sum_rows() + (loop_weight + tau)
        self.row_scale, self.col_scale = (
            torch.where(degree > 0, degree**exponent, 0) if exponent else None
            for exponent in DEGREE_EXPONENTS[normalization]
        )
        self.input_buffer, self.output_buffer = Buffer(), Buffer()

    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        """Returns the product, by default in ``output_buffer``.

        The next call overwrites that result, unless it is the call's ``x`` and
        there is no ``col_scale``: the two buffers are then swapped.
        """
        return self._multiply(self._scale_input(x), out)

    def diffuse(
        self,
        weights: Sequence[float],
        x: Tensor,
        ax: Tensor,
        sx: Tensor,
        power_out: Tensor | None = None,
        *,
        power: int = 0,
    ) -> None:
        """Writes ``A x`` to ``ax``, and the sum of ``weights[i] A^i x`` to
        ``sx``. Either may be ``x``. Any ``power_out`` receives ``A^power x``,
        for a ``power`` of at least 2."""
        scaled = self._scale_input(x)
        torch.mul(x, weights[0], out=sx)
        hop = self._multiply(
            scaled, ax, accumulator=sx, accumulator_weight=weights[1]
        )
        power = 0 if power_out is None else power
        for index in range(2, max(len(weights), power + 1)):
            fused: dict[str, Any] = {}
            if index < len(weights):
                fused.update(accumulator=sx, accumulator_weight=weights[index])
            out = power_out if index == power else None
            hop = self._multiply(self._scale_input(hop), out, **fused)

    def _scale_input(self, x: Tensor) -> Tensor:
        """One sequential pass costs less than a scale lookup per entry."""
        if self.col_scale is None and self.output_buffer.holds(x):
            buffers = self.output_buffer, self.input_buffer
            self.input_buffer, self.output_buffer = buffers
            return x
        out = self.input_buffer.allocate_like(x)
        if self.col_scale is None:
            return out.copy_(x)
        return torch.mul(x, self.col_scale[:, None].to(x.dtype), out=out)

    def _multiply(
        self, scaled: Tensor, out: Tensor | None = None, **fused: Any
    ) -> Tensor:
        out = self.output_buffer.allocate_like(scaled) if out is None else out
        if self.loop_weight:
            fused.update(addend=scaled, addend_weight=self.loop_weight)
        self.adjacency.multiply(scaled, out, row_scale=self.row_scale, **fused)
        return out
