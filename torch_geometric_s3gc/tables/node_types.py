"""Determines the type of each node of a bipartite input."""

import numpy as np
import pandas as pd

from .edge_table import EdgeTable


def infer_node_types(
    edges: EdgeTable, ids: np.ndarray, edge_index: np.ndarray
) -> pd.Categorical | None:
    """Returns the type of each node, if ``edges`` declares two types and no
    node has both. An isolated node has a type only if its id has a prefix."""
    if len(set(edges.type_names)) != 2:
        return None
    codes = np.full(len(ids), -1, np.int8)
    codes[edge_index[0]] = 0
    codes[edge_index[1]] = 1
    if codes[edge_index[0]].any():
        return None
    prefix_codes = {name: code for code, name in enumerate(edges.type_names)}
    for index in np.flatnonzero(codes < 0):
        codes[index] = prefix_codes.get(str(ids[index]).partition(':')[0], -1)
    return pd.Categorical.from_codes(codes, edges.type_names)
