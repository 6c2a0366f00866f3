"""Reads graphs from files, DataFrames and graph objects."""

from typing import TYPE_CHECKING, Any

from ._read_graph import read_graph
from .named_graph import NamedGraph
from .readers.graph_objects import is_graph_object

if TYPE_CHECKING:
    from ._prepare_store import prepare_store

__all__ = ['NamedGraph', 'is_graph_object', 'prepare_store', 'read_graph']


def __getattr__(name: str) -> Any:
    """Defers the import of ``prepare_store``, which imports torch."""
    if name != 'prepare_store':
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    from ._prepare_store import prepare_store

    return prepare_store
