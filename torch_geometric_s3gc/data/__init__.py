"""In-memory graph types, and a generator of synthetic graphs."""

from .generator import planted_graph
from .graph import Graph

__all__ = ['Graph', 'planted_graph']
