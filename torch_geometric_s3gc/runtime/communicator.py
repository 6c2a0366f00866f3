"""Collective operations over the ranks of a process group."""

import atexit
import functools
import os
import socket
import zlib
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .devices import CPU


@dataclass(frozen=True)
class Communicator:
    """One rank of the default process group. With a ``world_size`` of 1, every
    collective returns its input.

    Args:
        rank: The index of this process.
        world_size: The number of processes.
        local_world_size: The number of processes on this host, which share its
            memory and disk space.
    """

    rank: int = 0
    world_size: int = 1
    local_world_size: int = 1

    @classmethod
    def from_environment(cls, device: torch.device) -> 'Communicator':
        """Joins the default process group, and initializes it for ``device``
        if ``WORLD_SIZE`` exceeds 1. Otherwise there is a single rank."""
        if not (dist.is_available() and dist.is_initialized()):
            if int(os.environ.get('WORLD_SIZE', 1)) == 1:
                return cls()
            is_cuda = device.type == 'cuda'
            dist.init_process_group('cpu:gloo,cuda:nccl' if is_cuda else 'gloo')
            atexit.register(_destroy_process_group)
        rank, world_size = dist.get_rank(), dist.get_world_size()
        # Only torchrun sets LOCAL_WORLD_SIZE, so ranks compare host names.
        host_hash = zlib.crc32(socket.gethostname().encode())
        host_hashes = cls(rank, world_size).all_gather_scalar(host_hash)
        return cls(rank, world_size, host_hashes.count(host_hash))

    def get_shard_slice(self, length: int, rank: int | None = None) -> slice:
        """Returns the part of ``range(length)`` that belongs to ``rank``, which
        defaults to this one."""
        rank = self.rank if rank is None else rank
        return slice(
            length * rank // self.world_size,
            length * (rank + 1) // self.world_size,
        )

    def all_reduce(self, x: Tensor) -> Tensor:
        """Sums ``x`` over the ranks, in place."""
        if self.world_size > 1:
            dist.all_reduce(x, group=_select_group(x))
        return x

    def broadcast(self, x: Tensor) -> Tensor:
        """Returns rank 0's ``x``. A replicated computation can differ between
        hosts, for example in the sign of an eigenvector."""
        if self.world_size > 1:
            x = x.contiguous()
            dist.broadcast(x, 0, _select_group(x))
        return x

    def broadcast_scalar(self, value: float) -> float:
        """Returns rank 0's ``value``."""
        return self.all_gather_scalar(value)[0]

    def barrier(self) -> None:
        """Blocks until all ranks reach the barrier."""
        self.all_gather_scalar(0)

    def all_gather_scalar(self, value: float) -> list[float]:
        """Returns every rank's ``value``, transferred as float64."""
        if self.world_size == 1:
            return [value]
        shard = torch.tensor([value], dtype=torch.float64, device=CPU)
        return self.all_gather(shard, self.world_size).tolist()

    def all_gather(self, shard: Tensor, row_count: int) -> Tensor:
        """Concatenates the ranks' shards of a tensor of ``row_count`` rows."""
        if self.world_size == 1:
            return shard
        out = shard.new_empty(row_count, *shard.shape[1:])
        return self.all_gather_into(out, shard)

    def all_gather_into(self, out: Tensor, shard: Tensor) -> Tensor:
        """Concatenates the ranks' shards in ``out``, and returns it."""
        row_count, group = len(out), _select_group(out)
        out[self.get_shard_slice(row_count)] = shard
        requests = [
            dist.broadcast(
                out[self.get_shard_slice(row_count, rank)],
                rank,
                group,
                async_op=True,
            )
            for rank in range(self.world_size)
        ]
        for request in requests:
            assert request is not None
            request.wait()
        return out

    def all_to_all(
        self, x: Tensor, send_counts: list[int], receive_counts: list[int]
    ) -> Tensor:
        """Sends ``send_counts[r]`` rows of ``x`` to each rank ``r``, and
        returns the received rows. It is differentiable."""
        if self.world_size == 1:
            return x
        return _AllToAll.apply(x, send_counts, receive_counts)


class _AllToAll(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, send_counts: list[int], receive_counts: list[int]
    ) -> Tensor:
        ctx.reverse_counts = receive_counts, send_counts
        out = x.new_empty(sum(receive_counts), *x.shape[1:])
        dist.all_to_all_single(
            out, x.contiguous(), receive_counts, send_counts, _select_group(x)
        )
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return _AllToAll.apply(grad, *ctx.reverse_counts), None, None


def _select_group(x: Tensor) -> Any:
    """Returns a process group that supports the device of ``x``, or :obj:`None`
    for the default group. The caller's default group may have only NCCL, which
    does not support CPU tensors."""
    if x.is_cpu and 'cpu:' not in dist.get_backend_config():
        return _create_gloo_group(dist.group.WORLD)
    return None


@functools.lru_cache(maxsize=1)
def _create_gloo_group(default_group: Any) -> Any:
    """Creates one gloo group per ``default_group``, which is the cache key."""
    return dist.new_group(backend='gloo')


def _destroy_process_group() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()
