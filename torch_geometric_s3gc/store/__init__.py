"""On-disk storage for graphs that are larger than memory."""

from .build import build_store
from .ogb import store_from_ogb
from .planted import planted_store
from .store import Store

__all__ = ['Store', 'build_store', 'planted_store', 'store_from_ogb']
