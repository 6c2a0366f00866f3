from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class NamedGraph:
    """A graph whose nodes have ids, as returned by :func:`read_graph`.

    Args:
        ids: The id of each node. Ids from files are strings.
        edge_index: The ``[2, E]`` edges, as indices into ``ids``.
        edge_weight: The ``[E]`` edge weights, or :obj:`None`.
        table: The node attributes, with one row per id and without the id and
            label columns. An empty field is a missing value, and a value may
            be a list of tokens.
        matrix: The node features from an array or a scipy matrix, with one row
            per id.
        y: The class index of each node, or -1, if ``label`` was specified.
        counts: The input statistics, as stored in ``summary.json``.
        notes: The input statistics and column choices, as log messages.
        classes: The label of each class index in ``y``.
        node_types: The type of each node, if the input has several types.
        positions: The spatial coordinates of each node, if there are any.
        sections: The index of each node's coordinate system, such as a tissue
            section, if there are several.
        edges_from_features: Whether the edges are a nearest-neighbor graph of
            the features.
    """

    ids: np.ndarray
    edge_index: np.ndarray
    edge_weight: np.ndarray | None = None
    table: pd.DataFrame | None = None
    matrix: Any = None
    y: np.ndarray | None = None
    counts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    node_types: pd.Categorical | None = None
    positions: np.ndarray | None = None
    sections: np.ndarray | None = None
    edges_from_features: bool = False
