"""Generates a planted-partition graph directly into a store."""

import inspect
import os
from typing import Any

from ..data.generator import BlockModelGenerator, planted_graph
from .build import build_store
from .chunks import ChunkedArray
from .store import Store


def planted_store(
    path: str | os.PathLike,
    num_nodes: int,
    num_clusters: int,
    *,
    memory_limit: int | str = '2GB',
    **options: Any,
) -> Store:
    r"""Writes the graph that :func:`planted_graph` would return to a store.

    Args:
        path (str or Path): The directory to create.
        num_nodes (int): The number of nodes.
        num_clusters (int): The number of clusters.
        memory_limit (int or str, optional): As for :func:`build_store`. The
            generator uses up to 100 additional bytes per node.
            (default: :obj:`'2GB'`)
        **options: The options of :func:`planted_graph`.
    """
    bound_arguments = inspect.signature(planted_graph).bind(
        num_nodes, num_clusters, **options
    )
    bound_arguments.apply_defaults()
    generator = BlockModelGenerator(**bound_arguments.arguments)
    edges = ChunkedArray(generator.generate_edges(), (generator.num_edges, 2))
    x = None
    if generator.num_features:
        x = ChunkedArray(
            generator.generate_features(), (num_nodes, generator.num_features)
        )
    return build_store(
        path, edges, x, generator.y, memory_limit=memory_limit, duplicates='max'
    )
