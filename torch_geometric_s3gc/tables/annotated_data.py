"""Reads an ``AnnData`` object or an ``.h5ad`` file. anndata is optional."""

import dataclasses
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from ..utils.text import find_column_name
from .named_graph import NamedGraph
from .node_features import IncrementalLabelEncoder
from .options import ReadOptions, format_option

# The keys that squidpy and scanpy write.
SPATIAL_GRAPH_KEY, EXPRESSION_GRAPH_KEY = (
    'spatial_connectivities',
    'connectivities',
)
POSITION_KEY, COMPONENT_KEY = 'spatial', 'X_pca'
# The columns of `obs` that may name each cell's tissue section, by precedence.
SECTION_COLUMNS = (
    *('library_id', 'section', 'section_id', 'slice', 'slice_id', 'slide'),
    *('sample', 'sample_id', 'batch'),
)


def is_annotated_data(value: Any) -> bool:
    """Whether ``value`` is an ``AnnData`` or the path of an ``.h5ad`` file."""
    if isinstance(value, str | os.PathLike):
        return Path(value).suffix.lower() == '.h5ad'
    return isinstance(value, getattr(sys.modules.get('anndata'), 'AnnData', ()))


def read_annotated_data(source: Any, options: ReadOptions) -> NamedGraph:
    """Returns the cells of ``source`` in the order of ``obs``. ``label`` is a
    column of ``obs``, and no other option applies."""
    for field in dataclasses.fields(options):
        is_set = getattr(options, field.name) != field.default
        if is_set and field.name != 'label':
            raise ValueError(
                f'{format_option(field.name)} does not apply to an AnnData'
            )
    adata = _load_file(source) if not hasattr(source, 'obs') else source
    if adata.isbacked:
        adata = adata.to_memory()

    matrix = adata.obsm.get(COMPONENT_KEY) if adata.X is None else adata.X
    edges = scipy.sparse.coo_array((adata.n_obs, adata.n_obs))
    notes = [f'Read {adata.n_obs:,} cells and {adata.n_vars:,} variables.']
    graph_keys = SPATIAL_GRAPH_KEY, EXPRESSION_GRAPH_KEY
    graph_key = next((key for key in graph_keys if key in adata.obsp), None)
    if graph_key is not None:
        edges = scipy.sparse.coo_array(adata.obsp[graph_key])
        notes.append(f"The edges are obsp['{graph_key}'].")

    positions = sections = None
    if POSITION_KEY in adata.obsm:
        positions = np.asarray(adata.obsm[POSITION_KEY], np.float64)
        columns = {str(name).lower(): name for name in adata.obs.columns}
        names = [columns[key] for key in SECTION_COLUMNS if key in columns]
        if names:
            grouped = adata.obs.groupby(names, observed=True, dropna=False)
            sections = grouped.ngroup().to_numpy()
            notes.append(
                f'The columns {names} of obs define {grouped.ngroups:,} '
                'tissue sections.'
            )

    label_encoder, y = IncrementalLabelEncoder(), None
    if options.label is not None:
        name = find_column_name(str(options.label), list(adata.obs), "'obs'")
        y = label_encoder.encode_labels(adata.obs[name].astype(object))
    return NamedGraph(
        ids=adata.obs_names.to_numpy(object),
        edge_index=np.stack([edges.row, edges.col]).astype(np.int64),
        edge_weight=edges.data,
        matrix=matrix,
        y=y,
        counts={'nodes': adata.n_obs, 'edge_rows': edges.nnz},
        notes=notes,
        classes=label_encoder.classes,
        positions=positions,
        sections=sections,
        edges_from_features=graph_key == EXPRESSION_GRAPH_KEY,
    )


def _load_file(path: str | os.PathLike) -> Any:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"The file '{path}' does not exist")
    try:
        import anndata
    except ModuleNotFoundError:
        raise ImportError(
            f"Reading '{path}' requires anndata; run 'pip install anndata'"
        ) from None
    try:
        return anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"Cannot read '{path}' as AnnData: {error}") from None
