"""A memory-mapped tensor that worker processes remap instead of copying."""

import os
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor


class MappedTensor(Tensor):
    """The writable memory mapping of an entire ``.npy`` file.

    To send a tensor to a spawned process, such as a ``DataLoader`` worker,
    torch moves its storage into shared memory. This class sends ``path``
    instead. Operations, copies and ``torch.save`` produce ordinary tensors.
    """

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    path: Path
    file_status: os.stat_result

    @classmethod
    def from_file(cls, path: Path) -> Self:
        array = np.load(path, mmap_mode='r+')
        tensor = torch.from_numpy(array).as_subclass(cls)
        tensor.path, tensor.file_status = path.resolve(), path.stat()
        return tensor

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.detach().__reduce_ex__(protocol)


def _reduce_for_process(tensor: MappedTensor) -> tuple[Any, ...]:
    """Sends the path, or the values if the file was deleted or replaced."""
    path = tensor.path
    if path.exists() and os.path.samestat(path.stat(), tensor.file_status):
        return MappedTensor.from_file, (path,)
    return torch.as_tensor, (tensor.clone(),)


ForkingPickler.register(MappedTensor, _reduce_for_process)
