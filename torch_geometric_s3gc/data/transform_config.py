"""The settings that ``S3GCTransform`` passes to the other PyG components."""

from dataclasses import dataclass
from typing import Any

import torch
from torch_geometric.data import Data

CONFIG_KEY = 's3gc_config'


@dataclass(frozen=True, repr=False)
class TransformConfig:
    """The estimator's settings for one graph, stored as ``data.s3gc_config``.

    Args:
        feature_weight: The weight of the features against the edges.
        edges_significant: Whether the edges are used and are not random.
        duplicates: How duplicate edges were merged.
        edge_checksum: Identifies the graph of an embedding table.
        model_arguments: Keyword arguments of ``S3GC``.
        sampler_arguments: Defaults of ``RandomWalkPositiveSampler``.
        lr: The learning rate of the encoder weights.
        table_lr: The learning rate of the embedding table.
        steps: The estimator's number of training steps.
        batch_size: The estimator's number of anchors per step.
        num_feature_columns: The width of the feature block, with which
            ``data.s3gc_views`` starts.
        view_widths: The widths of the views that follow it.
    """

    feature_weight: float
    edges_significant: bool
    duplicates: str
    edge_checksum: int
    model_arguments: dict[str, Any]
    sampler_arguments: dict[str, int]
    lr: float
    table_lr: float
    steps: int
    batch_size: int
    num_feature_columns: int
    view_widths: tuple[int, ...]

    def __repr__(self) -> str:
        name = type(self).__name__
        return f'{name}(feature_weight={self.feature_weight})'


# PyG's datasets cache transformed graphs, and read them with `weights_only`.
torch.serialization.add_safe_globals([TransformConfig])


def get_transform_config(data: Data) -> TransformConfig | None:
    """Returns the settings of ``data``, if ``S3GCTransform`` produced it."""
    if not isinstance(data, Data):
        raise TypeError(
            f"Expected a 'Data' object (got '{type(data).__name__}')"
        )
    config = data.get(CONFIG_KEY)
    if isinstance(config, list):
        raise ValueError(
            "'data' is a batch of separately transformed graphs; apply "
            "'S3GCTransform' to the batch instead"
        )
    return config
