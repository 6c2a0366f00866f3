"""Fast S³GC graph clustering for PyTorch Geometric."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimator import NoStructureWarning, S3GCClustering
    from .nn import S3GC
    from .sampler import RandomWalkPositiveSampler
    from .transforms import CompressFeatures, DiffusionTransform, S3GCTransform

__all__ = [
    'S3GC',
    'CompressFeatures',
    'DiffusionTransform',
    'NoStructureWarning',
    'RandomWalkPositiveSampler',
    'S3GCClustering',
    'S3GCTransform',
]

_EXPORT_MODULES = {
    'S3GC': 'nn',
    'CompressFeatures': 'transforms',
    'DiffusionTransform': 'transforms',
    'NoStructureWarning': 'estimator',
    'RandomWalkPositiveSampler': 'sampler',
    'S3GCClustering': 'estimator',
    'S3GCTransform': 'transforms',
}


_SUBMODULES = {
    module.name
    for module in pkgutil.iter_modules(__path__)
    if not module.name.startswith('_')
}


def __getattr__(name: str) -> Any:
    """Imports an exported name or a submodule on first access, so that
    ``s3gc --help`` does not import torch."""
    if name in _SUBMODULES:
        return importlib.import_module(f'.{name}', __name__)
    if name in _EXPORT_MODULES:
        return getattr(__getattr__(_EXPORT_MODULES[name]), name)
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_SUBMODULES})
