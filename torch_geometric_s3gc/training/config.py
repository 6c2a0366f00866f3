"""Training options, presets and the hyperparameters that they resolve to."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..preprocessing.feature_blend import FeatureBlend

SMOOTHING_HOPS = 4
# Derived: with more nodes, a fit at full width needs over 40 GB.
MIN_COMPACT_NODES = 2**25


def is_compact_fit(num_nodes: int) -> bool:
    """Returns whether a fit minimizes its memory per node, so that 111M nodes
    fit one 80 GB GPU.

    It then keeps fewer columns, overwrites each matrix after its last use and
    stores the embeddings in the storage dtype. It has no embedding table, since
    training visits few of the nodes. The rule ignores the available memory, so
    that every machine runs the same method.
    """
    return num_nodes >= MIN_COMPACT_NODES


@dataclass(frozen=True)
class DiffusionConfig:
    """The settings of the diffusion stage.

    Args:
        hops: The number of hops in ``sx``.
        normalization: ``'row'`` or ``'sym'``, for the adjacency matrix.
        normalize_inputs: Whether the rows of ``ax`` and ``sx`` have unit norm.
        smoothing_hops: The number of hops of the read-out's view of smoothed
            features, or 0 for no views.
    """

    hops: int
    normalization: str
    normalize_inputs: bool
    smoothing_hops: int


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of diffusion, the encoder, the sampler and the optimizer.

    ``rowwise`` selects sparse, row-wise updates of the embedding table. The
    first four fields are those of :class:`DiffusionConfig`.
    """

    hops: int
    normalization: str
    normalize_inputs: bool
    smoothing_hops: int
    out_channels: int
    init: str
    table_std: float
    walk_length: int
    walks_per_node: int
    num_negatives: int
    shared_negatives: bool
    reduce: str
    temperature: float
    dropout: float
    rowwise: bool
    lr: float
    table_lr: float
    batch_size: int
    steps: int

    @property
    def diffusion(self) -> DiffusionConfig:
        return DiffusionConfig(
            self.hops,
            self.normalization,
            self.normalize_inputs,
            self.smoothing_hops,
        )


def get_default_hyperparameters(
    num_nodes: int, hops: int, in_channels: int, feature_weight: float
) -> Hyperparameters:
    """Returns the hyperparameters of ``preset='default'``."""
    blend = FeatureBlend(feature_weight)
    # The encoder weights need a fixed number of samples on any graph. The
    # embedding table needs an epoch, which improves the result only where the
    # features are uninformative.
    steps, batch_size = 24, 4096
    if not blend.isolated_nodes_informative:
        batch_size = min(max(num_nodes // 48, batch_size), 32768)
        steps = min(max(num_nodes // batch_size, steps), 48)
    # On a graph of small diameter, long walks and a high table learning rate
    # merge small clusters.
    walk_length = min(2 * hops - 2, 5)
    table_lr_scale = (1 - blend.feature_scale) * min((hops - 1) / 3, 1)
    table_lr = 0.008 + 0.03 * table_lr_scale
    return Hyperparameters(
        hops=hops,
        normalization='row',
        normalize_inputs=True,
        smoothing_hops=SMOOTHING_HOPS if blend.uses_smoothed_features else 0,
        out_channels=min(in_channels, 64),
        init='identity',
        table_std=0.0,
        walk_length=walk_length,
        walks_per_node=10 // walk_length,
        num_negatives=128,
        shared_negatives=True,
        reduce='mean',
        temperature=1.5,
        dropout=0.3 if in_channels >= 32 else 0.0,
        rowwise=True,
        lr=0.0055,
        table_lr=0.0 if is_compact_fit(num_nodes) else table_lr,
        batch_size=batch_size,
        steps=steps if blend.uses_edges else 0,
    )


def get_paper_hyperparameters(num_nodes: int, *_: float) -> Hyperparameters:
    """Returns the published hyperparameters, which depend only on
    ``num_nodes``."""
    full_batch = num_nodes <= 50_000
    batch_size = num_nodes if full_batch else 2048
    return Hyperparameters(
        hops=2,
        normalization='sym',
        normalize_inputs=False,
        smoothing_hops=0,
        out_channels=256,
        init='random',
        table_std=1.0,
        walk_length=2,
        walks_per_node=10,
        num_negatives=20,
        shared_negatives=False,
        reduce='sum',
        temperature=1.0,
        dropout=0.0,
        rowwise=not full_batch,
        lr=0.01,
        table_lr=0.01,
        batch_size=batch_size,
        steps=200 if full_batch else 20 * math.ceil(num_nodes / batch_size),
    )


@dataclass(frozen=True)
class Preset:
    """Everything that differs between the values of ``preset``.

    Args:
        name: The value of ``preset``.
        use_raw_features: Whether the encoder input is the uncompressed
            features, at a fixed feature weight of 0.5.
        compress_weights: Whether heavy-tailed edge weights are compressed.
        blend_embeddings: Whether embeddings are interpolated toward the
            undiffused features.
        refine: Whether the read-out may be more than k-means.
        get_hyperparameters: Maps the node count, the hop count, the input
            width and the feature weight to hyperparameters.
    """

    name: str
    use_raw_features: bool
    compress_weights: bool
    blend_embeddings: bool
    refine: bool
    get_hyperparameters: Callable[[int, int, int, float], Hyperparameters]


PRESETS = {
    'default': Preset(
        name='default',
        use_raw_features=False,
        compress_weights=True,
        blend_embeddings=True,
        refine=True,
        get_hyperparameters=get_default_hyperparameters,
    ),
    'paper': Preset(
        name='paper',
        use_raw_features=True,
        compress_weights=False,
        blend_embeddings=False,
        refine=False,
        get_hyperparameters=get_paper_hyperparameters,
    ),
}


@dataclass(frozen=True)
class InferenceConfig:
    """The fields of a fit's :class:`Preset` and :class:`Hyperparameters` that
    are required to apply its encoder to another graph, and whether it
    imputed missing features."""

    use_raw_features: bool
    compress_weights: bool
    impute_features: bool
    diffusion: DiffusionConfig
    blend_embeddings: bool


@dataclass(frozen=True)
class TrainingOptions:
    """The user's settings that determine the embeddings.

    Args:
        preset: The preset.
        feature_weight: A fixed weight, or :obj:`None` to estimate it.
        overrides: Replacements for fields of :class:`Hyperparameters`.
        seed: The seed derived from ``random_state``, if that is set.
    """

    preset: Preset = PRESETS['default']
    feature_weight: float | None = None
    overrides: dict[str, Any] = dataclasses.field(default_factory=dict)
    seed: int | None = None

    def resolve_hyperparameters(
        self, num_nodes: int, hops: int, in_channels: int, feature_weight: float
    ) -> Hyperparameters:
        """Returns the preset's hyperparameters with ``overrides`` applied."""
        defaults = self.preset.get_hyperparameters(
            num_nodes, hops, in_channels, feature_weight
        )
        return dataclasses.replace(defaults, **self.overrides)
