"""The stages from a graph to its embeddings: prepare, train and embed."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..cluster import NodeEmbeddings
from ..data import Graph
from ..nn import S3GC
from ..preprocessing.feature_blend import FeatureBlend
from ..runtime import Checkpoint, Workspace
from .config import (
    Hyperparameters,
    InferenceConfig,
    TrainingOptions,
    is_compact_fit,
)
from .feature_regressor import FeatureRegressor, gather_sample_rows
from .preparation import prepare_inputs
from .progress import StageCallback, ignore_progress
from .trainer import Trainer, make_model, make_sampler


@dataclass(frozen=True)
class TrainingResult:
    """The result of :func:`compute_embeddings`.

    Args:
        encoder: The trained model, with this rank's embedding table rows.
        embeddings: The matrices that clusters are read from.
        blend: The feature weight.
        edges_significant: Whether the edges are used and are not random.
        regressor: Estimates embeddings from features, if those are used.
        inference_config: How to apply ``encoder`` to another graph.
        features_vary: Whether there are features whose rows are not identical.
    """

    encoder: S3GC
    embeddings: NodeEmbeddings
    blend: FeatureBlend
    edges_significant: bool
    regressor: FeatureRegressor | None
    inference_config: InferenceConfig
    features_vary: bool


def compute_embeddings(
    graph: Graph,
    options: TrainingOptions,
    workspace: Workspace,
    seed: int,
    checkpoint: Checkpoint | None = None,
    callback: StageCallback = ignore_progress,
) -> TrainingResult:
    """Runs all stages, and resumes those that ``checkpoint`` has saved."""
    checkpoint = checkpoint or Checkpoint(workspace)
    inputs = prepare_inputs(
        graph, options, workspace, seed, checkpoint, callback
    )
    diffused, blend = inputs.diffused, inputs.blend
    hyperparameters, projection = (
        inputs.hyperparameters,
        inputs.space.projection,
    )

    callback('Training')
    trainer = train_encoder(
        graph,
        diffused.ax,
        diffused.sx,
        hyperparameters,
        workspace,
        seed,
        checkpoint,
        callback,
    )

    callback('Embedding')
    has_edges = graph.adjacency.rowptr.diff() > 0
    overwrites_ax = is_compact_fit(
        graph.num_nodes
    ) and hyperparameters.out_channels == diffused.ax.size(1)
    z = embed_nodes(
        trainer.embed,
        inputs.x,
        has_edges,
        blend if options.preset.blend_embeddings else None,
        workspace,
        out=diffused.ax if overwrites_ax else None,
    )
    embeddings = NodeEmbeddings(
        workspace,
        z,
        diffused.refinement_features,
        inputs.informative_mask,
        diffused.num_feature_columns,
        diffused.view_widths,
    )
    regressor, x_sample = None, inputs.x_sample
    if projection is not None and x_sample is not None and blend.uses_features:
        z_sample = gather_sample_rows(z, workspace, seed)
        regressor = FeatureRegressor.fit(projection, x_sample, z_sample, blend)
    return TrainingResult(
        trainer.model,
        embeddings,
        blend,
        inputs.edges_significant,
        regressor,
        InferenceConfig(
            options.preset.use_raw_features,
            options.preset.compress_weights,
            inputs.space.is_imputed,
            diffused.config,
            options.preset.blend_embeddings,
        ),
        features_vary=projection is not None,
    )


def train_encoder(
    graph: Graph,
    ax: Tensor,
    sx: Tensor,
    hyperparameters: Hyperparameters,
    workspace: Workspace,
    seed: int,
    checkpoint: Checkpoint,
    callback: StageCallback,
) -> Trainer:
    """Creates and trains the encoder, and returns its trainer."""
    model = make_model(ax.size(1), hyperparameters, workspace, seed)
    trainer = Trainer(model, ax, sx, hyperparameters, workspace)
    sampler = make_sampler(graph, hyperparameters)
    trainer.run(sampler, seed, checkpoint, callback)
    return trainer


def embed_nodes(
    encode_rows: Callable[[slice], Tensor],
    x: Tensor,
    has_edges: Tensor,
    blend: FeatureBlend | None,
    workspace: Workspace,
    out: Tensor | None = None,
) -> Tensor:
    """Returns this rank's embeddings, in ``out`` or in a new float32 matrix.

    With a ``blend``, they are interpolated toward ``x``.
    """
    is_isolated = ~has_edges[workspace.local_slice]

    def compute_rows(rows: slice) -> Tensor:
        z = encode_rows(rows)
        if blend is None:
            return z
        return blend.interpolate_embeddings(z, x[rows], is_isolated[rows])

    if out is None:
        return workspace.map_row_chunks(compute_rows, x.size(1), torch.float32)
    for rows in workspace.split_rows(x.size(1)):
        out[rows] = compute_rows(rows)
    return out
