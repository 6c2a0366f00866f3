"""A simulated GPU, for machines without CUDA.

Its tensors are CPU tensors with a flag on their storage, and report ``cuda:0``
to Python. Calls follow CUDA's rules on mixing devices, and allocations beyond
``memory_limit`` raise. It counts memory, calls and synchronizations. It
intercepts only Python calls, not backward passes or operations inside a kernel.
"""

import collections
import contextlib
import weakref
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU, CPU = torch.device('cuda:0'), torch.device('cpu')
TOTAL_MEMORY = 10**10

# Calls that copy a value, a size or an error status to the CPU.
SYNCHRONIZING_FUNCTIONS = {
    *('item', 'tolist', '__bool__', '__int__', '__float__', '__index__'),
    *('nonzero', 'unique', 'unique_consecutive', 'masked_select', 'bincount'),
    *('equal', 'allclose', 'coalesce', 'linalg_eigh', 'linalg_cholesky'),
    *('linalg_solve', 'cholesky_solve'),
}
MATMUL_FUNCTIONS = {'matmul', '__matmul__', 'mm', 'bmm', 'addmm', 'linear'}
INDEXING_FUNCTIONS = {'__getitem__', '__setitem__'}
UNCHECKED_FUNCTIONS = {
    '__set__',
    '_parse_to',
    '_has_compatible_shallow_copy_type',
}


@contextlib.contextmanager
def simulate_gpu():
    gpu, autocast = SimulatedGpu(), torch.autocast
    properties = SimpleNamespace(total_memory=TOTAL_MEMORY)
    cuda = {
        'is_available': lambda: True,
        'is_current_stream_capturing': lambda: False,
        'device_count': lambda: 1,
        'current_device': lambda: 0,
        'device': contextlib.nullcontext,
        'default_generators': (torch.default_generator,),
        'get_device_capability': lambda _=None: (9, 0),
        'get_device_name': lambda _=None: 'A simulated GPU',
        'get_device_properties': lambda _: properties,
        'mem_get_info': lambda _=None: (
            TOTAL_MEMORY - gpu.allocated_bytes,
            TOTAL_MEMORY,
        ),
        'memory_allocated': lambda _=None: gpu.allocated_bytes,
        'memory_reserved': lambda _=None: gpu.allocated_bytes,
        'max_memory_allocated': lambda _=None: gpu.peak_bytes,
        'reset_peak_memory_stats': lambda _=None: gpu.reset_peak(),
        'set_per_process_memory_fraction': gpu.set_memory_fraction,
        'set_sync_debug_mode': lambda mode: setattr(gpu, 'sync_mode', mode),
        'empty_cache': lambda: None,
        'synchronize': lambda _=None: None,
    }
    with (
        patch.multiple(torch.cuda, **cuda),
        patch('torch.accelerator.current_accelerator', lambda *_, **__: None),
        patch('torch.Generator', Generator),
        patch('torch.autocast', lambda _, *a, **k: autocast('cpu', *a, **k)),
        patch('torch_geometric_s3gc.ops.dispatch.can_run_triton', lambda _: 0),
        gpu,
    ):
        yield gpu


class Generator(torch.Generator):
    def __new__(cls, device='cpu'):
        return super().__new__(cls)

    def __init__(self, device='cpu'):
        self.is_on_gpu = torch.device(device).type == 'cuda'


class SimulatedGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.allocated_bytes = self.peak_bytes = 0
        self.memory_limit, self.sync_mode = TOTAL_MEMORY, 'default'
        self.launch_count = 0  # Calls that allocate or modify a GPU tensor.
        self.synchronizations = collections.Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name in UNCHECKED_FUNCTIONS:
            return function(*args, **kwargs)
        if name == '__get__':
            name = function.__self__.__name__
        tensors = list(_find_tensors([args, list(kwargs.values())]))
        from_gpu = to_gpu = any(map(_is_on_gpu, tensors))
        if from_gpu and name in ('device', 'is_cuda', 'is_cpu'):
            return {'device': GPU, 'is_cuda': True, 'is_cpu': False}[name]

        if name in ('to', 'cpu', 'cuda'):
            return self._transfer_tensor(name, *args, **kwargs)
        kwargs.pop('pin_memory', None)
        if kwargs.get('device') is not None:
            to_gpu = torch.device(kwargs['device']).type == 'cuda'
            kwargs['device'] = CPU
        elif from_gpu:
            self._check_devices(name, args, kwargs, tensors)
            to_gpu = name != 'copy_' or _is_on_gpu(args[0])
        if to_gpu and name in ('tensor', 'new_tensor'):
            self._record_synchronization(name)
        generator = kwargs.get('generator')
        if generator and getattr(generator, 'is_on_gpu', False) != to_gpu:
            raise RuntimeError(f'{name} got a generator of another device')

        out = function(*args, **kwargs)
        if name == 'as_tensor' and to_gpu != from_gpu:
            out = out.clone()
        is_in_place = name.endswith('_') and not name.endswith('__')
        self.launch_count += to_gpu and (is_in_place or name == '__setitem__')
        for tensor in _find_tensors(out) if to_gpu else ():
            self._register_tensor(tensor)
        return out

    def reset_peak(self):
        self.peak_bytes = self.allocated_bytes

    def set_memory_fraction(self, fraction, device=None):
        self.memory_limit = fraction * TOTAL_MEMORY

    def _transfer_tensor(self, name, x, *args, copy=False, **kwargs):
        device, dtype = torch.device(name if name != 'to' else 'cpu'), None
        is_async = False
        if name == 'to':
            device, dtype, is_async, _ = torch._C._nn._parse_to(*args, **kwargs)
        to_gpu = _is_on_gpu(x) if device is None else device.type == 'cuda'
        if args and isinstance(args[0], Tensor):
            to_gpu = _is_on_gpu(args[0])
        changes_device = to_gpu != _is_on_gpu(x)
        if changes_device and not is_async:
            self._record_synchronization(name)
        out = x.to(dtype or x.dtype, copy=copy or changes_device)
        return self._register_tensor(out) if to_gpu else out

    def _check_devices(self, name, args, kwargs, tensors):
        """Enforces CUDA's rules on a call that has a GPU tensor."""
        if name in ('numpy', '__array__'):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in MATMUL_FUNCTIONS and not tensors[0].is_floating_point():
            raise RuntimeError(f'{name} is not implemented for integers')
        if torch.are_deterministic_algorithms_enabled() and (
            (name == 'bincount' and len(tensors) > 1)
            or (name in ('median', 'nanmedian') and (args[1:] or kwargs))
            or name in ('histc', 'kthvalue', 'put_')
        ):
            raise RuntimeError(f'{name} has no deterministic implementation')
        on_cpu = [x for x in tensors if x.dim() and not _is_on_gpu(x)]
        synchronizes = name in SYNCHRONIZING_FUNCTIONS or bool(on_cpu)
        allowed = []
        if name in INDEXING_FUNCTIONS:
            index = list(_find_tensors(args[1]))
            synchronizes |= any(
                x.dtype == torch.bool or not x.dim() for x in index
            )
            if not index:
                allowed = tensors
            elif _is_on_gpu(args[0]):
                allowed = index
        elif name == 'copy_':
            allowed = tensors
        elif name == 'repeat_interleave':
            has_counts = len(args) == 1 or isinstance(args[1], Tensor)
            synchronizes |= has_counts and 'output_size' not in kwargs
        if {*map(id, on_cpu)} - {*map(id, allowed)}:
            raise RuntimeError(f'{name} got tensors on both cuda:0 and cpu')
        if synchronizes:
            self._record_synchronization(name)

    def _record_synchronization(self, name):
        self.synchronizations[name] += 1
        if self.sync_mode == 'error':
            raise RuntimeError(f'{name} is a synchronizing CUDA operation')

    def _register_tensor(self, tensor):
        storage = _get_storage(tensor)
        if not hasattr(storage, 'is_on_gpu'):
            if self.allocated_bytes + storage.nbytes() > self.memory_limit:
                raise torch.OutOfMemoryError('CUDA out of memory')
            storage.is_on_gpu = True
            self.launch_count += 1
            self._add_allocated_bytes(storage.nbytes())
            weakref.finalize(
                storage, self._add_allocated_bytes, -storage.nbytes()
            )
        return tensor

    def _add_allocated_bytes(self, byte_count):
        self.allocated_bytes += byte_count
        self.peak_bytes = max(self.peak_bytes, self.allocated_bytes)


def _find_tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for element in value:
            yield from _find_tensors(element)


def _get_storage(tensor):
    with torch._C.DisableTorchFunction():
        if tensor.layout != torch.strided:
            tensor = tensor._values() if tensor.is_sparse else tensor.values()
        return tensor.untyped_storage()


def _is_on_gpu(tensor):
    return hasattr(_get_storage(tensor), 'is_on_gpu')
