"""The stages before training: compress, weight and diffuse. The string keys of
each stage's state are the checkpoint's format."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..data import Graph
from ..data.csr import Csr
from ..preprocessing.bias_column import is_low_dimensional
from ..preprocessing.components import MIN_FEATURE_VARIANCE
from ..preprocessing.edge_correlation import EdgeCorrelation
from ..preprocessing.feature_blend import BALANCED_WEIGHT, FeatureBlend
from ..preprocessing.hop_weights import estimate_hop_count
from ..preprocessing.imputation import (
    has_missing_rows,
    impute_missing_rows,
    select_observed_rows,
)
from ..preprocessing.link_prediction import LinkPredictionResult
from ..preprocessing.pca import Projection
from ..runtime import Checkpoint, Workspace
from ..runtime.checkpoint import State
from ..utils.precision import get_storage_dtype
from .config import (
    DiffusionConfig,
    Hyperparameters,
    TrainingOptions,
    is_compact_fit,
)
from .diffusion import diffuse_features, get_view_widths, smooth_columns
from .encoder_input import (
    allocate_refinement_features,
    build_encoder_input,
    build_feature_input,
    build_raw_input,
    count_feature_columns,
    get_max_components,
)
from .feature_regressor import gather_sample_rows
from .feature_weight import estimate_feature_weight
from .progress import StageCallback, ignore_progress


@dataclass
class WeightedFeatures:
    """The result of :func:`weight_features`, with this rank's rows.

    Args:
        encoder_input: The matrix to diffuse for the encoder.
        features: The compressed features, if there are any.
        spectral_features: The spectral embedding, if it is a candidate for a
            view: the edges have cluster structure, and ``encoder_input`` does
            not include it.
        blend: The feature weight.
        edges_significant: Whether the edges are used and are not random.
    """

    encoder_input: Tensor
    features: Tensor | None
    spectral_features: Tensor | None
    blend: FeatureBlend
    edges_significant: bool


@dataclass(frozen=True)
class DiffusedFeatures:
    """The result of :func:`diffuse_inputs`, with this rank's rows.

    Args:
        ax: The one-hop diffusion of the encoder input.
        sx: Its personalized PageRank diffusion.
        refinement_features: The matrix ``x`` of :class:`NodeEmbeddings`.
        num_feature_columns: The width of its feature block.
        view_widths: The widths of its views.
        config: The settings that produced these matrices.
    """

    ax: Tensor
    sx: Tensor
    refinement_features: Tensor
    num_feature_columns: int
    view_widths: tuple[int, ...]
    config: DiffusionConfig


@dataclass(frozen=True)
class FeatureSpace:
    """With the feature weight, it determines the columns of ``ax`` and ``sx``.

    Args:
        projection: Compresses the features, unless they are absent or constant.
        is_imputed: Whether rows of zeros are missing values.
        hops: The estimated mean distance between nodes.
    """

    projection: Projection | None
    is_imputed: bool
    hops: int


@dataclass(frozen=True)
class PreparedInputs:
    """The result of :func:`prepare_inputs`, with this rank's rows.

    Args:
        diffused: The inputs of the encoder and of the read-out.
        x: The matrix toward which the embeddings are interpolated.
        x_sample: A sample of the compressed features, if there are any.
        informative_mask: The mask of :class:`NodeEmbeddings`.
        space: The feature space.
        blend: The feature weight.
        edges_significant: Whether the edges are used and are not random.
        hyperparameters: The settings for this graph.
    """

    diffused: DiffusedFeatures
    x: Tensor
    x_sample: Tensor | None
    informative_mask: Tensor
    space: FeatureSpace
    blend: FeatureBlend
    edges_significant: bool
    hyperparameters: Hyperparameters


def prepare_inputs(
    graph: Graph,
    options: TrainingOptions,
    workspace: Workspace,
    seed: int,
    checkpoint: Checkpoint,
    callback: StageCallback = ignore_progress,
    space: FeatureSpace | None = None,
) -> PreparedInputs:
    """Runs the stages before training, in the feature ``space`` of another
    graph if one is given."""
    callback('Compressing')
    if space is None:
        is_imputed = (
            graph.x is not None
            and not options.preset.use_raw_features
            and len(graph.adjacency.col) > 0
            and has_missing_rows(graph.x)
        )
        x, projection = compress_features(
            graph, workspace, seed, checkpoint, is_imputed
        )
        hops = estimate_hop_count(graph.adjacency)
        space = FeatureSpace(projection, is_imputed, hops)
    else:
        assert space.projection is not None
        is_imputed, hops = space.is_imputed, space.hops
        projection = space.projection.to(workspace.device)
        x = project_features(graph, projection, workspace, is_imputed)
    x_sample = None if x is None else gather_sample_rows(x, workspace, seed)

    callback('Weighting')
    weighted = weight_features(
        graph,
        x,
        options,
        hops,
        workspace,
        seed,
        checkpoint,
        is_imputed or graph.imputed,
    )
    x, blend = weighted.encoder_input, weighted.blend
    edges_significant = weighted.edges_significant
    hyperparameters = options.resolve_hyperparameters(
        graph.num_nodes, hops, x.size(1), blend.feature_weight
    )

    callback('Diffusing')
    diffused = diffuse_inputs(
        graph.adjacency,
        weighted,
        hyperparameters.diffusion,
        workspace,
        checkpoint,
    )
    del weighted
    if not blend.features_dominate:
        x = diffused.sx  # For an isolated node, it is proportional to `x`.

    has_edges = graph.adjacency.rowptr.diff() > 0
    informative_mask = compute_informative_mask(has_edges, blend)
    return PreparedInputs(
        diffused,
        x,
        x_sample,
        informative_mask,
        space,
        blend,
        edges_significant,
        hyperparameters,
    )


def compress_features(
    graph: Graph,
    workspace: Workspace,
    seed: int,
    checkpoint: Checkpoint,
    impute: bool = False,
) -> tuple[Tensor, Projection] | tuple[None, None]:
    """Returns this rank's principal components, scaled to a mean squared row
    norm of 1, and their projection. Both are :obj:`None` if the features are
    absent or constant. With ``impute``, rows of zeros are missing values."""

    def compute_state() -> State:
        if graph.x is None:
            return {}
        generator = torch.Generator().manual_seed(seed)
        projection = Projection.fit(
            select_observed_rows(graph.x) if impute else graph.x,
            get_max_components(graph.num_nodes),
            generator,
            graph.scaled,
            workspace.device,
        )
        variance = workspace.communicator.broadcast_scalar(projection.variance)
        if variance < MIN_FEATURE_VARIANCE:
            return {}
        basis = workspace.communicator.broadcast(
            projection.basis / variance**0.5
        )
        projection = dataclasses.replace(projection, basis=basis)
        x = project_features(graph, projection, workspace, impute)
        return {'x': x, **projection.state_dict()}

    state = checkpoint.load_or_compute(
        'compressed', compute_state, per_node_keys={'x'}
    )
    if not state:
        return None, None
    return state.pop('x'), Projection.from_state_dict(state)


def project_features(
    graph: Graph, projection: Projection, workspace: Workspace, impute: bool
) -> Tensor:
    """Returns this rank's rows of the features in a fitted basis."""
    assert graph.x is not None
    dtype = get_storage_dtype(workspace.device)
    if is_low_dimensional(projection.basis):
        dtype = torch.float32  # bfloat16 would merge distinct rows.
    x = projection(graph.x, workspace, dtype)
    if impute:
        impute_missing_rows(x, graph.x, graph.adjacency, workspace)
    return x


def weight_features(
    graph: Graph,
    x: Tensor | None,
    options: TrainingOptions,
    hops: int,
    workspace: Workspace,
    seed: int,
    checkpoint: Checkpoint,
    is_imputed: bool = False,
) -> WeightedFeatures:
    """Selects the feature weight for the compressed features ``x``, and builds
    the encoder input."""
    estimate = estimate_feature_weight(
        graph.adjacency,
        x,
        options.feature_weight,
        hops,
        workspace,
        seed,
        cache=functools.partial(_load_or_run_link_prediction, checkpoint),
        is_imputed=is_imputed,
    )
    blend, spectral_features = estimate.blend, estimate.spectral_features
    if options.preset.use_raw_features and graph.x is not None:
        blend = FeatureBlend(BALANCED_WEIGHT)
        encoder_input = build_raw_input(graph.x, workspace)
    else:
        encoder_input = build_encoder_input(
            x, spectral_features, blend, workspace, seed
        )
    if blend.uses_spectral_input:
        spectral_features = None
    return WeightedFeatures(
        encoder_input, x, spectral_features, blend, estimate.edges_significant
    )


def diffuse_inputs(
    adjacency: Csr,
    weighted: WeightedFeatures,
    config: DiffusionConfig,
    workspace: Workspace,
    checkpoint: Checkpoint,
) -> DiffusedFeatures:
    """Diffuses the encoder input, and builds the refinement features.

    It removes each matrix from ``weighted`` after its last use. In a compact
    fit, ``sx`` overwrites the encoder input unless the features dominate.
    """
    x, blend = weighted.features, weighted.blend
    views: list[tuple[Tensor, int]] = []  # A matrix and its number of hops.
    if x is not None and config.smoothing_hops:
        views.append((build_feature_input(x, workspace), config.smoothing_hops))
        if weighted.spectral_features is not None:
            views.append((weighted.spectral_features, config.hops))
    widths = get_view_widths(
        [view.size(1) for view, _ in views], workspace.num_nodes
    )
    feature_width = count_feature_columns(x, blend)

    def build_refinement_features() -> tuple[Tensor, Tensor | None]:
        """Also returns the view that the encoder's diffusion fills."""
        matrix = allocate_refinement_features(x, blend, widths, workspace)
        blocks = matrix.split([feature_width, *widths], 1)[1:]
        shared_block = None
        for (view, hops), block in zip(views, blocks):
            if view is weighted.encoder_input:
                shared_block = block
            else:
                smooth_columns(adjacency, view, hops, workspace, block)
        return matrix, shared_block

    def compute_state() -> State:
        nonlocal x
        matrix, shared_block = build_refinement_features()
        views.clear()
        x = weighted.features = weighted.spectral_features = None
        in_place = (
            is_compact_fit(workspace.num_nodes) and not blend.features_dominate
        )
        ax, sx = diffuse_features(
            adjacency,
            weighted.encoder_input,
            config,
            workspace,
            shared_block,
            in_place,
        )
        return {'ax': ax, 'sx': sx, 'refinement': matrix}

    state = checkpoint.load_or_compute(
        'diffused', compute_state, per_node_keys={'ax', 'sx', 'refinement'}
    )
    refinement_features = state.get('refinement')
    if refinement_features is None:  # A version 1 checkpoint.
        config = dataclasses.replace(
            config, normalization='sym', smoothing_hops=0
        )
        widths = ()
        refinement_features = allocate_refinement_features(
            x, blend, (), workspace
        )
    return DiffusedFeatures(
        state['ax'],
        state['sx'],
        refinement_features,
        feature_width,
        widths,
        config,
    )


def compute_informative_mask(has_edges: Tensor, blend: FeatureBlend) -> Tensor:
    """Marks the nodes whose embeddings carry information on their cluster. In
    a graph without edges, those are all nodes."""
    return has_edges | blend.isolated_nodes_informative | ~has_edges.any()


def _load_or_run_link_prediction(
    checkpoint: Checkpoint, compute: Callable[[], LinkPredictionResult]
) -> LinkPredictionResult:
    def compute_state() -> State:
        spectral_features, correlation = compute()
        statistics = correlation.value, correlation.standard_error
        return {
            'x': spectral_features,
            'agreement': torch.tensor(statistics, dtype=torch.float64),
        }

    state = checkpoint.load_or_compute(
        'spectral', compute_state, per_node_keys={'x'}
    )
    value, standard_error = state['agreement'].tolist()
    return LinkPredictionResult(
        state['x'], EdgeCorrelation(value, standard_error)
    )
