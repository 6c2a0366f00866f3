"""Builds the encoder's input matrix and the read-out's refinement features."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import ops
from ..data.csr import Csr
from ..data.features import Features
from ..preprocessing.bias_column import append_bias_column, is_low_dimensional
from ..preprocessing.feature_blend import FeatureBlend
from ..preprocessing.linalg import compute_top_eigenpairs
from ..runtime import Workspace
from ..utils.precision import get_storage_dtype
from ..utils.sampling import sample_indices
from .config import is_compact_fit

NUM_COMPONENTS = 128  # The maximum width of the encoder input.
NUM_REFINEMENT_COMPONENTS = 24  # The maximum width of the feature block.
MAX_PCA_ROWS = 2**15
MAX_RAW_VALUE = 1e12  # Up to this value, an embedding's norm fits in float32.


def get_max_components(num_nodes: int) -> int:
    return NUM_COMPONENTS // 2 if is_compact_fit(num_nodes) else NUM_COMPONENTS


def build_feature_input(x: Tensor, workspace: Workspace) -> Tensor:
    """Applies :func:`append_bias_column` to a matrix of ``workspace``."""
    if not is_low_dimensional(x):
        return x
    return workspace.map_row_chunks(
        lambda rows: append_bias_column(x[rows]), NUM_COMPONENTS, x.dtype
    )


def build_encoder_input(
    x: Tensor | None,
    spectral_features: Tensor | None,
    blend: FeatureBlend,
    workspace: Workspace,
    seed: int,
) -> Tensor:
    """Returns the matrix to diffuse, with columns by descending variance.

    Args:
        x: This rank's compressed features, if ``blend.uses_features``.
        spectral_features: This rank's spectral embedding, if
            ``blend.uses_spectral_input``.
        blend: The feature weight.
        workspace: The workspace of both matrices.
        seed: The seed of the row sample for PCA.
    """
    if x is not None and not blend.uses_spectral_input:
        return build_feature_input(x, workspace)
    assert spectral_features is not None
    if x is None or not blend.uses_features:
        return spectral_features

    def concatenate_rows(rows: Tensor | slice) -> Tensor:
        scale = blend.feature_scale
        blocks = scale * x[rows], (1 - scale) * spectral_features[rows]
        return torch.cat(blocks, 1).float()

    generator = torch.Generator().manual_seed(seed)
    n_id = sample_indices(workspace.num_nodes, MAX_PCA_ROWS, generator)
    sample = workspace.gather_rows(concatenate_rows, n_id.to(x.device))
    _, basis = compute_top_eigenpairs(
        sample.t() @ sample, get_max_components(workspace.num_nodes)
    )
    basis = workspace.communicator.broadcast(basis)
    return workspace.map_row_chunks(
        lambda rows: concatenate_rows(rows) @ basis,
        NUM_COMPONENTS,
        spectral_features.dtype,
    )


def build_raw_input(x: Features, workspace: Workspace) -> Tensor:
    """Returns this rank's rows of ``x`` as a dense matrix, scaled down if a
    value exceeds ``MAX_RAW_VALUE``."""
    values = x.values() if isinstance(x, Csr) else x
    bounds = torch.aminmax(values) if values.numel() else ()
    divisor = max([1, *(abs(float(bound)) / MAX_RAW_VALUE for bound in bounds)])
    return workspace.copy_dense(x, get_storage_dtype(workspace.device), divisor)


def allocate_refinement_features(
    x: Tensor | None,
    blend: FeatureBlend,
    view_widths: Sequence[int],
    workspace: Workspace,
) -> Tensor:
    """Returns the columns that the read-out uses beside ``z``: the feature
    block of the compressed features ``x``, then uninitialized views."""
    if x is None or not blend.uses_features:
        return workspace.allocate(0, torch.float32)
    width = count_feature_columns(x, blend)
    matrix = workspace.allocate(width + sum(view_widths), x.dtype)
    for rows in workspace.split_rows(NUM_COMPONENTS):
        matrix[rows, :width] = compute_feature_block(x[rows], blend)
    return matrix


def count_feature_columns(x: Tensor | None, blend: FeatureBlend) -> int:
    """Returns the width of the feature block."""
    if x is None or not blend.uses_features:
        return 0
    return compute_feature_block(x[:1], blend).size(1)


def compute_feature_block(x: Tensor, blend: FeatureBlend) -> Tensor:
    """Returns the refinement columns of the compressed features ``x``."""
    top_components = append_bias_column(x[:, :NUM_REFINEMENT_COMPONENTS])
    return blend.feature_scale * ops.normalize_rows(top_components)
